"""`iopulse run` on what a machine of 100,000 nodes publishes to a real Kafka."""

import math
import statistics
import subprocess

import confluent_kafka as kafka
import msgpack
from harness import Program, wait_for
from measuring import KAFKA_PACKAGES, Row, cpu_seconds, in_turns, measure
from processing import Site

PACKAGES = KAFKA_PACKAGES
NODES, JOBS, WIDEST, NARROW, BATCH = 100_000, 10_000, 50_000, 500, 500


class Machine:
    """Topics of their own, for peers/machine.c to fill."""

    def __init__(self, iopulse, topics, generator, ticks, file_systems=1, nodes=NODES, jobs=JOBS,
                 widest=WIDEST, batch=1, shuffles=False):
        self.site = Site(iopulse, topics, file_systems, timed=True)
        self.input, self.samples = [topics.address, topics.name("input")], nodes * ticks
        self.command = [generator, *self.input,
                        *map(str, [file_systems, nodes, jobs, widest, batch, int(shuffles), ticks])]

    def publish(self):
        self.written = int(subprocess.check_output(self.command))
        return self

    def process(self):
        """From the start of the input to a checkpoint at its end."""
        site = self.site
        cost = measure(site.iopulse.command("run", *site.topics.flags, "--until-end",
                                            "--format", "none"))
        assert self.last_totals()["all"]["write_bytes"] == self.written
        self.delete("state", "results", "alerts")
        return cost

    def last_totals(self):
        """From the end backward, because the results are many."""
        topics, head = self.site.topics, b"\x94\x01" + msgpack.packb("totals")
        consumer = kafka.Consumer({"bootstrap.servers": topics.address, "group.id": "bench"})
        place = kafka.TopicPartition(topics.name("results"), 0)
        place.offset, found = consumer.get_watermark_offsets(place, 30)[1], []
        while place.offset > 0 and not found:
            count = min(place.offset, 10_000)
            place.offset -= count
            consumer.assign([place])
            found = [message.value() for message in consumer.consume(count, 60)
                     if message.value().startswith(head)]
        consumer.close()
        return msgpack.unpackb(found[-1])[3]

    def delete(self, *topics):
        for topic in topics:
            self.site.ask(self.site.admin.delete_topics, self.site.topics.name(topic))

    def follow(self, processes):
        """The CPU seconds of each of so many processes, which run while the input is published."""
        site = self.site
        services = [site.start("--format", "none") for _ in range(processes)]

        def have_joined():
            groups = site.admin.list_groups(f"{site.topics.prefix}.processors", timeout=30)
            return any(group.state == "Stable" and len(group.members) == processes
                       for group in groups)
        wait_for(have_joined, "the processes to divide the partitions")
        self.publish()
        wait_for(lambda: not any(row["lag"] for row in site.status()), "the lag to go", 600)
        seconds = [cpu_seconds(service.process.pid) for service in services]
        for service in services:
            service.stop()
        return seconds


def throughput(work, machine, consumer, rounds, target):
    costs = in_turns({"iopulse": machine.process, "bare": [consumer, *machine.input]}, rounds)
    own, bare = (machine.samples / cost.cpu for cost in costs.values())
    yield Row(f"processor, {work} per CPU-second", f"{own:,.0f}", f"only reading: {bare:,.0f}",
              own / bare, f"{target:,}", own >= target)
    peak = costs["iopulse"].peak
    yield Row("  peak memory", f"{peak:.0f} MiB", f"only reading: {costs['bare'].peak:.0f} MiB",
              peak / costs["bare"].peak, "under 1 GiB", peak < 1024)


def width(wide, narrow, rounds):
    costs = in_turns({"wide": wide.process, "narrow": narrow.process}, rounds)
    own, peer = (cost.cpu / wide.samples * 1e9 for cost in costs.values())
    bound = math.log(WIDEST) / math.log(NARROW)
    return Row(f"processor, a sample of one job on {WIDEST:,} nodes", f"{own:.0f} ns",
               f"jobs on {NARROW}: {peer:.0f} ns", own / peer,
               f"at most {bound:.2f}, as the logarithms", own / peer <= bound)


def halves(machine, rounds):
    turns = [[max(machine(f"{processes}-in-{turn}", 6, file_systems=2).follow(processes))
              for processes in (1, 2)] for turn in range(rounds)]
    alone, busier = map(statistics.median, zip(*turns))
    return Row("the busier of two processors, on two file systems", f"{busier:.2f} s of CPU",
               f"one: {alone:.2f} s", busier / alone, "about half: at most 0.6",
               busier / alone <= 0.6)


def run(bench):
    generator, consumer = (bench.compile(name, "rdkafka") for name in ("machine", "bare_consumer"))
    rounds = bench.rounds(3)
    with bench.broker() as broker, Program(bench.iopulse, bench.folder) as iopulse:
        def machine(name, ticks, **shape):
            return Machine(iopulse, broker.topics(name), generator, bench.scaled(ticks), **shape)
        for work, name, ticks, target, shape in (
                ("one-sample messages", "single", 24, 300_000, {}),
                ("the same in random order,", "shuffled", 24, 300_000, {"shuffles": True}),
                ("batched samples", "batched", 48, 800_000, {"batch": BATCH})):
            yield from throughput(work, machine(name, ticks, **shape).publish(), consumer, rounds,
                                  target)
        yield width(*(machine(f"width-{nodes}", 60, nodes=WIDEST, jobs=WIDEST // nodes,
                              widest=nodes, batch=BATCH).publish() for nodes in (WIDEST, NARROW)),
                    rounds)
        yield halves(machine, rounds)
