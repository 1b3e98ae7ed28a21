"""An array of more tasks than one answer holds."""

import re

import pytest

from harness import BIN, Program, of_type
from pages import MIB, MIDNIGHT, serving

TASKS = [f"7_{task}" for task in range(1003)]


@pytest.fixture(scope="module")
def iopulse(tmp_path_factory):
    """The tasks run one after the other on one node, and are stored in io.db."""
    with Program(BIN / "iopulse", tmp_path_factory.mktemp("array")) as program:
        (program.folder / "log").write_text("".join(
            f"_fs_io_s_ _n_ 10.0.0.1 _nn_ n1 _rc_ 0 _t_ {MIDNIGHT + 60 * i} _tu_ 0 _cl_ c _fs_ work"
            f" _d_ 4 _br_ 0 _bw_ {i * MIB} _oc_ 0 _cc_ 0 _rdc_ 0 _wc_ {i} _dir_ 0 _iu_ 0\n"
            for i in range(len(TASKS) + 1)))
        (program.folder / "jobs").write_text("JobID|User|Start|End|NodeList\n" + "".join(
            f"{task}|ada|{MIDNIGHT + 60 * i}|{MIDNIGHT + 60 * i + 60}|n1\n"
            for i, task in enumerate(TASKS)))
        program.run("replay", "log", "--jobs", "jobs", "--db", "io.db", "--format", "none")
        yield program


def tasks(records, kind):
    return [record["alias"] or record["job"] for record in of_type(records, kind)]


def test_json_comes_in_pages_that_say_where_to_go_on(iopulse):
    with serving(iopulse, iopulse.folder / "io.db") as site:
        first, last = site.json("job?id=7"), site.json("job?id=7&limit=1000&page=2")
        assert first[-1] == {"type": "more", "limit": 1000, "page": 2}
        assert of_type(last, "more") == []
        assert tasks(first + last, "run") == tasks(first + last, "profile") == TASKS
        assert of_type(last, "profile")[0]["timeline"]["write_bytes"]
        assert tasks(site.json("job?id=7&limit=2&page=3"), "profile") == TASKS[4:6]
        assert site.json("job?id=7&page=3") == []
        assert site.get("api/job?id=7&limit=1001")[0] == 400

        page = site.get("job?id=7")[2]
        assert "1003 runs, the latest first; not all are listed" in page
        assert [f"id={task}\"" in page for task in ("7_1002", "7_803", "7_802")] == [1, 1, 0]


def test_the_text_has_every_task(iopulse):
    text = iopulse.run("job", 7, "--db", "io.db", "--for-owner").stdout
    assert re.findall(r"(?:\A|\n\n\n)Job (\S+)\n", text) == TASKS


def test_a_page_has_only_the_profiles_of_its_own_runs(iopulse):
    """Two clusters run a job of one number at overlapping times, and one does not say its name."""
    (iopulse.folder / "two-log").write_text("".join(
        f"_fs_io_s_ _n_ 10.0.0.1 _nn_ {node} _rc_ 0 _t_ {MIDNIGHT + 60 * i} _tu_ 0 _cl_ c _fs_ work"
        f" _d_ 4 _br_ 0 _bw_ {i * MIB} _oc_ 0 _cc_ 0 _rdc_ 0 _wc_ {i} _dir_ 0 _iu_ 0\n"
        for i in range(11) for node in ("n1", "n2")))
    (iopulse.folder / "two-jobs").write_text(
        "JobID|Cluster|User|Start|End|NodeList\n"
        f"9||ada|{MIDNIGHT}|{MIDNIGHT + 600}|n1\n9|b|ada|{MIDNIGHT + 120}|{MIDNIGHT + 540}|n2\n")
    iopulse.run("replay", "two-log", "--jobs", "two-jobs", "--db", "two.db", "--format", "none")
    with serving(iopulse, iopulse.folder / "two.db") as site:
        pages = [of_type(site.json(f"job?id=9&limit=1&page={page}"), "profile") for page in (1, 2)]
    assert [[it["write"]["bytes"] for it in page] for page in pages] == [[10 * MIB], [7 * MIB]]
