"""`iopulse serve`: its data, its refusals, and who may see it."""

import base64
import os
import re
import socket
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from html import unescape
from urllib.parse import quote
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest

from databases import SqliteFile
from harness import BIN, Program, environment, free_port, of_type, wait_for
from pages import HOSTILE, HOUR, MIB, MIDNIGHT, MINUTE, make_live, serving, store_day, words_of
from scraping import slow_connections

TOKEN = "0123456789abcdef:secret"
PATHS = ["filesystems?last=24h", "filesystems?at=03:12", "jobs?sort=bytes", "jobs?q=CLIM",
         "jobs?q=%25_", "jobs?flag=small_io", "jobs?limit=2&page=2", "job?id=102",
         "alerts", "alerts?fs=scratch&since=2024-03-04+01:30&limit=2&page=2", "incidents"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Program(BIN / "iopulse", tmp_path_factory.mktemp("serve")) as iopulse:
        with serving(iopulse, store_day(iopulse, iopulse.folder / "io.db")) as running:
            yield running


def ids(records):
    return [record["job"] for record in records]


def history_of(site, query):
    (history,) = of_type(site.json("filesystems?" + query), "history")
    return history


def moment_of(site, query):
    return of_type(site.json("filesystems?" + query), "load")


def test_history_has_the_rates_and_tells_a_gap_from_idleness(site):
    history = history_of(site, "last=24h")
    assert (history["start"], history["bin_seconds"]) == (MIDNIGHT, 300)
    assert not history["sampled"]
    both, idle, gap = 18, 45, 54  # 01:30, 03:45 and 04:30
    assert [history["bytes"][i] for i in (both, idle, gap)] == [72 * MIB, 0, None]
    assert [history["heard"][i] for i in (both, idle, gap)] == [1, 1, 0]
    assert {top["job"]: top["bytes"][both] for top in history["top"]} == {
        "101": 66 * MIB, "102": 6 * MIB, "103": 0, "104": 0, "105": 0}
    assert history["meta"][-1] == 10002


def test_a_range_that_begins_inside_a_longer_record_has_no_gap(iopulse, tmp_path):
    sqlite = SqliteFile(store_day(iopulse, tmp_path / "io.db"))
    start = MIDNIGHT + HOUR
    sqlite.run(f"DELETE FROM load WHERE start > {start} AND start < {start + HOUR};"
               f' UPDATE load SET "end" = {start + HOUR} WHERE start = {start}')
    with serving(iopulse, sqlite.address) as running:
        history = history_of(running, f"since={start + 30 * MINUTE}&until={start + 90 * MINUTE}")
    assert history["bin_seconds"] == MINUTE and set(history["heard"]) == {1}
    assert history["bytes"][0] == 72 * MIB


def test_moment_is_the_latest_or_typed_or_the_peak_of_a_bin(site):
    (latest,) = moment_of(site, "")
    assert (latest["end"], sorted(ids(latest["jobs"]))) == (MIDNIGHT + 8 * HOUR, ["104", "105"])
    for query in ("at=03:12", "at=2024-03-04T04:12:30%2B01:00&last=1h"):
        (typed,) = moment_of(site, query)
        assert (typed["start"], ids(typed["jobs"])) == (MIDNIGHT + 192 * MINUTE, ["103"])
    (peak,) = moment_of(site, f"at={MIDNIGHT + 3 * HOUR}&within=1h&by=bytes")
    assert peak["start"] == MIDNIGHT + 190 * MINUTE
    assert moment_of(site, "at=04:30") == []


def test_a_month_keeps_its_totals_and_a_short_storm(iopulse, tmp_path):
    db, days = store_day(iopulse, tmp_path / "io.db"), 30
    with closing(sqlite3.connect(db)) as connection, connection:
        # Before the day, job 105 goes on alone as at 06:30.
        names = [row[1] for row in connection.execute("PRAGMA table_info(load)")]
        shifted = ", ".join(f'"{name}"' + f" - {6.5 * HOUR} - 60 * n" * (name in ("start", "end"))
                            for name in names)
        connection.execute(f"WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE"
                           f" n < {days * 1440}) INSERT INTO load SELECT {shifted} FROM load, c"
                           f" WHERE start = {MIDNIGHT + 6.5 * HOUR}")
    with serving(iopulse, db) as month:
        history = history_of(month, "last=30d")
    assert history["sampled"] and history["bin_seconds"] == 4 * HOUR
    top = {top["job"]: top["bytes"] for top in history["top"]}
    assert history["bytes"][:-2] == pytest.approx([30 * MIB] * 178)
    assert top["105"][:-2] == pytest.approx([30 * MIB] * 178)
    assert history["bytes"][-2] == pytest.approx((66 * 120 + 6 * 60 + 950 * 4) * MIB / 240)
    assert top["103"][-2] == pytest.approx(950 * 4 * MIB / 240, rel=0.3)


@pytest.mark.parametrize("query, start", [
    ("at=03.12", 192), ("at=312", 192), ("at=0312", 192),
    ("at=03:12&since=2024-03-04+03:00&until=2024-03-04+04:00", 192),
    ("at=07:59&since=2024-03-04", 479)])
def test_a_time_of_day_can_be_typed_in_several_ways(site, query, start):
    assert [load["start"] for load in moment_of(site, query)] == [MIDNIGHT + start * MINUTE]


def test_a_time_of_day_is_taken_from_the_chosen_range(site):
    page = site.get("?since=2024-03-01&until=2024-03-02&at=13.20")[2]
    assert "At 2024-03-01 13:20:00 UTC" in page and "until 2024-03-02 00:00:00 UTC" in page


def test_live_data_that_has_stopped_is_stale_on_every_page(iopulse, tmp_path):
    def pages():
        iopulse.run("report", "--db", db, "--out", "out")
        return [*(site.get(path)[2] for path in ("", "job?id=105", "jobs", "survey", "alerts",
                                                 "incidents", "trends", "?fs=scratch")),
                *((tmp_path / "out" / name).read_text()
                  for name in ("index.html", "job-105.html", "jobs.html", "alerts.html"))]

    def signs_of_health(pages):
        return set(re.findall(r"(?:reporting|Reporting:|Observed) 100%|running|Nothing stands out|"
                              r"No alert is open", " ".join(map(words_of, pages))))
    db = store_day(iopulse, tmp_path / "io.db")
    SqliteFile(db).run("""UPDATE jobs SET "end" = NULL, state = 'RUNNING' WHERE job = '105';
        UPDATE profiles SET "end" = NULL, final = FALSE WHERE job = '105'; DELETE FROM alerts""")
    with serving(iopulse, db) as site:
        make_live(SqliteFile(db), age=0)
        fresh = pages()
        assert not any("stale" in words_of(page) for page in fresh)
        assert signs_of_health(fresh) >= {"reporting 100%", "Reporting: 100%", "running",
                                          "No alert is open"}
        assert site.get("api/jobs")[1]["Iopulse-Stale-Since"] is None
        make_live(SqliteFile(db), age=HOUR)
        stale = pages()
        assert all(page.index("This data is stale") < page.index("<main>") for page in stale)
        assert signs_of_health(stale) == set()
        assert site.get("api/jobs")[1]["Iopulse-Stale-Since"].isdigit()
        assert history_of(site, "")["bytes"][-10:] == [None] * 10
    assert "The data is stale" in iopulse.run("job", "105", "--db", db).stdout


def test_an_overdue_heartbeat_is_stale_while_the_load_is_still_recent(iopulse, tmp_path):
    db = SqliteFile(store_day(iopulse, tmp_path / "io.db"))
    make_live(db, age=30)
    with serving(iopulse, db.address) as site:
        # The last is older than the load, which must then be from a writer that keeps none.
        for due, is_stale in (HOUR, False), (20, True), (-1, False):
            db.run("DELETE FROM heartbeat;"
                   f'INSERT INTO heartbeat SELECT 1, max("end") + {due} FROM load')
            assert ("This data is stale" in site.get("jobs")[2]) == is_stale


@pytest.mark.parametrize("query, expected", [
    ("", "104 105 103 102 101"), ("sort=bytes", "101 103 105 102 104"), ("q=+103+", "103"),
    ("q=ada", "105 101"), ("q=lab-bob", "102"), ("q=restart", "103"), ("q=CLIM", "105 101"),
    ("q=%25", "104"), ("q=_", "104"), ("q=" + quote(HOSTILE), "102"), ("q=%ff", ""),
    ("q=ada&user=bob", ""), ("flag=small_io", "102"), ("flag=small", ""),
    ("limit=2&page=2", "103 102"), ("min_duration=2h&user=", "105 101"),
    ("since=2024-03-04+03:00&until=2024-03-04+06:30", "105 103")])
def test_jobs_are_searched_filtered_sorted_and_paged(site, query, expected):
    assert ids(site.json("jobs?" + query)) == expected.split()
    assert site.get("jobs?" + query)[0] == 200


def test_job_and_survey_are_those_of_the_commands(site, iopulse):
    db = site.service.paths[0].parent / "io.db"
    assert of_type(site.json("job?id=101"), "profile") == iopulse.json("job", "101", "--db", db)
    assert site.json("survey?user=ada") == iopulse.json("survey", "--db", db, "--user", "ada")
    assert 'href="job?id=106"' in site.get("jobs?q=106")[2]


@pytest.mark.parametrize("path, status, words", [
    ("jobs?sort=size", 400, "sort: "), ("jobs?page=0", 400, "page: "),
    ("jobs?limit=99999999999999999999", 400, "limit: "), ("jobs?usr=ada", 400, "there are: q, "),
    ("jobs?q=" + "x" * 5000, 400, "longer than"), ("job", 400, "id is missing"),
    ("job?id=999", 404, "no job"), ("survey?since=soon", 400, "since: "),
    ("survey?since=1d&until=2d", 400, "before until"), ("filesystems?at=25:61", 400, "at: "),
    ("filesystems?last=9999d", 400, "last: "), ("filesystems?fs=home", 404, "no file system"),
    ("filesystems?since=2024-03-04+05:00&at=03:12", 400, "not in the range from 2024-03-04 05:00"),
    ("filesystems?until=2024-03-04+02:00&at=2024-03-04+03:00", 400, "not in the range"),
    ("filesystems?at=132000", 400, "at: "), ("filesystems?at=2560", 400, "at: "),
    ("filesystems?at=0", 400, "at: "),
    ("jobs?since=1320", 400, "since: "), ("survey?side=both", 400, "side: "),
    ("trends?until=later", 400, "until: "), ("alerts?severity=bad", 400, "severity: "),
    ("alerts?id=none", 404, "no alert"), ("incidents?since=x", 400, "since: "),
    ("incident", 400, "id is missing"), ("incident?id=none", 404, "no incident"),
    ("nothing", 404, "no such page")], ids=lambda value: str(value)[:30])
def test_bad_requests_are_explained(site, path, status, words):
    for form in ("api/" + path, path.replace("filesystems", "")):
        answer = site.get(form)
        assert answer[0] == status and words in answer[2], answer[2][-300:]
    assert ('<form class="filters"' in answer[2]) == (path != "nothing")


@pytest.mark.parametrize("path", ["", "jobs", "alerts", "incidents", "survey", "trends"])
def test_a_refused_form_keeps_what_was_typed(site, path):
    status, _, page = site.get(f"{path}?fs={quote(HOSTILE)}&since=2024-13-01&until=2h")
    fields = re.findall(r'<input name="(\w+)"[^>]* value="([^"]+)"', page)
    assert status == 400 and {name: unescape(value) for name, value in fields} == {
        "fs": HOSTILE, "since": "2024-13-01", "until": "2h"}


@pytest.mark.parametrize("query, count", [
    ("", 2), ("since=2024-03-04+00:30", 1), ("until=2024-03-04+06:00", 1),
    ("min_duration=2h&fs=scratch&side=client&name=climate", 2), ("account=lab-ada", 2)])
def test_the_survey_links_to_the_jobs_that_it_counts(site, query, count):
    page = site.get("survey?" + query)[2].partition("Users by bytes")[2]
    for owner in "ada", "lab-ada":
        link, row = re.search(f'href="([^"]*)">{owner}</a>(.*?)</tr>', page).groups()
        assert words_of(row.rpartition("<td")[2].partition(">")[2]) == str(count)
        assert len(site.json(unescape(link))) == count
        assert f'"extent">{count} job' in site.get(unescape(link))[2]


def test_it_only_reads_and_runs_no_script(site):
    assert site.get("", method="POST")[0] == 405
    assert site.get("job?id=101%00")[0] == 400
    assert "<script>" not in site.get("jobs?since=<script>")[2]
    status, headers, text = site.get("", method="HEAD")
    assert (status, text, headers["Refresh"]) == (200, "", "60")
    assert headers["Content-Security-Policy"].startswith("default-src 'none';")
    assert [site.get(path)[1]["Refresh"] for path in ("?at=03:12", "job?id=101")] == [None, None]


def test_without_a_token_only_its_own_name_is_answered(iopulse, tmp_path):
    hosts = {"localhost:8000": 200, "[::1]": 200, "127.0.0.2:1": 200, "other.example": 403,
             "127.0.0.1.example": 403, "localhost.example:80": 403}
    with serving(iopulse, store_day(iopulse, tmp_path / "io.db"), "--no-token") as site:
        assert {host: site.get("api/jobs", Host=host)[0] for host in hosts} == hosts


def log_in(address):
    """A client that keeps cookies, and the address at which it arrives."""
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    with browser.open(address, timeout=90) as answer:
        assert b"scratch" in answer.read()
        return browser, answer.url


def test_by_default_only_the_printed_address_lets_anyone_in(site):
    session = "s-" + "0" * 32 + "/"
    for path in ("", "api/jobs", "?token=", "?token=" + "0" * 32, session, session + "api/jobs"):
        status, _, text = site.get(path, Authorization="", Cookie="iopulse=" + "0" * 32)
        assert status == 401 and "scratch" not in text
    (browser, front), (_, second) = log_in(site.login), log_in(site.login)
    assert site.token not in front and front != second
    assert b'"ada"' in browser.open(front + "api/jobs").read()
    assert site.get(front.removeprefix(site.url), Authorization="")[0] == 401
    assert site.service.paths[1].stat().st_mode & 0o077 == 0


def test_a_service_keeps_its_token_out_of_the_journal(iopulse, tmp_path):
    db, tokens = store_day(iopulse, tmp_path / "io.db"), set()
    for _ in range(2):
        with serving(iopulse, db, env={"STATE_DIRECTORY": tmp_path}) as site:
            tokens.add(token := (tmp_path / "token").read_text().strip())
            assert site.get("")[0] == 401 and token not in site.service.stderr()
            log_in(f"{site.url}?token={token}")
    assert len(tokens) == 1 and (tmp_path / "token").stat().st_mode & 0o777 == 0o600

    journal, stream = socket.socketpair()
    with journal, stream:
        status = os.fstat(stream.fileno())
        done = subprocess.run(
            iopulse.command("serve", "--db", db, "--listen", site.address), stderr=stream,
            env=environment({"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"}), timeout=30)
        assert done.returncode == 2 and b"--token-file" in journal.recv(999)


def test_slow_connections_lock_nobody_out(site):
    with slow_connections(int(site.address.partition(":")[2])):
        assert len(site.json("jobs")) == 5


@pytest.mark.parametrize("from_file", [False, True])
def test_token_is_asked_for_and_never_shown(iopulse, tmp_path, from_file):
    def basic(pair):
        return "Basic " + base64.b64encode(pair.encode()).decode()
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n", encoding="utf-8")
    flags = ["--token-file", tmp_path / "token"] if from_file else []
    with serving(iopulse, store_day(iopulse, tmp_path / "io.db"), *flags,
                 env={"IOPULSE_TOKEN": "x" * 16 if from_file else TOKEN}) as site:
        status, headers, text = site.get("")
        assert status == 401 and headers["WWW-Authenticate"].startswith("Basic ")
        for wrong in ("Bearer ", "Bearer " + TOKEN[:-1], "Bearer " + TOKEN * 2, TOKEN, "Basic ===",
                      "Bearer " + "x" * 16, basic(TOKEN + ":"), basic("me:")):
            assert site.get("api/jobs", Authorization=wrong)[0] == 401
        for right in ("bearer " + TOKEN, basic(":" + TOKEN), basic("me:" + TOKEN)):
            assert site.get("api/jobs", Authorization=right, Host="io.example")[0] == 200
        log_in(f"{site.url}?token={quote(TOKEN)}")
    assert TOKEN not in text + site.service.stderr()


def test_wrong_set_ups_do_not_start(iopulse, site):
    def refusal(*flags, **env):
        done = iopulse.run("serve", *flags, check=False, env=env)
        return done.returncode, done.stderr
    # Without a database, so that nothing could listen even if the check were missing.
    status, text = refusal("--db", "none.db", "--listen", f"0.0.0.0:{free_port()}")
    assert status == 2 and "needs a token" in text
    own = ["--db", "none.db", "--listen", site.address]
    status, text = refusal(*own, IOPULSE_TOKEN="hunter2")
    assert status == 2 and "16 to 1024" in text and "hunter2" not in text
    assert refusal(*own) == (1, "iopulse: none.db: No such file or directory\n")
    status, text = refusal(*own, "--db", site.service.paths[0].parent / "io.db")
    assert status == 1 and "already in use" in text


def test_it_outlives_its_file(iopulse, tmp_path):
    db = store_day(iopulse, tmp_path / "io.db")
    with serving(iopulse, db) as site:
        db.rename(tmp_path / "away.db")
        status, headers, text = site.get("jobs")
        assert (status, headers["Refresh"]) == (503, "60") and "No such file" in text
        (tmp_path / "away.db").rename(db)
        assert len(site.json("jobs")) == 5


def test_postgres_gives_the_same_and_may_go_away(iopulse, postgres, site):
    def plain(records):
        return [{**record, "revision": 0} for record in records]
    db = postgres.database()
    with serving(iopulse, store_day(iopulse, db.address)) as other:
        with postgres.down():
            status, _, text = other.get("")
            assert status == 503 and db.shown in text
        for path in PATHS:
            assert plain(other.json(path)) == plain(site.json(path)), path
        for path in ("", "jobs?sort=small", "job?id=102", "survey", "alerts?user=%ff"):
            assert other.get(path)[0] == 200
        assert "2 jobs with I/O began" in other.get("jobs?began=true&user=ada")[2]


def test_slow_surveys_hold_up_no_other_page(iopulse, postgres):
    db = postgres.database()
    waiting = f"SELECT 1 FROM pg_stat_activity WHERE datname = '{db.name}'" \
              " AND wait_event_type = 'Lock'"
    with serving(iopulse, store_day(iopulse, db.address)) as site, ThreadPoolExecutor(12) as pool:
        with subprocess.Popen(**db.psql(stdin=subprocess.PIPE, stdout=subprocess.PIPE)) as psql:
            print("BEGIN; LOCK TABLE profiles; SELECT 'locked';", file=psql.stdin, flush=True)
            assert psql.stdout.readline() == "locked\n"
            surveys = [pool.submit(site.get, "survey") for _ in range(12)]
            wait_for(lambda: len(db.rows(waiting)) == 2, "two surveys to wait")
            assert site.get("")[0] == 200
            assert not any(survey.done() for survey in surveys)
        assert [survey.result()[0] for survey in surveys] == [200] * 12
