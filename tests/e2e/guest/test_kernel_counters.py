"""mountstats, cgroup and diskstats on a real kernel, with NFS mounts and stacked devices."""

import pytest

from guest_node import FS_NAMES, amounts, calls, monitor, task_of

SIZE, COUNT = 64 << 10, 24


@pytest.fixture(scope="module")
def node(guest):
    with monitor(guest, "/run/iopulse-agent --interval 1h") as agent:
        yield agent


def samples_of(node, job, script):
    """Those from the job's prolog to its epilog."""
    with node.jobs(job):
        node.guest.run(script)
    node.read()
    start, end = node.records("job", job=str(job))
    return [sample for sample in node.records("sample")
            if start["start"] <= sample["t0"] and sample["t1"] <= end["end"]]


@pytest.mark.parametrize("job, mount", [(1, "nfs3"), (2, "nfs4")])
def test_nfs_gives_what_went_to_the_server(node, job, mount):
    samples = samples_of(node, job, "\n".join([
        calls(task_of(job), "write+direct", f"/mnt/{mount}/counted", SIZE, COUNT),
        calls(task_of(job), "read+direct", f"/mnt/{mount}/counted", SIZE // 2, COUNT),
        calls(task_of(job), "names", f"/mnt/{mount}", 0, 5)]))
    counted = amounts(sample for sample in samples if sample["fs"] == FS_NAMES[mount])
    wanted = dict(write_bytes=SIZE * COUNT, write_ops=COUNT, read_bytes=SIZE // 2 * COUNT,
                  read_ops=COUNT, mkdir=5, rename=5)
    assert {name: counted[name] for name in wanted} == wanted
    assert counted["unlink"] + counted.get("rmdir", 0) == 10


@pytest.mark.parametrize("job, device, copies", [(3, "vda", 1), (4, "dm-0", 1), (5, "md0", 2)])
def test_a_stacked_device_counts_once_for_each_disk(node, job, device, copies):
    """Reads of the device itself, and writes of blocks that are there, move nothing else."""
    path = f"/mnt/{dict(vda='ext4').get(device, device[:2])}/counted"
    node.guest.run(f"head -c {SIZE * COUNT} /dev/zero >{path}; chown ann {path}; sync")
    samples = samples_of(node, job, "\n".join([
        calls(task_of(job), "write+direct", path, SIZE, COUNT),
        calls(task_of(job), "read+direct", path, SIZE, COUNT)]))
    disks = amounts(sample for sample in samples if sample["fs"] == "local")
    own = amounts(sample for sample in samples
                  if (sample["fs"], sample["job"]) == ("local-cgroup", str(job)))
    assert (own["read_bytes"], own["write_bytes"]) == (SIZE * COUNT, copies * SIZE * COUNT)
    assert disks["read_bytes"] == SIZE * COUNT
    # The inode and the mirror's superblocks are written too.
    assert 0 <= disks["write_bytes"] - copies * SIZE * COUNT < SIZE
