"""The packages of the last release run in a fresh Debian, and are upgraded to those of this build.

It needs root and IOPULSE_LONG. Kafka is away during the upgrade, so the spool has data too:

  job 1  ends before the upgrade, and is in the database.
  job 2  has its first half in the old checkpoint, and the rest only in the old spool.
  job 3  is known only to the old agent, and goes on under the new one.
"""

import json
import re
import shutil
import urllib.request

import pytest

from debian_root import DebianRoot, bootstrap
from fake_node import SECTOR, disk_line, replace
from harness import ROOT, Broker, free_port, json_lines, wait_for
from installing import BUILD, long_form, needs_root, once_only, output_of, play, playbook

pytestmark = [once_only, needs_root, long_form, pytest.mark.server]
LAST_RELEASE = "e21a91d"
UNITS = ["iopulse-agent", "iopulse-processor", "iopulse-dashboard"]
DATA = "/var/lib/iopulse-server"
AS_SERVER = "runuser -u iopulse-server --"
JOBS = {"1": 100 * SECTOR, "2": 230 * SECTOR, "3": 4005 * SECTOR}


def build_last_release():
    """Below this build's folder, so that a second run finds it built."""
    folder = BUILD / "last-release"
    (folder / "source").mkdir(parents=True, exist_ok=True)
    output_of("git", "archive", "--output", folder / "source.tar", LAST_RELEASE, cwd=ROOT)
    output_of("tar", "-xf", "source.tar", "-C", "source", cwd=folder)
    output_of("cmake", "-S", "source", "-B", "build", "-DCMAKE_BUILD_TYPE=None", "-DIOP_MPI=OFF",
              cwd=folder)
    output_of("cmake", "--build", "build", "--parallel", 2, cwd=folder)
    return folder / "build"


def pack(build, folder):
    output_of("cpack", "--config", build / "CPackConfig.cmake", "-G", "DEB", "-B", folder / "work",
              "-D", f"CPACK_OUTPUT_FILE_PREFIX={folder}")
    shutil.rmtree(folder / "work")


class Host(DebianRoot):
    """It has every part, and one disk whose counter the test moves."""

    sectors = 1000

    def write(self, sectors):
        self.sectors += sectors
        replace(self.path("/srv/node/proc/diskstats"), disk_line("sda", self.sectors))

    def notify(self, event, job):
        self.run(f"iopulse-agent notify {event} --job {job} -c /etc/iopulse/agent.conf --strict "
                 "-o notify.patience=60s")

    def rows(self, sql, db="io.db"):
        return json.loads(self.run(
            f'{AS_SERVER} sqlite3 -json -cmd ".timeout 30000" {DATA}/{db} "{sql}"') or "[]")

    def columns(self, db="io.db"):
        return {(row["owner"], row["name"]) for row in self.rows(
            "SELECT t.name AS owner, c.name FROM sqlite_master t, pragma_table_info(t.name) c", db)}

    def live_jobs(self, condition="final"):
        return {row["job"]: row["write_bytes"] for row in self.rows(
            f"SELECT job, write_bytes FROM profiles WHERE fs = 'local' AND {condition}")}

    def live_total(self):
        return self.rows("SELECT sum(all_write_bytes) AS n FROM totals WHERE fs = 'local'")[0]["n"]

    def settings(self):
        return self.run("cd /etc/iopulse; stat -c '%n %U %G %a' *; cat *.conf")

    def is_running(self, unit):
        """As the program that is installed now, and not as one that was replaced."""
        return self.run(f"""[ $(systemctl is-active {unit}) = active ] || exit 0
            [ /proc/$(systemctl show --value -p MainPID {unit})/exe -ef \\
              /usr/bin/{unit if unit == "iopulse-agent" else "iopulse"} ] && echo yes || true""")

    def wait_for_services(self):
        for unit in UNITS:
            wait_for(lambda: self.is_running(unit), unit, 300)


def edit_settings(host, broker):
    host.run(f"""cd /etc/iopulse
        sed -i 's/localhost:9092/{broker.address}/' agent.conf server.conf
        printf 'interval = 1s\\nsource = diskstats\\nroot = /srv/node\\n' >>agent.conf
        printf 'listen = 127.0.0.1:{host.port}\\n[kafka]\\npartitions = 1\\n' >>server.conf
        printf '[profile]\\nperiod = 1s\\n[archive]\\npath = {DATA}/archive\\n' >>server.conf
        chgrp iopulse-server server.conf
        chmod 640 server.conf""")


