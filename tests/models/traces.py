"""Made-up traces, as darshan-dxt-parser prints them, and what their signatures expand to."""

import itertools

KIB, MIB = 1 << 10, 1 << 20
START = 1_700_000_000


def dxt(blocks, job="77", pause=0.001):
    """`blocks` are (file, rank, op, [(offset, size), ...]). All ranks begin at the same time."""
    lines = ["# darshan log version: 3.21", "# exe: ./solver", "# uid: 1000", f"# jobid: {job}",
             f"# start_time: {START}", f"# end_time: {START + 100}"]
    for file, rank, op, requests in blocks:
        lines += [f"# DXT, file_id: 1, file_name: {file}", f"# DXT, rank: {rank}, hostname: n1"]
        lines += [f" X_POSIX {rank} {op} {i} {offset} {size} {i * pause:.4f} {(i + .5) * pause:.4f}"
                  for i, (offset, size) in enumerate(requests)]
    return "\n".join(lines) + "\n"


def nested(offset, size, *loops):
    """`loops` are (count, stride), the outermost first."""
    steps = [[turn * stride for turn in range(count)] for count, stride in loops]
    return [(offset + sum(moves), size) for moves in itertools.product(*steps)]


def expand(terms, turn=0, shift=0):
    starts = [i for i, term in enumerate(terms) if term["depth"] == terms[0]["depth"]]
    for first, end in zip(starts, starts[1:] + [len(terms)]):
        term = terms[first]
        moved = shift + turn * term["stride"] * (-1 if term["backward"] else 1)
        if term["count"] is None:
            yield term["offset"] + moved, term["size"]
        for inner in range(term["count"] or 0):
            yield from expand(terms[first + 1:end], inner, moved)
