"""From a clone to running services, in fresh Debian systems. Needs root and IOPULSE_LONG.

It builds the last commit. IOPULSE_RELEASE names another release than this machine's, such as
bullseye, whose libraries are about those of EL9.
"""

import os
import re
import secrets
import shutil
import urllib.request

import confluent_kafka.admin
import pytest
from confluent_kafka import KafkaError

from debian_root import DebianRoot, bootstrap
from harness import ROOT, free_port, json_lines, wait_for
from installing import long_form, needs_root, once_only, output_of, path_without_apt, play
from secure_broker import SecureBroker
from traces import MIB, dxt, nested

pytestmark = [once_only, needs_root, long_form, pytest.mark.server]
PASSWORDS = {user: secrets.token_hex(12) for user in ("admin", "iopulse-agent", "iopulse-server")}
UNITS = "iopulse-agent iopulse-feed iopulse-processor iopulse-dashboard"
LLITE = "lustre/llite/scratch-ffff88001234a000"
SERVER = "-c /etc/iopulse/server.conf"
PROBE = "iopulse-probe@srv-probes"
MMPMON = """#!/bin/sh
[ "$(id -u)" = 0 ] || { echo "only for root" >&2; exit 1; }
echo _fs_io_s_ _n_ 192.0.2.1 _nn_ n _rc_ 0 _t_ 1 _tu_ 0 _cl_ c _fs_ gpfs1 _d_ 1 _br_ 0 \\
    _bw_ $(cat /srv/written) _oc_ 0 _cc_ 0 _rdc_ 0 _wc_ 0 _dir_ 0 _iu_ 0
"""


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return bootstrap(tmp_path_factory.mktemp("base"), os.environ.get("IOPULSE_RELEASE"))


@pytest.fixture(scope="module")
def built(base, tmp_path_factory):
    """What the quick start printed, and the folder of the packages."""
    folder = tmp_path_factory.mktemp("built")
    with DebianRoot(base, folder) as root:
        output_of("git", "clone", f"file://{ROOT}", folder / "clone")
        shutil.copytree(folder / "clone", root.path("/srv/iopulse"), symlinks=True)
        printed = root.run("/srv/iopulse/deploy/quickstart")
        root.run("/srv/iopulse/deploy/package")
    return printed, folder / "upper/srv/iopulse/build/packages"


def test_a_clone_replays_through_the_quick_start(built):
    printed, packages = built
    assert len(re.findall(r"^1000\d\d +u\d+ .*iB", printed, re.M)) == 10
    assert re.search(r"^\w{12} +scratch .* job 1000\d\d ", printed, re.M)
    assert (packages.parent / "example/report/index.html").exists()


def test_the_packages_need_only_what_they_declare(base, built, iopulse, tmp_path):
    iopulse.run("synth", "day", "--nodes", 8)
    output_of("tar", "-czf", "day.tar.gz", "day/mmpmon.log", cwd=tmp_path)
    replay = "replay day.tar.gz --jobs day/sacct.txt --timezone Europe/Rome --records profile"
    expected = iopulse.json(*replay.split())
    with DebianRoot(base, tmp_path / "system") as root:
        shutil.copytree(built[1], root.path("/srv/packages"))
        root.install("/srv/packages/iopulse-agent_*.deb")
        assert '"type":"progress"' in root.run("timeout --preserve-status 2 iopulse-agent")
        root.install("/srv/packages/iopulse_*.deb /srv/packages/iopulse-dev_*.deb")
        assert not re.search("mpi(ch)?[0-9]|^gcc$", root.run("dpkg-query -Wf '${Package}\n'"), re.M)
        shutil.copytree(tmp_path / "day", root.path("/srv/day"))
        shutil.copy(tmp_path / "day.tar.gz", root.path("/srv"))
        found = json_lines(root.run(f"cd /srv; iopulse {replay} --format json --db io.db"))
        assert len(found) > 10 and [(row["job"], row["write"]["bytes"]) for row in found] == [
            (row["job"], row["write"]["bytes"]) for row in expected]
        assert found[0]["job"] in root.run(f"iopulse job {found[0]['job']} --db /srv/io.db")
        root.run("cd /srv; iopulse trace --out traces -- dd if=/dev/zero of=zeros bs=1M count=9")
        assert "Wrote 9 MiB in 9 requests" in root.run("iopulse signature /srv/traces")

        root.run("""echo '# ours' >>/etc/iopulse/agent.conf
                    dpkg-deb -R /srv/packages/iopulse-agent_*.deb /srv/next
                    sed -i 's/^Version: .*/Version: 99/' /srv/next/DEBIAN/control
                    dpkg-deb -b /srv/next /srv/next.deb
                    apt-get install -y /srv/next.deb
                    apt-get remove -y iopulse-agent""")
        assert root.path("/etc/iopulse/agent.conf").read_text().endswith("# ours\n")


