"""How full targets and disks are, from lfs df and mmdf."""

import gzip

import pytest

from fake_node import FakeNode
from harness import wait_for
from snapshots import START, expected_in, log_of, pick, put, read, stand_in, total

LEVELS = ("fs", "node", "metadata_target", "bytes_total", "bytes_used", "bytes_available",
          "files_total", "files_used")

BLOCKS = """\
UUID                   1K-blocks        Used   Available Use% Mounted on
my-fs-MDT0000_UUID           100          10          80  12% /my fs[MDT:0]
my-fs-OST000a_UUID          2000         500        1400  27% /my fs[OST:10] DR
OST000b             : inactive device
my-fs-OST000c_UUID_x: inactive device

filesystem_summary:         2000         500        1400  27% /my fs

"""
INODES = """\
UUID                      Inodes       IUsed       IFree IUse% Mounted on
my-fs-MDT0000_UUID            70           7          63  10% /my fs[MDT:0]

filesystem summary:           70           7          63  10% /my fs
"""
TARGETS = [("my-fs", "my-fs-MDT0000", True, 102400, 10240, 81920, 70, 7),
           ("my-fs", "my-fs-OST000a", False, 2048000, 512000, 1433600, None, None)]

FIELDS = """\
mmdf:nsd:HEADER:version:reserved:reserved:nsdName:storagePool:diskSize:failureGroup:metadata:\
data:freeBlocks:freeBlocksPct:freeFragments:freeFragmentsPct:diskAvailableForAlloc:
mmdf:fsTotal:HEADER:version:reserved:reserved:fsSize:freeBlocks:
mmdf:inode:HEADER:version:reserved:reserved:usedInodes:freeInodes:allocatedInodes:maxInodes:
mmdf:nsd:0:1:::meta1:system:100:1:Yes:No:60:60:3:3::
mmdf:nsd:0:1:::desc1:system:10:3:No:No:0:0:0:0::
mmdf:nsd:0:1:::data1:slow:2000:1,0,1:No:Yes:2000:100:0:0::
mmdf:nsd:0:1:::data2:slow:2000:2:No:Yes:500:25:9:0:*:
mmdf:fsTotal:0:1:::4110:2560:
mmdf:inode:0:1:::40:10:50:900:
"""
TABLE = """\
disk                disk size  failure holds    holds           free in KB          free in KB
name                    in KB    group metadata data        in full blocks        in fragments
--------------- ------------- -------- -------- ----- -------------------- -------------------
Disks in storage pool: system (Maximum disk size allowed is 1 GB)
meta1                     100        1 Yes      No               60 ( 60%)             3 ( 3%)
desc1                      10        3 No       No                0 (  0%)             0 ( 0%)
                -------------                         -------------------- -------------------
(pool total)              110                                    60 ( 55%)             3 ( 3%)

Disks in storage pool: slow (Maximum disk size allowed is 1 GB)
data1                    2000    1,0,1 no       yes            2000 (100%)             0 ( 0%)
data2                    2000        2 no       yes             500 ( 25%)             9 ( 0%) *
                =============                         ==================== ===================
(total)                  4110                                  2560 ( 62%)            12 ( 0%)

Inode Information
-----------------
Number of used inodes:              40
Number of free inodes:              10
Number of allocated inodes:         50
Maximum number of inodes:          900
"""
WITH_FILESETS = (TABLE.replace("Number of", "Total number of")
                 .replace("Maximum number", "Total of Maximum number")
                 .replace("inodes:", "inodes in all Inode spaces:"))


def disks(fs):
    return [(fs, "meta1", True, 102400, 40960, 61440, None, None),
            (fs, "data1", False, 2048000, 0, 2048000, None, None),
            (fs, "data2", False, 2048000, 1536000, 0, None, None),
            (fs, "(inodes)", True, None, None, None, 900, 40)]


def test_lfs_df_with_inodes(iopulse):
    records, _ = read(iopulse, "parse", log_of(BLOCKS + INODES, INODES + BLOCKS), "--strict")
    assert pick(records, *LEVELS) == TARGETS * 2
    assert pick(records, "time") == [(START,)] * 2 + [(START + 10,)] * 2


@pytest.mark.parametrize("row, complaint", [
    ("x-OST0001_UUID : Input/output error", "x-OST0001_UUID: Input/output error"),
    ("x-OST0001_UUID 9 5", "the row of x-OST0001_UUID is cut short"),
    ("x-OST0001_UUID 9 5 4 50% /x[OS", "does not end in [OST:n]"),
    (f"x-OST0001_UUID {2**53} 5 4 50% /x[OST:1]", "column 2 of x-OST0001_UUID is not a count"),
    ("UUID bytes Used Available Use% Mounted on\nx-OST0001_UUID 9 5 4 50% /x[OST:1]", "without -h"),
    ("UUID Inodes IUsed IFree IUse% Mounted on\nx-OST0001_UUID 1.2M 5 1.2M 1% /x[OST:1]",
     "without -h"),
])
def test_a_bad_row_of_lfs_df_costs_only_itself(iopulse, row, complaint):
    text = BLOCKS.replace("filesystem_summary", f"{row}\nfilesystem_summary") + INODES
    records, said = read(iopulse, "parse", text)
    assert complaint in said and said.count("skipped") == 1 and pick(records, *LEVELS) == TARGETS


