"""What the path of a snapshot tells of its node and time."""

import pytest

from harness import json_lines
from lustre import START, STEP, as_lctl, path_of, stats, writes
from snapshots import put


def replay(iopulse, files, *args):
    """The bytes written, and what was said."""
    put(iopulse.folder / "logs", files)
    done = iopulse.run("replay", "logs", "--records", "totals", "--format", "json",
                       "--timezone", "UTC", *args, check=False)
    return sum(sums["all"]["write_bytes"] for sums in json_lines(done.stdout)), done.stderr


NODES = {f"n{node}/disks-n{node}.log": "".join(
    f"{START + STEP * step + node}\n8 0 sda 1 0 0 0 1 0 {1000 * node + 2 * step} 0 0 0 0\n"
    for step in range(3)) for node in (1, 2)}


@pytest.mark.parametrize("pattern", ["logs/%n/", "logs/%n", "disks-%n.log", "%n/disks"])
def test_the_path_names_the_node(iopulse, pattern):
    written, said = replay(iopulse, NODES, "--node", pattern)
    assert written == 4096 and "skipped" not in said and "several nodes" not in said


@pytest.mark.parametrize("node, advice", [("n1", "several nodes"), ("other/%n/", "names no node")])
def test_nodes_are_not_mixed_in_silence(iopulse, node, advice):
    assert advice in replay(iopulse, NODES, "--node", node)[1]


@pytest.mark.parametrize("path", [path_of("work-OST0000", "stats"),
                                  "/proc/fs/lustre/llite/work-ffff8800aa001000/stats"])
@pytest.mark.parametrize("name", ["stats-20231114T2200.log", "export-20231120-0930/stats.{}"])
def test_the_time_of_a_log_or_an_export_yields_to_the_clock_of_stats(iopulse, path, name):
    files = {}
    for step in range(4):
        text = stats(writes(1000 * (step + 1))).replace(str(START), str(START + STEP * step))
        files[name.format(step)] = files.get(name.format(step), "") + as_lctl({path: text})
    written, said = replay(iopulse, files, "--node", "n1")
    assert written == 3000 and "skipped" not in said


def test_the_table_of_parse_names_the_file_system_and_then_its_part(iopulse):
    assert " local (sda) " in iopulse.run("parse", "-", input=NODES["n1/disks-n1.log"]).stdout
