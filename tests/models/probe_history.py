"""Made-up histories of probes, and the paper's method written out plainly to check them with."""

import csv
import random
import statistics
from collections import defaultdict

DAY, GIB = 86400, 1 << 30
FIRST = 1704099600  # 2024-01-01 09:00 UTC
KINDS = [(motif, op) for motif in ("fpp_large", "shared_small") for op in ("write", "read")]


def history(days, level=lambda day, motif, op: 1, kinds=KINDS, fs="scratch", seed=1, noise=0.05,
            **columns):
    """One probe of each kind a day. `level` and each further column are functions like it."""
    chance = random.Random(seed)
    return [{"time": FIRST + day * DAY + 60 * number, "filesystem": fs, "motif": motif, "op": op,
             "gibps": round(10 * level(day, motif, op) * (1 + chance.uniform(-noise, noise)), 9),
             **{name: value(day, motif, op) for name, value in columns.items()}}
            for day in (range(days) if isinstance(days, int) else days)
            for number, (motif, op) in enumerate(kinds)]


def contended(days, fs="scratch", seed=1):
    """The rate follows a coverage factor, beside a load that has no effect and has gaps."""
    chance = random.Random(seed)
    rows = history(days, fs=fs, seed=seed, cf_bandwidth=lambda *_: round(chance.uniform(.3, 1), 6),
                   load=lambda *_: chance.choice(["", *range(40)]), steady=lambda *_: 7)
    for row in rows:
        weeks = (row["time"] - FIRST) // (18 * DAY)
        row["gibps"] = round(row["gibps"] * row["cf_bandwidth"] * (1 - weeks % 2 / 3), 9)
    return rows


def save(path, rows, **options):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **options)
        writer.writeheader()
        writer.writerows(rows)
    return path


def as_probe(row):
    """A row of `contended`, as it is in an input message."""
    return {"fs": row["filesystem"], "motif": row["motif"], "op": row["op"], "start": row["time"],
            "rate": row["gibps"] * GIB, "attributes": [
                {"name": name, "value": float(row[name]), "low_is_bad": name.startswith("cf_")}
                for name in ("cf_bandwidth", "load") if row[name] != ""]}


def day_of(time):
    return (time - FIRST) // DAY


def regions_of(rows, short=14, long=49):
    def average(row, width):
        return statistics.fmean(other["y"] for other in rows
                                if -width * DAY <= 2 * (other["time"] - row["time"]) < width * DAY)
    above = [average(row, short) > average(row, long) for row in rows]
    crossovers = [i for i in range(1, len(rows)) if above[i] != above[i - 1]]
    return [(rows[i:k], "above" if above[i] else "below")
            for i, k in zip(crossovers, crossovers[1:])]


def expected(rows, attributes, **widths):
    """Of one file system: its regions, each correlation's R, and each transient's causes.

    `attributes` maps each name to the function that finds its worst value.
    """
    series, regions, correlations, transients = defaultdict(list), set(), {}, {}
    for row in rows:
        series[row["motif"], row["op"]].append(dict(row))
    for members in series.values():
        peak = max(row["gibps"] for row in members)
        for row in members:
            row["y"] = row["gibps"] / peak
    series["all", "all"] = sorted(sum(series.values(), []), key=lambda row: row["time"])
    for name, members in series.items():
        for region, side in regions_of(members, **widths):
            regions.add((*name, region[0]["time"], region[-1]["time"], len(region), side))
            slowest = min(region, key=lambda row: row["y"])
            for attribute, worst in attributes.items():
                known = [row for row in region if row[attribute] != ""]
                values = [row[attribute] for row in known]
                if name[1] == "all" and len(known) >= 3 and len(set(values)) > 1:
                    correlations[region[0]["time"], attribute] = statistics.correlation(
                        [row["y"] for row in known], values)
                elif name[1] != "all" and values and 10 * values.count(worst(values)) < len(values):
                    causes = transients.setdefault((*name, slowest["time"]), set())
                    causes |= {attribute} if slowest[attribute] == worst(values) else set()
    return regions, correlations, transients


def incidents(records, rule):
    """Pairs of an alert's firing and its resolution, or None."""
    alerts = [record for record in records if record["type"] == "alert" and record["rule"] == rule]
    ends = {alert["id"]: alert for alert in alerts if alert["state"] == "resolved"}
    firing = sorted((alert for alert in alerts if alert["state"] == "firing"),
                    key=lambda alert: alert["time"])
    assert len({alert["id"] for alert in firing}) == len(firing)
    return [(alert, ends.get(alert["id"])) for alert in firing]
