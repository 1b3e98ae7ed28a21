"""Logs that lose their tail, as to a power cut or an unclean election, and then grow again.

Each case is a generator. It marks where its logs will be cut, goes on, and yields. The broker is
then killed, its files are cut, and it starts again, once for all cases.
"""

import gzip
import signal

import msgpack
import pytest

import wire
from alerting import AlertTopic, Receiver, alert, changes
from harness import BIN, Broker, Program, json_lines, of_type, query, wait_for
from processing import Site, stored

OFTEN = ("-o", "totals.period=1s")


class Case(Site):
    """One node writes a kilobyte in each second, and a message tells of one second."""

    def __init__(self, iopulse, broker, name):
        super().__init__(iopulse, broker.topics(name))
        self.broker, self.sizes, self.second = broker, {}, 1_700_000_000
        self.reporter = wire.Reporter("n1/test", "work")
        self.printed = iopulse.folder / f"{name}.jsonl"
        self.printing = ("-o", f"json.path={self.printed}", "--records", "totals", *OFTEN)

    def write(self, seconds):
        self.publisher = wire.Publisher(self.topics.address, self.topics.prefix)
        self.second += seconds
        return self.send(self.reporter.message(
            samples=[wire.sample("n1", time - 1, time, write_bytes=1000)],
            progress=wire.progress(time, 1))
            for time in range(self.second - seconds + 1, self.second + 1))

    def mark(self, *topics):
        for topic in topics:
            [log] = (self.broker.folder / "data" / f"{self.topics.name(topic)}-0").glob("*.log")
            self.sizes[log] = log.stat().st_size

    def cut(self):
        for log, size in self.sizes.items():
            assert log.stat().st_size > size
            with log.open("r+b") as file:
                file.truncate(size)
            for index in *log.parent.glob("*index"), *log.parent.glob("*.snapshot"):
                index.unlink()

    def total(self):
        return sum(row["all_write_bytes"] for row in stored(self.db)["totals"]) // 1000

    def printed_totals(self):
        return [record["all"]["write_bytes"] // 1000
                for record in of_type(json_lines(self.printed.read_text()), "totals")]

    def losses(self):
        return [row["summary"]
                for row in query(self.db, "SELECT * FROM alerts WHERE rule = 'messages_lost'")]


def input_that_stays_shorter(site):
    site.write(5)
    site.reporter = wire.Reporter("n1/test", "work", spool=2)
    # A sender that never repeats a message need not number them.
    unnumbered = wire.Reporter("n2/test", "work")
    unnumbered.sequence = -1
    site.send([unnumbered.message(
        samples=[wire.sample("n2", site.second - 1, site.second, write_bytes=1000)])])
    site.write(5).mark("input")
    site.write(10).drain()
    yield
    site.write(3).drain()
    assert site.total() == 24
    assert "lost its tail from offset 11 on" in site.said and "anew" not in site.said
    assert ["lost its tail" in summary for summary in site.losses()] == [True]
    site.write(2).drain()
    assert (site.total(), site.said) == (26, "")


def input_that_outgrows_a_running_processor(site):
    site.write(5).mark("input")
    service = site.write(5).start("--db", site.db, "--instance", "one",
                                  "-o", "run.checkpoint=200ms")
    wait_for(lambda: any(offset == 10 for _, offset, _ in site.checkpoints()), "a checkpoint")
    service.signal(signal.SIGSTOP)
    yield
    site.write(20)
    service.signal(signal.SIGCONT)
    service.wait_to_say("lost its tail from offset 5 on")
    service.stop()
    site.drain("--instance", "one")
    assert site.total() == 30


def input_of_the_archive(site):
    folder = site.iopulse.folder / "archive"
    site.write(5).mark("input")
    site.write(5).drain("-o", f"archive.path={folder}")
    yield
    site.write(8).drain("-o", f"archive.path={folder}")
    lines = b"".join(gzip.decompress(path.read_bytes()) if path.suffix == ".gz"
                     else path.read_bytes() for path in folder.iterdir()).decode()
    assert len(of_type(json_lines(lines), "sample")) == 18


