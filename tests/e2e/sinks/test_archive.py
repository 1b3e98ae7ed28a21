"""The archive sink, and replaying what it kept."""

import gzip
import json

from archives import MIB, MIDNIGHT
from harness import of_type, wait_for


def comparable(records):
    return sorted((json.dumps({**record, "revision": None}, sort_keys=True) for record in records))


def write_disk(root, sectors):
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/next").write_text(f"8 0 sda 0 0 0 0 {sectors // 8} 0 {sectors} 7 0 0 0\n")
    (root / "proc/next").rename(root / "proc/diskstats")


def test_a_replay_of_the_archive_gives_the_live_results(iopulse, agent, kafka, tmp_path):
    def kept(pattern):
        return list((tmp_path / "kept").glob(pattern))

    def notify(*words):
        agent.run("notify", *words, "--state-dir", "state", "--strict", "-o", "notify.patience=60s")

    iopulse.run("topics", "create", *kafka.flags, "--partitions", "2")
    write_disk(tmp_path, 0)
    watcher = agent.start(*kafka.flags, "--root", tmp_path, "--source", "diskstats",
                          "--interval", "100ms", "--state-dir", tmp_path / "state")
    run = ["run", *kafka.flags, "--db", tmp_path / "io.db", "--instance", "one",
           "-o", f"archive.path={tmp_path / 'kept'}", "-o", "archive.file_size=2KiB"]
    for job in 1, 2, 3:
        processor = iopulse.start(*run)
        wait_for(lambda: len(kept("*.gz")) >= job, "a compressed file")
        notify("start", "--job", job, "--user", "u1")
        write_disk(tmp_path, job * job * 2048)
        notify("end", "--job", job)
        processor.kill()
    watcher.stop()
    iopulse.run(*run, "--until-end")

    live = iopulse.json("jobs", "--db", "io.db", "--detail")
    assert sorted(profile["write"]["bytes"] for profile in live) == [MIB, 3 * MIB, 5 * MIB]
    replayed = iopulse.json("replay", "kept", "--detail", "--strict")
    assert comparable(of_type(replayed, "profile")) == comparable(live)
    assert of_type(replayed, "totals") == iopulse.json("filesystems", "--db", "io.db")
    other = of_type(iopulse.json("replay", "kept", "--small", "1"), "profile")
    assert [(a["write"]["small_fraction"], b["write"]["small_fraction"])
            for a, b in zip(live, other)] == [(1, 0)] * 3


def test_a_torn_file_is_compressed_without_its_last_line(iopulse, kafka, tmp_path):
    whole = json.dumps({"type": "sample", "node": "n1", "fs": "work", "t0": MIDNIGHT,
                        "t1": MIDNIGHT + 10, "interval": 10, "read_bytes": 5}) + "\n"
    name = "input-20231114T000000Z-000000.jsonl"
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept" / name).write_text(whole + whole + whole[:40])
    done = iopulse.run("replay", "kept", "--format", "json")
    assert json.loads(done.stdout)["all"]["read_bytes"] == 5
    assert f"{name}:3: skipped: not JSON" in done.stderr

    iopulse.run("run", *kafka.flags, "--until-end", "-o", "archive.path=kept")
    [packed] = (tmp_path / "kept").iterdir()
    assert (packed.name, gzip.decompress(packed.read_bytes()).decode()) == (name + ".gz", 2 * whole)
