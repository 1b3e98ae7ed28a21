"""What `iopulse job` says of a job, as text and as a page."""

import html
import re

import pytest

from scenario import MIB, Scenario, at, minute_of
from tiers import with_server
from traces import START, dxt, nested

NODES = ("n1", "n2", "n3", "n4")


def stored(iopulse, scenario, db="io.db"):
    scenario.replay(iopulse, flags=("--db", db))

    def tell(job, *flags):
        return " ".join(iopulse.run("job", job, "--db", db, *flags).stdout.split())
    return tell


def page_of(iopulse, job, *flags):
    iopulse.run("job", job, "--db", "io.db", "--timezone", "UTC", "--page", "job.html", *flags)
    return (iopulse.folder / "job.html").read_text()


def words(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page)).split())


def crowd():
    """Job 2 writes 10 MiB/s for 15 minutes, of which 5 are beside job 1."""
    scenario = Scenario(40).job("0", 0, 5).job("1", 10, 30).job("2", 25, 40, ["n2"], user="bob")
    scenario.job("3", 31, 40, ["n3"], user="cyd").writes("n3", 31, 40, 500)
    scenario.writes("n1", 0, 5, 2, latency=0.002).writes("n1", 10, 30, 4, latency=0.002)
    return scenario.writes("n2", 25, 40, 10, latency=0.002)


@pytest.mark.parametrize("engine", ["sqlite", with_server("postgres")])
def test_neighbours_count_for_the_time_together(iopulse, request, engine):
    db = request.getfixturevalue("postgres").database().address if engine == "postgres" else "io.db"
    text = stored(iopulse, crowd(), db)("1", "--timezone", "UTC")
    assert "On work it read nothing and wrote 4.69 GiB" in text
    assert "2 bob solver 5m00s 0 B 2.93 GiB 0" in text and "cyd" not in text
    assert "0 2023-11-14 22:20:00 UTC 1 5m00s work 0 B 600 MiB 0 100%" in text
    assert "This job Usual Ratio read - - - write 2ms 2ms 1.00" in text


def test_the_owner_sees_nobody_else(iopulse):
    tell = stored(iopulse, crowd())
    for text in (tell("1", "--for-owner"), page_of(iopulse, "1", "--for-owner"),
                 page_of(iopulse, "1")):
        assert "bob" not in text and "4.69 GiB" in text
    assert "bob" in page_of(iopulse, "1", "--with-others")


