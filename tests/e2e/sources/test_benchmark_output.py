"""Probes from the output of IOR, mdtest and darshan-parser."""

import re

import pytest

from harness import ROOT, query

MIB, T = 1 << 20, 1_700_000_000
IOR, IOR_JSON, DARSHAN = ((ROOT / "tests/fuzz/seeds" / name).read_text()
                          for name in ("ior.txt", "ior.json", "darshan-parser.txt"))
MDTEST = (ROOT / "tests/fuzz/seeds/mdtest.txt").read_text()
AS_PROBES = "-odarshan.probe=true"
INCOMPLETE = "# *WARNING*: The POSIX module contains incomplete data!\n"
IOR_3_0 = """\
IOR-3.0.1: MPI Coordinated Test of Parallel I/O
Began: Tue Nov 14 22:13:20 2023
Test 0 started: Tue Nov 14 22:13:20 2023
Summary:
\ttest filename      = testFile
\taccess             = single-shared-file
\tclients            = 16 (4 per node)
\taggregate filesize = 512 MiB
access    bw(MiB/s)  block(KiB) xfer(KiB)  open(s)    wr/rd(s)   close(s)   total(s)   iter
Commencing write performance test: Tue Nov 14 22:13:29 2023
write     341.33     32768      32768      0.1        1.3        0.1        1.50       0
"""


def parse(iopulse, text, fields, *flags, encoding="utf-8"):
    (iopulse.folder / "out").write_bytes(text.encode(encoding))
    return [tuple(probe[field] for field in fields.split())
            for probe in iopulse.json("parse", "out", "--timezone", "UTC", "--strict", AS_PROBES,
                                      *flags)]


@pytest.mark.parametrize("line_end, encoding", [("\n", "utf-8"), ("\r\n", "utf-16")])
def test_each_phase_of_ior_follows_the_last(iopulse, line_end, encoding):
    text = IOR.replace("\n", line_end)
    assert parse(iopulse, text, "op start end bytes ops", encoding=encoding) == [
        ("write", T + 1, T + 4, 4096 * MIB, 1024), ("read", T + 4, T + 6, 4096 * MIB, 1024),
        ("write", T + 6.5, T + 16.5, 1000 * MIB, 250)]
    assert parse(iopulse, text, "fs motif rate node nodes processes versions")[1] == (
        "scratch", "fpp_small", 2048 * MIB, "n1", 2, 8,
        {"kernel": "5.14.0", "os": None, "fs": None})


@pytest.mark.parametrize("text", [IOR_JSON, IOR_JSON.replace("\n", "")])
def test_iors_json(iopulse, text):
    assert parse(iopulse, text, "fs motif op start end bytes rate") == \
        [("scratch", "shared_large", "write", T + 1, T + 3, 1024 * MIB, 512 * MIB)]


@pytest.mark.parametrize("text", [
    IOR.partition("\n")[2],  # from -O summaryFile
    *("".join(label + line for line in IOR.splitlines(True))
      for label in ("  0: ", "[0] ", "[1,0]<stdout>:"))])
def test_ior_without_its_first_line_or_with_a_launchers_labels(iopulse, text):
    assert parse(iopulse, text, "fs op start rate") == parse(iopulse, IOR, "fs op start rate")


@pytest.mark.parametrize("path, name, fs", [
    ("/gpfs/fs1/ann/test.00000000", "/gpfs/fs1/ann/test", "fs1"), ("/mnt/fir", "test", "fir"),
    ("/lustre/test.00000000", "./test", "lustre"), ("/lustre", "test", "lustre"),
    ("/work/ann", "test", "work"), ("//mnt//fir/test", "//mnt//fir/test", "fir")])
