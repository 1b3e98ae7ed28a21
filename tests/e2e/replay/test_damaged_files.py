"""Damaged compressed files and input without an end are refused, and nothing is stored."""

import bz2
import gzip
import io
import lzma
import os
import random
import subprocess
import tarfile

import pytest

from harness import environment, query
from small import WRITTEN, small_archive, written_by_job

ARCHIVE = small_archive(minutes=range(600))  # larger than what tells a file's format
LOG = ARCHIVE.log.encode()
HALF = LOG.index(b"\n", len(LOG) // 2) + 1


def zstd(data):
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


def tar(data):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        member = tarfile.TarInfo("member")
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 4]) + data[at:][1:]


def replay_folder(iopulse, tmp_path, name, contents):
    """Beside a sound log, so that skipping the file would leave a result."""
    folder = tmp_path / "logs"
    small_archive(nodes=("ion009",)).write(folder)
    (folder / name).write_bytes(contents)
    return iopulse.run("replay", "logs", "--db", "io.db", "--lenient", check=False)


def assert_refused(done, tmp_path, name):
    assert (done.returncode, done.stdout) == (1, "")
    assert name in done.stderr.splitlines()[-1]
    assert query(tmp_path / "io.db", "SELECT * FROM totals") == []


@pytest.mark.parametrize("name, pack", [("x.gz", gzip.compress), ("x.bz2", bz2.compress),
                                        ("x.xz", lzma.compress), ("x.zst", zstd)])
def test_no_damage_passes(iopulse, tmp_path, name, pack):
    first, second = pack(LOG[:HALF]), pack(LOG[HALF:])
    whole = first + second
    places = random.Random(1).sample(range(30, len(first) - 30), 4)
    for damaged in [*(flip(whole, at) for at in places), flip(whole, 0), flip(whole, len(first)),
                    whole[:-3], whole[:len(first) // 2]]:
        assert_refused(replay_folder(iopulse, tmp_path, name, damaged), tmp_path, name)


@pytest.mark.parametrize("damaged", [
    flip(gzip.compress(LOG, 0), 90000), flip(gzip.compress(LOG), -6),
    flip(gzip.compress(tar(LOG), 0), 90000), tar(flip(gzip.compress(LOG), -6)),
    flip(gzip.compress(b"Logs of the week.\n" * 9000), -6),
    gzip.compress(LOG[:HALF]) + bytes(512) + gzip.compress(LOG[HALF:]), tar(LOG)[:90000],
], ids=["text", "checksum", "tar.gz", "gz in tar", "no known format", "zeros", "cut tar"])
def test_damage_that_leaves_readable_text(iopulse, tmp_path, damaged):
    assert_refused(replay_folder(iopulse, tmp_path, "saved", damaged), tmp_path, "saved")


def test_a_file_of_a_folder_that_may_not_be_read(iopulse, tmp_path):
    ARCHIVE.write(tmp_path / "logs")
    (tmp_path / "logs/closed").write_bytes(LOG)
    (tmp_path / "logs/closed").chmod(0)
    powerless = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    for flags, status in ([], 1), (["--lenient"], 0):
        done = subprocess.run(powerless + iopulse.command("replay", tmp_path / "logs", *flags),
                              capture_output=True, text=True, env=environment({}))
        if done.stderr.startswith("setpriv"):
            pytest.skip("root cannot give up its privileges here")
        assert done.returncode == status and "Permission denied" in done.stderr


def test_a_damaged_job_table(iopulse, tmp_path):
    log, _, jobs, *_ = ARCHIVE.write(tmp_path)
    (tmp_path / "jobs.gz").write_bytes(flip(gzip.compress((tmp_path / jobs).read_bytes()), -6))
    done = iopulse.run("replay", log, "--jobs", "jobs.gz", "--db", "io.db", check=False)
    assert_refused(done, tmp_path, "jobs.gz: it is damaged")


@pytest.mark.parametrize("saved", [gzip.compress(LOG) + bytes(9000), bytes(200000) + LOG],
                         ids=["padding", "a hole before the log"])
def test_zeros_that_are_no_damage(iopulse, tmp_path, saved):
    (tmp_path / "saved").write_bytes(saved)
    records = iopulse.json("replay", "saved", *ARCHIVE.write_jobs(tmp_path), "--strict")
    assert written_by_job(records) == {"7": WRITTEN}


@pytest.mark.parametrize("start, filler, cause", [
    (b"", b"\0", "64 MiB of zeros"), (LOG, b"\0", "64 MiB of zeros"),
    (tar(LOG), b"\0", "64 MiB of zeros"), (LOG, b"x", "a line has no end in 64 MiB"),
    (b'{"jobs": [{"job_id": 1, "allocation_nodes": 1, "name": "', b"x", "no JSON record ends"),
], ids=["zeros", "log and zeros", "tar and zeros", "line", "json"])
def test_input_without_an_end(iopulse, start, filler, cause):
    with subprocess.Popen(iopulse.command("replay", "-"), stdin=subprocess.PIPE, bufsize=0,
                          stderr=subprocess.PIPE, env=environment({})) as reader:
        with pytest.raises(BrokenPipeError):
            for block in [start, *[filler * (1 << 20)] * 200]:
                reader.stdin.write(block)
        assert cause in reader.stderr.read().decode()
        assert reader.wait() == 1


@pytest.mark.parametrize("flag", ["-c", "--node-map"])
def test_settings_without_an_end(iopulse, flag):
    done = iopulse.run("replay", "-", flag, "/dev/zero", check=False)
    assert done.returncode == 2 and "/dev/zero:1: a line has no end" in done.stderr