def test_a_table_without_its_header_has_no_unit(iopulse):
    records, said = read(iopulse, "parse", BLOCKS + INODES.split("\n", 1)[1])
    assert "before the header" in said and pick(records, "bytes_used") == [(10240,), (512000,)]


def test_lfs_df_captures(iopulse, shared):
    for path, expected in expected_in(shared, "lustre-lfs-df").items():
        gauges = iopulse.json("parse", path, "--strict")
        targets = [gauge for gauge in gauges if not gauge["metadata_target"]]
        if expected:
            assert expected == {"OST rows": len(targets),
                                "OST Used KiB": total(targets, "bytes_used") // 1024}
            continue
        rows = []
        for words in map(str.split, gzip.decompress(path.read_bytes()).decode().splitlines()):
            if words[:1] == ["BEGIN"]:
                time = int(words[1])
            elif words and "[OST:" in words[-1]:
                rows.append((time, words[0][:-len("_UUID")], int(words[2]) * 1024))
        assert pick(targets, "time", "node", "bytes_used") == rows


@pytest.mark.parametrize("text", [FIELDS, TABLE, WITH_FILESETS])
def test_the_forms_of_mmdf(iopulse, text):
    log = log_of(f"==> mmdf a <==\n{text}==> mmdf /dev/b <==\n{text}")
    assert pick(read(iopulse, "parse", log, "--strict")[0], *LEVELS) == disks("a") + disks("b")
    assert pick(read(iopulse, "parse", text, "-o", "mmdf.filesystems=c")[0], *LEVELS) == disks("c")
    records, said = read(iopulse, "parse", text)
    assert records == [] and "mmdf does not name its file system" in said


@pytest.mark.parametrize("text, left, complaint", [
    (FIELDS.replace(":60:60:3:3::", ":6"), disks("c")[1:], "freeBlocks is missing"),
    (FIELDS.replace(":60:60:", ":600:60:"), disks("c")[1:],
     "meta1: its free space is more than its size"),
    (FIELDS.replace("diskSize", "size"), disks("c")[3:],
     "no HEADER line has named the field diskSize"),
    (TABLE.replace("Yes ", "Ja "), disks("c")[1:], "run mmdf with LC_ALL=C"),
    (TABLE.replace(" KB", " GB"), disks("c")[3:], "run mmdf without --block-size"),
    (TABLE[:-3], disks("c")[:3], "more are in use than the maximum"),
])
def test_bad_lines_of_mmdf(iopulse, text, left, complaint):
    records, said = read(iopulse, "parse", text, "-o", "mmdf.filesystems=c")
    assert complaint in said and pick(records, *LEVELS) == left


def node_with_programs(agent):
    node = FakeNode(agent)
    put(node.root, {"blocks": BLOCKS * 2, "inodes": INODES * 2, "fields": FIELDS})
    log = f'cd {node.root}; echo "$*" >> calls; [ ! -e stuck ] || exec sleep 600\n'
    stand_in(node.root / "usr/bin/lfs",
             log + 'case "$*" in *-i*) cat inodes;; *) cat blocks;; esac\n')
    stand_in(node.mmfs / "mmdf", log + "cat fields\n")
    return node


@pytest.mark.parametrize("source, setting, calls, expected", [
    ("lfs_df", "mount=/x", ["df -l /x", "df -l -i /x"], TARGETS),
    ("mmdf", "filesystems=a, b", ["a -Y", "b -Y"], disks("a") + disks("b")),
])
def test_live_at_its_own_pace(agent, source, setting, calls, expected):
    node = node_with_programs(agent)
    node.sources = ["diskstats", source]
    service = node.start("-o", f"{source}.{setting}")
    wait_for(lambda: service.records("gauge"), "gauges")
    wait_for(lambda: len(service.records("progress")) > 3, "more ticks of the agent")
    service.stop()
    assert pick(service.records("gauge"), *LEVELS) == expected
    assert (node.root / "calls").read_text().splitlines() == calls


@pytest.mark.parametrize("source", ["lfs_df", "mmdf"])
def test_a_stuck_program_meets_its_own_deadline(agent, source):
    node = node_with_programs(agent)
    node.sources = [source]
    (node.root / "stuck").touch()
    service = node.start("-o", "mmdf.filesystems=a", "-o", f"{source}.deadline=500ms",
                         "-o", f"{source}.interval=200ms")
    service.wait_to_say(f"{source} is down")
    (node.root / "stuck").unlink()
    wait_for(lambda: service.records("gauge"), "gauges")
    service.stop()


def test_neither_runs_unasked(agent):
    node = node_with_programs(agent)
    node.sources = []
    service = node.start("-o", "mmdf.filesystems=a")
    wait_for(lambda: len(service.records("progress")) > 2, "some ticks")
    assert not (node.root / "calls").exists()