def test_the_spec_file_builds(built, tmp_path):
    """With this machine's compiler and libraries, and stand-ins for dnf and for rpm's database."""
    output_of("git", "clone", f"file://{ROOT}", tmp_path / "clone")
    env = path_without_apt(tmp_path / "bin", {"dnf": "exit 1", "rpm": "exit 0"})
    made = output_of(tmp_path / "clone/deploy/package", "--nodeps", env=env).split()
    rpms = [tmp_path / "clone" / path for path in made]
    files = {re.sub(r"\.gz$", "", path) for path in output_of("rpm", "-qpl", *rpms).split()}
    packed = {path for deb in built[1].iterdir()
              for path in re.findall(r"^-.*? \.(/\S+)", output_of("dpkg", "-c", deb), re.M)}
    assert len(rpms) == 3 and {path for path in packed if "/lib/iopulse/" not in path} <= files
    assert "mpi" not in output_of("rpm", "-qpR", *rpms)
    assert output_of("rpm", "-qp", "--scripts", *rpms).count("useradd") == 4
    assert len(output_of("rpm", "-qpc", *rpms).split("/etc/iopulse/")) == 4


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A broker that allows nothing without an ACL, and the host that may give them."""
    folder = tmp_path_factory.mktemp("guarded")
    with SecureBroker(folder, PASSWORDS, [
            "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users=User:admin;User:ANONYMOUS"]) as broker:
        words = (folder / "pid").read_text().strip()
        with open(f"/proc/{words}/cmdline") as file:
            words = file.read().split("\0")
        jars = words[words.index("-cp") + 1]
        version = re.search(r"kafka-clients-(\S+)\.jar", " ".join(os.listdir(jars[:-1])))[1]
        output_of("mvn", "--batch-mode", "dependency:copy", f"-DoutputDirectory={folder}",
                  f"-Dartifact=org.apache.kafka:kafka-tools:{version}", cwd=folder)
        (folder / "admin.properties").write_text(
            "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nssl.truststore.type=PEM\n"
            f"ssl.truststore.location={broker.certificate}\n"
            "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "
            f'username="admin" password="{PASSWORDS["admin"]}";\n')
        yield broker, {
            "ansible_connection": "local", "ansible_python_interpreter": "/usr/bin/python3",
            "iopulse_kafka_admin_config": str(folder / "admin.properties"),
            "iopulse_kafka_acls_command": ["java", "-XX:TieredStopAtLevel=1", "-cp",
                                           f"{jars}:{folder}/*",
                                           "org.apache.kafka.tools.AclCommand"]}


@pytest.fixture(scope="module")
def site(base, built, guarded, tmp_path_factory):
    """One booted host with every part, after the playbook's first run."""
    folder, (broker, admin) = tmp_path_factory.mktemp("site"), guarded
    with DebianRoot(base, folder) as root:
        root.install("systemd python3 python3-apt")
        root.run("systemctl mask timers.target")
    with DebianRoot(base, folder, boot=True) as root:
        root.run(f"mkdir -p /sys/kernel/debug/{LLITE} /sys/fs/{LLITE}; chmod 700 /sys/kernel/debug")
        root.path(f"/sys/fs/{LLITE}/uuid").write_text("uuid\n")
        show_lustre(root, 1000)
        host, root.port = {"hosts": {"host": root.as_ansible_host()}}, free_port()
        fast = {"agent": {"interval": "1s"}}
        root.groups = {
            "all": {"vars": {
                "iopulse_package_folder": str(built[1]), "iopulse_kafka_brokers": [broker.address],
                "iopulse_kafka_ca_file": str(broker.certificate),
                "iopulse_agent_password": PASSWORDS["iopulse-agent"],
                "iopulse_server_password": PASSWORDS["iopulse-server"],
                "iopulse_database_password": "a:b\\c", "iopulse_dashboard_token": "t" * 16,
                "iopulse_agent_settings": fast,
                "iopulse_feed_settings": {"agent": {"interval": "1s", "source": "notify"}},
                "iopulse_server_settings": {"kafka": {"partitions": 2, "timeout": "30s"},
                                            "probe": {"size": "8MiB", "small": "1MiB",
                                                      "motifs": "fpp_small", "fs": "probed"},
                                            "serve": {"listen": f"127.0.0.1:{root.port}"}}}},
            "iopulse_kafka_admin": {"hosts": {"kafka": admin}},
            "iopulse_servers": host, "iopulse_feeds": host, "iopulse_agents": host}
        assert play(folder, root.groups) > 10
        yield root
        print(root.run("journalctl -u 'iopulse*'"))


