"""The manual's worked examples come out as it says, and its queries and settings work."""

import re

import pytest
from harness import ROOT, query

GIB, MIB, START = 2**30, 2**20, 1772445600


def blocks_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def replay_writes(iopulse, folder, totals, jobs, *flags):
    """`totals` has each node's GiB minute by minute, and `jobs` their seconds and nodes."""
    (folder / "counters.csv").write_text("time,node,fs,write_bytes\n" + "".join(
        f"{START + 60 * minute},{node},scratch,{total * GIB}\n"
        for node, readings in totals.items() for minute, total in enumerate(readings)))
    (folder / "jobs.csv").write_text("job,start,end,nodes\n" + "".join(
        f"{job},{START + start},{START + end},{nodes}\n" for job, start, end, nodes in jobs))
    profiles = iopulse.json("replay", folder / "counters.csv", "--jobs", folder / "jobs.csv",
                            "--records", "profile", *flags)
    return {profile["job"]: profile["write"] for profile in profiles}


def test_the_profile_of_the_concepts(iopulse, tmp_path):
    totals = {"n1": [minute // 4 * 6 for minute in range(13)], "n2": [0] * 12 + [6]}
    write = replay_writes(iopulse, tmp_path, totals, [(4711, 0, 720, "n[1-2]")])["4711"]
    page = (ROOT / "docs/concepts.md").read_text()
    table = re.findall(r"^\| ([\w ]+) \| (\d[^|]*) \|", page, re.M)
    assert dict(table) == {
        "Bytes written": f"{write['bytes'] / GIB:g} GiB",
        "Mean bandwidth": f"{write['bandwidth_avg'] / MIB:.3g} MiB/s",
        "Peak bandwidth": f"{write['bandwidth_max'] / MIB:.3g} MiB/s",
        "Intensity": f"{write['intensity']:.2f}", "Bursts": f"{write['bursts']}",
        "Period": f"{write['period']:g} s", "Burstiness": f"{write['burstiness']:.2f}",
        "Parallel intensity": f"{write['parallel']:.2f}"}


@pytest.mark.parametrize("method", ["weighted", "linear", "simple", "discard", "double"])
def test_the_table_of_attributions(iopulse, tmp_path, method):
    """The third job is there because a replay fails if no job gets anything."""
    shares = {"nothing": 0, "1/6": 1 / 6, "1/4": 1 / 4, "1/2": 1 / 2, "3/4": 3 / 4, "all": 1}
    row = re.search(rf"^\| `{method}`.*\| (\S+) \| (\S+) \|$",
                    (ROOT / "docs/metrics.md").read_text(), re.M)
    writes = replay_writes(iopulse, tmp_path, {"n1": [0, 12, 12], "n2": [0, 1, 2]},
                           [(1, 0, 10, "n1"), (2, 30, 90, "n1"), (3, 0, 120, "n2")],
                           "--attribution", method)
    assert [writes[job]["bytes"] / (12 * GIB) if job in writes else 0 for job in "12"] == [
        shares[cell] for cell in row.groups()]


def test_the_settings_of_the_alerts_and_the_queries_of_the_database(iopulse, tmp_path):
    iopulse.run("synth", tmp_path, "--nodes", 32, "--start", "2024-03-04T06:00Z",
                "--duration", "6h")
    (tmp_path / "site.conf").write_text("".join(
        block for page in ("alerts", "database", "guides/monthly-report")
        for block in blocks_of(f"docs/{page}.md", "ini")))
    iopulse.run("replay", tmp_path / "mmpmon.log", "--jobs", tmp_path / "sacct.txt", "-c",
                tmp_path / "site.conf", "--db", tmp_path / "io.db")
    queries = blocks_of("docs/database.md", "sql")[0].replace("'now'", "'2024-03-05'").split("\n\n")
    assert len(queries) == 3 and all(query(tmp_path / "io.db", sql) for sql in queries)
