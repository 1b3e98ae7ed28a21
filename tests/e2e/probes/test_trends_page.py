"""The trends page, served and in a report."""

import re

from pages import Outline, serving, store_day
from probe_history import KINDS, contended, history, save

CHARTS = {"map", "averages", "correlations", "causes"}


def store(iopulse, rows):
    iopulse.run("replay", save(iopulse.folder / "probes.csv", rows), "--db", "io.db", "--format",
                "none")
    return iopulse.folder / "io.db"


def report(iopulse, db, *flags):
    iopulse.run("report", "--db", db, "--out", "out", "--timezone", "UTC", *flags)
    return (iopulse.folder / "out/trends.html").read_text()


def cells(page):
    """The shade and the day of each cell of the heat map."""
    return [tuple(map(int, cell)) for cell in re.findall(r'class="s(\d)" d="M(\d+) ', page)]


def test_without_probes_it_says_how_to_get_them(iopulse):
    assert "There are no probes yet" in report(iopulse, store_day(iopulse, "io.db"))


def test_two_probes_give_a_map_with_a_gap_and_no_verdict(iopulse):
    page = report(iopulse, store(iopulse, history([0, 3], lambda day, *_: .25 if day else 1,
                                                  kinds=KINDS[:1], noise=0)), "--fs", "scratch")
    assert cells(page) == [(9, 0), (2, 3)] and "2024-01-04: 2.50 GiB/s, 25%" in page
    assert Outline(page).ids & CHARTS == {"map"}
    assert "Too little history" in page and "No series is now" not in page


def test_it_draws_what_the_command_finds(iopulse):
    db = store(iopulse, contended(150) + history(150, lambda day, *_: 1 - (day >= 100) / 2,
                                                 fs="home"))
    widths = ("-o", "trends.short=10d")
    records = iopulse.json("trends", "--db", db, *widths)
    with serving(iopulse, db, *widths) as site:
        assert site.json("trends") == records
        assert {record["fs"] for record in site.json("trends?fs=home")} == {"home"}
        assert "no probes of this file system" in site.get("trends?fs=other")[2]
        assert site.get("trends?since=soon")[0] == 400
        pages = site.get("trends")[2], report(iopulse, db, *widths, "--since", "1d")
    kinds = [record["type"] for record in records]
    for page in pages:
        assert Outline(page).ids >= CHARTS and len(cells(page)) == 2 * 150 * len(KINDS)
        assert page.count('<rect class="region') == kinds.count("region")
        assert page.count("<circle") == kinds.count("correlation") > 0
        assert re.search(r"home</th><td>all probes</td><td>2024-04-0\d</td><td>the last", page)


def test_a_slump_has_beside_it_what_stepped_with_it_and_not_what_drifts(iopulse):
    def slow(day):
        return 70 <= day < 110 or day >= 170
    rows = history(200, lambda day, *_: 1 - slow(day) / 2, kinds=KINDS[:1],
                   cf_bandwidth=lambda day, *_: .4 if 70 <= day < 110 else .9,
                   mds_load=lambda day, *_: 2 + day % 3 + 20 * (day >= 170),
                   uptime=lambda day, *_: day, rare=lambda day, *_: 50 - 40 * slow(day))
    page = report(iopulse, store(iopulse, rows))
    slumps = {month: re.findall(r"(\w+) went from", row) for month, row in re.findall(
        r"all probes</td><td>2024-(\d\d)(.*?)</tr>", page)}
    assert slumps == {"03": ["cf_bandwidth"], "06": ["mds_load"]}
    assert "cf_bandwidth went from 0.9 to 0.4" in page
