"""What the vfs source does where it cannot load its program. No test here may load it: each has a
root folder without BTF, or no capabilities. The tests that load it run in the guest."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

import lustre
from fake_node import FakeNode, printed, wait_to_print
from harness import Program, json_lines, wait_for
from installing import output_of
from snapshots import put

MOUNTINFO = """20 1 8:1 / / rw - ext4 /dev/sda1 rw
21 20 0:40 / /my\\040home rw - nfs4 oak:/export/home rw,vers=4.2
22 20 0:41 / /vast rw - nfs 10.0.1.7:/data rw,vers=3,remoteports=10.0.1.1-10.0.1.8
23 20 0:42 / /gpfs/w rw - gpfs work rw
24 20 923:8746 / /mnt/s rw - lustre 10.0.0.1@tcp:/my-fs rw
"""
MOUNTSTATS = "".join(
    f"device {export} mounted on {folder} with fstype {kind} statvers=1.1\n\topts:\t{options}\n"
    "\tage:\t50\n\tbytes:\t0 0 0 0 0 0 0 0\n"
    for folder, kind, export, options in re.findall(r"/ (\S+) rw - (nfs4?) (\S+) (\S+)", MOUNTINFO))
NOBODY = "--reuid=65534", "--regid=65534", "--clear-groups"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be two users")


def node_without_btf(agent):
    node = FakeNode(agent, gpfs=["work"])
    put(node.root, {
        "/proc/self/mountinfo": MOUNTINFO, "/proc/self/mountstats": MOUNTSTATS,
        "/proc/fs/lustre/llite/my-fs-ffff8800aa001000/stats": lustre.stats(lustre.writes(1))})
    node.sources += ["mountstats", "llite", "vfs"]
    return node


@pytest.fixture
def open_root(agent):
    """A root folder with a copy of the agent. Those of pytest are closed to other users."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        root.chmod(0o777)
        put(root, {"/proc/self/mountinfo": MOUNTINFO})
        shutil.copy(agent.path, root)
        yield root


def findings(done):
    return {each["subject"] or each["check"]: each for each in json_lines(done.stdout)}


def test_without_btf_it_is_down_and_the_other_sources_go_on(agent):
    node = node_without_btf(agent)
    service = node.start()
    service.wait_to_say("vfs is down: the kernel has no BTF")
    assert "has no BTF" in wait_to_print(service, "oak", "down")["reason"]
    for fs in "local", "work":
        wait_to_print(service, fs)
        node.write(8, fs)
    wait_for(lambda: +printed(service) == node.written, "the other sources' bytes")
    found = findings(agent.run("doctor", "--only=sources", "--format=json", "--root", node.root,
                               "--source=vfs,diskstats", check=False))
    assert (found["vfs"]["status"], found["diskstats"]["status"]) == ("fault", "ok")
    assert "CONFIG_DEBUG_INFO_BTF" in found["vfs"]["fix"]


@pytest.mark.parametrize("setting, names", [
    ("mountstats.name=auto", {"local", "work", "my-fs", "oak", "/vast"}),
    ("mountstats.name=server", {"local", "work", "my-fs", "oak", "10.0.1.7"}),
    ("mountstats.name=mount", {"local", "work", "my-fs", "/my home", "/vast"}),
    ("mountstats.depth=1", {"local", "work", "my-fs", "oak:/export", "/vast"}),
    ("agent.rename=o?k=home,/vast=home,my-fs=s,local=ssd", {"ssd", "work", "s", "home"})])
def test_it_gives_the_names_that_the_other_sources_give(agent, setting, names):
    service = node_without_btf(agent).start("-o", setting)

    def named():
        progress = service.records("progress")
        return len({each["reporter"] for each in progress}) == 5 and [
            {each["fs"] for each in progress if (each["reporter"] == "n1/vfs") == is_vfs}
            for is_vfs in (True, False)]
    wait_for(named, "each source to report")
    service.stop()
    assert named() == [names, names]


def test_without_privileges_doctor_names_the_drop_in(agent, open_root):
    put(open_root, {"/sys/kernel/btf/vmlinux": "x"})
    with Program(Path("setpriv"), agent.folder) as setpriv:
        found = findings(setpriv.run(
            *(NOBODY if os.geteuid() == 0 else ()), "--inh-caps=-all", "--ambient-caps=-all",
            open_root / agent.path.name, "doctor", "--only=sources", "--format=json",
            "--root", open_root, "--source=vfs", check=False))["vfs"]
    is_built = "built without" not in found["summary"]
    assert found["status"] == "fault"
    assert ("systemd/vfs.conf" if is_built else "-DIOP_BPF=ON") in found["fix"]


@needs_root
@pytest.mark.parametrize("user, capabilities, told", [
    (NOBODY, "+bpf,+perfmon", "65534, without CAP_DAC_READ_SEARCH, with CAP_BPF, with CAP_PERFMON"),
    (NOBODY, "+perfmon", "65534, without CAP_DAC_READ_SEARCH, without CAP_BPF, with CAP_PERFMON"),
    ((), "+dac_read_search", "0, with CAP_DAC_READ_SEARCH, without CAP_BPF, without CAP_PERFMON")])
def test_doctor_has_the_agents_capabilities_and_a_program_has_none_for_bpf(agent, open_root, user,
                                                                           capabilities, told):
    """The program tells its own capabilities, as the name of a file system."""
    program = open_root / "program"
    program.write_text("#!/bin/sh\necho fs,opens\n"
                       "sed -n 's/^CapEff:\\s*\\(.*\\)/\\1,0/p' /proc/self/status\n")
    program.chmod(0o755)
    flags = ["--root", open_root, "--state-dir", open_root / "state", "--source=exec",
             f"-oexec.program={program}"]
    with Program(Path("setpriv"), agent.folder) as setpriv:
        service = setpriv.start(*user, f"--bounding-set=-all,{capabilities}",
                                f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}",
                                open_root / agent.path.name, *flags)
        wait_for(lambda: service.process.poll() or service.records("progress"), "the agent")
        if service.stderr().startswith("setpriv:"):
            pytest.skip(f"root cannot pass the capabilities on here: {service.stderr()}")
        found = findings(agent.run("doctor", "--only=sources", "--format=json", *flags))
    assert found["privileges"]["summary"].endswith(f"as UID {told}")
    assert int(service.records("progress")[0]["fs"], 16) == (0 if user else 1 << 2)


def test_the_programs_do_not_link_libbpf(agent, iopulse):
    for program in agent, iopulse:
        needed = re.findall(r"NEEDED\s+(\S+)", output_of("objdump", "-p", program.path))
        assert needed and not [name for name in needed if re.match("libbpf|libelf", name)]
