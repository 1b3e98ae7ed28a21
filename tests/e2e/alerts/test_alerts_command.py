"""`iopulse alerts` on the topic."""

import csv
import io

import pytest

from alerting import NASTY, AlertTopic, alert, changes
from harness import wait_for
from processing import Site

HISTORY = [alert(1), alert(2, rule="bursty", severity="info", fs="home"),
           alert(3, severity="critical", user="bob", replayed=True), alert(1, "resolved")]


def test_filters_and_repeats(iopulse, kafka):
    AlertTopic(iopulse, kafka).send(*HISTORY, *HISTORY)
    for flags, expected in {
            "": ["a1 firing", "a2 firing", "a3 firing", "a1 resolved"],
            "--from-beginning --follow --until-end --rule bursty": ["a2 firing"],
            "--severity warning --fs work --limit 2": ["a3 firing", "a1 resolved"],
            "--user bob": ["a3 firing"],
            "--job 1 --since 1700000002": ["a1 resolved"],
            "--firing": ["a2 firing", "a3 firing"],
            "--firing --until 1700000003": ["a1 firing", "a2 firing"]}.items():
        assert changes(iopulse.json("alerts", *kafka.flags, *flags.split())) == expected, flags


def test_following_shows_only_what_is_new_in_steady_columns(iopulse, kafka):
    topic = AlertTopic(iopulse, kafka).send(*HISTORY)
    new = iopulse.start("alerts", *kafka.flags, "--follow", "--format", "json")
    table = iopulse.start("alerts", *kafka.flags, "--follow", "--firing", "--fs", "work")
    for service in new, table:
        service.wait_to_say("waiting for new alerts")
    topic.send(*HISTORY, alert(4, job="12345678", summary="a much longer summary " * 3),
               alert(4, "resolved"))
    wait_for(lambda: len(new.records("alert")) >= 2 and "resolved" in table.paths[0].read_text(),
             "the new alerts")
    new.stop()
    table.stop()
    assert changes(new.records("alert")) == ["a4 firing", "a4 resolved"]
    titles, *rows = table.paths[0].read_text().splitlines()
    assert [row[titles.index("FROM"):titles.index("SEVERITY")].split() for row in rows] == [
        ["replay", "firing"], ["live", "firing"], ["live", "resolved"]]
    assert [row[titles.index("SUMMARY"):][:5] for row in rows] == ["job 3", "a muc", "job 4"]


def test_text_stays_text_and_strangers_are_skipped(iopulse, kafka):
    AlertTopic(iopulse, kafka).send(b"\xff", b"[]", b"null", None, alert(1, state="odd"),
                                    alert(2, time="noon"), alert(3, name="=1", summary=NASTY))
    table = iopulse.run("alerts", *kafka.flags)
    assert table.stderr.count("skipped") == 6 and "offset 4: skipped: its state" in table.stderr
    assert len(table.stdout.splitlines()) == 2 and r"a\x0ab \x1b[2J" in table.stdout
    assert iopulse.json("alerts", *kafka.flags)[0]["summary"] == NASTY
    [row] = csv.DictReader(io.StringIO(iopulse.run("alerts", *kafka.flags, "--format=csv").stdout))
    assert row["name"] == "'=1" and '"q" =1 a\\x0ab' in row["summary"]


def test_the_topic_keeps_every_change_for_long(iopulse, kafka):
    settings = Site(iopulse, kafka).settings("alerts")
    assert (settings["cleanup.policy"], int(settings["retention.ms"])) == ("delete", 366 * 864e5)


@pytest.mark.parametrize("flags, words", [
    ([], "--db, or Kafka's brokers"), (["--db", "x.db", "--follow"], "needs --brokers"),
    (["--severity", "grave"], "expected info, warning or critical")])
def test_bad_usage(iopulse, flags, words):
    done = iopulse.run("alerts", *flags, check=False)
    assert done.returncode == 2 and words in done.stderr
