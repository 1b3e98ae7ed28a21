"""Small made-up histories, told as an archive of samples or through the wire."""

import json
from collections import Counter

import wire
from harness import of_type

T0 = 1_700_000_400  # a multiple of ten minutes
MINUTE = 60
MIB = 1 << 20
META = ("stat", "unlink", "getxattr")
ALWAYS = ("read_bytes", "write_bytes", "read_ops", "write_ops", "opens", "closes", *META)


class Scenario:
    """Times are minutes from T0, and amounts are per second."""

    def __init__(self, minutes, nodes=("n1", "n2", "n3", "n4"), targets=(), interval=30, fs="work"):
        self.minutes, self.interval, self.fs = minutes, interval, fs
        self.places = [(node, "client") for node in nodes] + [(t, "server") for t in targets]
        self.jobs, self.efforts, self.silences, self.gauges = [], [], [], []

    def job(self, job, start, end, nodes=("n1",), user="ann", name="solver"):
        self.jobs.append(dict(job=job, start=at(start), end=at(end), nodes=list(nodes), user=user,
                              name=name))
        return self

    def does(self, place, start, end, job=None, **rates):
        self.efforts.append((place, at(start), at(end), job, rates))
        return self

    def writes(self, place, start, end, mib, job=None, latency=None):
        times = {"write_time_us": mib * latency * 1e6} if latency else {}
        return self.does(place, start, end, job, write_bytes=mib * MIB, write_ops=mib, **times)

    def silent(self, place, start, end):
        self.silences.append((place, at(start), at(end)))
        return self

    def gauge(self, target, minute, used):
        self.gauges.append(dict(node=target, time=at(minute), bytes_total=1000, bytes_used=used,
                                bytes_available=1000 - used))
        return self

    def samples(self, place, t0):
        t1 = t0 + self.interval
        if any(p == place and t0 < end and start < t1 for p, start, end in self.silences):
            return {}
        amounts = {None: Counter()}
        for where, start, end, job, rates in self.efforts:
            seconds = min(end, t1) - max(start, t0)
            if where == place and seconds > 0:
                amounts.setdefault(job, Counter()).update(
                    {name: round(rate * seconds) for name, rate in rates.items()})
        return {job: {**dict.fromkeys(ALWAYS, 0), **counts} for job, counts in amounts.items()}

    def ticks(self):
        return range(T0, at(self.minutes), self.interval)

    def lines(self):
        yield from (dict(type="job", partial=False, **job) for job in self.jobs)
        yield from (dict(type="gauge", fs=self.fs, **gauge) for gauge in self.gauges)
        for t0 in self.ticks():
            for place, side in self.places:
                for job, counts in self.samples(place, t0).items():
                    meta = {name: counts.pop(name) for name in META}
                    if "open_time_us" in counts:
                        counts["operation_time_us"] = {"open": counts.pop("open_time_us")}
                    yield dict(type="sample", node=place, fs=self.fs, side=side, job=job, t0=t0,
                               t1=t0 + self.interval, interval=self.interval, meta=meta,
                               metadata_target="MDT" in place, **counts)

    def replay(self, iopulse, *settings, flags=()):
        path = iopulse.folder / "scenario.jsonl"
        path.write_text("".join(json.dumps(line) + "\n" for line in self.lines()))
        options = [word for setting in settings for word in ("-o", setting)]
        return Outcome(iopulse.json("replay", path, *options, *flags))

    def messages(self):
        """As a job feed and an agent for each place would send them."""
        feed = wire.Reporter("feed")
        agents = {place: wire.Reporter(place, self.fs, int(side == "server"))
                  for place, side in self.places}
        for agent in (feed, *agents.values()):
            yield agent.message(progress=wire.progress(T0, self.interval))
        for t0 in self.ticks():
            t1 = t0 + self.interval
            told = [wire.job(job["job"], job["start"], job["end"] if job["end"] <= t1 else None,
                             job["nodes"], None, job["user"])
                    for job in self.jobs if t0 <= job["start"] < t1 or t0 < job["end"] <= t1]
            yield feed.message(jobs=told, progress=wire.progress(t1, self.interval))
            for place, agent in agents.items():
                samples = [wire.sample(place, t0, t1, job, self.interval, 2 * ("MDT" in place),
                                       **counts)
                           for job, counts in self.samples(place, t0).items()]
                yield agent.message(samples=samples, progress=wire.progress(t1, self.interval))


def at(minute):
    return T0 + round(minute * MINUTE)


def minute_of(time):
    return (time - T0) / MINUTE


class Outcome:
    def __init__(self, records):
        self.alerts = [alert for alert in of_type(records, "alert")
                       if alert["rule"] != "node_silent"]
        self.profiles = of_type(records, "profile")
        self.incidents = of_type(records, "incident")

    def fired(self, rule=None):
        return [alert for alert in self.alerts
                if alert["state"] == "firing" and rule in (None, alert["rule"])]

    def warnings(self):
        return [alert["rule"] for alert in self.fired() if alert["severity"] != "info"]

    def changes(self, rule):
        return [(alert["state"], minute_of(alert["time"])) for alert in self.alerts
                if alert["rule"] == rule]

    def flags(self, job):
        return sorted({flag for profile in self.profiles if profile["job"] == job
                       for flag in profile["flags"]})
