"""`iopulse trace --prefetch` asks for what a signature says will be read, and for little else."""

import json

import pytest

from tracing import read_at, trace

# Of Yin et al., section V-A.
NESTED = [32768 * i + 8192 * j for i in range(100) for j in range(2)]
BACKWARD = [(1 << 21) - 12288 * i for i in range(100)]
DEEP = [(1 << 19) * i + 65536 * j + 8192 * k for i in range(5) for j in range(4) for k in range(3)]


def learn(iopulse, offsets):
    read_at(iopulse, offsets)
    (iopulse.folder / "known").write_text(
        iopulse.run("signature", "traces", "--format", "json").stdout)
    return "--prefetch", "known"


def fetched(story):
    return [offset for op, offset in story if op == "prefetch"]


@pytest.mark.parametrize("offsets", [NESTED, BACKWARD, DEEP], ids=["nested", "backward", "deep"])
def test_all_but_the_first_request_is_fetched_before_it_is_read(iopulse, offsets):
    story = read_at(iopulse, offsets, *learn(iopulse, offsets))
    assert fetched(story) == offsets[1:]
    assert all(story.index(("prefetch", at)) < story.index(("read", at)) for at in offsets[1:])
    [profile] = [each for each in iopulse.json("replay", "traces") if each["type"] == "profile"]
    assert profile["read"]["bytes"] == 4096 * len(offsets)


def test_a_program_that_strays(iopulse):
    flags = learn(iopulse, NESTED)
    assert fetched(read_at(iopulse, [0, *range(4096, 1 << 20, 32768)], *flags)) == NESTED[1:3]
    assert fetched(read_at(iopulse, NESTED[:50] + [4096] + NESTED[55:], *flags)) == NESTED[1:]


def test_the_window_and_indented_signatures(iopulse):
    flags, known = learn(iopulse, NESTED), iopulse.folder / "known"
    known.write_text("\n".join(json.dumps(json.loads(line), indent=2)
                               for line in known.read_text().splitlines()), encoding="utf-16")
    story = read_at(iopulse, NESTED, *flags, "--window", "16KiB")
    ahead = [sum(1 if op == "prefetch" else -1 for op, _ in story[1:end])
             for end in range(len(story))]
    assert max(ahead) == 4 and fetched(story) == NESTED[1:]


@pytest.mark.parametrize("text, message", [
    ("SCOPE  OP\n", "known: expected what"),
    ('{"type": "profile"}\n', 'expected what "iopulse signature --format json" prints'),
    (json.dumps({"type": "signature", "scope": "local", "op": "read", "file": "/a",
                 "terms": [{"depth": 0, "count": 5}]}) + "\n",
     "known:1: the terms of a signature of /a make no pattern")])
def test_what_is_no_signature(iopulse, text, message):
    (iopulse.folder / "known").write_text(text)
    done = trace(iopulse, "echo", "ran", flags=["--prefetch", "known"], status=2)
    assert message in done.stderr and done.stdout == ""