def refusal(iopulse, *flags):
    done = iopulse.run("job", "1", "--db", "io.db", *flags, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert not (iopulse.folder / "job.html").exists()
    return done.stderr


@pytest.mark.parametrize("start, clusters", [(20, (None, None)), (0, ("a", "b")), (1, (None, "b"))])
def test_an_id_of_two_users_is_shown_to_neither_whole(iopulse, start, clusters):
    scenario = Scenario(30).job("1", 0, 10).job("1", start, 30, ["n2"], "bob", "covert")
    for job, cluster in zip(scenario.jobs, clusters):
        job["cluster"] = cluster
    tell = stored(iopulse, scenario.writes("n1", 0, 10, 1).does("n2", 20, 30, stat=9000))
    for flags in (["--page", "job.html"], ["--page", "job.html", "--for-owner"], ["--for-owner"],
                  ["--for-owner", "--format", "json"]):
        said = refusal(iopulse, *flags)
        assert "of ann" in said and "of bob" in said and "--user" in said
    for text in page_of(iopulse, "1", "--user", "ann"), tell("1", "--for-owner", "--user", "ann"):
        assert "600 MiB" in text and not re.search("bob|covert|metadata_storm|5.40M", text)
    assert "bob" not in tell("1", "--for-owner", "--user", "ann", "--format", "json")
    assert "metadata_storm" in page_of(iopulse, "1", "--user", "bob")
    assert "2 runs" in page_of(iopulse, "1", "--with-others")


def test_runs_without_users_are_not_taken_for_one_owners(iopulse):
    scenario = Scenario(30).job("1", 0, 10, user=None).job("1", 20, 30, user=None, name="covert")
    stored(iopulse, scenario.writes("n1", 0, 10, 1))
    assert "an unknown user" in refusal(iopulse, "--page", "job.html")
    assert "covert" not in page_of(iopulse, "1", "--until", at(15))


def test_a_trace_that_may_be_another_users_is_left_out(iopulse):
    (iopulse.folder / "trace.txt").write_text(
        dxt([("/s/covert", 0, "read", nested(0, MIB, (9, 2 * MIB)))]))
    iopulse.run("signature", "trace.txt", "--db", "io.db")
    scenario = Scenario(5).job("77", -10, 5).job("77", -10, 5, ["n2"], "bob")
    for job, cluster in zip(scenario.jobs, "ab"):
        job["cluster"] = cluster
    stored(iopulse, scenario)
    assert "covert" in page_of(iopulse, "77", "--user", "ann", "--with-others")
    assert "covert" not in page_of(iopulse, "77", "--user", "ann")


def test_the_verdict_has_the_jobs_own_alerts_once(iopulse):
    scenario = Scenario(30).job("1", 0, 30).job("2", 0, 30, ["n2"])
    tell = stored(iopulse, scenario.does("n1", 5, 10, stat=9000).does("n2", 5, 10, stat=5))
    assert tell("1").count("metadata_storm (warning): Job 1") == 1
    assert "Do not list folders" in tell("1") and "Nothing stands out" not in tell("1")
    assert re.search(r"\(Raised 2023-11-14 22:2[67]:00 UTC\.\)", tell("1", "--timezone", "UTC"))
    assert "It may have been slowed" in tell("2") and "storm" not in tell("2")


def test_a_gap_is_not_called_calm(iopulse):
    scenario = Scenario(30).job("1", 0, 30).does("n1", 0, 30, write_bytes=9).silent("n1", 10, 20)
    text = stored(iopulse, scenario)("1")
    assert "Only 67% of the run was observed" in text and "Nothing stands out" not in text
    assert 'class="gap" x="33.33%" width="33.33%"' in page_of(iopulse, "1")


def test_hints_for_what_no_rule_minds(iopulse):
    scenario = Scenario(60).job("1", 0, 60)
    tell = stored(iopulse, scenario.does("n1", 0, 60, write_ops=400, write_bytes=40_000))
    assert "100% of its 1.44M requests on work were of 4.00 KiB or less" in tell("1")


def test_much_metadata_is_told_though_no_rule_fired(iopulse):
    scenario = Scenario(120).job("1", 0, 120).job("2", 0, 120, ["n2"])
    scenario.does("n1", 0, 120, stat=1200, opens=150, closes=150).does("n2", 0, 120, getxattr=9000)
    tell = stored(iopulse, scenario)
    assert "It made 10.8M metadata operations on work, 80% of them stat." in tell("1")
    assert "Nothing stands out" not in tell("1") and "Nothing stands out" in tell("2")
    assert "getxattr 64.8M - cached; not counted" in tell("2")


def test_the_page_has_the_figures_the_plots_and_exact_values(iopulse):
    scenario = Scenario(20).job("1", 0, 20, NODES, name="<script>alert(1)</script>")
    scenario.writes("n1", 0, 10, 8).writes("n2", 0, 10, 4)
    stored(iopulse, scenario.does("n3", 10, 20, read_bytes=2 * MIB, read_ops=2, opens=1))
    page = page_of(iopulse, "1")
    assert not re.search(r"<script|<img|src=|href=\"(?!data:)", page)
    for part in ("Job 1 · <script>alert(1)</script>", "Volume 1.17 GiB 7.03 GiB",
                 "Peak rate 2 MiB/s 12 MiB/s", "Opens 600",
                 "Parallel intensity 0 0.33 0.17", "n1 0 B 4.69 GiB", "Reads against writes",
                 "22:20:00 UTC least: 0 B/s mean: 3,145,728 B/s highest: 8,388,608 B/s",
                 "22:20:00 UTC Share of nodes active: 50%", "1 MiB read: 1,200 write: 7,200"):
        assert part in words(page)


def test_text_and_page_have_the_same_sections_and_rows(iopulse):
    stored(iopulse, crowd())
    text = iopulse.run("job", "1", "--db", "io.db").stdout
    page = page_of(iopulse, "1", "--with-others")
    sections = re.findall(r"<h3>(.*?) <span", page)
    assert sections == re.findall(r"^  (?!Over time)(\w[\w ]*?)(?: \(.*\))?:$", text, re.M)
    rows = re.findall(r'<td class="wrap">(.*?)</td>',
                      page.split("Main figures")[1].split("</table>")[0])
    table = text.split("  Figure ")[1].split("\n\n")[0]
    assert rows == re.findall(r"^  (\S.*?)  ", table, re.M)
    assert "Latency" in sections and "Mean request size" in rows


def test_a_short_job_is_drawn_sharp_and_only_to_its_end(iopulse):
    stored(iopulse, Scenario(30, interval=600).job("1", 0, 12.5).writes("n1", 0, 30, 1))
    page = page_of(iopulse, "1")
    assert set(re.findall(r'viewBox="0 0 (\d+) \d+" preserveAspectRatio="none"', page)) == {"1000"}
    assert '<rect x="800" width="200"' in page
    assert ">22:32</text>" in page and ">22:35</text>" not in page


def test_a_page_lists_each_run_of_an_id(iopulse):
    stored(iopulse, Scenario(30).job("1", 0, 10).job("1", 20, 30).writes("n1", 0, 10, 1))
    text = words(page_of(iopulse, "1"))
    assert "2 runs" in text and "The job did no I/O." in text and "wrote 600 MiB" in text


def test_a_page_that_cannot_be_made(iopulse):
    stored(iopulse, crowd())
    for job, path, cause in (("9", "job.html", 'no job "9"'), ("1", "/dev/full", "No space left")):
        done = iopulse.run("job", job, "--db", "io.db", "--page", path, check=False)
        assert done.returncode == 1 and cause in done.stderr
    assert not (iopulse.folder / "job.html").exists()


@pytest.mark.parametrize("command", [["job", "1"], ["jobs"], ["top"]])
def test_a_mistyped_file_system_is_told_from_an_idle_one(iopulse, command):
    stored(iopulse, crowd())
    said = [iopulse.run(*command, "--db", "io.db", "--fs", fs).stderr for fs in ("/work", "work")]
    assert 'no counters of "/work", but of work' in said[0] and "no counters" not in said[1]


def test_opens_and_closes_have_their_own_latency(iopulse):
    """Job 2's opens take ten times as long as is usual, and it makes no other call."""
    scenario = Scenario(30, NODES).job("1", 0, 20).job("2", 20, 30)
    lines = [*scenario.lines()][:2] + [dict(
        type="sample", node="n1", fs="work", side="client", t0=at(minute), t1=at(minute + 1),
        interval=60, opens=600, closes=600,
        operation_time_us={"open": 600 * (2000 if minute < 20 else 20000), "close": 600 * 1000})
        for minute in range(30)]
    scenario.lines = lambda: lines
    tell = stored(iopulse, scenario)
    for text in tell("2"), words(page_of(iopulse, "2")):
        assert re.search(r"open 20ms 2ms 10.00 close 1ms 1ms 1.00 other metadata \S \S", text)
        assert "Its open requests on work took 20ms each, where 2ms is usual" in text
    assert "is usual" not in tell("1")


def replay_trace(iopulse):
    trace = dxt([("/s/mine", 0, "read", nested(0, MIB, (9, 2 * MIB)))])
    (iopulse.folder / "trace.txt").write_text(trace + trace.replace("POSIX 0", "MPIIO 0"))
    for layer in "posix", "mpiio":
        iopulse.run("replay", "trace.txt", "--layer", layer, "--db", "io.db")


def job_at_the_trace(minutes_later, cluster, writes=True):
    start = minute_of(START) + minutes_later
    scenario = Scenario(0).job("77", start - 1, start + 4)
    scenario.jobs[0]["cluster"] = cluster
    lines = [*scenario.lines(), dict(
        type="sample", node="n1", fs="work", side="client", t0=at(start - 1), t1=at(start + 4),
        interval=300, write_bytes=writes * MIB)]
    scenario.lines = lambda: lines
    return scenario


@pytest.mark.parametrize("cluster, writes", [(None, True), ("oak", True), ("oak", False)])
def test_a_trace_replayed_on_its_own_does_not_make_the_owner_unclear(iopulse, cluster, writes):
    tell = stored(iopulse, job_at_the_trace(0, cluster, writes))
    replay_trace(iopulse)
    (iopulse.folder / "passwd").write_text("ann:x:1000\n")
    logins = "-odatabase.logins=passwd"
    text = tell("77", "--for-owner", logins)
    assert text.count("Job 77") == 1 and "user ann" in text
    assert "/s/mine" in page_of(iopulse, "77", logins)
    assert ("wrote 1.00 MiB" if writes else "read 9.00 MiB") in text
    assert "runs" not in tell("77", "--brief")


@pytest.mark.parametrize("cluster, writes, passwd", [
    ("oak", True, "ann:x:1001\nbob:x:1000\n"), (None, True, "ann:x:1001\nbob:x:1000\n"),
    (None, False, "ann:x:1001\n")])
def test_an_owner_gets_the_job_without_a_trace_of_another_uid(iopulse, cluster, writes, passwd):
    tell = stored(iopulse, job_at_the_trace(0, cluster, writes))
    replay_trace(iopulse)
    (iopulse.folder / "passwd").write_text(passwd)
    logins = "-odatabase.logins=passwd"
    for text in page_of(iopulse, "77", logins), *(
            tell("77", form, logins) for form in ("--for-owner", "--brief")):
        assert "ann" in text and not re.search(r"/s/mine|bob|9(.00)? MiB", text)


def test_a_trace_of_another_time_may_be_another_users(iopulse):
    replay_trace(iopulse)
    assert "read 9.00 MiB" in iopulse.run("job", 77, "--db", "io.db", "--for-owner").stdout
    stored(iopulse, job_at_the_trace(60, "oak"))
    assert "say which one is meant" in iopulse.refusal("job", 77, "--db", "io.db", "--for-owner")
