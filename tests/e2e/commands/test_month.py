"""The monthly report against SQL, and the forecast of when a file system is full."""

import gzip
import html
import json
import re
import shutil

import pytest

import year
from archives import reading_line
from databases import SqliteFile
from harness import BIN, ROOT, Program, of_type
from pages import Outline
from snapshots import pick
from tiers import with_server
from year import DAY, TIB, month

MONTHS = [(month(n), month(n + 1)) for n in range(1, 13)]
NOVEMBER, DECEMBER = MONTHS[-2:]
SIDES = {"scratch": "server", "home": "client"}
# scratch is first full on this day. Its use is then 570 + 2 * 415 - 20 * 20 TiB.
FULL = month(1) + 415 * DAY


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    with Program(BIN / "iopulse", tmp_path_factory.mktemp("year")) as iopulse:
        (iopulse.folder / "year.jsonl").write_text(year.archive())
        iopulse.run("replay", "year.jsonl", "--db", "io.db", *year.SETTINGS)
    SqliteFile(iopulse.folder / "io.db").run(year.INCIDENTS)
    return iopulse.folder


@pytest.fixture
def sqlite(replayed, tmp_path):
    return SqliteFile(shutil.copy(replayed / "io.db", tmp_path))


@pytest.fixture(params=["sqlite", with_server("postgresql")])
def db(request, iopulse, replayed, sqlite):
    if request.param == "sqlite":
        return sqlite
    database = request.getfixturevalue("postgres").database()
    iopulse.run("replay", replayed / "year.jsonl", "--db", database.address, *year.SETTINGS)
    database.run(year.INCIDENTS)
    return database


def report(iopulse, db, *flags):
    return iopulse.run("report", "--db", db.address, "--month", "2025-12", *flags).stdout


def table(page, title):
    """A section's rows by column. A number is the exact one that its cell shows on hover."""
    def value(attributes, text):
        exact = re.search(r'title="([\d,.e+-]+)(%| B| s)?(, an estimate)?"', attributes)
        return (float(exact[1].replace(",", "")) / (100 if exact[2] == "%" else 1) if exact
                else html.unescape(text))
    section = page.split(f"<h2>{title}</h2>")[1].split("</section>")[0]
    titles, *rows = ([value(*cell) for cell in re.findall(r"<t[dh]( [^>]*|)>(.*?)</t[dh]>", row)]
                     for row in re.findall(r"<tr>(.*?)</tr>", section))
    return [dict(zip(titles, row, strict=True)) for row in rows]


def numbers(db, *queries):
    """Each query is what to select, from where, and under which condition."""
    [row] = db.rows("SELECT " + ", ".join(
        f"(SELECT {what} FROM {source} WHERE {where}) AS n{n}"
        for n, (what, source, where) in enumerate(queries)))
    return tuple("–" if found is None else pytest.approx(found, rel=1e-4) if found < 1e4
                 else pytest.approx(found, abs=0.5) for found in row.values())


def within(column, period):
    return f"{column} >= {period[0]} AND {column} < {period[1]}"


def check_owners(db, rows, column, where="TRUE"):
    counted = " OR ".join(f"fs = '{fs}' AND side = '{side}'" for fs, side in SIDES.items())
    for row in rows:
        name = row[column.title()].replace("'", "''")
        whose = where if name == "All" else f"{where} AND \"{column}\" = '{name}'"
        now, before = (whose + " AND " + within('"end"', time) for time in (DECEMBER, NOVEMBER))
        assert (*pick([row], "Jobs", "Node-hours", "Read", "Written", "Month before")[0],
                row.get("GPU-hours waiting", "–")) == numbers(
            db, ("count(*)", "jobs", now), ('sum(nodes * ("end" - start)) / 3600', "jobs", now),
            ("sum(read_bytes)", "profiles", f"{now} AND ({counted})"),
            ("sum(write_bytes)", "profiles", f"{now} AND ({counted})"),
            ("sum(read_bytes + write_bytes)", "profiles", f"{before} AND ({counted})"),
            ("sum(wait_gpu_hours)", "profiles", f"{now} AND side = 'client'"))
        change = (row["Read"] + row["Written"]) / row["Month before"] - 1
        assert int(row["Change"].rstrip("%")) == round(100 * change)


