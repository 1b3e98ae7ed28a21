"""Each short cut of the reader gives what the general path does, on sound and on damaged text."""

import gzip
import json
import lzma
import random
import subprocess

import pytest

import lustre
from harness import environment

SEEDS = range(3)
MMPMON_LINE = ("_fs_io_s_ _n_ 10.0.0.1 _nn_ {} _rc_ 0 _t_ {} _tu_ {} _cl_ c _fs_ {} _d_ {}"
               " _br_ {} _bw_ {} _oc_ {} _cc_ {} _rdc_ {} _wc_ {} _dir_ {} _iu_ {}")


def outcome(iopulse, *arguments, **options):
    done = iopulse.run(*arguments, "--format", "json", check=False, **options)
    return done.returncode, done.stdout, done.stderr


def mmpmon_lines(chance, rounds):
    """Mostly in a steady order, and often idle. Some names and numbers begin with others."""
    series = {(node, fs): [0] * 8 for node in ("n1", "n10", "n2") for fs in ("w", "w2")}
    for second in range(1700000000, 1700000000 + rounds):
        for (node, fs), counts in series.items():
            if chance.random() < 0.4:
                at = chance.randrange(8)
                counts[at] = counts[at] * 10 % 10**17 + chance.randrange(2)
            if chance.random() < 0.9:
                yield MMPMON_LINE.format(node, second, chance.randrange(10**6), fs,
                                         chance.choice([4] * 9 + [48]), *counts)


def damage(chance, lines):
    for line in filter(None, lines):
        at = chance.randint(1, len(line))
        yield from chance.choice([[line]] * 150 + [
            [], [line, line], [line[:at]], [line[:at] + "x" + line[at:]], [line + "0"]])


@pytest.mark.parametrize("seed", SEEDS)
def test_mmpmon_lines_that_are_expected(iopulse, seed):
    """A blank before a line sends it to the general parser."""
    chance = random.Random(seed)
    lines = list(damage(chance, mmpmon_lines(chance, 300)))
    fast, general = (outcome(iopulse, "parse", "-",
                             input="".join(f"{start}{line}\n" for line in lines))
                     for start in ("", " "))
    assert fast == general and fast[1].count("\n") > 1000 and "skipped" in fast[2]


@pytest.mark.parametrize("seed, end", enumerate(["\n", "\r\n", "\r", " \n"]))
def test_mmpmon_lines_that_a_replay_takes_from_the_block(iopulse, tmp_path, seed, end):
    """The text fills several blocks, and its last line has no end."""
    chance = random.Random(seed)
    lines = list(damage(chance, mmpmon_lines(chance, 300)))

    def replay(start):
        (tmp_path / "log").write_bytes(end.join(start + line for line in lines).encode())
        return outcome(iopulse, "replay", "log", "--lenient", "--records", "load,totals")
    fast = replay("")
    assert fast == replay(" ")
    assert fast[0] == 0 and fast[1].count("\n") > 10 and "skipped" in fast[2]


def test_mmpmon_numbers_of_every_length(iopulse):
    counts = [int("1234567890123456789"[:digits]) for digits in range(1, 20) for _ in range(2)]
    text = "".join(MMPMON_LINE.format("n1", 1700000000 + second, 0, "w", 4, *[count] * 8) + "\n"
                   for second, count in enumerate(counts))
    readings = map(json.loads, outcome(iopulse, "parse", "-", input=text)[1].splitlines())
    assert [{reading["read_bytes"], reading["opens"], reading["meta"]["inode_update"]}
            for reading in readings] == [{count} for count in counts]


@pytest.mark.parametrize("version", [lustre.OLDEST, lustre.OLD, lustre.NEW])
@pytest.mark.parametrize("seed", SEEDS)
def test_lines_of_zeros_in_job_stats(iopulse, seed, version):
    """No line is skipped if it ends with a carriage return, which also needs trimming."""
    text = lustre.stamped(lustre.Simulation(seed, version, steps=4).snapshots)
    lines = list(damage(random.Random(seed), text.splitlines()))
    fast, general = (outcome(iopulse, "parse", "-", input=end.join([*lines, ""]))
                     for end in ("\n", "\r\n"))
    assert fast == general and fast[1].count("\n") > 50 and "skipped" in fast[2]


def test_a_line_of_zeros_after_another_of_its_counter(iopulse):
    """Operations add up, and of two lines of bytes the last counts."""
    def entry(job, count):
        return f"- job_id: {job}\n" + "".join([
            lustre.member("read_bytes", count, "bytes", count),
            lustre.member("read", 0, "bytes", 0),
            lustre.member("link", count, "usecs", count), lustre.member("symlink", 0, "usecs", 0)])
    text = "job_stats:\n" + entry(1, 0) + entry(2, 5) + entry(3, 0)
    fast, general = (outcome(iopulse, "parse", "-", input=text.replace("\n", end))
                     for end in ("\n", "\r\n"))
    assert fast == general and fast[0] == 0


@pytest.mark.parametrize("pack", [lambda data: gzip.compress(data, 1),
                                  lambda data: lzma.compress(data, preset=0)], ids=["gzip", "xz"])
def test_a_large_file_is_decompressed_ahead(iopulse, tmp_path, pack):
    """Standard input is not. A replay begins again when it meets the first line a second time."""
    iopulse.run("synth", "made", "--nodes", 16)
    lines = (tmp_path / "made/mmpmon.log").read_bytes().splitlines(keepends=True)
    whole = pack(b"".join([*lines[:9000], b"noise\n", *lines[9000:]]))
    assert len(b"".join(lines[:7000])) > 1 << 20
    for saved, status in [(whole, 0), (pack(b"".join([*lines[:7000], lines[0], *lines[7000:]])), 0),
                          (whole[:-3], 1), (whole[:len(whole) * 9 // 10], 1)]:
        (tmp_path / "log").write_bytes(saved)
        flags = "--jobs", "made/sacct.txt", "--records", "totals"
        ahead = outcome(iopulse, "replay", "log", *flags)
        piped = subprocess.run(iopulse.command("replay", "-", *flags, "--format", "json"),
                               input=saved, capture_output=True, cwd=tmp_path, env=environment({}))
        assert ahead == (status, piped.stdout.decode(),
                         piped.stderr.decode().replace("standard input", "log"))
