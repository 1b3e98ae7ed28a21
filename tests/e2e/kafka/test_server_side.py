"""Samples of a file system's servers, published and read back by the Python client."""

import math

import wire
from archives import MIB, MIDNIGHT
from processing import Site
from reference import mismatches

OSTS = ("ost0", "ost1", "ost2", "ost3")
METADATA_TARGET = 2

# The MiB that job 7 writes to each target in each span of 10 s. The threshold is 1 MiB/s for the
# job, and a quarter of that for a target.
WRITES = [(6, 6, 1, 0),  # busy, though no target is above 1 MiB/s; two are active
          (5, 0, 0, 0),  # not busy
          (10, 10, 10, 10),  # busy; four are active
          (0, 0, 0, 0)]


def data(target, t0, job=None, read=0, write=0):
    return wire.sample(target, t0, t0 + 10, job, read_bytes=read * MIB, read_ops=read,
                       read_time_us=read * 5000, write_bytes=write * MIB, write_ops=write,
                       write_time_us=write * 2000)


def messages():
    feed, client = wire.Reporter("feed"), wire.Reporter("n0", "work")
    oss, mds = (wire.Reporter(name, "work", wire.SERVER) for name in ("oss", "mds"))
    yield feed.message([wire.job("7", MIDNIGHT, MIDNIGHT + 40, ["n0"], user="ada")],
                       progress=wire.progress(MIDNIGHT + 40, 10))
    for reporter in (client, oss, mds):
        yield reporter.message(progress=wire.progress(MIDNIGHT, 10))
    for step, amounts in enumerate(WRITES):
        t0 = MIDNIGHT + 10 * step
        done = wire.progress(t0 + 10, 10)
        samples = [data(target, t0) for target in OSTS]
        samples += [data(target, t0, "7", write=mib) for target, mib in zip(OSTS, amounts) if mib]
        samples += [data("ost3", t0, "rsync.0", read=20), data("ost2", t0, "99", read=2)] * (
            step == 1)
        yield oss.message(samples=samples, progress=done)
        yield mds.message(samples=[wire.sample("mdt0", t0, t0 + 10, "7", flags=METADATA_TARGET,
                                               create=25, meta_time_us=12_500)], progress=done)
        yield client.message(samples=[wire.sample("n0", t0, t0 + 10, write_bytes=1000)],
                             progress=done)


def test_worked_case(iopulse, kafka):
    site = Site(iopulse, kafka, partitions=3).send(messages())
    site.drain("-o", "load.interval=20s")
    results = site.results()

    [profile] = results.of("profile", side="server")
    pattern = {"intensity": 0.5, "burstiness": 1 - math.tanh(1), "parallel": 2 / 3, "bursts": 2}
    assert mismatches({
        "job": "7", "user": "ada", "final": True, "observed": 1.0, "meta_ops": 100, "opens": None,
        "meta": {"create": 100}, "latency": {"read": None, "write": 0.002, "meta": 0.0005},
        "coverage": {"bytes": 58 / 80}, "read": {"bytes": 0}, **pattern,
        "write": {"bytes": 58 * MIB, "ops": 58, "bandwidth_avg": 58 * MIB / 40,
                  "bandwidth_max": 4.0 * MIB, **pattern},
        "by_node": [{"node": "mdt0", "meta_ops": 100}, *(
            {"node": target, "write_bytes": mib * MIB}
            for target, mib in zip(OSTS, (21, 16, 11, 10)))]}, profile) == []

    [load] = results.of("load", side="server", start=MIDNIGHT)
    assert mismatches({
        "heard": 1.0, "latency": {"read": 0.005, "write": 0.002, "meta": 0.0005},
        "rate": {"read_bytes": 22 * MIB / 20, "write_bytes": 18 * MIB / 20, "meta_ops": 2.5},
        "targets": [{"target": "mdt0", "rate": {"meta_ops": 2.5}}, *(
            {"target": target, "rate": {"read_ops": read / 20, "write_ops": write / 20}}
            for target, read, write in zip(OSTS, (0, 0, 2, 20), (11, 6, 1, 0)))],
        "jobs": [{"job": "7", "write_bytes": 18 * MIB, "meta": {"create": 50}}],
        "users": [{"user": "0", "read_bytes": 20 * MIB}, {"user": "ada", "write_bytes": 18 * MIB}],
        "unknown_ids": [{"job": "rsync.0", "read_bytes": 20 * MIB, "rank_bytes": 1},
                        {"job": "99", "read_bytes": 2 * MIB, "rank_bytes": 2}]}, load) == []

    [totals] = results.of("totals", side="server")
    assert mismatches({"all": {"read_bytes": 22 * MIB, "write_bytes": 58 * MIB},
                       "unattributed": {"read_bytes": 22 * MIB, "write_bytes": 0}}, totals) == []
    assert results.of("totals", side="client")[0]["all"]["write_bytes"] == 4000
    assert results.of("profile", side="client")[0]["write"]["bytes"] == 4000