def results(site):
    site.write(5).drain(*site.printing)
    site.mark("results")
    site.write(10).drain(*site.printing)
    before = site.printed_totals()
    yield
    site.write(2).drain(*site.printing)
    assert site.total() == 17
    assert site.printed_totals() == [*before, 16, 17]
    assert len(site.losses()) == 2  # one for each sink


def results_that_outgrow_a_running_sink(site):
    """Other processes' results are put there by hand."""
    def publish(amounts):
        producer = wire.Publisher(site.topics.address, site.topics.prefix).producer
        for amount in amounts:
            producer.produce(site.topics.name("results"), msgpack.packb([1, "totals", "other", {
                "fs": "work", "side": "client", "day": 0, "revision": amount,
                "all": {"write_bytes": 1000 * amount}}]))
        assert producer.flush(60) == 0
    publish(range(1, 4))
    site.mark("results")
    publish(range(4, 7))
    site.printed.touch()
    service = site.start(*site.printing)
    wait_for(lambda: len(site.printed_totals()) == 6, "the first results")
    service.signal(signal.SIGSTOP)
    yield
    publish(range(7, 17))
    service.signal(signal.SIGCONT)
    wait_for(lambda: site.printed_totals()[-1] == 16, "the last result")
    service.stop()
    assert site.printed_totals() == list(range(1, 17))


def state(site):
    site.write(5).drain(*site.printing)
    site.mark("state")
    site.write(5).drain(*site.printing)
    before = site.printed_totals()
    yield
    site.write(2).drain(*site.printing)
    assert (site.total(), site.printed_totals(), site.said) == (12, [*before, 11, 12], "")


def input_and_state_but_not_their_results(site):
    """What the input lost is gone, but its results must not hide those of the new input."""
    site.write(5).drain(*site.printing)
    site.mark("input", "state")
    site.write(20).drain(*site.printing)
    before = site.printed_totals()
    yield
    site.write(2).drain(*site.printing)
    assert (site.total(), site.printed_totals()) == (7, [*before, 6, 7])
    assert ["lost offsets 5 to 24" in summary for summary in site.losses()] == [True]


def alerts(site):
    with Receiver() as receiver:
        topic = AlertTopic(site.iopulse, site.topics).send(alert(1))
        site.mark("alerts")
        service = topic.send(alert(2), alert(3)).start(*receiver.listen().flags)
        receiver.wait_for(3)
        service.signal(signal.SIGSTOP)
        yield
        AlertTopic(site.iopulse, site.topics).send(*map(alert, range(4, 8)))
        service.signal(signal.SIGCONT)
        wait_for(lambda: "a7 firing" in changes(receiver.alerts()), "the last alert")
        service.stop()
        assert [each["id"] for each in receiver.alerts() if each["rule"] != "messages_lost"] == [
            f"a{number}" for number in range(1, 8)]


CASES = [input_that_outgrows_a_running_processor, results_that_outgrow_a_running_sink, alerts,
         input_that_stays_shorter, input_of_the_archive, results, state,
         input_and_state_but_not_their_results]


@pytest.fixture(scope="module")
def after_the_cut(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cut")
    # A broker that was killed can come back only when its old session has run out.
    hasty = ["broker.heartbeat.interval.ms=500", "broker.session.timeout.ms=3000"]
    with Broker(folder / "kafka", hasty) as broker, Program(BIN / "iopulse", folder) as iopulse:
        sites = {case: Case(iopulse, broker, case.__name__) for case in CASES}
        steps = {case: case(site) for case, site in sites.items()}
        try:
            for case in reversed(CASES):
                next(steps[case])
            broker.kill()
            for site in sites.values():
                site.cut()
            broker.start()
            yield steps
        finally:
            for step in steps.values():
                step.close()


@pytest.mark.parametrize("case", CASES)
def test_nothing_is_read_twice_or_passed_over(after_the_cut, case):
    next(after_the_cut[case], None)
