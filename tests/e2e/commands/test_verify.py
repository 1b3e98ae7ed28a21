"""`verify` on a real disk, and on a source whose errors are known."""

import os
import signal
import subprocess
import tempfile

import pytest

from fake_node import FakeNode
from harness import free_port, json_lines, query, wait_for
from processing import Site

SIZE = 4 << 20
QUICK = "--size", SIZE, "--duration", "600ms", "--interval", "200ms", "--timeout", "40s"
STRATEGIES = ["weighted", "linear", "simple", "discard", "double"]

# The bytes written are the size of the load's files, and stay when those are removed. Reads cannot
# be seen from here, so they are given the same. `idle` is another file system, with little I/O.
COUNTING = """
now=$(stat -c %s {folder}/*/* 2>/dev/null | awk '{{ sum += $1 }} END {{ print sum * {factor} }}')
echo $now >>{folder}.log
now=$(sort -n {folder}.log | tail -1)
line() {{
    echo "_fs_io_s_ _n_ 192.0.2.1 _nn_ n _rc_ 0 _t_ 1000000000 _tu_ 0 _cl_ c _fs_ $1 _d_ 1 \\
_br_ $2 _bw_ $2 _oc_ 0 _cc_ 0 _rdc_ 0 _wc_ 0 _dir_ 0 _iu_ 0"
}}
answer=$(line idle $((now / 1024)); line scratch $now)
"""


class Bench:
    def __init__(self, agent, iopulse, factor=1):
        self.iopulse, self.folder = iopulse, iopulse.folder / "scratch"
        self.folder.mkdir()
        self.node = FakeNode(agent, gpfs=["scratch"])
        self.node.mischief(COUNTING.format(folder=self.folder, factor=factor))
        self.flags = ["verify", self.folder, *QUICK, "--source=mmpmon", "--root", self.node.root,
                      "--node", self.node.name, "--state-dir", self.node.state_dir]

    def run(self, *args):
        self.done = self.iopulse.run(*self.flags, *args, "--format=json", check=False)
        assert list(self.folder.iterdir()) == []
        return seen_in(self.done)


def seen_in(done, counter="write_bytes"):
    rows = [row for row in json_lines(done.stdout) if row["counter"] == counter]
    for row in rows:
        assert row["error_percent"] == (None if row["seen"] is None else pytest.approx(
            100 * (row["seen"] - row["expected"]) / row["expected"]))
    return {row["attribution"]: row["seen"] for row in rows}


@pytest.fixture
def own_disk(server, tmp_path):
    """A file system that nobody else writes to, and its device's name."""
    image, folder = tmp_path / "image", tmp_path / "disk"
    folder.mkdir()
    with image.open("w") as file:
        file.truncate(64 << 20)
    subprocess.run(["mkfs.ext4", "-q", "-b4096", "-O^has_journal", "-Elazy_itable_init=0", image],
                   check=True, env={"PATH": f"{os.environ['PATH']}:/usr/sbin"})
    script = 'mount -o loop,noatime "$0" "$1" && findmnt -no SOURCE "$1" && read -r _'
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", script, image, folder], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        if not (device := keeper.stdout.readline().strip()):
            pytest.skip("mounting a loop device needs root")
        yield f"/proc/{keeper.pid}/root{folder}", os.path.basename(device)


@pytest.mark.parametrize("how", [[], ["--buffered"]])
def test_the_kernel_counts_the_load(iopulse, own_disk, how):
    folder, device = own_disk
    done = iopulse.run("verify", folder, *QUICK, *how, "-o", f"diskstats.devices={device}",
                       "--format=json")
    for counter in "read_bytes", "write_bytes":  # the file system adds its own blocks
        assert SIZE <= seen_in(done, counter)["hooks"] <= SIZE * 1.05
    assert set(seen_in(done, "opens").values()) == {None}


def test_each_attribution_errs_in_its_own_way(agent, iopulse):
    bench = Bench(agent, iopulse)
    seen = bench.run()
    assert bench.done.returncode == 0 and list(seen) == [*STRATEGIES, "hooks"]
    assert seen["hooks"] == seen["weighted"] == seen["discard"] == seen["double"] == SIZE
    assert 0 < seen["linear"] < SIZE and seen["simple"] <= SIZE
    rows = json_lines(bench.done.stdout)
    assert {(row["fs"], row["counter"], row["expected"]) for row in rows} == {
        ("scratch", f"{way}_{what}", count) for way in ("read", "write")
        for what, count in (("bytes", SIZE), ("ops", 32))} | {
        ("scratch", "opens", 16), ("scratch", "closes", 16)}


