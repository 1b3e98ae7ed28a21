"""Plugins from outside, built against the installed files, and against the first header."""

import json
import os
import re
import shutil
import signal
import subprocess
import time

import pytest

from archives import MIB, MIDNIGHT, Job
from fake_node import printed, replace, wait_to_print
from harness import BIN, ROOT, json_lines, of_type, wait_for
from processing import Site
from scenario import T0, Scenario, minute_of
from small import JOB, NODES, WRITTEN, small_archive

KINDS = ("producer", "processor", "sink")
EXAMPLES, OURS = ROOT / "docs/examples", ROOT / "tests/external"
FROZEN = f"-I{OURS / 'v1'}"
BUDGET = "example-budget"


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(source, target, *flags):
    call("cc", "-shared", "-fPIC", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Wl,-z,defs",
         "-fvisibility=hidden", *flags, source, "-o", target)
    return target


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    call("cmake", "--install", BIN.parent, "--component", "devel", "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def frozen(tmp_path_factory):
    """All plugins, as they were built for the first release."""
    folder = tmp_path_factory.mktemp("frozen")
    for source in [*EXAMPLES.glob("*.c"), *OURS.glob("*.c")]:
        build(source, folder / f"{source.stem}.so", FROZEN)
    build(OURS / "dictated.c", folder / "schedule.so", FROZEN, "-DGIVES_JOBS=true")
    return folder


@pytest.fixture(scope="module", params=["cmake", "pkg-config", "first header"])
def examples(request, prefix, frozen, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    [sources] = [path.parent for path in prefix.rglob("sink.c")]
    if request.param == "cmake":
        call("cmake", "-S", sources, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
        call("cmake", "--build", folder)
    elif request.param == "pkg-config":
        flags = call("pkg-config", "--cflags", "iopulse",
                     env={**os.environ, "PKG_CONFIG_LIBDIR": prefix / "share/pkgconfig"}).split()
        assert flags[0].startswith(f"-I{prefix}")
        for kind in KINDS:
            build(sources / f"{kind}.c", folder / f"{kind}.so", *flags)
    return frozen if request.param == "first header" else folder


def loading(folder, **plugins):
    return [word for kind, name in plugins.items()
            for word in ("-o", f"plugins.{kind}={folder / name}.so")]


def site_conf(folder, examples):
    """The sections come before the plugins are named, which must not matter."""
    (folder / "site.conf").write_text(
        f"[{BUDGET}]\nlimit = 250MiB\n[example-ledger]\npath = ledger.txt\n[plugins]\n"
        + "".join(f"{kind} = {examples / kind}.so\n" for kind in KINDS))
    return ["-c", folder / "site.conf"]


def alerts_of(records, rule):
    return [alert for alert in records if alert.get("rule") == rule]


def test_the_examples_work_together_in_a_replay(iopulse, examples, tmp_path):
    flags = small_archive().write(tmp_path)
    (tmp_path / "saved.log").write_text("".join(
        f"# iopulse {MIDNIGHT + 60 * minute} {node}\nexamplefs work 7 {100 * MIB * minute}\n"
        for minute in range(7) for node in NODES))
    records = iopulse.json("replay", "saved.log", *flags[flags.index("--jobs"):], "--strict",
                           *site_conf(tmp_path, examples))
    [profile] = of_type(records, "profile")
    assert (profile["write"]["bytes"], profile["read"]["bytes"], profile["opens"]) == (
        WRITTEN, 0, None)
    assert (tmp_path / "ledger.txt").read_text() == (
        f"{JOB.start} {profile['revision']} {WRITTEN} 7 work\n")
    assert sorted((alert["node"], alert["state"], alert["time"] - MIDNIGHT, alert["value"])
                  for alert in alerts_of(records, BUDGET)) == [
        (node, state, when, 300 * MIB) for node in NODES
        for state, when in (("firing", 180), ("resolved", 360))]


def test_their_options_are_listed_and_checked(iopulse, frozen, tmp_path):
    conf = site_conf(tmp_path, frozen)
    rows = {(row["kind"], row["name"], row["option"], row["takes"], row["default"])
            for row in iopulse.json("plugins", *conf) if "-" in row["name"]}
    assert rows == {("producer", "example-fs", None, None, None),
                    ("processor", BUDGET, "limit", "SIZE", "1TiB"),
                    ("rule", f"detect.{BUDGET}", None, None, None),
                    ("sink", "example-ledger", "path", "TEXT", None)}
    for setting, message in [(f"{BUDGET}.limt=1", 'the nearest is "limit"'),
                             (f"{BUDGET}.limit=much", "expected a size"),
                             ("example-budgt.limit=1", f"that name; the nearest is [{BUDGET}]")]:
        done = iopulse.run("plugins", *conf, "-o", setting, check=False)
        assert done.returncode == 2 and message in done.stderr


def test_no_name_of_our_own_can_clash_with_theirs(iopulse):
    assert [row["name"] for row in iopulse.json("plugins") if "-" in row["name"]] == []


def test_the_agent_finds_the_producer_and_needs_no_other_file(agent, frozen, tmp_path):
    shutil.copy(frozen / "producer.so", tmp_path)
    conf = site_conf(tmp_path, tmp_path)
    stats = tmp_path / "proc/fs/examplefs/stats"
    stats.parent.mkdir(parents=True)
    replace(stats, "examplefs work 5 1000\n")
    service = agent.start(*conf, "--root", tmp_path, "--interval", "100ms",
                          "--state-dir", tmp_path / "state")
    wait_to_print(service, "work")
    service.signal(signal.SIGHUP)
    service.wait_to_say("the settings were read again")
    replace(stats, "examplefs work 5 1234\n")
    wait_for(lambda: printed(service) == {"work": 234}, "the sample")
    stats.unlink()
    assert "stats" in wait_to_print(service, "work", "down")["reason"]

    (tmp_path / "producer.so").unlink()
    assert "producer.so" not in agent.run("notify", "start", "--job", "1", *conf,
                                          "--state-dir", tmp_path / "state").stderr
    conf[1].write_text("")
    service.signal(signal.SIGHUP)
    service.wait_to_say("a change of [plugins] needs a restart")
    service.stop()


@pytest.mark.waits
def test_run_reads_a_program_and_a_job_feed_from_outside(iopulse, frozen, tmp_path):
    for name in "counters", "jobs":
        (tmp_path / name).write_text(f"#!/bin/sh\ncat {tmp_path / name}.txt\n")
        (tmp_path / name).chmod(0o755)
    replace(tmp_path / "counters.txt", "dictated reading fs:t=work write_bytes:c=10\n")
    replace(tmp_path / "jobs.txt",
            f"schedule job job:t=9 start:n={time.time() - 5} nodes:t=n[1-2]\n")
    service = iopulse.start(
        "run", *loading(frozen, producer="dictated"), *loading(frozen, producer="schedule"),
        "-o", f"test-dictated.program={tmp_path / 'counters'}", "-o", "totals.period=100ms",
        "-o", f"test-schedule.program={tmp_path / 'jobs'}", "--source=test-dictated,test-schedule",
        "--node", "n1", "--interval", "100ms", "--format", "json")
    wait_for(lambda: service.records("totals"), "a baseline")
    replace(tmp_path / "counters.txt", "dictated reading fs:t=work write_bytes:c=52\n")
    wait_for(lambda: service.records("totals")[-1]["all"]["write_bytes"] == 42, "the sample")
    service.stop()
    profile = service.records("profile")[-1]
    assert (profile["job"], profile["nodes"], profile["write"]["bytes"]) == ("9", 2, 42)


def writing(minutes=10):
    return Scenario(minutes, nodes=["n1"]).writes("n1", 0, minutes, 1)


def test_a_processors_state_and_alerts_survive_in_checkpoints(iopulse, kafka, frozen, tmp_path):
    def changes():
        told = [json.loads(message.value()) for message in site.read("alerts")]
        return [(alert["state"], minute_of(alert["time"]), alert["value"] / MIB)
                for alert in alerts_of(told, BUDGET)]
    messages = list(writing().job("1", 0, 2).messages())
    flags = ["-o", f"{BUDGET}.limit=250MiB", *loading(frozen, processor="processor", sink="sink"),
             "-o", "example-ledger.path=ledger.txt"]
    site = Site(iopulse, kafka)
    site.send(messages[:14]).drain(*flags)
    assert changes() == []
    site.send(messages[14:26]).drain(*flags)
    site.send(messages[26:30]).drain(*flags)
    assert changes() == [("firing", 4.5, 270)]
    assert (tmp_path / "ledger.txt").read_text().split()[-3:] == [str(120 * MIB), "1", "work"]

    site.send(messages[30:34]).drain(*flags, "-o", f"detect.{BUDGET}.enabled=no")
    assert [state for state, *_ in changes()] == ["firing", "resolved"]
    [totals] = site.send(messages[34:]).drain()["totals"]
    assert f"the plugin {BUDGET} is not loaded" in site.said
    assert totals["all_write_bytes"] == 600 * MIB


@pytest.mark.parametrize("setting, expected", [
    (f"detect.{BUDGET}.severity=critical", [("critical", None)]),
    (f"detect.{BUDGET}:work.advice=Call us.", [("warning", "Call us.")]),
    (f"detect.{BUDGET}:work.enabled=no", []),
    ("exempt.mover.nodes=n1", []),
])
def test_a_processor_is_a_rule_like_any_other(iopulse, frozen, setting, expected):
    outcome = writing().replay(iopulse, f"{BUDGET}.limit=250MiB", setting,
                               flags=loading(frozen, processor="processor"))
    assert [(alert["severity"], alert["advice"]) for alert in outcome.fired(BUDGET)] == expected


def test_state_grows_and_is_listed_and_forgotten(iopulse, frozen, tmp_path):
    jobs = [Job(str(n), MIDNIGHT + 600 * (n - 1), MIDNIGHT + 600 * n, NODES, "u", "x")
            for n in (1, 2, 3, 4)]
    done = iopulse.run("replay", *small_archive(jobs, range(45)).write(tmp_path), "--format=json",
                       *loading(frozen, processor="roll"))
    assert [(alert["summary"], alert["severity"], alert["share"], alert["time"] - MIDNIGHT)
            for alert in alerts_of(json_lines(done.stdout), "test-roll")] == [
        (lead + roll, "info", 0.5, end + delay)
        for roll, end in (("1=x;", 600), ("1=x;2=x;", 1200), ("3=x;2=x;", 1800))
        for lead, delay in (("", 0), ("Over: ", 1))]
    assert 'the plugin test-roll: an alert needs "time" and "summary"' in done.stderr


def test_a_sink_reads_every_kind_of_field_and_option(iopulse, frozen, tmp_path):
    def settings(*pairs):
        return [f"-otest-scribe.{pair}" for pair in pairs]
    replay = ["replay", *small_archive().write(tmp_path), *loading(frozen, sink="scribe")]
    [profile] = of_type(iopulse.json(*replay, "--detail", *settings(
        "to=out", "flag=yes", "size=2KiB", "duration=1m", "amount=25%")), "profile")
    options, record, fields, totals = json_lines((tmp_path / "out").read_text())
    assert options == ["options", 1, 3, 2048, 60_000_000, 0.25]
    assert record == profile and totals["type"] == "totals"
    assert fields == ["fields", "u1", WRITTEN, JOB.end * 1_000_000, "1", "nan", 1, 1, 1, *NODES]

    said = iopulse.run(*replay, *settings("to=out", "field=write.byts")).stderr
    assert 'test-scribe: a record of the type profile has no count "write.byts"' in said
    for pairs, message in [(["to=no/such"], "cannot write no/such"),
                           (["to=out", "refuse=totals"], "test-scribe failed, and did not say")]:
        done = iopulse.run(*replay, *settings(*pairs), check=False)
        assert done.returncode == 1 and message in done.stderr


GOOD = f"dictated reading node:t=oss1 fs:t=work side:t=server time:m={T0}000000 meta.stat:c=4"
MISTAKES = {
    "dictated job": 'it cannot make a record of the type "job" here',
    f"{GOOD} colour:t=red": "reading.colour: there is no such field to set",
    f"{GOOD} mark:t=reset": "reading.mark: there is no such field to set",
    f"{GOOD} meta_ops:c=1": "reading.meta_ops: there is no such field to set",
    f"{GOOD} meta:c=1": "reading.meta: it takes no number",
    f"{GOOD} opens:t=1": "reading.opens: it takes no text",
    f"{GOOD} opens:n=1.5": "reading.opens: it takes another kind of value",
    f"{GOOD} opens:c={1 << 63}": "reading.opens: expected a count below 2^63",
    f"{GOOD} time:m=-1": "reading.time: expected microseconds between 1970 and 2200",
    f"{GOOD} side:t=both": 'reading.side: expected client or server, got "both"',
    f"{GOOD} fs:t=": "reading.fs: ",
    f"{GOOD} job:t={'9' * 64}": 'a reading\'s "job" has at most 63 bytes',
    "dictated reading opens:c=1": 'a reading needs "fs"',
    "dictated gauge fs:t=work": 'a gauge needs "fs" and "node"',
    "other": "nothing was dictated in lines",
    "schedule job job:t=1": 'a job needs "job", of 1 to 255 bytes, and "start"',
    "schedule job job:t=1 start:c=5 end:c=4": "the job ends before it starts",
    "schedule job job:t=1 start:c=5 nodes:t=n[1-": "job.nodes: ",
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_wrong_record_is_skipped_with_its_place_and_cause(iopulse, frozen, tmp_path, mistake):
    is_job = mistake.startswith("schedule")
    good = "schedule job job:t=1 start:n=5.5" if is_job else GOOD
    (tmp_path / "lines").write_text(f"{good}\n{mistake}\n{good}\n")
    done = iopulse.run("parse", "lines", "--format", "json",
                       *loading(frozen, producer="schedule" if is_job else "dictated"))
    assert f"lines:2: skipped: {MISTAKES[mistake]}" in done.stderr
    wanted = {"start": 5.5} if is_job else {"side": "server", "time": T0, "meta_ops": 4}
    assert [{key: record[key] for key in wanted} for record in json_lines(done.stdout)] == [
        wanted] * 2


def test_a_gauge_from_outside_gives_fullness(iopulse, frozen, tmp_path):
    (tmp_path / "lines").write_text(f"dictated gauge node:t=ost0 fs:t=work time:c={T0} "
                                    "bytes_total:c=8 bytes_used:c=2 bytes_available:c=6\n")
    [fullness] = iopulse.json("replay", "lines", *loading(frozen, producer="dictated"))
    assert (fullness["fs"], fullness["bytes_share"]) == ("work", 0.25)


@pytest.mark.parametrize("old, new, message", [
    ("#define IOPULSE_ABI 1", "#define IOPULSE_ABI 2", "built for plugin ABI 2, and iopulse 0."),
    ("struct iopulse_host {", "struct iopulse_host { char more[4096];", "of a later release"),
    ("iopulse_module =", "other =", "it lacks the symbol iopulse_module"),
    ('"example-budget"', '"profile"', 'the name "profile" could clash with iopulse\'s own'),
    ("IOPULSE_PROCESSOR,\n", "IOPULSE_SINK,\n", "it is a sink, not a processor"),
    ('"sample"', '"sampel"', 'a processor cannot take records of the type "sampel"'),
    ('"1TiB"', '"lots"', 'its option "limit": its default: expected a size'),
    ("sizeof(struct budget)", "4", 'its option "limit": it does not fit'),
    (".process = process", ".process = 0 ? process : NULL", "a processor needs process"),
    ("", "", 'the name "example-budget" is taken by '),
])
def test_a_wrong_plugin_is_refused(iopulse, frozen, tmp_path, old, new, message):
    text = (OURS / "v1/iopulse/plugin.h").read_text() + (EXAMPLES / "processor.c").read_text()
    assert old in text
    (tmp_path / "wrong.c").write_text(text.replace(old, new))
    build(tmp_path / "wrong.c", tmp_path / "wrong.so", FROZEN)
    (tmp_path / "site.conf").write_text(
        f"[plugins]\nprocessor = {frozen}/processor.so\nprocessor = wrong.so\n")
    done = iopulse.run("plugins", "-c", "site.conf", check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert "site.conf:3: processor: wrong.so: " in done.stderr and message in done.stderr


@pytest.mark.parametrize("name, message", [("gone.so", "No such file"), ("text.so", "ELF")])
def test_what_is_no_shared_object_is_refused(iopulse, agent, tmp_path, name, message):
    (tmp_path / "text.so").write_text("just words\n" * 100)
    for program, words in (iopulse, ["plugins"]), (agent, []):
        done = program.run(*words, "-o", f"plugins.producer={name}", check=False)
        assert done.returncode == 2
        assert f"-o plugins.producer: {name}: " in done.stderr and message in done.stderr


def test_the_header_has_only_grown_at_the_ends(prefix):
    def declarations(path):
        text = re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.S)
        return {name: "".join(body.split()) for name, body in
                re.findall(r"^(?:struct|enum) (\w+) \{(.*?)\};", text, flags=re.S | re.M)}
    first = declarations(OURS / "v1/iopulse/plugin.h")
    present = declarations(prefix / "include/iopulse/plugin.h")
    assert len(first) == 6
    assert [name for name in first if not present[name].startswith(first[name])] == []
