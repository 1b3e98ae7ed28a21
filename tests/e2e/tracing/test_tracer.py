"""`iopulse trace` on real programs: what it records, and that they never notice."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter

import pytest

from harness import environment, json_lines, of_type
from tracing import accesses, build, columns, trace

BOTH_WAYS = pytest.mark.parametrize("flags", [[], ["--unmapped"]], ids=["mapped", "written"])


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return build(tmp_path_factory.mktemp("plain"), "posix_calls")


def story(iopulse):
    return columns(accesses(iopulse), "name", "op", "routine", "offset", "size")


@pytest.mark.parametrize("flags", [[], ["-O2", "-D_FORTIFY_SOURCE=2"],
                                   ["-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"]])
def test_every_form_of_call(iopulse, tmp_path, flags):
    trace(iopulse, build(tmp_path, "posix_calls", *flags), "forms")
    assert story(iopulse) == [
        ("a", "create", "open", None, 0), ("a", "write", "write", 0, 100),
        ("a", "write", "writev", 100, 7), ("a", "write", "pwrite", 5_000_000_000, 10),
        ("a", "write", "pwritev", 200, 7), ("a", "write", "pwritev2", 107, 7),
        ("a", "write", "pwritev2", 5_000_000_010, 7), ("a", "sync", "fsync", None, 0),
        ("a", "close", "close", None, 0),
        ("a", "open", "openat", None, 0), ("a", "read", "read", 0, 10),
        ("a", "seek", "lseek", 50, 0), ("a", "read", "readv", 50, 7),
        ("a", "read", "pread", 295, 5), ("a", "read", "preadv", 20, 7),
        ("a", "read", "preadv2", 30, 7), ("a", "read", "read", 57, 1), ("a", "read", "read", 58, 2),
        ("b", "create", "creat", None, 0),
        ("a", "read", "sendfile", 100, 20), ("b", "write", "sendfile", 0, 20),
        ("a", "read", "copy_file_range", 60, 30), ("b", "write", "copy_file_range", 70, 30),
        ("b", "open", "open", None, 0), ("b", "write", "write", 100, 5),
        ("b", "write", "pwrite", 105, 6), ("b", "write", "write", 20, 1)]
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o640


def test_streams(iopulse, calls):
    trace(iopulse, calls, "streams")
    assert story(iopulse) == [
        ("a", "create", "fopen", None, 0), ("a", "write", "fwrite", 0, 80),
        ("a", "write", "stdio", 80, 6), ("a", "write", "fwrite", 86, 14),
        ("a", "close", "fclose", None, 0),
        ("a", "open", "fopen", None, 0), ("a", "seek", "fseek", 60, 0),
        ("a", "read", "fread", 60, 10), ("a", "read", "fread", 70, 30)]


def test_what_the_calls_for_text_move(iopulse, calls, tmp_path):
    trace(iopulse, calls, "text")
    block = min((tmp_path / "a").stat().st_blksize, 8192)
    rows = [row for row in story(iopulse) if row[3] is not None]
    assert sorted(row[3:] for row in rows if row[0] == "d") == [(0, 2), (2, 3)]
    assert [row for row in rows if row[0] != "d"] == [
        *(("a", "write", "stdio", at, min(block, 10000 - at)) for at in range(0, 10000, block)),
        ("a", "seek", "rewind", 0, 0),
        ("a", "read", "stdio", 0, 5), ("a", "seek", "fseek", 9990, 0),
        ("a", "read", "stdio", 9990, 4), ("a", "seek", "fsetpos", 5, 0),
        ("a", "write", "stdio", 5, 1), ("b", "write", "stdio", 0, 2), ("b", "write", "write", 2, 7),
        ("c", "write", "write", 0, 9)]


def moved_bytes(iopulse):
    moved = Counter()
    for each in accesses(iopulse):
        moved[each["name"], each["op"]] += each["size"]
    return +moved


def assert_in_sequence(iopulse, name, op, start, end):
    for offset, size in columns(accesses(iopulse, name=name, op=op), "offset", "size"):
        assert offset == start
        start += size
    assert start == end


@pytest.mark.parametrize("flags", [[], ["-O2", "-D_FORTIFY_SOURCE=2"]])
def test_text_of_processes_that_share_their_files(iopulse, tmp_path, flags):
    program = build(tmp_path, "posix_calls", *flags)
    trace(iopulse, "sh", "-c", '("$0" printing & "$0" printing; wait) >out 2>>err', program,
          flags=["--exclude", "made"])
    assert moved_bytes(iopulse) == {
        (name, "write"): (tmp_path / name).stat().st_size for name in ("out", "err", "log")}
    shutil.rmtree(tmp_path / "traces")
    trace(iopulse, program, "printing", flags=["--exclude", "log"])
    assert moved_bytes(iopulse) == {("made", "write"): (tmp_path / "made").stat().st_size}


@pytest.mark.parametrize("flags", [[], ["-O2", "-D_FORTIFY_SOURCE=2"]])
def test_text_from_the_standard_input(iopulse, tmp_path, flags):
    (tmp_path / "a").write_text("head\n" + "".join(f"{i:05}\n" for i in range(9000)))
    with (tmp_path / "a").open("rb", buffering=0) as given:
        given.seek(5)
        trace(iopulse, build(tmp_path, "posix_calls", *flags), "scanning", stdin=given)
    assert_in_sequence(iopulse, "a", "read", 5, 54005)


def test_text_that_is_appended(iopulse, tmp_path):
    (tmp_path / "a").write_text("old\n")
    trace(iopulse, "sh", "-c", """awk 'BEGIN { for (i = 0; i < 9000; i++) print i }' >>a""")
    assert_in_sequence(iopulse, "a", "write", 4, (tmp_path / "a").stat().st_size)


def test_text_at_a_sudden_end(iopulse, calls, tmp_path):
    (tmp_path / "a").write_text("0000")
    trace(iopulse, "sh", "-c", '"$0" dropping <a >b', calls)
    assert (tmp_path / "b").read_text() == "kept"
    assert moved_bytes(iopulse) == {("a", "read"): 2, ("b", "write"): 4}


@pytest.mark.parametrize("name, file", [
    ("wide", "b"), ("warning", "b"), ("complaining", "b"), ("erring", "b"), ("long_words", "a")])
def test_text_that_cannot_be_counted_is_told_of(iopulse, calls, tmp_path, name, file):
    (tmp_path / "a").write_text(("x" * 20100 + " ") * 3)
    trace(iopulse, "sh", "-c", f'"$0" {name} <a >b 2>&1', calls)
    for command in "parse", "signature":
        said = iopulse.run(command, "traces", check=False).stderr
        assert said.count(f"bytes may be missing for {tmp_path / file}\n") == 1


@pytest.mark.parametrize("only, is_traced", [
    ([], False), (["--only", ".", "--only", "/dev"], False),
    (["--only", ".", "--only", "/dev/shm/"], True), (["--only", ".", "--only", "FILE"], True)])
def test_shared_memory_is_traced_only_by_name(iopulse, only, is_traced):
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as file:
        iopulse.run("trace", "--out", "traces",
                    *(file.name if word == "FILE" else word for word in only),
                    "--", "sh", "-c", f"echo >a; echo >{file.name}")
        assert bool(accesses(iopulse, file=file.name)) == is_traced


def test_threads_that_share_a_stream(iopulse, calls):
    trace(iopulse, calls, "shared_stream")
    assert columns(accesses(iopulse, name="a", op="write"), "offset", "size") == [
        (offset, 8) for offset in range(0, 120000, 8)]


@pytest.mark.parametrize("command", [
    "cp a b", "dd if=a of=b bs=3000 status=none", "cat a | cat >b", "sed -n 'w b' a",
    "sort -n -o b a", "tar cf - a | tar xf - --transform s/a/b/", "uniq a b",
    "awk '{ print $1 }' a >b", "sed '' <a >b", "cut -f1 <a >b", "grep '' a >>b"])
def test_ordinary_programs_move_what_their_files_hold(iopulse, tmp_path, command):
    text = "".join(f"{number}\n" for number in range(3000))
    (tmp_path / "a").write_text(text)
    trace(iopulse, "sh", "-c", command)
    assert (tmp_path / "b").read_text() == text
    assert moved_bytes(iopulse) == {("a", "read"): len(text), ("b", "write"): len(text)}


def test_asynchronous_requests(iopulse, calls):
    trace(iopulse, calls, "requests")
    assert story(iopulse)[1:] == [
        ("a", "write", "aio_write", 10, 50), ("a", "read", "aio_read", 40, 20),
        *(("a", "write", "io_submit", 8 * i, 4) for i in range(40))]


@BOTH_WAYS
def test_threads_and_forks(iopulse, calls, flags):
    trace(iopulse, calls, "threads", flags=flags)
    writes = accesses(iopulse, op="write")
    assert [each["offset"] for each in writes if each["name"] == "a"] == list(range(0, 160000, 8))
    assert sorted(each["offset"] for each in writes if each["name"] == "b") == list(range(10))
    assert sorted(Counter(each["process"] for each in writes).values()) == [1] * 10 + [20000]


def test_signal_handlers(iopulse, calls, tmp_path):
    trace(iopulse, calls, "signals")
    assert Counter(each["name"] for each in accesses(iopulse, op="write")) == {
        name: (tmp_path / name).stat().st_size for name in "ab"}


@BOTH_WAYS
@pytest.mark.parametrize("end, status", [("killed", -signal.SIGKILL), ("quitting", 0),
                                         ("replaced", 0), ("closing", 0)])
def test_no_end_loses_a_record(iopulse, calls, tmp_path, flags, end, status):
    trace(iopulse, calls, end, flags=flags, status=status)
    assert columns(accesses(iopulse, op="write"), "name", "offset") == [
        ("a", 8 * i) for i in range(3000)]
    assert (tmp_path / "a").read_bytes() == bytes(24000)
    [file] = (tmp_path / "traces").iterdir()
    assert file.stat().st_size < 24 * 3000


def assert_tells_of_the_loss(iopulse):
    done = iopulse.run("parse", "traces", "--format", "json")
    offsets = [each["offset"] for each in of_type(json_lines(done.stdout), "access")[1:]]
    assert 1000 < len(offsets) < 30000 and offsets == [i % 100 for i in range(len(offsets))]
    assert "its disk may have been full" in done.stderr and done.stderr.count("\n") == 1


@BOTH_WAYS
def test_a_limit_on_file_sizes(iopulse, calls, flags):
    trace(iopulse, calls, "limited", flags=flags)
    assert_tells_of_the_loss(iopulse)


@BOTH_WAYS
@pytest.mark.server
def test_a_full_disk(iopulse, calls, tmp_path, flags):
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    (tmp_path / "small").mkdir()
    mount = "mount -t tmpfs -o size=64k none small"
    if subprocess.run([*unshare, *mount.split()], cwd=tmp_path).returncode != 0:
        pytest.skip("cannot mount a small file system here")
    done = subprocess.run(
        [*unshare, "sh", "-ec",
         f'{mount}; "$@"; cp -r small traces; ! cat /dev/zero >small/z; "$@"',
         "sh", *iopulse.command("trace", "--out", "small", *flags, "--", calls, "busy")],
        cwd=tmp_path, env=environment(None), capture_output=True, text=True)
    assert done.returncode == 0 and "the command runs untraced" in done.stderr, done.stderr
    assert_tells_of_the_loss(iopulse)


def test_a_script_with_redirections_and_odd_names(iopulse, tmp_path):
    odd = "sub/a b\n%41\té"
    (tmp_path / "sub").mkdir()
    (tmp_path / "given").write_bytes(bytes(1000))
    began = time.time()
    with (tmp_path / "given").open("rb") as given:
        given.seek(200)
        trace(iopulse, "sh", "-ec", 'cd sub; dd bs=500 >"../$1"; echo x >../left; exit 7', "sh",
              odd, flags=["--exclude", "left", "--job", "j 1"], status=7, stdin=given)
    moved = [each for each in accesses(iopulse) if each["size"]]
    assert columns(moved, "file", "offset", "size") == [
        (str(tmp_path / name), offset, size) for name, offset, size in
        [("given", 200, 500), (odd, 0, 500), ("given", 700, 300), (odd, 500, 300)]]
    for each in moved:
        assert began <= each["start"] <= each["end"] <= time.time()
        assert (each["job"], each["host"], each["rank"]) == ("j 1", os.uname().nodename, None)
        assert os.path.ismount(each["fs"]) and tmp_path.is_relative_to(each["fs"])


@pytest.mark.parametrize("env, job, rank", [
    ({}, r"trace-\d{8}T\d{6}-\d+", None),
    ({"SLURM_JOB_ID": 77, "SLURM_PROCID": 0}, "77", None),
    ({"SLURM_JOB_ID": 77, "SLURM_PROCID": 5, "SLURM_STEP_ID": 0}, "77", 5),
    ({"PMI_RANK": 3}, "None", 3)])
def test_job_and_rank(iopulse, env, job, rank):
    trace(iopulse, "sh", "-c", "echo >a", env=env)
    [write] = accesses(iopulse, op="write")
    assert re.fullmatch(job, str(write["job"])) and write["rank"] == rank


def test_the_command_is_left_as_it_is(iopulse, tmp_path):
    done = iopulse.run("trace", "--", "sh", "-c", "cat; echo $LD_PRELOAD >a", input="through",
                       env={"LD_PRELOAD": "libm.so.6"})
    assert done.stdout == "through" and "the traces go to iopulse-trace" in done.stderr
    assert accesses(iopulse, "iopulse-trace", name="a", op="create")
    *ours, theirs = (tmp_path / "a").read_text().strip().split(":")
    assert theirs == "libm.so.6"
    for library in ours:
        needed = re.findall(r"NEEDED\s+(\S+)", subprocess.getoutput(f"objdump -p {library}"))
        assert needed and all(re.match(r"libc\.|ld-|libiopulse-posix", name) for name in needed)
    assert "nowhere: No such file" in trace(iopulse, "nowhere", status=127).stderr


def test_a_folder_that_cannot_be_made(iopulse, tmp_path):
    (tmp_path / "traces").touch()
    done = trace(iopulse, "echo", "ran")
    assert done.stdout == "ran\n" and "traces: Not a directory" in done.stderr
    assert trace(iopulse, "echo", "ran", flags=["--strict"], status=1).stdout == ""


@pytest.mark.parametrize("flags", [(), ("--unmapped",)])
def test_a_mapped_file_makes_the_bytes_a_lower_bound(iopulse, flags):
    trace(iopulse, sys.executable, "-IS", "-c", """import mmap, os
fd = os.open("data", os.O_RDWR | os.O_CREAT)
os.write(fd, bytes(8192))
mmap.mmap(-1, 8192)
mmap.mmap(fd, 8192).write(b"x" * 8192)""", flags=flags)
    assert columns(accesses(iopulse, op="map"), "name", "routine") == [("data", "mmap")]
    [profile] = of_type(iopulse.json("replay", "--strict", "traces"), "profile")
    assert (profile["write"]["bytes"], profile["write"]["bytes_high"], profile["doubts"]) == (
        8192, None, ["lower_bound"])
    assert "through mmap of 1 file is not recorded" in iopulse.run("signature", "traces").stdout
