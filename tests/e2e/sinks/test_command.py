"""The command sink, with small scripts as the site's program."""

from pathlib import Path

import pytest

from alerting import AlertTopic, alert, changes
from harness import json_lines, wait_for
from storms import archived_storm


def program(folder, text):
    path = folder / "the program"
    path.write_text(f"#!/bin/sh\ncd '{folder}'\n{text}\n")
    path.chmod(0o755)
    return ["-o", f"command.program={path}"]


def got(folder):
    return json_lines((folder / "got").read_text())


@pytest.fixture
def replay(iopulse, tmp_path):
    storm = archived_storm(tmp_path, b"$(touch broken); `touch broken`")
    return lambda *flags, **options: iopulse.run(
        "replay", *storm, "-o", "command.replayed=true", *flags, **options)


def test_the_program_gets_the_alert_and_no_shell_reads_anything(replay, tmp_path):
    flags = program(tmp_path, 'cat >>got; printf "%s\\n" "$@" >arguments')
    replay(*flags, "-o", "command.replayed=false")
    assert not (tmp_path / "got").exists()
    printed = replay(*flags, "-o", "command.arguments=--queue  $HOME;ls *", "--records=alert",
                     "--format=json").stdout
    assert got(tmp_path) == [each for each in json_lines(printed) if each["severity"] != "info"]
    assert [each["state"] for each in got(tmp_path)] == ["firing", "resolved"]
    assert (tmp_path / "arguments").read_text().split() == ["--queue", "$HOME;ls", "*"]
    assert not (tmp_path / "broken").exists()


def test_a_program_that_hangs_is_killed_with_its_children(replay, tmp_path):
    flags = program(tmp_path, "[ -e child ] && exit; sleep 600 & echo $! >child; wait")
    said = replay(*flags, "-o", "command.timeout=1s", "-o", "command.tries=1").stderr
    assert "(firing) is given up" in said and "it was killed after 1" in said

    def has_ended():
        try:
            return ") Z " in Path(f"/proc/{int((tmp_path / 'child').read_text())}/stat").read_text()
        except OSError:
            return True
    wait_for(has_ended, "the child's end")


def test_a_failing_program_is_tried_again_and_then_passed_over(replay, tmp_path):
    said = replay(*program(tmp_path, """cat >>got
        case $(wc -l <got) in 1) exit 75;; 2|3) echo no ticket >&2; exit 3;; esac"""),
                  "-o", "command.tries=2").stderr
    assert [each["state"] for each in got(tmp_path)] == ["firing"] * 3 + ["resolved"]
    assert "(firing) is given up" in said and "exit status 3: no ticket" in said


def test_alerts_wait_for_a_missing_program_and_may_be_large(iopulse, kafka, tmp_path):
    alerts = [alert(1, nodes=[f"node{n}" for n in range(20_000)]), alert(2), alert(1, "resolved")]
    topic = AlertTopic(iopulse, kafka).send(*alerts)
    service = topic.start("-o", f"command.program={tmp_path}/the program")
    service.wait_to_say("the program: No such file")
    service.stop()
    topic.drain(*program(tmp_path, "cat >>got; head -c 200000 /dev/zero"))
    assert changes(got(tmp_path)) == changes(alerts)
    assert got(tmp_path)[0]["nodes"] == alerts[0]["nodes"]
