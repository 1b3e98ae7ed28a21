"""The rules find what synth planted, and leave its healthy jobs alone."""

from detection import Score


def test_planted_anomalies_are_found_among_healthy_jobs(iopulse):
    score = Score()
    score.add(iopulse, 1, "--lustre", "--nodes", 32)
    assert sum(rule.planted > 0 for name, rule in score.rules.items() if name != "io_bound") == 12
    assert score.streaming + score.rules["io_bound"].planted > 0
    assert score.streaming == 0 or score.rules["io_bound"].unlabelled == []
    missed = [name for name, rule in score.rules.items() for _ in rule.missed]
    assert score.found >= 0.95 * score.planted, missed
    assert score.healthy > 100 and score.warned <= 0.01 * score.healthy
    # Clients and servers see the same incidents.
    assert [alert for rule in score.rules.values() for alert in rule.repeated] == []