def show_lustre(root, written):
    root.run(f"cd /sys/kernel/debug/{LLITE}; printf 'snapshot_time 1700000000.1 secs.usecs\\n"
             f"write_bytes {written} samples [bytes] 1 1 {written}\\n' >new; mv new stats")


def run_job(root, job, fs, write):
    """Through Slurm's hook. Returns the bytes in the job's profile."""
    def profiles():
        rows = json_lines(root.run(f"iopulse jobs {SERVER} --format json"))
        return [row for row in rows if (row["job"], row["fs"]) == (job, fs) and row["end"]]
    wait_for(lambda: f" {fs} " in root.run(f"iopulse filesystems {SERVER}").replace("\n", "\n "),
             f"the totals of {fs}")
    hook = f"env -i SLURM_JOB_ID={job} SLURM_SCRIPT_CONTEXT=%s /usr/sbin/iopulse-hook; sleep 3"
    root.run(hook % "prolog_slurmd")
    write()
    root.run(hook % "epilog_slurmd")
    return wait_for(profiles, "the profile")[0]["write"]["bytes"]


def property_of(root, unit, name):
    return root.run(f"systemctl show --value -p {name} {unit}").strip()


def test_lustre_is_read_without_root_and_shown(site):
    status = site.run(f"cat /proc/{property_of(site, 'iopulse-agent', 'MainPID')}/status")
    assert "Uid:\t0\t" not in status and "CapEff:\t0000000000000004" in status
    assert run_job(site, "1", "scratch", lambda: show_lustre(site, 5096)) == 4096
    request = urllib.request.Request(f"http://127.0.0.1:{site.port}/",
                                     headers={"Authorization": "Bearer " + "t" * 16})
    wait_for(lambda: "serving" in site.run("journalctl -u iopulse-dashboard"), "the dashboard")
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    wait_for(lambda: b"scratch" in browser.open(request).read(), "the first minute's load", 180)


@pytest.mark.parametrize("unit", ["iopulse-agent", "iopulse-feed", "iopulse-processor"])
def test_systemd_restarts_what_hangs(site, unit):
    site.run(f"""mkdir -p /run/systemd/system/{unit}.service.d; cd $_
                 printf '[Service]\\nWatchdogSec=8s\\nRestartSec=0\\n' >soon.conf
                 systemctl daemon-reload; systemctl restart {unit}""")
    fed = set()
    wait_for(lambda: fed.add(property_of(site, unit, "WatchdogTimestampMonotonic")) or len(fed) > 6,
             "feedings for longer than the timeout")
    assert property_of(site, unit, "NRestarts") == "0"
    site.run(f"kill -STOP {property_of(site, unit, 'MainPID')}")
    wait_for(lambda: property_of(site, unit, "NRestarts") == "1", "the restart")
    assert "Watchdog timeout" in site.run(f"journalctl -u {unit}")


