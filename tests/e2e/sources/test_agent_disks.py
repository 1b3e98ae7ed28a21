"""Which lines of /proc/diskstats count, and how their counters are followed."""

import pytest

from fake_node import SECTOR, FakeNode, disk_line, replace
from snapshots import Watched, expected_in, log_of, parts, pick, read, total, totals

EVERY_LINE = "-o", "diskstats.devices=*"


def step(agent, before, after, *args):
    """The samples between two states of the file, and what the agent said."""
    node = FakeNode(agent)
    replace(node.diskstats, before)
    service = node.start(*args, interval="1h")
    node.notify("start", "--job", 1)
    replace(node.diskstats, after)
    node.notify("end", "--job", 1)
    service.stop()
    return service.records("sample"), service.stderr()


@pytest.mark.parametrize("devices", [
    "+sda sda1 sda12 +sdaa sdaa1 dm-0 md127 md127p1 loop0 zram0 sr0",
    "+nvme0n1 nvme0n1p1 +nvme0n10 nvme0n10p1 +nvme10n1",
    "+nvme0c0n1 +nvme0c1n1 nvme0n1 nvme0n1p1 +nvme0n10",
    "+nvme0n1 nvme0n1p1 nvme0c0n1 nvme0c1n1",
    "+mmcblk0 mmcblk0p1 mmcblk0boot0 +vda vda1 +xvda xvda1",
])
def test_only_whole_disks_count(agent, devices):
    """Those that count are marked with a plus. Each device has a bit of its own in the sum."""
    names = devices.split()
    samples, _ = step(
        agent, "".join(disk_line(name.lstrip("+"), 0) for name in names),
        "".join(disk_line(name.lstrip("+"), 1 << bit) for bit, name in enumerate(names)))
    sectors = total(samples, "write_bytes") // SECTOR
    assert ([name for bit, name in enumerate(names) if sectors >> bit & 1]
            == [name for name in names if name.startswith("+")])


def test_nvme_paths_count_where_their_device_shows_nothing(agent):
    head = disk_line("nvme0n1", 0)
    samples, _ = step(agent, head + disk_line("nvme0c0n1", 1), head + disk_line("nvme0c0n1", 9))
    assert total(samples, "write_bytes") == 8 * SECTOR


def test_milliseconds_wrap_at_32_bits(agent):
    samples, _ = step(agent, disk_line("sda", 50, 2**32 - 10), disk_line("sda", 58, 5))
    assert (total(samples, "write_bytes"), total(samples, "write_time_us")) == (8 * SECTOR, 15000)
    assert total(samples, "reset") == 0


def test_a_recreated_device_counts_from_zero(agent):
    samples, _ = step(agent, disk_line("sda", 9000) + disk_line("sdb", 500),
                      disk_line("sda", 4) + disk_line("sdb", 510))
    assert (total(samples, "write_bytes"), total(samples, "reset")) == (14 * SECTOR, 1)


def test_a_disk_that_goes_or_comes_changes_no_other(agent):
    samples, _ = step(agent, disk_line("sda", 100) + disk_line("sdb", 9000),
                      disk_line("sda", 103) + disk_line("sdc", 70000))
    assert (total(samples, "write_bytes"), total(samples, "reset")) == (3 * SECTOR, 0)


def stack(sectors):
    """Nothing in the volume's name says that it stands on the disk."""
    return {"/proc/diskstats": "".join(disk_line(name, sectors) for name in (
                "sda", "sda1", "acme/v0", "acme/v0p1", "vault")),
            "/sys/block/vault/slaves/dm-0/dev": "253:0\n",
            "/sys/block/acme!v0/slaves/sda1/dev": "8:1\n"}


def test_sysfs_tells_what_is_stacked(agent, iopulse):
    samples = Watched(agent, "diskstats", stack(1)).show(stack(9))
    assert total(samples, "write_bytes") == 8 * SECTOR
    log = log_of(parts(stack(1)), parts(stack(9)))
    assert totals(iopulse, log)["local"]["write_bytes"] == 8 * SECTOR


def test_old_partition_lines(iopulse):
    text = disk_line("hda", 9) + "3 1 hda1 1 2 3 4\n3 64 hdb 1 2 3 4\n"
    records, said = read(iopulse, "parse", text, "-o", "diskstats.devices=@(hda1|hdb)")
    assert pick(records, "read_ops", "read_bytes", "write_ops", "write_bytes",
                "write_time_us") == [(1, 2 * SECTOR, 3, 4 * SECTOR, None)]
    assert said.count("skipped") == 1 and "hdb has 4 counters" in said


def test_captures(iopulse, shared):
    for path, expected in expected_in(shared, "diskstats").items():
        records = iopulse.json("parse", path, "--strict", *EVERY_LINE)
        found = {f"{way} {what}, every line summed (partitions count twice)":
                 total(records, f"{way}_{what}")
                 for way in ("read", "write") for what in ("ops", "bytes")}
        assert {"devices": len(records), **found} == expected, path


@pytest.mark.parametrize("name, expected", [
    ("field-counts", [(10, 40960, 20, 163840)] * 4), ("native-4k", [(5, 20480, 25, 102400)]),
    ("stacked", [(30, 1536000, 50, 2560000), (1, 4096, 2, 8192)])])
def test_saved_field_cases(iopulse, shared, name, expected):
    records = iopulse.json("parse", shared / f"cases/field/diskstats/{name}.txt")
    assert pick(records, "read_ops", "read_bytes", "write_ops", "write_bytes") == expected


@pytest.mark.parametrize("name, expected", [("wrap32", (0, 0, 250, 2048000)),
                                            ("recreated", (2, 8192, 4, 32768))])
def test_saved_field_pairs(iopulse, shared, name, expected):
    log = log_of(*((shared / f"cases/field/diskstats/{name}-{number}.txt").read_text()
                   for number in (1, 2)))
    assert pick(totals(iopulse, log, *EVERY_LINE).values(),
                "read_ops", "read_bytes", "write_ops", "write_bytes") == [expected]


def zeroed(text):
    return "".join(" ".join(line.split()[:3] + ["0"] * len(line.split()[3:])) + "\n"
                   for line in text.splitlines())


@pytest.mark.parametrize("name, sectors, complaint", [
    ("field-counts", 4 * 320, "line 5: sde has 2 counters"),
    ("native-4k", 200, ""),
    ("stacked", 5000 + 16, ""),
])
def test_field_cases(agent, shared, name, sectors, complaint):
    text = (shared / f"cases/field/diskstats/{name}.txt").read_text()
    samples, said = step(agent, zeroed(text), text)
    assert total(samples, "write_bytes") == sectors * SECTOR
    assert complaint in said if complaint else said == ""


@pytest.mark.parametrize("name, expected", [("wrap32", (4000 * SECTOR, 1000000, 0)),
                                            ("recreated", (64 * SECTOR, 3000, 1))])
def test_field_pairs(agent, shared, name, expected):
    # By default a device mapper's device would not count at all.
    samples, _ = step(agent, *(
        (shared / f"cases/field/diskstats/{name}-{number}.txt").read_text()
        for number in (1, 2)), *EVERY_LINE)
    assert tuple(total(samples, key)
                 for key in ("write_bytes", "write_time_us", "reset")) == expected
