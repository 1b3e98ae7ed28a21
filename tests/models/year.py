"""A made-up year of two file systems, for the monthly report and the forecast."""

import calendar
import json
import random

HOUR, DAY, GIB, TIB = 3600, 86400, 1 << 30, 1 << 40
STEP = 12 * HOUR
HOSTILE = "<b>\"o'&"
# By node: the account, the user, and the GiB that its job reads in one step.
OWNERS = {"n1": ("physics", "ada", 900), "n2": ("physics", "bob", 200),
          "n3": ("genomics", "cyril", 2500), "n4": (HOSTILE, "dee", 30)}
SETTINGS = ["--max-gap", "1d", "-oload.interval=1d", "-odetect.step=1h", "-ofullness.period=12h",
            "--format", "none"]


def month(number, year=2025):
    return calendar.timegm((year + (number - 1) // 12, (number - 1) % 12 + 1, 1, 0, 0, 0))


def space_used(time):
    """Of scratch's 1,000 TiB. It grows by 2 a day, and every 20 days a purge removes 20."""
    days = (time - month(1)) / DAY
    return round((570 + 2 * days - 20 * (days // 20)) * TIB)


def gauges(time):
    common = dict(type="gauge", time=time)
    yield dict(common, fs="scratch", node="scratch-OST0000", bytes_total=1000 * TIB,
               bytes_used=space_used(time), bytes_available=1000 * TIB - space_used(time))
    yield dict(common, fs="scratch", node="scratch-MDT0000", metadata_target=True,
               files_total=10 ** 9, files_used=3 * 10 ** 8 + time // STEP % 5 * 10 ** 6)


def samples(t0, chance):
    """Clients and servers both count scratch. Only clients count home, and only from June."""
    def sample(fs, side, node, job, read, written):
        return dict(type="sample", fs=fs, side=side, node=node, job=job, t0=t0, t1=t0 + STEP,
                    interval=STEP, read_bytes=read, write_bytes=written, read_ops=read >> 20,
                    write_ops=written >> 20, opens=read >> 22, closes=read >> 22,
                    meta={"stat": read >> 21, "getxattr": 7}, read_time_us=read >> 9)
    yield sample("scratch", "server", "scratch-OST0000", None, 50 * GIB, 0)
    for node, (_, _, gib) in OWNERS.items():
        read = round(gib * GIB * chance.uniform(0.5, 1.5) * (1 + (t0 - month(1)) / 365 / DAY))
        yield sample("scratch", "server", "scratch-OST0000", job_on(node, t0), read, read // 3)
        yield sample("scratch", "client", node, None, 2 * read, read // 3)
        if t0 >= month(6) + 9 * DAY:
            yield sample("home", "client", node, None, read // 50, read // 90)


def job_on(node, time):
    return f"{node[1]}{(time - month(1)) // (5 * DAY):03}"


def archive():
    """2025 and the first days of 2026. Each node runs one job after another, of five days each."""
    chance, times = random.Random(1), range(month(1), month(1) + 370 * DAY, STEP)
    lines = [dict(type="job", job=job_on(node, start), start=start, end=start + 5 * DAY,
                  nodes=[node], account=account, user=user, partial=False,
                  gpus=4 if node == "n3" else None)
             for start in times[::5 * DAY // STEP] for node, (account, user, _) in OWNERS.items()]
    for time in times:
        lines += [*gauges(time + HOUR), *samples(time, chance)]
    return "".join(json.dumps(line) + "\n" for line in lines)


def incident(day, culprit, affected, certainty="measured"):
    """SQL that stores one. A victim is its node and the seconds that it lost."""
    start = month(12) + day * DAY

    def party(node, **more):
        return dict(job=job_on(node, start), account=OWNERS[node][0], user=OWNERS[node][1],
                    start=start, **more)

    def text(value):
        return "'" + json.dumps(value).replace("'", "''") + "'"
    victims = [party(node, nodes=50, lost_seconds=seconds, certainty=certainty)
               for node, seconds in affected]
    return f"""
        INSERT INTO incidents (stream, id, fs, start, "end", final, culprits, affected,
                               lost_node_hours, certainty)
        VALUES ('live-0-1', 'i{day}', 'scratch', {start}, {start + 2 * HOUR}, TRUE,
                {text([party(culprit, share=1)] if culprit else [])}, {text(victims)},
                {sum(seconds for _, seconds in affected) * 50 / HOUR}, '{certainty}');"""


INCIDENTS = "".join([
    incident(-3, "n3", [("n1", 900)]), incident(2, "n3", [("n1", 3600), ("n4", 1800)]),
    incident(9, "n2", [("n3", 720)], "lower_bound"), incident(20, None, [("n4", 360)]),
    incident(32, "n3", [("n1", 900)])])