def test_an_agent_can_write_input_and_nothing_else(site, guarded):
    login = {"bootstrap.servers": guarded[0].address, "security.protocol": "SASL_SSL",
             "sasl.mechanisms": "PLAIN", "ssl.ca.location": str(guarded[0].certificate),
             "sasl.username": "iopulse-agent", "sasl.password": PASSWORDS["iopulse-agent"],
             "log_level": 0}
    producer, outcomes = confluent_kafka.Producer(login), {}
    others = [f"iopulse.{name}" for name in ("results", "state", "rejects", "alerts", "traces",
                                             "new")]
    for topic in "iopulse.input", *others:
        producer.produce(topic, b"test", b"key", on_delivery=lambda error, message: outcomes.update(
            {message.topic(): error and error.code()}))
    producer.flush(60)
    assert outcomes == {"iopulse.input": None,
                        **dict.fromkeys(others, KafkaError.TOPIC_AUTHORIZATION_FAILED)}
    assert list(producer.list_topics(timeout=60).topics) == ["iopulse.input"]

    consumer = confluent_kafka.Consumer({**login, "group.id": "iopulse.processors"})
    consumer.assign([confluent_kafka.TopicPartition("iopulse.input", 0, 0)])
    assert "AUTHORIZATION_FAILED" in consumer.poll(60).error().name()
    consumer.close()
    admin = confluent_kafka.admin.AdminClient(login)
    for request in (admin.delete_topics(["iopulse.input"]),
                    admin.create_topics([confluent_kafka.admin.NewTopic("iopulse.new", 1, 1)])):
        assert "AUTHORIZATION_FAILED" in str(next(iter(request.values())).exception(60))


def test_the_servers_rights_cover_traces_and_the_doctor(site, guarded):
    site.path("/srv/trace.txt").write_text(dxt([("/s/f", 0, "read", nested(0, MIB, (9, 2 * MIB)))]))
    site.run(f"iopulse signature /srv/trace.txt {SERVER} --brokers {guarded[0].address}")
    wait_for(lambda: "strided reads" in site.run(f"iopulse job 77 {SERVER} || true"), "signatures")
    found = json_lines(site.run(f"iopulse doctor {SERVER} --only kafka --format json"))
    assert {each["status"] for each in found if each["check"] != "clock"} == {"ok"}
    assert "iopulse.traces" in [each["subject"] for each in found]


def test_the_probes_unit_measures_and_publishes(site):
    site.run(f"install -d -o iopulse-server /srv/probes; systemctl start {PROBE}")
    wait_for(lambda: "probed" in site.run(f"iopulse trends {SERVER} || true"), "the probe")


def test_the_second_run_changes_nothing(site):
    assert play(site.folder, site.groups) == 0
    assert site.run(f"systemctl is-enabled {UNITS}").split() == ["enabled"] * 4
    assert site.path("/etc/iopulse/pgpass").read_text() == "*:*:*:*:a\\:b\\\\c\n"


def test_gpfs_gets_its_drop_in_when_it_is_found(site):
    site.run("mkdir -p /usr/lpp/mmfs/bin; echo 7 >/srv/written")
    site.path("/usr/lpp/mmfs/bin/mmpmon").write_text(MMPMON)
    site.path("/usr/lpp/mmfs/bin/mmpmon").chmod(0o755)
    assert play(site.folder, {name: site.groups[name] for name in ("all", "iopulse_agents")}) == 2
    assert run_job(site, "2", "gpfs1",
                   lambda: site.run("echo 107 >/srv/new; mv /srv/new /srv/written")) == 100


def test_reload_upgrade_and_removal(site):
    site.run("systemctl reload iopulse-agent")
    wait_for(lambda: "read again" in site.run("journalctl -u iopulse-agent"), "the reload")
    before = property_of(site, "iopulse-agent", "MainPID")
    site.run("dpkg -i /var/cache/iopulse-agent_*.deb")
    wait_for(lambda: property_of(site, "iopulse-agent", "MainPID") not in (before, "0"),
             "a restart")
    site.run("dpkg -r iopulse-agent")
    assert property_of(site, "iopulse-agent", "MainPID") == "0"
    site.run(f"systemctl enable --now {PROBE}.timer; dpkg -r iopulse")
    assert property_of(site, f"{PROBE}.timer", "ActiveState") == "inactive"
    assert site.run("find /etc/systemd/system/*.wants -name 'iopulse*'") == ""
