"""What replay should print for an mmpmon log, worked out naively, one second at a time.

It shares no code and no method with iopulse: everything is held in memory, and each job gets a
table with a cell per node and second. Shares and rates are Fractions, so a rate that equals a
threshold is never above it by rounding. Client side and whole-second time stamps only.
"""

import math
from collections import defaultdict, namedtuple
from fractions import Fraction
from functools import cache, cached_property
from itertools import groupby

KIB = 1 << 10
MIB = 1 << 20
STRATEGIES = ("weighted", "linear", "simple", "discard", "double")
DIRECTIONS = ("read", "write")
ANY_OP = "any_op"
THRESHOLDS = {"0": 0, "128KiB": 128 * KIB, "1MiB": MIB, "any_op": ANY_OP}

# Spelt out again here, not taken from the log writer, so that a slip in one shows.
KEYS = {"read_bytes": "_br_", "write_bytes": "_bw_", "read_ops": "_rdc_", "write_ops": "_wc_",
        "opens": "_oc_", "closes": "_cc_", "readdir": "_dir_", "inode_update": "_iu_"}
WIDE = ("read_bytes", "write_bytes")
ZERO = dict.fromkeys(KEYS, 0)
# Each reported total, and the counters that it adds up.
TOTALS = {"read_bytes": ["read_bytes"], "write_bytes": ["write_bytes"],
          "read_ops": ["read_ops"], "write_ops": ["write_ops"],
          "opens": ["opens"], "closes": ["closes"], "meta_ops": ["readdir", "inode_update"]}

# kind is "plain", "wrap" or "restart".
Sample = namedtuple("Sample", "node fs t0 t1 counts kind")


# Expected values and how to compare them

class Near(namedtuple("Near", "value slack or_null", defaults=(False,))):
    """An exact value, and how far the rounding of split samples may move it."""

    def could_be_zero(self):
        return self.value <= self.slack