def check_file_systems(db, page):
    for fs, side in SIDES.items():
        rows = table(page, fs)
        assert [row["Month"] for row in rows] == [f"2025-{n:02}" for n in range(1, 13)]
        for title, what in [("Read", "all_read_bytes"), ("Written", "all_write_bytes"),
                            ("Metadata", "all_opens + all_closes + all_meta_ops")]:
            what += " - 7 * samples" if (title, side) == ("Metadata", "client") else ""  # getxattr
            assert tuple(row[title] for row in rows) == numbers(db, *(
                (f"sum({what})", "totals", f"fs = '{fs}' AND side = '{side}' AND "
                 + within("day", period)) for period in MONTHS))
        for title, what in ("Space", "bytes_share"), ("Inodes", "files_share"):
            assert tuple(row[title] for row in rows) == numbers(db, *(
                (f"max({what})", "fullness", f"fs = '{fs}' AND {within('start', period)}")
                for period in MONTHS))
        [overview] = (row for row in table(page, "File systems") if row["File system"] == fs)
        assert (overview["Counted by"], overview["Read"]) == (side + "s", rows[-1]["Read"])


def check_whole_report(iopulse, db):
    page = report(iopulse, db, "--timezone", "Pacific/Auckland")
    check_file_systems(db, page)
    (*accounts, outside, whole), users = table(page, "Accounts"), table(page, "Users")
    assert accounts[-1]["Read"] + outside["Read"] == whole["Read"] == sum(
        row["Read"] for row in table(page, "File systems"))
    assert [row["Account"] for row in accounts] == ["genomics", "physics", year.HOSTILE, "All"]
    assert [row["User"] for row in users] == ["cyril", "ada", "bob", "dee", "All"]
    check_owners(db, accounts, "account")
    check_owners(db, users, "user")
    assert pick(table(page, "Incidents"), "Caused by", "Jobs delayed", "Node-hours lost") == [
        ("job 3067 (cyril) of genomics", 2, 75), ("job 2068 (bob) of physics", 1, 10),
        ("no job's load", 1, 5),
        ("", 4, *numbers(db, ("sum(lost_node_hours)", "incidents", within("start", DECEMBER))))]
    assert "<b>&#62;=90</b>" in page
    for row in table(page, "Coverage of the monitoring"):
        where = f"fs = '{row['File system']}' AND side = '{row['Counted by'][:-1]}'"
        assert row["Time with data"] == 1
        assert (row["Nodes reporting"], row["Bytes traced to a job"]) == numbers(
            db, ("avg(heard)", "load", f"{where} AND {within('start', DECEMBER)}"),
            ("1 - 1.0 * sum(unattributed_read_bytes + unattributed_write_bytes)"
             " / sum(all_read_bytes + all_write_bytes)", "totals",
             f"{where} AND {within('day', DECEMBER)}"))
    assert "No traffic is known for Jan, Feb, Mar, Apr, May." in page and "in part for Jun." in page
    assert year.HOSTILE not in page and Outline(page).links == {"data:,"} and "<script" not in page


def check_an_accounts_report(iopulse, db):
    own = report(iopulse, db, "--account", "physics")
    assert not re.search(r"genomics|cyril|dee\b|&#60;b|job [34]", own)
    assert [row["User"] for row in table(own, "Users")] == ["ada", "bob", "All"]
    check_owners(db, table(own, "Users"), "user", "account = 'physics'")
    assert tuple(row["Read"] for row in table(own, "scratch")) == numbers(db, *(
        ("sum(read_bytes)", "profiles", "account = 'physics' AND side = 'server' AND "
         + within('"end"', period)) for period in MONTHS))
    assert pick(table(own, "Incidents"), "Caused by", "Node-hours lost") == [
        ("load that was not traced to this account", 50), ("job 2068 (bob)", 0), ("", 50)]


def check_retention_leaves_the_twelve_months(iopulse, db):
    before = report(iopulse, db)
    forecasts = iopulse.json("filesystems", "--db", db.address, "--forecast")
    rows = db.count("fullness")
    db.run("UPDATE replays SET stored = 0")
    (iopulse.folder / "other.jsonl").write_text(json.dumps(dict(
        type="sample", fs="other", side="client", node="x", t0=9e8, t1=9e8 + 60, interval=60,
        read_bytes=1)) + "\n")
    for _ in range(2):  # a sweep may stop when its time is up
        iopulse.run("replay", "other.jsonl", "--db", db.address, "-odatabase.retention=1d")
    assert db.count("profiles") == 0 and db.count("fullness") < 0.7 * rows
    page = report(iopulse, db)
    for fs in SIDES:
        assert table(page, fs) == table(before, fs)
    assert iopulse.json("filesystems", "--db", db.address, "--forecast") == forecasts
    assert "No job of this month is stored" in page and "<h2>Accounts" not in page
    assert {row["Nodes reporting"] for row in table(page, "Coverage of the monitoring")} == {"–"}