def use_last_release(host, broker):
    """Leaves Kafka stopped. Returns the rows that the upgrade must not change, by table."""
    host.run(f"""install -d -m 750 -o iopulse-server -g iopulse-server {DATA}
        mkdir -p /srv/node/proc; cd /srv; iopulse synth day --nodes 16
        {AS_SERVER} iopulse replay day/mmpmon.log --jobs day/sacct.txt --db {DATA}/io.db""")
    kept = {table["name"]: host.rows(f"SELECT * FROM {table['name']}")
            for table in host.rows("SELECT name FROM sqlite_master WHERE type = 'table'")}
    host.write(0)
    host.run("iopulse topics create -c /etc/iopulse/server.conf -o kafka.timeout=60s\n"
             f"systemctl enable --now {' '.join(UNITS)}")
    host.notify("start", 1)
    host.write(100)
    host.notify("end", 1)
    host.notify("start", 2)
    host.write(200)
    wait_for(lambda: host.live_jobs("true") == {"1": JOBS["1"], "2": 200 * SECTOR} and
             host.live_jobs(), "the old release's profiles", 300)
    kept["profiles"] += host.rows("SELECT * FROM profiles WHERE fs = 'local' AND job = '1'")
    # It writes a checkpoint as it stops.
    host.run("systemctl restart iopulse-processor")
    broker.stop()
    host.write(30)
    host.notify("end", 2)
    host.notify("start", 3)
    host.write(4000)
    return kept


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """After the upgrade, and the end of the last job."""
    folder = tmp_path_factory.mktemp("upgrade")
    base = bootstrap(tmp_path_factory.mktemp("base"))
    with DebianRoot(base, folder) as root:
        pack(build_last_release(), folder / "old")
        pack(BUILD, folder / "new")
        for age in "old", "new":
            shutil.copytree(folder / age, root.path(f"/srv/{age}"))
        root.install("systemd sqlite3 python3-minimal python3-apt /srv/old/*.deb")
        root.run("systemctl mask timers.target")
    with Broker(folder / "kafka") as broker, Host(base, folder, boot=True) as host:
        try:
            host.broker, host.port = broker, free_port()
            edit_settings(host, broker)
            host.kept, host.old_settings = use_last_release(host, broker), host.settings()
            host.old_version = host.run("iopulse --version")
            host.run(upgrade_command().replace("./build/packages", "/srv/new"))
            wait_for(lambda: host.is_running("iopulse-agent"), "the new agent", 300)
            host.write(5)
            host.notify("end", 3)
            broker.start()
            host.wait_for_services()
            wait_for(lambda: "3" in host.live_jobs(), "the last job's profile", 300)
            yield host
        finally:
            print(host.run("journalctl -u 'iopulse*'"))


def upgrade_command():
    """The one in the manual."""
    command, = {command for page in (ROOT / "docs").rglob("*.md")
                for command in re.findall(r"apt-get install .*confold.*\.deb", page.read_text())}
    return command


def test_the_packages_are_new_and_the_settings_are_the_sites(host, iopulse):
    version = iopulse.run("--version").stdout
    assert host.run("iopulse --version") == version != host.old_version
    assert host.run("dpkg-query -Wf '${Version} ${db:Status-Status}\\n' 'iopulse*'") == (
        f"{version.split()[1]} installed\n" * 3)
    assert [line for line in host.settings().splitlines() if ".dpkg-dist " not in line] == (
        host.old_settings.splitlines())
    assert host.run(f"systemctl is-enabled {' '.join(UNITS)}").split() == ["enabled"] * 3


def test_no_byte_is_lost_or_counted_twice(host):
    assert host.live_jobs() == JOBS
    wait_for(lambda: host.live_total() == sum(JOBS.values()), "the totals")


def test_every_stored_row_is_as_it_was(host):
    assert len(host.kept["profiles"]) > 10 and host.kept["load"] and host.kept["alerts"]
    for table, rows in host.kept.items():
        now = host.rows(f"SELECT * FROM {table}")
        left = {tuple(row[column] for column in rows[0]) for row in now} if rows else set()
        assert [row for row in rows if tuple(row.values()) not in left] == [], table
    assert host.rows("PRAGMA integrity_check") == [{"integrity_check": "ok"}]


def test_the_database_and_the_archive_give_what_new_ones_have(host):
    def replayed():
        host.run(f"cd {DATA}; rm -f new.db*; {AS_SERVER} iopulse replay archive --db new.db")
        return {row["job"]: row["write_bytes"]
                for row in host.rows("SELECT job, write_bytes FROM profiles", "new.db")}
    wait_for(lambda: replayed() == JOBS, "the archive of both releases", 300)
    assert host.columns() == host.columns("new.db")


def test_commands_and_pages_show_the_old_jobs(host):
    old = host.kept["profiles"][0]
    listed = json_lines(host.run(f"iopulse jobs --db {DATA}/io.db --format json"))
    assert {(row["job"], row["fs"], row["write_bytes"]) for row in host.kept["profiles"]} <= {
        (row["job"], row["fs"], row["write"]["bytes"]) for row in listed}
    assert old["user"] in host.run(f"iopulse job {old['job']} --db {DATA}/io.db")
    host.run(f"iopulse report --db {DATA}/io.db --out /srv/report")
    token = host.path(f"{DATA}/token").read_text().strip()
    request = urllib.request.Request(f"http://127.0.0.1:{host.port}/job?id={old['job']}",
                                     headers={"Authorization": f"Bearer {token}"})
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert old["user"] in browser.open(request).read().decode()


def test_the_users_get_the_sites_uids_as_the_playbook_advises(host):
    hosts = {"hosts": {"host": host.as_ansible_host()}}
    groups = {"iopulse_servers": hosts, "iopulse_agents": hosts, "all": {"vars": {
        "iopulse_agent_uid": 470, "iopulse_server_uid": 471,
        "iopulse_package_folder": str(host.folder / "new"),
        "iopulse_kafka_brokers": [host.broker.address],
        "iopulse_agent_settings": {
            "agent": {"interval": "1s", "source": "diskstats", "root": "/srv/node"}},
        "iopulse_server_settings": {"serve": {"listen": f"127.0.0.1:{host.port}"}}}}}
    for _ in "agent", "server":
        refusal = playbook(host.folder, groups, "--tags", "users").stdout
        host.run(re.search(r"run '(systemctl stop .*?)' there", refusal)[1])
    host.write(60000)
    assert play(host.folder, groups) > 0
    host.wait_for_services()
    assert host.run(f"find /var/lib/iopulse {DATA} -printf '%U:%G\\n' | sort -u").split() == [
        "470:470", "471:471"]
    wait_for(lambda: host.live_total() == sum(JOBS.values()) + 60000 * SECTOR, "the totals", 300)
    assert host.live_jobs() == JOBS
