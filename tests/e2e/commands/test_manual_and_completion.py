"""The manual pages and the shells' completion, which are made from the programs' tables."""

import os
import re
import subprocess

import pytest

from harness import ROOT


def rendered(program, flag):
    done = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=2000n"], text=True,
                          input=program.run(flag).stdout, capture_output=True, check=True)
    assert done.stderr == ""
    return " ".join(done.stdout.split())


def completions(program, *words):
    return program.run("--complete", *words).stdout.split()


def test_the_manual_has_all_that_the_help_has(iopulse, agent):
    for program, least in (iopulse, 14), (agent, 1):
        page, commands = rendered(program, "--manual"), completions(program, "")
        assert len(commands) >= least
        for command in commands:
            text = program.run(command, "--help").stdout
            for part in re.split(r"^(?:Usage:|Flags:|Everywhere:|Example:)", text, flags=re.M):
                assert " ".join(part.split()) in page


def test_the_manual_has_every_setting(iopulse):
    page = rendered(iopulse, "--manual=settings")
    options = [row for row in iopulse.json("plugins") if row["option"]]
    assert len(options) > 100
    for row in options:
        section = page.split(f"[{row['name']}{'NAME' * row['name'].endswith('.')}] ")[1:]
        assert f"{row['option']} = {row['takes']} {row['help']}" in " ".join(section)


@pytest.mark.parametrize("words, expected", [
    ("repl", "replay"),
    ("--db job repl", "replay"),
    ("--strict repl", "replay"),
    ("topics ", "create status"),
    ("topics --part", "--partitions"),
    ("jobs --part", ""),
    ("jobs --format ", "table json csv none"),
    ("jobs --format=j", "--format=json"),
    ("jobs --db ", ""),
    ("replay ", ""),
    ("replay -- --", ""),
    ("run -o kafka.bro", "kafka.brokers="),
    ("run -o attribute.strategy=w", "attribute.strategy=weighted"),
    ("run -o detect.stalled.ena", "detect.stalled.enabled="),
    ("run -o detect.stalled.enabled=t", "detect.stalled.enabled=true"),
    ("run -o detect.ena", ""),
    ("run -X ", ""),
    ("run --source mm", "mmpmon mmdf"),
    ("nonsense --form", "--format"),
])
def test_completes(iopulse, words, expected):
    assert completions(iopulse, *words.split(" ")) == expected.split()


@pytest.mark.parametrize("line, expected", [
    ("iopulse-agent n", "notify"),
    ("iopulse-agent --state", "--state-dir"),
    ("iopulse-agent notify ", "start end"),
    ("iopulse jobs --format=c", "csv"),
    ("iopulse run -o general.format=j", "json"),
    ("iopulse replay $(touch${IFS}oops)", ""),
])
def test_bash_asks_the_program(iopulse, line, expected):
    script = ('. "$0"; COMP_LINE=$1 COMP_POINT=${#1} COMP_WORDBREAKS=" =:"; _iopulse "${1%% *}"; '
              'echo "${COMPREPLY[@]}"')
    shown = subprocess.check_output(
        ["bash", "-c", script, ROOT / "deploy/completion/bash", line], text=True,
        env={"PATH": f"{iopulse.path.parent}:{os.environ['PATH']}"}, cwd=iopulse.folder)
    assert shown.split() == expected.split() and not (iopulse.folder / "oops").exists()


def test_zsh_asks_the_program(iopulse):
    script = ('compadd() { print -l -- ${@[(r)--,-1]} }; words=($2 jobs --format j later); '
              'CURRENT=4; . $1')
    shown = subprocess.check_output(
        ["zsh", "-fc", script, "zsh", ROOT / "deploy/completion/zsh", iopulse.path], text=True)
    assert shown.replace("--", "").split() == ["json"]