def test_the_figures_are_those_of_the_database(iopulse, db):
    check_whole_report(iopulse, db)
    check_an_accounts_report(iopulse, db)
    check_retention_leaves_the_twelve_months(iopulse, db)


def test_a_month_whose_jobs_are_partly_deleted_is_not_compared(iopulse, sqlite):
    sqlite.run("".join(f'DELETE FROM {name} WHERE "end" < {month(11) + 15 * DAY};'
                       for name in ("jobs", "profiles")))
    assert {row["Change"] for row in table(report(iopulse, sqlite), "Accounts")[:-2]} == {"–"}
    own = table(report(iopulse, sqlite, "--account", "physics"), "scratch")
    assert [row["Read"] == "–" for row in own] == [True] * 10 + [False] * 2


def test_a_month_that_lacks_two_days_is_marked_and_not_compared(iopulse, sqlite):
    sqlite.run(f"DELETE FROM daily_totals WHERE {within('day', (month(12), month(12) + 2 * DAY))}")
    page = report(iopulse, sqlite)
    rows = table(page, "Users")
    assert {row["Change"] for row in rows} == {"–"}
    assert f'{rows[0]["Read"]:,.0f} B, an estimate' in page


@pytest.mark.parametrize("missing, is_exact", [([], True), ([10], False), ([-3, -2, -1], False)],
                         ids=["no gap", "within the month", "before the month"])
