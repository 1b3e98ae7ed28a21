"""Jobs of a known shape get the criteria that describe that shape.

The first three have the duration, I/O nodes and rough rates of JUGENE jobs whose intensity,
burstiness and parallel intensity are published, to two decimals. Those were sampled every 120 s.
"""

from itertools import accumulate

import pytest

from archives import MIB, one_job
from reference import Near, mismatches


def profile_of(iopulse, folder, archive):
    records = iopulse.json("replay", *archive.write(folder))
    [profile] = [record for record in records if record["type"] == "profile"]
    return profile


def published(**values):
    return {name: Near(value, 0.01) for name, value in values.items()}


def test_job_that_reads_on_all_nodes_all_the_time(iopulse, tmp_path):
    # Table 4.18: 1.2 GiB/s of reads, and about 120 B/s of writes.
    archive = one_job(32, 3878, 120, lambda node, second: (39 * MIB, 4))
    expected = {**published(intensity=1, parallel=1),
                "read": published(intensity=1, burstiness=0, parallel=1),
                "write": published(intensity=0, burstiness=1, parallel=0)}
    assert mismatches(expected, profile_of(iopulse, tmp_path, archive)) == []


def test_job_that_writes_in_bursts_from_one_node_at_a_time(iopulse, tmp_path):
    # Table 4.22: one short read, and 1.5 TiB written. Here that is 26 bursts of 720 s, each
    # followed by an idle run.
    def rates(node, second):
        burst, phase = divmod(second, 3120)
        reads = node == 0 and second < 120
        writes = burst < 26 and phase < 720 and node == burst % 8
        return 218 * MIB * reads, 85 * MIB * writes

    expected = {**published(intensity=0.23, parallel=0),
                "read": published(intensity=0, burstiness=1, parallel=0),
                "write": {**published(intensity=0.23, burstiness=0.71, parallel=0), "bursts": 26}}
    assert mismatches(expected, profile_of(iopulse, tmp_path, one_job(8, 82349, 120, rates))) == []


def test_job_that_reads_and_writes_on_all_nodes_all_the_time(iopulse, tmp_path):
    # Table 4.34: about 305 MiB/s each way.
    archive = one_job(16, 4471, 120, lambda node, second: (19 * MIB, 19 * MIB))
    expected = {**published(intensity=1, parallel=1),
                "read": published(intensity=1, burstiness=0, parallel=1),
                "write": published(intensity=1, burstiness=0, parallel=1)}
    assert mismatches(expected, profile_of(iopulse, tmp_path, archive)) == []


def writer(starts, interval=10):
    """Two nodes that write for 40 s from each start."""
    busy = {start + second for start in starts for second in range(40)}
    return one_job(2, max(starts) + 300, interval,
                   lambda node, second: (0, 50 * MIB * (second in busy)))


@pytest.mark.parametrize("period, interval, bursts", [
    (600, 10, 12),
    (600, 10, 3),    # the fewest that show a period
    (610, 30, 12),   # not a multiple of the interval, so the bursts seem to jitter
    (300, 10, 100),  # more intervals than the timeline has bins
])
def test_checkpointer_has_its_period(iopulse, tmp_path, period, interval, bursts):
    archive = writer([200 + period * burst for burst in range(bursts)], interval)
    profile = profile_of(iopulse, tmp_path, archive)
    for pattern in (profile, profile["write"]):
        assert pattern["bursts"] == bursts
        assert pattern["period"] == pytest.approx(period, abs=interval)
        assert 0.5 < pattern["period_confidence"] <= 1
    assert profile["read"]["period"] is None


def test_streamer_has_no_period(iopulse, tmp_path):
    archive = one_job(2, 7200, 10, lambda node, second: (0, 50 * MIB))
    profile = profile_of(iopulse, tmp_path, archive)
    assert (profile["bursts"], profile["period"], profile["write"]["period"]) == (1, None, None)


@pytest.mark.parametrize("waits", [
    pytest.param([200, 130, 910, 340, 2170, 70, 1490, 560, 3010, 230], id="irregular"),
    pytest.param([200, 600], id="only-two"),
])
def test_bursts_that_do_not_recur_have_no_period(iopulse, tmp_path, waits):
    profile = profile_of(iopulse, tmp_path, writer(list(accumulate(waits))))
    assert profile["bursts"] == len(waits)
    assert (profile["period"], profile["write"]["period"]) == (None, None)