def mismatches(expected, actual, tolerance=1e-6, path=""):
    """Lists where actual differs. It may have further keys. Two integers must be equal."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        found = [f"{path}.{key}: missing" for key in expected if key not in actual]
        for key in expected:
            if key in actual:
                found += mismatches(expected[key], actual[key], tolerance, f"{path}.{key}")
        return found
    if isinstance(expected, list) and isinstance(actual, list):
        if len(expected) != len(actual):
            return [f"{path}: expected {len(expected)} items, got {len(actual)}"]
        return [line for i, pair in enumerate(zip(expected, actual))
                for line in mismatches(*pair, tolerance, f"{path}[{i}]")]
    if _agrees(expected, actual, tolerance):
        return []
    if isinstance(expected, Near):
        expected = f"{float(expected.value)} +- {float(expected.slack)}"
    elif isinstance(expected, Fraction):
        expected = float(expected)
    return [f"{path}: expected {expected}, got {actual}"]


def _agrees(expected, actual, tolerance):
    numbers = (int, float, Fraction)
    if isinstance(expected, Near):
        if type(actual) not in numbers:
            return actual is None and expected.or_null
        return abs(Fraction(actual) - expected.value) <= expected.slack + tolerance
    if type(expected) not in numbers or type(actual) not in numbers:
        return type(expected) is type(actual) and expected == actual
    if type(expected) is int and type(actual) is int:
        return expected == actual
    return math.isclose(expected, actual, rel_tol=tolerance, abs_tol=tolerance)


# Readings become samples

def parse_samples(log):
    readings = defaultdict(dict)
    resets = defaultdict(set)
    for line in log.splitlines():
        tag, *words = line.split()
        fields = dict(zip(words[::2], words[1::2]))
        if fields["_tu_"] != "0":
            raise ValueError(f"not a whole second: {line}")
        node, time = fields["_nn_"], int(fields["_t_"])
        if tag == "_reset_":
            resets[node].add(time)
            continue
        series = readings[node, fields["_fs_"]]
        earlier = series.get(time, ZERO)
        series[time] = {name: max(int(fields[key]), earlier[name]) for name, key in KEYS.items()}

    samples = []
    for (node, fs), series in readings.items():
        t0 = before = None
        for time in sorted(set(series) | resets[node]):
            if time in series:
                if before is not None:
                    samples.append(Sample(node, fs, t0, time, *_increase(before, series[time])))
                t0, before = time, series[time]
            if time in resets[node]:
                t0, before = time, ZERO
    return samples


def _increase(before, after):
    fell = [name for name in KEYS if after[name] < before[name]]
    if any(name in WIDE or not 2**31 <= before[name] < 2**32 for name in fell):
        return after, "restart"
    counts = {name: after[name] - before[name] + (2**32 if name in fell else 0) for name in KEYS}
    return counts, "wrap" if fell else "plain"


# Samples go to jobs

def _overlap(a0, a1, b0, b1):
    return max(0, min(a1, b1) - max(a0, b0))


def shares(sample, jobs, strategy):
    """The share of each job that overlaps the sample, also where it is 0."""
    overlaps = {job: _overlap(sample.t0, sample.t1, job.start, job.end)
                for job in jobs if sample.node in job.nodes}
    overlaps = {job: seconds for job, seconds in overlaps.items() if seconds}
    total = sum(overlaps.values())
    at_end = [job for job in overlaps if job.start < sample.t1 <= job.end]
    rule = {
        "weighted": lambda job: Fraction(overlaps[job], total),
        "linear": lambda job: Fraction(overlaps[job], max(sample.t1 - sample.t0, total)),
        "simple": lambda job: Fraction(1, len(at_end)) if job in at_end else 0,
        "discard": lambda job: 1 if len(overlaps) == 1 else 0,
        "double": lambda job: 1,
    }[strategy]
    return {job: rule(job) for job in overlaps}


def _total(parts, names):
    """Adds up (sample, share) pairs. Each split counter may be off by 1."""
    terms = [(sample.counts[name], share) for sample, share in parts for name in names
             if sample.counts[name]]
    return Near(sum(count * share for count, share in terms),
                sum(1 for count, share in terms if 0 < share < 1))


class Replay:
    """`profiles` by (job id, file system), and `totals` by file system."""

    def __init__(self, log, jobs, strategy="weighted", threshold=MIB, small=4 * KIB, max_gap=3600):
        self.jobs, self.strategy, self.threshold, self.small = jobs, strategy, threshold, small
        self.max_gap = max_gap
        self.samples = parse_samples(log)
        self.known_shares = {}
        file_systems = sorted({sample.fs for sample in self.samples})
        self.totals = {fs: self._totals(fs) for fs in file_systems}
        profiles = (Profile(self, job, fs) for job in jobs for fs in file_systems)
        self.profiles = {(profile.job.id, profile.fs): profile for profile in profiles
                         if any(profile.total(name).value for name in KEYS)}

    def is_gap(self, sample):
        return sample.t1 - sample.t0 > self.max_gap

    def shares(self, sample):
        key = sample.node, sample.t0, sample.t1
        if key not in self.known_shares:
            self.known_shares[key] = self._shares(sample)
        return self.known_shares[key]

    def _shares(self, sample):
        """A long gap goes only to a job that alone held the node for all of it."""
        if self.is_gap(sample) and not any(self.is_own(sample, job) for job in self.jobs):
            return {}
        return shares(sample, self.jobs, self.strategy)

    def is_own(self, sample, job):
        return (job.start <= sample.t0 and sample.t1 <= job.end
                and list(shares(sample, self.jobs, "double")) == [job])

    def _totals(self, fs):
        samples = [sample for sample in self.samples if sample.fs == fs]
        left = []
        for sample in samples:
            left.append((sample, max(0, 1 - sum(self.shares(sample).values()))))
        return {"type": "totals", "fs": fs, "side": "client",
                "all": {total: sum(sample.counts[name] for sample in samples for name in names)
                        for total, names in TOTALS.items()},
                "unattributed": {total: _total(left, names) for total, names in TOTALS.items()}}


# The profile

def _mean(values):
    return sum(values) / len(values)


def _runs(active):
    """The busy and the idle runs, each as a list of its seconds."""
    runs = {True: [], False: []}
    for busy, seconds in groupby(range(len(active)), key=lambda second: active[second] > 0):
        runs[busy].append(list(seconds))
    return runs[True], runs[False]


def _criteria(active, nodes):
    busy, idle = ([len(run) for run in runs] for runs in _runs(active))
    if busy and idle:
        burstiness = 1 - math.tanh(_mean(busy) / _mean(idle))
    else:
        burstiness = 0 if busy else 1
    if nodes == 1:
        parallel = None
    else:
        parallel = (sum(active) / sum(busy) - 1) / (nodes - 1) if busy else 0
    return {"intensity": sum(busy) / len(active), "burstiness": burstiness, "parallel": parallel}


def _bucket(size):
    upto = 1
    while size > upto:
        upto *= 2
    return upto


class Profile:
    """One job on one file system."""

    def __init__(self, replay, job, fs):
        self.replay, self.job, self.fs = replay, job, fs
        self.seconds = job.end - job.start
        samples = [sample for sample in replay.samples
                   if sample.fs == fs and sample.t0 < job.end and job.start < sample.t1]
        self.concurrent = [sample for sample in samples if not replay.is_gap(sample)]
        self.parts = [(sample, replay.shares(sample)[job]) for sample in samples
                      if job in replay.shares(sample)]
        # Fractions are slow, so nothing is worked out twice.
        for name in "total", "_bounds", "_summed", "_active":
            setattr(self, name, cache(getattr(self, name)))

    @cached_property
    def grid(self):
        """grid[second][node] holds the rates. A node is left out of a second without a sample."""
        job, grid = self.job, [{} for _ in range(self.seconds)]
        for sample, share in self.parts:
            if self.replay.is_gap(sample):
                continue
            covered = range(max(sample.t0, job.start), min(sample.t1, job.end))
            part = Fraction(share, len(covered))
            rates = {name: part * count if count else 0 for name, count in sample.counts.items()}
            for time in covered:
                grid[time - job.start][sample.node] = rates
        return grid

    @cached_property
    def equal_seconds(self):
        return [(cell, len(list(run))) for cell, run in groupby(self.grid)]

    def _per_second(self, value_of):
        return [value for cell, seconds in self.equal_seconds
                for value in [value_of(cell)] * seconds]

    def _bounds(self, name):
        samples = [sample for sample, _ in self.parts]
        covered = sum(_overlap(sample.t0, sample.t1, self.job.start, self.job.end)
                      for sample in samples)
        is_bounded = (covered == self.seconds * len(self.job.nodes)
                      and all(sample.kind != "restart" for sample in samples))
        return {"bytes_low": sum(sample.counts[name] for sample in samples
                                 if self.replay.is_own(sample, self.job)),
                "bytes_high": sum(s.counts[name] for s in samples) if is_bounded else None}

    def _peak(self, name):
        """A long gap has no rate, but the mean must have been reached."""
        peak, mean = max(self._summed(name)), self.total(name).value / self.seconds
        return None if mean and not peak else float(max(peak, mean))

    def total(self, *names):
        return _total(self.parts, names)

    def could_round_to_nothing(self):
        return all(self.total(name).could_be_zero() for name in KEYS)

    def _summed(self, *names):
        """Per second, the sum over all nodes."""
        return self._per_second(
            lambda cell: sum(float(rates[name]) for rates in cell.values() for name in names))

    def _active(self, directions, threshold):
        """Per second, the number of active nodes."""
        unit, limit = ("ops", 0) if threshold == ANY_OP else ("bytes", threshold)
        names = [f"{direction}_{unit}" for direction in directions]
        return self._per_second(
            lambda cell: sum(any(rates[name] > limit for name in names) for rates in cell.values()))

    def record(self):
        """The fields of the JSON record, but for histograms, periods and details."""
        job = self.job
        both = {unit: [f"{direction}_{unit}" for direction in DIRECTIONS]
                for unit in ("bytes", "ops")}
        return {
            "type": "profile", "job": job.id, "fs": self.fs, "side": "client", "final": True,
            "user": job.user, "name": job.name, "start": job.start, "end": job.end,
            "seconds": self.seconds, "nodes": len(job.nodes),
            "observed": sum(map(len, self.grid)) / (len(job.nodes) * self.seconds),
            "exact": all(len(set(self._bounds(name).values())) == 1 for name in WIDE),
            "shared_nodes": any(other != job and set(other.nodes) & set(job.nodes)
                                and _overlap(job.start, job.end, other.start, other.end)
                                for other in self.replay.jobs),
            **{total: self.total(*TOTALS[total]) for total in ("opens", "closes", "meta_ops")},
            "meta": {name: self.total(name) for name in TOTALS["meta_ops"]},
            "coverage": {"bytes": self._coverage(*both["bytes"]),
                         "ops": self._coverage(*both["ops"]), "opens": self._coverage("opens")},
            **self._pattern(DIRECTIONS),
            **{direction: self._direction(direction) for direction in DIRECTIONS},
        }

    def _coverage(self, *names):
        everyone = sum(Fraction(sample.counts[name], sample.t1 - sample.t0)
                       * _overlap(sample.t0, sample.t1, self.job.start, self.job.end)
                       for sample in self.concurrent for name in names if sample.counts[name])
        return min(1, self.total(*names).value / everyone) if everyone else None

    def _pattern(self, directions):
        nodes = len(self.job.nodes)
        active = self._active(directions, self.replay.threshold)
        moved = self._summed(*(f"{direction}_bytes" for direction in directions))
        bursts, _ = _runs(active)
        volumes = [sum(moved[second] for second in burst) for burst in bursts]
        return {
            **_criteria(active, nodes),
            "by_threshold": {label: _criteria(self._active(directions, threshold), nodes)
                             for label, threshold in THRESHOLDS.items()},
            "bursts": len(bursts),
            "burst_seconds": _mean([len(burst) for burst in bursts]) if bursts else None,
            "burst_bytes": _mean(volumes) if bursts else None,
            "burst_bytes_max": max(volumes, default=None),
        }

    def _direction(self, direction):
        bytes_name, ops_name = f"{direction}_bytes", f"{direction}_ops"
        moved, ops = self.total(bytes_name), self.total(ops_name)
        small = sum(sample.counts[ops_name] * share for sample, share in self.parts
                    if sample.counts[bytes_name] <= self.replay.small * sample.counts[ops_name])
        return {
            "bytes": moved, "ops": ops,
            **self._bounds(bytes_name),
            "bandwidth_avg": Fraction(moved.value, self.seconds),
            "iops_avg": Fraction(ops.value, self.seconds),
            "bandwidth_max": self._peak(bytes_name),
            "iops_max": self._peak(ops_name),
            "small_fraction":
                Near(Fraction(small, ops.value), 0, ops.could_be_zero()) if ops.value else None,
            "bytes_fraction": self._fraction(moved, "bytes"),
            "ops_fraction": self._fraction(ops, "ops"),
            **self._pattern((direction,)),
        }

    def _fraction(self, part, unit):
        """Leaves room for the ratio of either the exact or the rounded totals."""
        whole = self.total(f"read_{unit}", f"write_{unit}")
        if not whole.value:
            return None
        slack = 1 if whole.could_be_zero() else Fraction(whole.slack, whole.value - whole.slack)
        return Near(Fraction(part.value, whole.value), slack, whole.could_be_zero())

    def size_histogram(self, direction):
        """Ops by the upper bound of their bucket."""
        buckets = defaultdict(list)
        for sample, share in self.parts:
            moved, ops = sample.counts[f"{direction}_bytes"], sample.counts[f"{direction}_ops"]
            if ops and share:
                buckets[_bucket(Fraction(moved, ops))].append((sample, share))
        return {upto: _total(parts, [f"{direction}_ops"]) for upto, parts in buckets.items()}

    def by_node(self):
        rows = []
        for node in sorted(self.job.nodes):
            parts = [(sample, share) for sample, share in self.parts if sample.node == node]
            rows.append({"node": node, **{total: _total(parts, names) if parts else None
                                          for total, names in TOTALS.items()}})
        return rows

    def timeline(self, bin_seconds):
        nodes = len(self.job.nodes)
        columns = {total: self._summed(*names) for total, names in TOTALS.items()
                   if total not in ("opens", "closes")}
        for direction in DIRECTIONS:
            # A node without a sample has rate zero, and so can be the least.
            rates = self._per_second(lambda cell: [
                float(cell.get(node, ZERO)[f"{direction}_bytes"]) for node in self.job.nodes])
            for label, pick in (("min", min), ("mean", _mean), ("max", max)):
                columns[f"{direction}_node_{label}"] = [pick(second) for second in rates]
        columns["active"] = [n / nodes for n in self._active(DIRECTIONS, self.replay.threshold)]

        bins = [slice(at, at + bin_seconds) for at in range(0, self.seconds, bin_seconds)]
        observed = [_mean([len(cell) / nodes for cell in self.grid[span]]) for span in bins]
        return {"start": self.job.start, "bin_seconds": bin_seconds, "observed": observed,
                **{name: [_mean(column[span]) if seen else None
                          for span, seen in zip(bins, observed)]
                   for name, column in columns.items()}}