def test_only_hooks_tell_neighbours_apart(agent, iopulse):
    seen = Bench(agent, iopulse).run("--neighbours", "--duration=200ms", "--interval=2s")
    assert seen["hooks"] == SIZE and seen["discard"] < SIZE <= seen["double"]


@pytest.mark.parametrize("factor, more, said", [
    (2, [], "off by +100.00%"), (0, [], "off by -100.00%"), (1, ["--fs=idle"], "off by -99.90%")])
def test_a_source_that_miscounts_fails(agent, iopulse, factor, more, said):
    bench = Bench(agent, iopulse, factor)
    assert bench.run(*more) and bench.done.returncode == 1 and said in bench.done.stderr


def test_through_a_bare_broker(agent, iopulse, kafka):
    bench = Bench(agent, iopulse)
    assert bench.run(*kafka.flags, "-okafka.timeout=20s", "-okafka.partitions=2")["kafka"] == SIZE
    assert bench.done.returncode == 0 and "processed here" in bench.done.stderr


@pytest.mark.parametrize("has_agent", [False, True])
def test_through_the_site(agent, iopulse, kafka, has_agent):
    bench, site = Bench(agent, iopulse), Site(iopulse, kafka, partitions=2)
    site.start("--db", site.db)
    if has_agent:
        bench.node.start(*kafka.flags, interval="500ms")
        wait_for(lambda: len(site.read("input")) > 2, "the agent")
    wait_for(lambda: '"ok","check":"processors"' in iopulse.run(
        "doctor", "--only=cluster", *kafka.flags, "--format=json", check=False).stdout, "a member")
    assert bench.run(*kafka.flags, "-o", "kafka.timeout=20s")["kafka"] == SIZE
    assert bench.done.returncode == 0 and "processed here" not in bench.done.stderr
    assert ("as a replay" in bench.done.stderr) != has_agent
    wait_for(lambda: query(site.db, "SELECT name, write_bytes FROM profiles WHERE fs = 'scratch'")
             == [{"name": "iopulse verify", "write_bytes": SIZE}], "the stored profile")


def test_an_agent_that_delivers_nothing_fails(agent, iopulse, kafka):
    bench = Bench(agent, iopulse)
    Site(iopulse, kafka)
    service = bench.node.start()  # without brokers
    wait_for(lambda: service.records("progress"), "the agent")
    seen = bench.run(*kafka.flags, "--timeout=300ms")
    assert (seen["hooks"], seen["kafka"], bench.done.returncode) == (SIZE, None, 1)
    assert "no final profile" in bench.done.stderr


def test_a_signal_leaves_no_file(agent, iopulse):
    bench = Bench(agent, iopulse)
    service = iopulse.start(*bench.flags, "--duration=1h")
    wait_for(lambda: list(bench.folder.glob("*/1.0")), "the load")
    service.signal(signal.SIGINT)
    assert service.process.wait(60) == 1 and "interrupted" in service.stderr()
    assert list(bench.folder.iterdir()) == []


@pytest.mark.waits
def test_data_that_comes_back_changed_is_told(agent, iopulse):
    bench = Bench(agent, iopulse)
    service = iopulse.start(*bench.flags, "--duration=3s")
    wait_for(lambda: list(bench.folder.glob("*/1.7")), "the last file")
    service.signal(signal.SIGSTOP)
    with next(bench.folder.glob("*/1.6")).open("r+b") as file:
        file.write(b"something else")
    service.signal(signal.SIGCONT)
    assert service.process.wait(60) == 1
    assert "1.6: what was read at offset 0 is not what was written" in service.stderr()


@pytest.mark.parametrize("words, status, said", [
    ("absent", 1, "absent: No such file"),
    (". --source=diskstats --size=1000TiB", 1, "lower --size"),
    (f". --source=diskstats --brokers=127.0.0.1:{free_port()} -okafka.timeout=200ms", 1,
     "cannot reach the Kafka broker"),
    (". --source=llite --root=.", 1, "no Lustre client"),
    (". --source=slurm", 2, "one live source of counters"),
    (". --request=1000KB", 2, "a multiple of 4KiB"),
    (". --size=4KiB", 2, "at least one request"),
    (". --tolerance=5", 2, "a share such as 5%")], ids=lambda value: str(value).split(":")[0])
def test_what_cannot_work_is_refused_before_any_io(iopulse, tmp_path, words, status, said):
    done = iopulse.run("verify", *words.split(), check=False)
    assert (done.returncode, done.stdout) == (status, "") and said in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_memory_is_no_storage(iopulse):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        done = iopulse.run("verify", folder, check=False)
    assert done.returncode == 1 and "is on tmpfs, which no built-in source counts" in done.stderr
