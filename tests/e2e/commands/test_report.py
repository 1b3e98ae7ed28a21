"""`iopulse report`: which pages it writes, and what it leaves alone."""

from urllib.parse import unquote

import pytest

from pages import Outline, store_day

FIXED = {"index.html", "alerts.html", "incidents.html", "jobs.html", "survey.html", "trends.html",
         "simulation.html"}


def report(iopulse, db, *flags, check=True):
    return iopulse.run("report", "--db", db, "--out", "out", "--timezone", "UTC", *flags,
                       check=check)


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def incident_pages(iopulse, *flags):
    return {f"incident-{incident['id']}.html"
            for incident in iopulse.json("incidents", "--db", "io.db", "--timezone", "UTC", *flags)}


def check_links(folder):
    """Every link leads somewhere, and every page is linked to."""
    pages = {path.name: Outline(path.read_text()) for path in folder.glob("*.html")}
    reached = set()
    for name, page in pages.items():
        for link in page.links - {"data:,"}:
            target, _, place = unquote(link).partition("#")
            assert not place or place in pages[target or name].ids, (name, link)
            reached.add(target or name)
    assert reached == set(pages)


@pytest.mark.parametrize("count, jobs", [(0, ""), (2, "101 104"), (100, "101 102 103 104 105")])
def test_the_flagged_and_heaviest_get_pages_and_no_link_is_dead(iopulse, tmp_path, count, jobs):
    done = report(iopulse, store_day(iopulse, "io.db"), "--job-pages", count)
    assert done.stdout == "out/index.html\n"
    assert names_in(tmp_path / "out") == FIXED | incident_pages(iopulse) | {
        f"job-{job}.html" for job in jobs.split()}
    check_links(tmp_path / "out")


def test_only_its_own_pages_are_replaced_or_removed(iopulse, tmp_path):
    db, out = store_day(iopulse, "io.db"), tmp_path / "out"
    report(iopulse, db)
    theirs = {"job-7.html": "mine", "job-101-kept.html": (out / "job-101.html").read_text()}
    for name, text in theirs.items():
        (out / name).write_text(text)
    report(iopulse, db, "--since", "2024-03-04 06:00")
    assert names_in(out) == FIXED | incident_pages(iopulse, "--since", "2024-03-04 06:00") | {
        "job-104.html", "job-105.html", *theirs}
    assert {name: (out / name).read_text() for name in theirs} == theirs


@pytest.mark.parametrize("name", ["index.html", "job-103.html"])
def test_a_file_in_the_way_stops_it_before_it_writes(iopulse, tmp_path, name):
    out = tmp_path / "out"
    out.mkdir()
    (out / name).write_text("mine")
    done = report(iopulse, store_day(iopulse, "io.db"), check=False)
    assert done.returncode == 1 and f"out/{name} is not from a report" in done.stderr
    assert (names_in(out), (out / name).read_text()) == ({name}, "mine")


def test_bad_usage_writes_nothing(iopulse, tmp_path):
    db = store_day(iopulse, "io.db")
    assert iopulse.run("report", "--db", db, check=False).returncode == 2
    assert report(iopulse, db, "--since", "1d", "--until", "2d", check=False).returncode == 2
    assert "no file system" in report(iopulse, db, "--fs", "home", check=False).stderr
    assert not (tmp_path / "out").exists()


def test_servers_targets_and_latency_are_shown(iopulse, tmp_path):
    iopulse.run("synth", "site", "--lustre", "--nodes", "32", "--duration", "1h")
    iopulse.run("replay", "site/lustre.log", "--jobs", "site/sacct.txt", "--db", "io.db")
    report(iopulse, "io.db", "--job-pages", 3)
    check_links(tmp_path / "out")
    index = (tmp_path / "out/index.html").read_text()
    for words in ("as clients", "as servers", "OST0000", "Mean latency", "Space used", "cache"):
        assert words in index


def test_stampede_day(iopulse, tmp_path, shared):
    iopulse.run("replay", shared / "data/tacc-stats/stampede-2013-10-01", "--db", "io.db")
    report(iopulse, "io.db")
    assert len(names_in(tmp_path / "out") - FIXED - incident_pages(iopulse)) == 56
    check_links(tmp_path / "out")
