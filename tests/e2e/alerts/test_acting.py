"""What an alert offers to those who act on it: the account, a link, and the lines that throttle."""

import subprocess

import pytest

from alerting import DIRECT, Receiver
from storms import JOB, archived_storm

SERVICES = [f"mds.MDS.{name}" for name in ("mdt", "mdt_readpage", "mdt_io")]


def storm_under(folder, job_id):
    arguments = archived_storm(folder, b"solver")
    log, jobs = folder / "mds.log", folder / "sacct.txt"
    log.write_text(log.read_text().replace(f" {JOB}\n", f" {job_id}\n"))
    jobs.write_text(jobs.read_text().replace("JobName", "Account").replace("solver", "astro"))
    return [*arguments, "--lenient", "--records=alert"]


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
    assert "Advice: Open files once" in shown
    [incident] = iopulse.json("incidents", "--db", db)
    report = iopulse.run("incident", incident["id"], "--db", db).stdout
    assert [line for line in report.splitlines() if line.startswith("lctl")] == lines
    assert ("there are no lines to paste" in " ".join(report.split())) == (not name)
    assert calls == [f"{service}.{setting}" for setting in (
        "nrs_policies", "nrs_policies=tbf jobid",
        f"nrs_tbf_rule=start {name} jobid={{{pattern}}} rate=100", f"nrs_tbf_rule=stop {name}",
        "nrs_policies=fifo") for service in SERVICES if name]
