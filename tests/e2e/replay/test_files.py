"""However an archive was saved, the result is the same."""

import bz2
import gzip
import lzma
import resource
import subprocess
import tarfile

import pytest

from archives import random_archive
from harness import environment, json_lines
from snapshots import START, totals

ARCHIVE = random_archive(1)
LOG = ARCHIVE.log.encode()


@pytest.fixture
def same_as_plain(iopulse, tmp_path):
    """Returns the flags with which a replay must print `expected`, and that."""
    log, *flags = ARCHIVE.write(tmp_path / "plain")
    flags += ["--format", "json", "--records", "totals,run"]
    return flags, iopulse.run("replay", log, *flags).stdout


def zstd(data):
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize("save", [
    gzip.compress, bz2.compress, lzma.compress, zstd,
    lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]),
    lambda data: data.replace(b"\n", b"\r\n"),
    lambda data: data.replace(b"\n", b"\r"),
    lambda data: data.replace(b"\n", b" \n\n").replace(b" ", b" \t"),
    lambda data: b"\xef\xbb\xbf" + data,
    lambda data: data.decode().encode("utf-16"),
    lambda data: ("\ufeff" + data.decode()).encode("utf-16-be"),
    # Half a surrogate pair must not take the line's end with it.
    lambda data: ("# \ud83d\n" + data.decode()).encode("utf-16", "surrogatepass"),
    lambda data: data[:-1],
    lambda data: data.replace(b"\n_", b"\n\0\0\0_", 3),
    lambda data: data.replace(b"_fs_io_s_", b"ion: _mmpmon::fs_io_s_"),
    lambda data: b"# started\n_response_ begin mmpmon fs_io_s\n" + data + b"_response_ end\n",
    lambda data: data.replace(b" _oc_", b" _later_ 1 _oc_"),
])
def test_one_file(iopulse, tmp_path, same_as_plain, save):
    flags, expected = same_as_plain
    (tmp_path / "saved").write_bytes(save(LOG))
    assert iopulse.run("replay", "saved", *flags).stdout == expected


def test_standard_input(iopulse, same_as_plain):
    flags, expected = same_as_plain
    assert iopulse.run("replay", "-", *flags, input=ARCHIVE.log).stdout == expected


def test_a_stamp_without_a_node_does_not_take_that_of_the_log_before_it(iopulse):
    def log(time, node, sectors):
        return "".join(f"# iopulse {time + 60 * step} {node}\n"
                       f"8 0 sda 0 0 0 0 1 0 {sectors + step} 0 0 0 0\n" for step in range(3))
    joined = log(START, "n1", 0) + log(START + 30, "", 1000)
    assert totals(iopulse, joined, "--node", "n2")["local"]["write_bytes"] == 4 * 512


def test_a_folder_with_the_job_table_and_a_stranger_in_it(iopulse, tmp_path, same_as_plain):
    flags, expected = same_as_plain
    (tmp_path / "plain" / "README").write_text("Logs of the week.\n")
    done = iopulse.run("replay", "plain", *flags[2:])
    assert done.stdout == expected
    assert "README: skipped: not in a known format" in done.stderr


def test_a_tar_archive_of_compressed_files(iopulse, tmp_path, same_as_plain):
    flags, expected = same_as_plain
    with tarfile.open(tmp_path / "logs.tar.xz", "w:xz") as tar:
        for part in range(3):
            path = tmp_path / f"{part}.gz"
            path.write_bytes(gzip.compress("".join(ARCHIVE.lines[part::3]).encode()))
            tar.add(path, path.name)
    assert iopulse.run("replay", "logs.tar.xz", *flags).stdout == expected


def test_more_files_than_can_be_open(iopulse, tmp_path, same_as_plain):
    flags, expected = same_as_plain
    (tmp_path / "many").mkdir()
    for part in range(150):
        (tmp_path / "many" / str(part)).write_text("".join(ARCHIVE.lines[part::150]))
    done = subprocess.run(iopulse.command("replay", tmp_path / "many", *flags), text=True,
                          capture_output=True, check=True, env=environment({}),
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (80, 80)))
    assert done.stdout == expected


def test_numbers_of_every_length(iopulse):
    numbers = [int("9876543210123456789"[-digits:]) % 2**63 for digits in range(1, 20)]
    line = ARCHIVE.lines[0].split()
    usual = [" ".join(line[:line.index("_br_")]) + f" _br_ {number} _bw_ 0 _oc_ 0 _cc_ 0 _rdc_ 0"
             f" _wc_ 0 _dir_ 0 _iu_ {number}\n" for number in numbers]
    for text in "".join(usual), "".join(usual).replace(" ", "  "):
        readings = json_lines(iopulse.run("parse", "-", "--format", "json", input=text).stdout)
        assert [(each["read_bytes"], each["meta_ops"]) for each in readings] == \
            [(number, number) for number in numbers]


def test_the_captures_of_mmpmon(iopulse, shared):
    fields = {"_br_": "read_bytes", "_bw_": "write_bytes", "_oc_": "opens", "_cc_": "closes",
              "_rdc_": "read_ops", "_wc_": "write_ops"}
    rows = [line.split("\t") for line in (shared / "data/EXPECTED.tsv").read_text().splitlines()]
    rows = [row for row in rows if row[0].endswith("fs_io_s.txt") and row[1][4:] in fields]
    assert rows
    for path, quantity, value in rows:
        readings = iopulse.json("parse", shared / "data" / path)
        assert sum(reading[fields[quantity[4:]]] for reading in readings) == int(value)
