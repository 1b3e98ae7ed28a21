"""Nodes that the scheduler and the counters name differently, and nodes that forward I/O."""

import pytest

from fake_node import FakeNode
from harness import of_type
from snapshots import START, pick


def replay(iopulse, sizes, jobs, *args):
    """Each node writes its size while all jobs run. Gives each job's bytes and nodes."""
    (iopulse.folder / "counters.log").write_text("".join(
        f"_fs_io_s_ _n_ 192.0.2.1 _nn_ {node} _rc_ 0 _t_ {START + 60 * step} _tu_ 0 _cl_ c _fs_ w "
        f"_d_ 1 _br_ 0 _bw_ {size * step} _oc_ 0 _cc_ 0 _rdc_ 0 _wc_ 0 _dir_ 0 _iu_ 0\n"
        for step in (0, 1) for node, size in sizes.items()))
    (iopulse.folder / "jobs.txt").write_text("JobID|Start|End|NodeList\n" + "".join(
        f"{job}|{START}|{START + 60}|{nodes}\n" for job, nodes in jobs.items()))
    records = iopulse.json("replay", "counters.log", "--jobs", "jobs.txt", *args)
    return {profile["job"]: (profile["write"]["bytes"], profile["nodes"])
            for profile in of_type(records, "profile")}


@pytest.mark.parametrize("counted, scheduled, flags", [
    ("n1.example.org", "n1", ["--strip-domain"]),
    ("n1", "n1.example.org", ["--strip-domain"]),
    ("n1-ib", "n1", ["--strip-suffix=-ib"]),
    ("n1-opa", "n1-ib", ["--strip-suffix=-ib,-opa"]),
    ("n1-ib.example.org", "n1", ["--strip-domain", "--strip-suffix=-ib"])])
def test_names_meet(iopulse, counted, scheduled, flags):
    assert replay(iopulse, {counted: 5, "n1-ib2": 70}, {"1": scheduled}, *flags) == {"1": (5, 1)}


def test_addresses_keep_their_dots(iopulse):
    assert replay(iopulse, {"192.0.2.1": 5, "192.0.2.2": 70}, {"1": "192.0.2.1"},
                  "--strip-domain") == {"1": (5, 1)}


def test_a_machine_with_128_compute_nodes_to_each_forwarding_node(iopulse, tmp_path):
    (tmp_path / "map").write_text("".join(
        f"cn[{128 * n:05}-{128 * n + 127:05}] ion{n:03}\n" for n in range(576)))
    jobs = {"1": "cn[00000-00511]", "2": "cn[00512-00575]", "3": "cn[00576-00639]",
            "4": "cn[00640-73727]", "5": "login1"}
    assert replay(iopulse, {"login1": 9, **{f"ion{n:03}": 1000 for n in range(576)}}, jobs,
                  "--node-map", "map") == {
        "1": (4000, 4), "2": (500, 1), "3": (500, 1), "4": (571000, 571), "5": (9, 1)}


@pytest.mark.parametrize("text", [
    "c1 io[1-2]\nc2 io2", "\ufeff# nodes\r\n\r\nc[1,2]\tio1,io2 # both\r\n", "c1,io1\nc2,io2\n",
    "c1;io1\nc2 = io2\n", '"c[1,2]","io[1,2]"\n', "c1, io1\nc2, io2\n"])
def test_a_map_however_it_was_saved(iopulse, tmp_path, text):
    (tmp_path / "map").write_text(text)
    assert replay(iopulse, {"io1": 5, "io2": 70, "io3": 900}, {"1": "c[1-2]"},
                  "--node-map", "map") == {"1": (75, 2)}


@pytest.mark.parametrize("text, message", [
    (None, "map: No such file"), ("c1 io1\nc2\n", "map:2: expected two host lists"),
    ("c1 io1 io2\n", "map:1: expected two"), ("c[1-2 io1\n", "map:1: "),
    ("c[1-50000] io[1-50000]\n", "map:1: the two lists make more than")])
def test_a_bad_map_is_refused(iopulse, agent, tmp_path, text, message):
    if text:
        (tmp_path / "map").write_text(text)
    for done in (iopulse.run("replay", "-", "--node-map", "map", check=False),
                 agent.run(*FakeNode(agent).flags(), "-o", "nodes.map=map", check=False)):
        assert done.returncode != 0 and message in done.stderr


def test_the_agent_and_its_hooks_use_the_plain_name(agent):
    node = FakeNode(agent, "n1-ib.example.org")
    service = node.start("-o", "nodes.strip_domain=true", "-o", "nodes.strip_suffix=-ib")
    node.notify("start", "--job", 1)
    node.notify("end", "--job", 1)
    assert set(pick(service.records("sample"), "node")) == {("n1",)}
    assert [job["nodes"] for job in service.records("job")] == [["n1"]] * 2


def test_a_hook_names_the_nodes_that_forward(agent, tmp_path):
    (tmp_path / "map").write_text("c[1-4] io1\nc[5-8] io2\nc9 io3\n")
    node = FakeNode(agent, "head")
    node.sources = ["notify"]
    service = node.start("-o", f"nodes.map={tmp_path / 'map'}")
    node.notify("start", "--job", 1, "--nodes", "c[3-6]")
    assert [job["nodes"] for job in service.records("job")] == [["io1", "io2"]]
