"""mmpmon's form for people, and the error lines of both forms."""

import pytest

from snapshots import START, Watched, expected_in, pick, read, stand_in, total, totals


def heading(rest, node="n1"):
    return f"mmpmon node 192.0.2.1 name {node} {rest}\n"


def human(second, written, fs="work", node="n1"):
    return heading("fs_io_s OK", node) + (
        f"cluster:        c\nfilesystem:     {fs}\ndisks:    2\n"
        f"timestamp:      {START + second}/5000\nbytes read:   1\nbytes written:  {written}\n"
        "opens:  3\ncloses:  4\nreads:  5\nwrites:  6\nreaddir:  7\ninode updates:  8\n\n")


def tagged(second, written, code=0):
    return (f"_fs_io_s_ _n_ 192.0.2.1 _nn_ n1 _rc_ {code} _t_ {START + second} _tu_ 5000 _cl_ c "
            f"_fs_ work _d_ 2 _br_ 1 _bw_ {written} _oc_ 3 _cc_ 4 _rdc_ 5 _wc_ 6 _dir_ 7 _iu_ 8\n")


def test_both_forms_say_the_same(iopulse):
    node_total = human(0, 99).replace("fs_io_s", "io_s")
    others = heading("rhist s OK") + "size range 0 to 255 count 1\n"
    text = "mmpmon> " + human(0, 2) + node_total + others + tagged(5, 3) + human(9, 4)
    records, _ = read(iopulse, "parse", text, "--strict")
    assert len(records) == 3
    assert records == read(iopulse, "parse", tagged(0, 2) + tagged(5, 3) + tagged(9, 4))[0]


def test_a_reset_without_a_time_follows_its_nodes_last_reading(iopulse):
    reset = heading("reset OK")
    text = (reset + human(0, 100) + human(0, 100, node="n2") + reset + human(10, 100) +
            human(10, 101, node="n2") + reset + human(20, 100))
    assert totals(iopulse, text)["work"]["write_bytes"] == 201


def test_the_form_for_people_behind_the_prefix_of_pdsh(iopulse):
    def lines(node):
        text = human(0, 100, node=node) + human(10, 130, node=node)
        return [f"{node}: {line}\n" for line in text.splitlines()]
    mixed = "".join(a + b for a, b in zip(lines("n1"), lines("n2")))
    assert totals(iopulse, mixed)["work"]["write_bytes"] == 60


def test_an_agent_tells_two_clusters_apart(agent, tmp_path):
    def answer(written):
        return {"answer": tagged(0, written) + tagged(0, 10 * written).replace("_cl_ c", "_cl_ d")}
    stand_in(tmp_path / "mmpmon", f"cat {tmp_path}/n1/answer\n")
    watched = Watched(agent, "mmpmon", answer(1), "-o", f"mmpmon.program={tmp_path}/mmpmon")
    assert sorted(pick(watched.show(answer(3)), "fs", "write_bytes")) == \
        [("work@c", 2), ("work@d", 20)]


def test_nothing_mounted_is_no_error_and_no_zero(iopulse):
    text = (human(0, 100) + heading("fs_io_s status 1") + "no file systems mounted\n" +
            tagged(5, 0, code=1) + human(10, 130))
    assert totals(iopulse, text)["work"]["write_bytes"] == 30


@pytest.mark.parametrize("code, meaning", [
    (2, "does not know a node"), (13, "another cluster"), (16, "busy"), (17, "already"),
    (22, "ranges"), (233, "has not joined"), (668, "quorum"), (5, "not documented")])
def test_return_codes(iopulse, code, meaning):
    text = tagged(0, 0, code) + heading(f"fs_io_s status {code}") + "its own words\n"
    records, said = read(iopulse, "parse", text)
    assert records == []
    assert said.count(f"error code {code}: ") == said.count(meaning) == said.count("skipped") == 2


@pytest.mark.parametrize("damaged, complaint", [
    (human(0, 1).split("opens")[0], "the answer of n1 before this point breaks off"),
    (human(0, "1x"), 'bytes written is not a count: "1x"'),
    (human(0, 1).replace("closes:  4\n", ""), "closes is missing"),
    (human(0, 1).replace("closes", "opens"), "opens appears twice"),
    (human(0, 1, fs="x" * 256), "filesystem is too long"),
])
def test_a_damaged_answer_costs_only_itself(iopulse, damaged, complaint):
    for text in damaged + human(9, 7), human(9, 7) + damaged:
        records, said = read(iopulse, "parse", text)
        assert complaint in said and pick(records, "write_bytes") == [(7,)]


def test_captures(iopulse, shared):
    keys = {"br": "read_bytes", "bw": "write_bytes", "oc": "opens", "cc": "closes",
            "rdc": "read_ops", "wc": "write_ops", "dir": "readdir", "iu": "inode_update"}
    files = expected_in(shared, "gpfs-mmpmon")
    for path in files:
        records = [{**record, **record["meta"]}
                   for record in iopulse.json("parse", path, "--strict")]
        found = {f"sum _{key}_": total(records, ours) for key, ours in keys.items()}
        same_numbers = path.with_name(path.name.replace("-human", ""))
        assert {"records": len(records), **found} == files[same_numbers], path


def test_field_cases(iopulse, shared):
    text = "".join((shared / f"cases/field/mmpmon/{name}.txt").read_text()
                   for name in ("distinct-fields-1", "distinct-fields-2", "nothing-mounted"))
    first, second = read(iopulse, "parse", text, "--strict")[0]
    assert second["time"] - first["time"] == pytest.approx(10.5)
    found = totals(iopulse, text)
    assert list(found) == ["bark"]
    assert pick(found.values(), "read_bytes", "write_bytes", "opens", "closes", "read_ops",
                "write_ops", "meta_ops") == [(21000, 42000, 3, 5, 7, 11, 13 + 17)]