def test_counters_that_bridge_a_gap_leave_the_month_an_estimate(iopulse, missing, is_exact):
    """The bytes of a gap go to no job, and to the day after it."""
    (iopulse.folder / "log").write_text("".join(
        reading_line("ion001", fs, month(12) + 3600 * hour, write_bytes=1000 * (hour + 200))
        for hour in range(-5 * 24, 31 * 24) if hour // 24 not in missing for fs in ("a", "b")))
    iopulse.run("replay", "log", "--db", "io.db", "-o", "load.interval=1h")
    page = report(iopulse, SqliteFile(iopulse.folder / "io.db"))
    written = 1000 * 24 * (31 + sum(day < 0 for day in missing))
    assert f'title="{written:,} B{"" if is_exact else ", an estimate"}"' in page


def untrace(db, side, until):
    db.run(f"""DELETE FROM profiles WHERE side = '{side}' AND "end" < {until};
               UPDATE daily_totals SET unattributed_read_bytes = all_read_bytes,
               unattributed_write_bytes = all_write_bytes
               WHERE side = '{side}' AND day < {until}""")


@pytest.mark.parametrize("days", [12, 40])
def test_jobs_that_the_servers_did_not_trace_are_counted_by_the_clients(iopulse, sqlite, days):
    untrace(sqlite, "server", month(12) + days * DAY)
    page = report(iopulse, sqlite, "--account", "physics")
    read = table(page, "scratch")[-1]["Read"]
    assert (read,) == numbers(sqlite, (
        "sum(read_bytes)", "profiles", "account = 'physics' AND fs = 'scratch' AND side = 'client'"
        " AND " + within('"end"', DECEMBER)))
    assert f"{read:,.0f} B, an estimate" in page
    assert {row["Counted by"] for row in table(page, "File systems")} == {"clients"}


@pytest.mark.parametrize("damage", ["DELETE FROM profiles", "UPDATE profiles SET write_bytes = 9"])
def test_each_job_is_counted_from_the_side_that_has_it(iopulse, sqlite, damage):
    job = year.job_on("n1", month(12) + 10 * DAY)
    sqlite.run(f"{damage} WHERE job = '{job}' AND side = 'server'")
    page = report(iopulse, sqlite, "--account", "physics")
    read = table(page, "scratch")[-1]["Read"]
    assert (read,) == numbers(sqlite, (
        "sum(read_bytes)", "profiles", "account = 'physics' AND fs = 'scratch' AND "
        f"(side = 'client') = (job = '{job}') AND " + within('"end"', DECEMBER)))
    assert f"{read:,.0f} B, an estimate" in page


def test_a_share_of_a_node_is_not_added_to_the_servers_figures(iopulse, sqlite):
    job = year.job_on("n1", month(12) + 10 * DAY)
    sqlite.run(f"DELETE FROM profiles WHERE job = '{job}' AND side = 'server';"
               f"UPDATE profiles SET shared_nodes = TRUE, read_bytes_low = 0 WHERE job = '{job}'")
    read = table(report(iopulse, sqlite, "--account", "physics"), "scratch")[-1]["Read"]
    assert (read,) == numbers(sqlite, (
        "sum(read_bytes)", "profiles", "account = 'physics' AND fs = 'scratch' AND "
        "side = 'server' AND " + within('"end"', DECEMBER)))


def test_a_month_that_nothing_traced_is_not_zero(iopulse, sqlite):
    for side in "client", "server":
        untrace(sqlite, side, month(12))
    rows = table(report(iopulse, sqlite, "--account", "physics"), "scratch")
    assert [row["Read"] == "–" for row in rows] == [True] * 11 + [False]


def test_traces_and_darshans_logs_are_not_counted_again(iopulse, sqlite):
    before = report(iopulse, sqlite)
    for cluster, prefix in ("darshan", "darshan:"), ("trace-posix", "posix:/"):
        sqlite.run(f"""
            INSERT INTO jobs (cluster, job, user, nodes, start, "end")
            SELECT '{cluster}', job, user, nodes, start, "end" FROM jobs WHERE cluster IS NULL;
            INSERT INTO profiles (cluster, job, user, fs, side, read_bytes, start, "end")
            SELECT '{cluster}', job, user, '{prefix}' || fs, side, read_bytes, start, "end"
            FROM profiles WHERE cluster IS NULL""")
    assert sqlite.count("jobs") > 800 and report(iopulse, sqlite) == before


def test_the_forecast_and_its_warning(iopulse, sqlite):
    space, inodes = iopulse.json("filesystems", "--db", sqlite.address, "--forecast",
                                 "--until", month(11))
    assert space["earliest"] < FULL < space["latest"] < space["earliest"] + 60 * DAY
    assert space["date"] == pytest.approx(FULL, abs=5 * DAY)
    assert space["growth_per_day"] == pytest.approx(TIB, rel=0.05)
    assert pick([inodes], "resource", "outlook", "date") == [("inodes", "not_growing", None)]
    for text in iopulse.run("filesystems", "--db", sqlite.address).stdout, report(iopulse, sqlite):
        assert re.search(r"scratch had used 9\d% of its space at its peak on .* run out around "
                         "2026-02-[12]", text)

    (iopulse.folder / "gauges.jsonl").write_text("".join(
        json.dumps(gauge) + "\n" for time in range(month(1), FULL, year.STEP)
        for gauge in year.gauges(time)))
    [alert] = (alert for alert in of_type(iopulse.json("replay", "gauges.jsonl"), "alert")
               if (alert["rule"], alert["state"]) == ("filling_up", "firing"))
    assert alert["time"] == pytest.approx(FULL - 42 * DAY, abs=7 * DAY)
    assert (alert["fs"], alert["operation"]) == ("scratch", "space")


def test_where_the_page_goes(iopulse, sqlite, tmp_path):
    assert report(iopulse, sqlite, "--out", "december.html") == "december.html\n"
    assert (tmp_path / "december.html").read_text() == report(iopulse, sqlite)
    assert (tmp_path / "december.html").stat().st_mode & 0o77 == 0
    printed = report(iopulse, sqlite, "--out", ".", "--account", "physics")
    assert printed == "./2025-12-physics.html\n"


@pytest.mark.parametrize("flags, status, message", [
    (["--month", "2025-13"], 2, 'expected a month such as 2026-12, or "last", got "2025-13"'),
    (["--month", "2025-12", "--since", "7d"], 2, "does not go with --since"),
    (["--account", "physics", "--out", "pages"], 2, "--account needs --month"),
    (["--month", "2024-12"], 1, "has no data of December 2024"),
    (["--month", "2025-12", "--account", "physic"], 1, 'no stored job of the account "physic"')])
def test_refusals(iopulse, sqlite, flags, status, message):
    done = iopulse.run("report", "--db", sqlite.address, *flags, check=False)
    assert (done.returncode, done.stdout) == (status, "") and message in done.stderr


def test_a_database_of_the_last_release(iopulse, tmp_path):
    old = SqliteFile(tmp_path / "old.db")
    old.address.write_bytes(gzip.decompress((ROOT / "tests/golden/v1/sqlite.db.gz").read_bytes()))
    [last] = old.rows("""SELECT strftime('%Y-%m', max("end"), 'unixepoch') AS month FROM jobs""")
    page = iopulse.run("report", "--db", old.address, "--month", last["month"]).stdout
    assert table(page, "Users")[-1]["Jobs"] > 0 and "No incident of this month is stored" in page
