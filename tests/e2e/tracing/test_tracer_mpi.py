"""Real MPI programs of four ranks, and fio, under `iopulse trace`."""

import struct
from collections import defaultdict

import pytest

from tracing import MPICC, MPIRUN, accesses, build, columns, signatures, trace

REGION, REGIONS, RACES, BLOCK = 4096, 27, 400, 65536
FORMS = ["{}_at", "{}_at_all", "i{}_at", "i{}_at_all", "{}_at_all_begin", "{}_shared", "i{}_shared",
         "{}_ordered", "{}_ordered_begin", "{}", "{}_all", "i{}", "i{}_all", "{}_all_begin"]


@pytest.fixture(scope="module")
def calls(server, tmp_path_factory):
    return build(tmp_path_factory.mktemp("mpi"), "mpi_calls", compiler=MPICC)


def ints_of(records):
    return [at // 4 for each in records
            for at in range(each["offset"], each["offset"] + each["size"], 4)]


def trace_and_check_places(iopulse, calls, work, regions):
    """Returns the records by operation and rank."""
    folder, count = iopulse.folder, regions * REGION // 4
    (folder / "source").write_bytes(struct.pack(f"{count}i", *range(count)))
    assert "leaked" not in trace(iopulse, *MPIRUN, "-n", 4, calls, work).stderr
    done = defaultdict(list)
    for each in accesses(iopulse, layer="mpiio"):
        done[each["op"], each["rank"]].append(each)
    written = [value for value, in struct.iter_unpack("i", (folder / "written").read_bytes())]
    for rank in range(4):
        read = (folder / f"read-{rank}").read_text().split()
        assert ints_of(done["read", rank]) == list(map(int, read))
        assert ints_of(done["write", rank]) == [
            at for at, value in enumerate(written) if value == rank + 1]
    return done


def test_every_form_and_view(iopulse, calls):
    done = trace_and_check_places(iopulse, calls, "forms", REGIONS)
    for rank in range(4):
        for op in "read", "write":
            routines = [each["routine"] for each in done[op, rank] if not each["same_call"]]
            assert routines[:len(FORMS)] == ["MPI_File_" + form.format(op) for form in FORMS]
            assert len(routines) == REGIONS
        assert columns(done["create", rank], "name") == [("written",)] * (rank == 0)
        assert len(done["open", rank] + done["create", rank]) == len(done["close", rank]) == 2


def test_ranks_that_race_for_the_shared_pointer(iopulse, calls):
    done = trace_and_check_places(iopulse, calls, "race", RACES)
    assert sum(not each["same_call"] for each in done["write", 3]) == RACES


def test_strided_ranks_are_contiguous_together(iopulse, calls):
    trace(iopulse, *MPIRUN, "-n", 4, calls, "interleaved")
    for layer in "mpiio", "posix":
        found = signatures(iopulse, "common", layer=layer, op="write")
        assert sorted(columns(found, "scope", "pattern", "bytes", "rank"), key=str) == [
            ("global", "contiguous", 128 * BLOCK, None),
            *(("local", "strided", 32 * BLOCK, rank) for rank in range(4))]
        assert {each["stride"] for each in found if each["scope"] == "local"} == {4 * BLOCK}


@pytest.mark.parametrize("options, op, pattern", [
    (["--rw=write"], "write", "contiguous"),
    (["--rw=read:12k", "--ioengine=sync"], "read", "strided"),
    (["--rw=read:12k", "--ioengine=libaio", "--iodepth=8", "--thread"], "read", "strided"),
    (["--rw=randread"], "read", "random")])
def test_fio(iopulse, tmp_path, options, op, pattern):
    (tmp_path / "data").write_bytes(bytes(4 << 20))
    trace(iopulse, "fio", "--name=job", "--filename=data", "--size=4m", "--io_size=1m", "--bs=4k",
          *options)
    assert columns(signatures(iopulse, "data", scope="local"), "op", "pattern", "requests",
                   "bytes") == [(op, pattern, 256, 1 << 20)]
