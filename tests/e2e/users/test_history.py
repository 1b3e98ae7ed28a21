"""The pages of users and accounts, the list of who needs advice, and a job in brief."""

import centre
import pytest
from harness import BIN, Program, of_type
from pages import HOSTILE, serving
from scenario import MIB, Scenario

DAY = 24 * 60
approx = pytest.approx


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    with Program(BIN / "iopulse", tmp_path_factory.mktemp("centre")) as iopulse:
        centre.store(iopulse, iopulse.folder / "io.db")
        yield iopulse


@pytest.fixture(scope="module")
def site(program):
    folder = program.folder
    with serving(program, folder / "io.db", "--logins", folder / "passwd") as running:
        yield running


def test_the_list_ranks_over_all_rules(site):
    records = site.json("users")
    ranked = {user["user"]: user for user in of_type(records, "ranked_user")}
    assert [(name, user["urgency"]) for name, user in ranked.items()] == [
        ("evelyn", "critical"), ("boris", "warning"), ("zedekiah", "warning")]
    assert ranked["evelyn"]["lost_node_hours"] == approx((1 + 2 + 1) * 120 / 3600)
    assert ranked["boris"]["flagged_node_hours"] == approx(2 * 80 / 60)
    assert {(rule["user"], rule["rule"]) for rule in of_type(records, "user_rule")} >= {
        ("evelyn", "metadata_storm"), ("zedekiah", "metadata_storm"), ("boris", "small_io")}
    assert [user["user"] for user in of_type(site.json("account?name=climate"), "ranked_user")] == [
        "boris"]


def test_views_of_one_job_are_not_added(site):
    [boris] = of_type(site.json("user?name=boris"), "user")
    hours = 2 * 80 / 60
    assert (boris["jobs"], boris["node_hours"]) == (1, approx(hours))
    assert boris["bytes_per_node_hour"] == approx((4800 * 10 * MIB + 1200 * 4000 * 512) / hours)
    [account] = of_type(site.json("account?name=climate"), "account")
    assert (account["jobs"], account["node_hours"]) == (3, approx(2 * hours))


def test_a_uid_outside_jobs_is_in_its_users_history(program, site):
    for name in "zedekiah", centre.UIDS["zedekiah"]:
        records = site.json(f"user?name={name}")
        [outside] = of_type(records, "outside_jobs")
        assert (outside["host"], outside["metadata"]) == ("login2", 360 * 5000)
        assert of_type(records, "user")[0]["outside_metadata"] == 360 * 5000
        [alert] = of_type(records, "alert")
        assert alert["user"] == "zedekiah" and "User zedekiah on login2" in alert["summary"]
    stored = program.json("alerts", "--db", "io.db", "--user", centre.UIDS["zedekiah"])
    named = program.json("alerts", "--db=io.db", "--user=zedekiah", "-odatabase.logins=passwd")
    assert stored and [alert["id"] for alert in stored] == [alert["id"] for alert in named]


def test_the_trend_shows_that_advice_helped(iopulse):
    scenario = Scenario(2 * DAY + 60, ["n1", "n2"], interval=300)
    scenario.job("1", 0, 60, ["n1", "n2"], HOSTILE)
    scenario.does("n1", 0, 60, write_ops=500, write_bytes=500)
    scenario.job("2", 2 * DAY, 2 * DAY + 30, user=HOSTILE).writes("n1", 2 * DAY, 2 * DAY + 30, 1)
    scenario.replay(iopulse, flags=["--db", "io.db"])
    name = "user?name=" + "".join(f"%{byte:02X}" for byte in HOSTILE.encode())
    with serving(iopulse, iopulse.folder / "io.db") as site:
        days = of_type(site.json(name), "period")
        assert [(day["start"] % 86400, day["jobs"], day["small_requests_per_node_hour"],
                 day["wait_seconds_per_node_hour"]) for day in days] == [
            (0, 1, 900000, None), (0, 0, None, None), (0, 1, 0, None)]
        weeks = of_type(site.json(name + "&since=2023-10-01"), "period")
        assert [week["jobs"] for week in weeks] == [0] * 7 + [2]
        status, _, page = site.get(name)
        assert status == 200 and "<script" not in page and "Time spent waiting" not in page
        assert [site.get(path)[0] for path in (
            "user?name=nemo", "account?name=nemo", "user", name + "&since=2001-01-01")] == [
            404, 404, 400, 400]


@pytest.mark.parametrize("job, words", [
    ("820000021", ["written 49.2 GiB", "Problem: small_io:", "Change: Buffer the I/O"]),
    ("810000011", ["Waited: 4m24s for work, summed over threads and nodes", "so it lost about 2m"]),
    ("930000031", ["Waited: not known", "Problem: metadata_storm:", "Change: Do not list"])])
def test_a_job_in_brief(program, job, words):
    text = program.run("job", job, "--brief", "--db", "io.db",
                       "-ogeneral.dashboard_url=https://io.example.org/").stdout
    assert len(text.splitlines()) <= 14 and max(map(len, text.splitlines())) <= 100
    for expected in *words, f"https://io.example.org/job?id={job}":
        assert expected in " ".join(text.split()), text
    assert [other for other in centre.JOBS if other in text] == [job]


def test_a_brief_calls_only_an_observed_job_fine(iopulse):
    scenario = Scenario(60).job("1", 0, 60, name="a\x1b[2Jb").job("2", 0, 60, ["n2"])
    scenario.job("3", 0, 60, ["n9"]).writes("n1", 0, 60, 1).writes("n2", 0, 60, 1)
    scenario.silent("n2", 20, 60).replay(iopulse, flags=["--db", "io.db", "--lenient"])
    fine, partial, unseen = (iopulse.run("job", job, "--brief", "--db", "io.db").stdout
                             for job in "123")
    assert "none was found" in fine and "\x1b" not in fine
    assert "only 33%" in partial and "none was found" not in partial + unseen
    assert "was not observed" in unseen
    done = iopulse.run("job", 1, "--brief", "--format=json", "--db=io.db", check=False)
    assert done.returncode == 2
