"""What the vfs source adds to a call, beside bpftrace, on ext4 in the test guest.

The guest is emulated, so its seconds would say more about QEMU than about the kernel. Its clock
therefore counts instructions, one to a nanosecond, which a busy host does not change.
"""

import re

import guest
from guest_node import TOOK, amounts, calls, make_cgroups, monitor, set_up, stop, task_of
from harness import ROOT, wait_for
from measuring import Row

PACKAGES = [*guest.PACKAGES, "bpftrace"]
CASES = {"a cached 4 KiB read": ("read", 4 << 10, 10_000),
         "a 1 MiB write": ("write", 1 << 20, 48),
         "a stat": ("stat", 0, 10_000)}
JOB, FILE, ROUNDS = "1", "/mnt/data", 3


def instructions(node, bench):
    """Of one call of each case, in its best round."""
    return {name: min(int(node.run(f"{calls(task_of(JOB), kind, FILE, size, bench.scaled(count))}"
                                   f"; cat {TOOK}")) for _ in range(bench.rounds(ROUNDS)))
            / bench.scaled(count) for name, (kind, size, count) in CASES.items()}


def with_vfs(node, bench):
    with monitor(node, "/run/iopulse-agent --interval 1h --source vfs") as agent:
        agent.read()
        costs = instructions(node, bench)
        agent.read()
    counted = amounts(agent.records("sample", job=JOB))
    return costs, [counted[name] for name in ("read_ops", "write_ops", "stat")]


def with_bpftrace(node, bench):
    output = node.folder / "bpftrace"
    pid = int(node.run(f"bpftrace {ROOT}/tests/bench/peers/vfs.bt &>/share/bpftrace & echo $!"))
    wait_for(lambda: "\nattached" in node.run(f'echo "$(</share/bpftrace)"; kill -0 {pid}'),
             "bpftrace's probes", guest.PATIENCE)
    costs = instructions(node, bench)
    stop(node, pid)
    return costs, max(map(int, re.findall(r"^@stats.*: (\d+)", output.read_text(), re.MULTILINE)))


def run(bench):
    with guest.Guest(bench.folder, [""], ["-icount", "shift=0"]) as node:
        set_up(node, bench.programs)
        node.run(f"""modprobe -a crc32c_generic ext4; mkfs.ext4 -q -b 4096 /dev/vda
            mount -o noatime,noinit_itable /dev/vda /mnt; mount -t debugfs none /sys/kernel/debug
            head -c 16M /dev/zero >{FILE}; chmod 666 {FILE}; sync; {make_cgroups(JOB)}""")
        bare = instructions(node, bench)
        (ours, our_calls), (peer, peers_stats) = with_vfs(node, bench), with_bpftrace(node, bench)
    made = [bench.rounds(ROUNDS) * bench.scaled(count) for _, _, count in CASES.values()]
    assert (our_calls, peers_stats) == (made, made[-1]), "they did not count the calls"
    for name, (kind, _, _) in CASES.items():
        added, peers = ours[name] - bare[name], peer[name] - bare[name]
        is_large = kind == "write"
        yield Row(f"vfs, emulated: {name}",
                  f"{ours[name]:.0f} instructions, {added / bare[name]:+.1%}",
                  f"{bare[name]:.0f} with no source", ours[name] / bare[name],
                  "under +1%" if is_large else "", added < bare[name] / 100 if is_large else None)
        yield Row(f"vfs, emulated: added to {name}", f"{added:.0f} instructions",
                  f"{peers:.0f} by bpftrace", added / peers, "at most 1", added <= peers)
