"""The command line and INI files."""

import subprocess

import pytest

from harness import ROOT, of_type
from small import small_archive

COMMANDS = ["replay", "run", "topics", "parse", "jobs", "job", "filesystems", "plugins", "synth",
            "alerts"]


@pytest.mark.parametrize("text, message", [
    ("[profile]\n\n; why\ntreshold = 1MiB\n",
     'site.conf:4: treshold: unknown key in [profile]; the nearest is "threshold"'),
    ("[profiles]\nsmall = 1\n", "site.conf:2: small: unknown section [profiles]; the nearest is "
                                "[profile]"),
    ("[agent]\nbrokers = k:1\n", "site.conf:2: brokers: this key belongs in [kafka]"),
    ("[profile]\nsmall = tiny\n", 'site.conf:2: small: expected a size such as'),
    ("[attribute]\nstrategy = fair\n", "expected weighted, linear, simple, discard or double"),
    ("[load]\ntop = 0\n", 'site.conf:2: top: expected at least 1, got "0"'),
    ("[load]\ntop 3\nbottom = 1\n", 'site.conf:2: expected "[section]" or "key = value"'),
    ("[tables]\nfs = work #big\n", "site.conf:2: fs: the # could begin a comment"),
    ("colour = red\n", "site.conf:1: colour: a key needs a [section] above it"),
    (f"[kafka]\nbrokers = {'k:1,' * 99}k:1\nprefx = a\n", "site.conf:3: prefx: unknown key"),
])
def test_a_mistake_is_named_with_file_and_line(iopulse, tmp_path, text, message):
    (tmp_path / "site.conf").write_text(text)
    done = iopulse.run("plugins", "-c", "site.conf", check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


@pytest.mark.parametrize("words, message", [
    ("repaly x", 'unknown command "repaly"; the nearest is "replay"'),
    ("dashboard", 'unknown command "dashboard"; iopulse --help lists the commands'),
    ("replay x --verbose", "unknown flag --verbose; --help lists the flags"),
    ("replay x --atribution linear", "unknown flag --atribution; the nearest is --attribution"),
    ("replay x --threshold", "--threshold needs a value"),
    ("replay x --speed 0", '--speed: expected a number above zero, got "0"'),
    ("replay x --timezone Mars/Base", 'unknown time zone "Mars/Base"'),
    ("replay x -o threshold=1", "-o takes section.key=value"),
    ("replay", "usage: iopulse replay PATH..."),
    ("jobs", "name the database with --db FILE"),
    ("topics status", "--brokers HOST:PORT"),
    ("run --until-end", "--until-end needs --brokers"),
])
def test_bad_usage(iopulse, words, message):
    done = iopulse.run(*words.split(), check=False)
    assert done.returncode == 2 and message in done.stderr


@pytest.mark.parametrize("saved, value", [
    (b"[tables]\nfs = work  # the big one\n", "work"), (b"[tables]\rfs = work\r", "work"),
    (b'[tables] # ours\nfs = "a #1 ; b" # why\n', "a #1 ; b"), (b"[tables]\nfs='a'\n", "a"),
    ("[tables]\nfs\u00a0=\u00a0\u00e0\u00a0# pasted\n".encode(), "\u00e0"),
    (b"[tables]\nfs = a#1\n", "a#1"), (b"[tables]\nfs = #1 ; why\n", "#1"),
    (b'[tables]\nfs = "a" "b"\n', '"a" "b"'), ("[tables]\r\nfs = work".encode("utf-16"), "work")])
def test_comments_and_quotes_are_no_part_of_a_value(iopulse, tmp_path, saved, value):
    (tmp_path / "site.conf").write_bytes(saved)
    (tmp_path / "table").write_text("time,node,write_bytes\n9,n1,1\n")
    assert [row["fs"] for row in iopulse.json("parse", "table", "-c", "site.conf")] == [value]


def test_the_command_line_wins_over_the_file(iopulse, tmp_path):
    long_name = "d" * 240
    (tmp_path / "site.conf").write_bytes(
        f"\ufeff[profile]\r\n  threshold = 2MiB ; a comment\r\n  small = 1MiB\r\n"
        f"[database]\r\npath = {long_name} ; long\r\n".encode())
    flags = small_archive().write(tmp_path)

    def used(*more):
        [profile] = of_type(iopulse.json("replay", *flags, *more), "profile")
        return profile["threshold"], profile["intensity"], profile["write"]["small_fraction"]
    assert used() == (1 << 20, 1, 0)
    assert used("-c", "site.conf") == (2 << 20, 0, 1)
    assert used("--threshold=5", "-o", "profile.small=9", "-c", "site.conf") == (5, 1, 0)
    assert (tmp_path / long_name).exists()


def test_the_agent_takes_a_file_with_every_section(iopulse, agent, tmp_path):
    rows = [row for row in iopulse.json("plugins") if row["option"]]
    rows.sort(key=lambda row: bool(row["default"]))  # the last counts, and a default is valid
    example = {"TEXT": "x", "TIME": "1", "BOOL": "no"}
    settings = {row["name"]: f"{row['option']} = {row['default'] or example[row['takes']]}"
                for row in rows if row["default"] or row["takes"] in example}
    assert len(settings) == len({row["name"] for row in rows}) > 25
    text = "".join(f"[{name}{'any' * name.endswith('.')}]\n{setting}\n"
                   for name, setting in settings.items() if name not in ("notify", "kafka"))
    (tmp_path / "site.conf").write_text(text)
    assert "cannot reach an agent" in agent.run("notify", "start", "--job", "1", "-c", "site.conf",
                                                "--state-dir", tmp_path).stderr


def test_help_and_version(iopulse, agent):
    for program, words in [(iopulse, []), *((iopulse, [name]) for name in COMMANDS),
                           (agent, []), (agent, ["notify"])]:
        assert f"\nExample:\n  {program.path.name} " in program.run(*words, "--help").stdout
        assert program.run(*words, "--version").stdout.startswith(f"{program.path.name} 0.")


def test_the_manual_lists_the_settings_as_they_are(iopulse, tmp_path):
    subprocess.run([ROOT / "docs/update-settings", iopulse.path.parent, tmp_path / "page"],
                   check=True)
    page = (tmp_path / "page").read_text()
    assert iopulse.run("plugins").stdout.strip() in page
    assert all(f"Usage: iopulse {name} " in page for name in COMMANDS) and "--patience" in page
    assert page == (ROOT / "docs/settings.md").read_text(), "run docs/update-settings BIN_FOLDER"


@pytest.mark.parametrize("mistake", [["--jbo", "1"], ["-c", "missing.conf"]])
def test_only_strict_lets_a_hook_fail(agent, mistake):
    assert agent.run("notify", "start", *mistake).stderr
    assert agent.run("notify", "start", *mistake, "--strict", check=False).returncode == 2