def test_file_systems_under_one_folder_are_told_apart(iopulse, path, name, fs):
    text = IOR.replace("/scratch/ann/test", name).replace("/scratch/ann", path)
    assert set(parse(iopulse, text, "fs")) == {(fs,)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_ior_after_a_notice_from_each_of_many_ranks(iopulse, encoding):
    noise = "preload: the storage client is active on this rank\n" * 20_000
    assert parse(iopulse, noise + IOR, "fs op start rate", encoding=encoding) == \
        parse(iopulse, IOR, "fs op start rate")


def test_a_run_that_failed_among_others_is_told_of(iopulse):
    failed = IOR[:IOR.index("write  ")]
    done = iopulse.run("parse", "-", "--format", "json", input=failed + IOR + failed)
    assert len(done.stdout.splitlines()) == 3 and done.stderr.count("gave no result") == 2


def test_a_summary_without_its_titles_is_no_result(iopulse):
    text = IOR.replace("Operation ", "").replace("6.50000", "6.5 3 8 4 2 1")
    done = iopulse.run("parse", "-", "--format", "json", input=text)
    assert len(done.stdout.splitlines()) == 3 and "more columns" in done.stderr


def test_an_old_ior_needs_to_be_told_its_file_system(iopulse):
    assert parse(iopulse, IOR_3_0, "fs bytes") == [(None, 512 * MIB)]
    for command in ["replay"], ["trends"], ["probe", "--from"]:
        done = iopulse.run(*command, "out", check=False)
        assert done.returncode == 1 and "ior.fs=NAME" in done.stderr
    assert parse(iopulse, IOR_3_0, "fs start bytes nodes", "-o", "ior.fs=work") == \
        [("work", T + 9, 512 * MIB, 4)]
    iopulse.run("probe", "--from", "out", "--fs", "work", "--db", "io.db")
    assert query(iopulse.folder / "io.db", "SELECT fs, motif FROM observations") == \
        [{"fs": "work", "motif": "shared_small"}]


@pytest.mark.parametrize("api, access, motif", [
    ("POSIX", "", "shared_small"),
    ("MPIIO (version=3, subversion=1)", ", independent", "shared_small_mpiio"),
    ("HDF5-1.8.14 (Parallel)", ", collective", "shared_small_hdf5_collective"),
    ("NCMPI (1.3.1)", ", independent", "shared_small_ncmpi")])
def test_each_interface_of_ior_3_0(iopulse, api, access, motif):
    text = IOR_3_0.replace("shared-file", f"shared-file{access}\n\tapi                = {api}")
    assert parse(iopulse, text, "motif bytes", "-o", "ior.fs=work") == [(motif, 512 * MIB)]


@pytest.mark.parametrize("options, kib, motif", [
    ("api : POSIX\nordering in a file  : sequential", "1024", "fpp_small"),
    ("api : POSIX", "45.91", "fpp_small_46KiB"), ("api : POSIX", "0.5", "fpp_small_512B"),
    ("ordering in a file  : random", "1024", "fpp_small_random"),
    ("ordering in a file  : random", "4.00", "fpp_small_4KiB_random"),
    ("api : MPIIO\napiVersion : (3.1)\ntype : collective", "4096", "fpp_small_mpiio_collective")])
def test_unlike_tests_of_ior_are_series_of_their_own(iopulse, options, kib, motif):
    text = IOR.replace("api                 : POSIX", options).replace(" 4096 ", f" {kib} ")
    assert set(parse(iopulse, text, "motif")) == {(motif,)}
    assert set(parse(iopulse, text, "motif", "-o", "ior.motif=daily")) == {("daily",)}


@pytest.mark.parametrize("flags, fs", [((), "work"), (("-o", "darshan.fs=/p/work=fir"), "fir")])
def test_darshan_without_a_mount_table_goes_by_the_files_paths(iopulse, flags, fs):
    text = re.sub(r"(?m)^(POSIX.*)\t.*\t.*$", r"\1\tUNKNOWN\tUNKNOWN", DARSHAN)
    assert parse(iopulse, text, "fs bytes", *flags) == [(fs, 8000)]


def test_only_an_incomplete_posix_module_spoils_a_darshan_log(iopulse):
    assert parse(iopulse, DARSHAN + INCOMPLETE.replace("POSIX", "STDIO"), "bytes") == [(8000,)]


def test_darshans_rate_is_that_of_the_slowest_rank(iopulse):
    assert parse(iopulse, DARSHAN * 2, "fs motif op start end bytes rate opens job benchmark") == \
        [("work", "fpp_small", "write", T + 1, T + 7, 8000, 2000, 2, "77", "hacc_io")] * 2
    assert parse(iopulse, DARSHAN.replace("\t12\t", "\t11\t"), "fs motif", "-o",
                 "darshan.min_share=0", "-o", "darshan.fs=/p/work/=fir,/p=no,/hom=no,oak") == \
        [("fir", "shared_small"), ("oak", "fpp_small")]


def test_darshans_io_time_is_at_most_the_run_time(iopulse):
    short = DARSHAN.replace("# nprocs", f"# end_time: {T + 1}\n# nprocs")
    assert parse(iopulse, short, "rate") == [(4000,)]


@pytest.mark.parametrize("text", [
    MDTEST, re.sub(r"(?m)^", "  0: ", MDTEST),
    re.sub(r"(?m)^", "V-0: Rank   0 Line  2000 ", MDTEST),
    re.sub(r"(File \w+)  ", r"\1 :", MDTEST).replace("'", "").replace(" rate (in ops/sec)", ""),
    MDTEST.replace(" '-d' '/mnt/work/md'", ""),
    re.sub(r"(File \w+)  ", r"\1 3.0 1.0 2.0 ", MDTEST)])
def test_each_phase_of_mdtest_is_a_probe(iopulse, text):
    assert parse(iopulse, text, "fs motif start end processes nodes bytes op rate") == [
        ("work", "mdtest_unique_8tasks_n500", T, T + 6, 8, 2, None, op, rate)
        for op, rate in [("file_create", 8000), ("file_stat", 40000), ("file_remove", 5000)]]


def test_unlike_runs_of_mdtest_are_series_of_their_own(iopulse):
    other = MDTEST.replace("'-u'", "'-w=3901' '-a' 'DFS'").replace("8 tasks", "4 tasks")
    assert sorted(set(parse(iopulse, MDTEST + other, "motif nodes"))) == [
        ("mdtest_shared_4tasks_3901B_dfs_n500", None), ("mdtest_unique_8tasks_n500", 2)]


@pytest.mark.parametrize("flags, ending", [
    ("-n 500000 -z 5 -b 4 -R -N 1 -y", "N1_R_b4_n500000_y_z5"),
    ("-y -N=1 -R -b4 -z 5 -n 500000", "N1_R_b4_n500000_y_z5"),
    ("-n 500 -v -i 9 --random-seed=7", "n500"), ("-n 500 -w 4k -e 4k", "e4k_n500_w4k"),
    ("--posix.odirect -n 500", "n500_posix.odirect")])
def test_each_option_that_changes_mdtests_rates_is_in_the_motif(iopulse, flags, ending):
    assert set(parse(iopulse, MDTEST.replace("'-n' '500'", flags), "motif")) == {
        ("mdtest_unique_8tasks_" + ending,)}


def test_trends_cover_metadata_in_its_own_unit(iopulse):
    (iopulse.folder / "out").write_text("".join(
        MDTEST.replace("11/14", f"11/{day:02}").replace(" 8000.0", f" {rate}.0")
        for day, rate in enumerate([8000] * 20 + [2000], 1)))
    done = iopulse.run("replay", "out", "--db", "io.db")
    assert "ran at 2.00k ops/s, 25% of its usual 8.00k ops/s" in done.stdout
    trends = iopulse.run("trends", "--db", "io.db").stdout
    assert re.search(r"file_stat .* 40.0k ops/s", trends) and "iB/s" not in trends + done.stdout


@pytest.mark.parametrize("text, cause", [
    (IOR[:IOR.index("Results")], "no result"), (IOR[:IOR.index("341.40")], "fewer columns"),
    (MDTEST[:MDTEST.index("SUMMARY")], "mdtest gave no rates"),
    (MDTEST[:MDTEST.index("00.000        816")], "their deviation"),
    (DARSHAN[:DARSHAN.index("POSIX\t1\t12\tPOSIX_F_META")], "cut short"),
    (DARSHAN.replace("#<module>", INCOMPLETE + "#<module>", 1), "the log is incomplete"),
    (DARSHAN.replace("\t4000\t", "\tx\t", 1), "POSIX_BYTES_WRITTEN is not")])
def test_a_broken_file_gives_no_rate(iopulse, text, cause):
    done = iopulse.run("parse", "-", AS_PROBES, input=text)
    assert done.stdout == "" and cause in done.stderr


def test_real_darshan_logs(iopulse, shared):
    folder = shared / "data/darshan-parser-text"
    for line in (shared / "data/EXPECTED.tsv").read_text().splitlines():
        path, counter, value = line.split("\t")[:3]
        if path.startswith(folder.name):
            field = "bytes" if "BYTES" in counter else "opens" if "OPEN" in counter else "ops"
            ops = ["read"] if "READ" in counter else ["write"] if "WRIT" in counter else None
            # That job opens three files on a file system where it moves no bytes.
            idle = 3 if "serial-1469s" in path and field == "opens" else 0
            probes = iopulse.json("parse", folder.parent / path, AS_PROBES)
            assert idle + sum(probe[field] for probe in probes
                              if not ops or probe["op"] in ops) == int(value), line
    # The same job is a row of the year of probes.
    [probe] = iopulse.json("parse", folder / "vpicio-edison-nodxt.txt.gz", AS_PROBES)
    assert (probe["fs"], probe["motif"]) == ("scratch2", "shared_large")
    assert probe["rate"] / 2**30 == pytest.approx(23.96023626)
