"""What an alert offers to those who act on it: the account, a link, and the lines that throttle."""

import subprocess

import pytest

from alerting import DIRECT, Receiver
from pages import serving
from storms import JOB, TARGET

SERVICES = [f"mds.MDS.{name}" for name in ("mdt", "mdt_readpage", "mdt_io")]
START = 1_700_000_040


def entry(job_id, at, creates):
    return (f"- job_id: {job_id}\n  snapshot_time: {START + at}\n  mknod: {{ samples: {creates}, "
            f"unit: usecs, min: 9, max: 9, sum: {9 * creates}, sumsq: {81 * creates} }}\n")


def storm_under(folder, job_id, clusters=("east",)):
    """A steady job 7, and from minute 20 a storm with that id. Returns a replay's arguments."""
    log, jobs = folder / "mds.log", folder / "sacct.txt"
    log.write_text("".join(
        f"# iopulse {START + at} mds\n==> /{TARGET}/job_stats <==\njob_stats:\n"
        + entry(7, at, 1 + 100 * at) + entry(job_id, at, 1 + 50_000 * max(0, at - 1200))
        for at in range(0, 1801, 60)))
    jobs.write_text("Cluster|JobID|User|Account|Start|End|NodeList|State\n" + "".join(
        f"{cluster}|{job}|ada|astro|{START}|{START + 1800}|{cluster}{job}|COMPLETED\n"
        for cluster, job in [("east", 7), *((each, JOB) for each in clusters)]))
    return [log, "--jobs", jobs, "--records=alert"]


def test_the_account_and_the_link_reach_a_webhook(iopulse, tmp_path):
    with Receiver() as receiver:
        iopulse.run("replay", *storm_under(tmp_path, JOB), *receiver.listen().flags,
                    "-o", "webhook.replayed=true",
                    "-o", "general.dashboard_url=https://io.example.org/io/", env=DIRECT)
    firing = receiver.alerts()[0]
    assert firing["link"] == f"https://io.example.org/io/alerts?id={firing['id']}"
    assert (firing["account"], firing["until"]) == ("astro", None)
    assert "account astro" in receiver.posts[0]["text"]
    assert firing["link"] in receiver.posts[0]["text"]
    done = iopulse.run("plugins", "-o", "general.dashboard_url=http://io/?token=x", check=False)
    assert done.returncode == 2 and "no token" in done.stderr


@pytest.mark.parametrize("job_id, name, pattern", [
    (JOB, f"iop_j{JOB}", JOB), (f"{JOB}:501:n1", f"iop_j{JOB}", f"{JOB}:*"),
    (":501:login1", "iop_u501", ":501:*"), ("x';id;'.501", None, None), ("*.501", None, None)])
def test_the_lines_throttle_the_culprit_alone(iopulse, tmp_path, job_id, name, pattern):
    db = tmp_path / "io.db"
    iopulse.run("replay", *storm_under(tmp_path, job_id), "--db", db)
    shown = iopulse.run("alerts", "--db", db, "--rule", "metadata_storm", "--detail").stdout
    lines = [line for line in shown.splitlines() if line.startswith("lctl")]
    script = "\n".join(['lctl() { printf "%s\\n" "${@:2}"; }', *lines])
    calls = subprocess.check_output(["bash", "-c", script], text=True).splitlines()
    assert f"Advice: {iopulse.json('alerts', '--db', db)[0]['advice']}" in shown
    [incident] = iopulse.json("incidents", "--db", db)
    report = iopulse.run("incident", incident["id"], "--db", db).stdout
    assert [line for line in report.splitlines() if line.startswith("lctl")] == lines
    assert ("there are no lines to paste" in " ".join(report.split())) == (not name)
    assert calls == [f"{service}.{setting}" for setting in (
        "nrs_policies", "nrs_policies=tbf jobid",
        f"nrs_tbf_rule=start {name} jobid={{{pattern}}} rate=100", f"nrs_tbf_rule=stop {name}",
        "nrs_policies=fifo") for service in SERVICES if name]


def test_the_page_of_an_overload_has_the_lines_for_the_job_whose_load_rose(iopulse, tmp_path):
    db = tmp_path / "io.db"
    firing, _ = iopulse.json("replay", *storm_under(tmp_path, f"{JOB}:501:n1"), "--db", db,
                             "-o", "detect.warmup=5m", "-o", "detect.metadata_storm.enabled=no")
    [incident] = iopulse.json("incidents", "--db", db)
    assert firing["rule"] == "load_spike"
    assert [(each["job"], each["lustre_id"]) for each in incident["culprits"]] == [
        (JOB, f"{JOB}:*")]
    with serving(iopulse, db) as site:
        page = site.get(f"alerts?id={firing['id']}")[2]
    assert f"How to throttle {JOB}" in page and page.count(f"jobid={{{JOB}:*}}") == 2
    assert "\nlctl set_param" in page and "\\x0a" not in page


def test_no_pattern_is_given_that_fits_a_job_of_another_cluster(iopulse, tmp_path):
    firing, _ = iopulse.json("replay", *storm_under(tmp_path, f"{JOB}:501:east{JOB}",
                                                    clusters=("east", "west")))
    assert (firing["job"], firing["lustre_id"]) == (JOB, "")
