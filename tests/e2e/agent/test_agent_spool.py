"""The spool: torn, damaged and full, and a topic that goes away under it."""

import signal
import struct

import confluent_kafka
import msgpack
import pytest
from confluent_kafka.admin import AdminClient, ConfigResource

from fake_node import SECTOR, FakeNode, Inbox, stored_jobs, stored_totals
from harness import free_port, wait_for

HEADER = struct.Struct("<4sIIIQQ")


@pytest.fixture
def nowhere():
    return ["--brokers", f"127.0.0.1:{free_port()}"]


def records(node):
    """(start, end, bytes written by its samples) of each record in the spool's first file."""
    data, found, at = (node.state_dir / "spool.0").read_bytes(), [], 0
    while data[at:at + 4] == b"iops":
        end = at + HEADER.size + HEADER.unpack_from(data, at)[3]
        parcels = msgpack.Unpacker()
        parcels.feed(data[at + HEADER.size:end])
        messages = [msgpack.unpackb(value) for value in list(parcels)[1:-2:2]]
        found.append((at, end, sum(sample[7][1] for message in messages for sample in message[8])))
        at = (end + 7) // 8 * 8
    return found


def spool_and_kill(node, nowhere, amounts):
    """Leaves each amount in a record of its own, and returns where they are."""
    service = node.start(*nowhere, interval="1h")
    node.notify("start", "--job", "first")
    for sectors in amounts:
        node.write(sectors)
        node.notify("start", "--job", sectors)
    wait_for(lambda: sum(size for *_, size in records(node)) == node.written["local"], "the spool")
    service.kill()
    return [(start, end) for start, end, size in records(node) if size]


def drain(node, inbox):
    service = node.start(*inbox.flags)
    node.write(50000)
    wait_for(lambda: inbox.written()["local"] >= 50000 * SECTOR, "the spool to drain")
    service.stop()
    return service.stderr(), stored_totals(inbox.process())


@pytest.mark.parametrize("tear", ["in the header", "in the body", "the file ends"])
def test_a_torn_record_loses_nothing(agent, iopulse, kafka, nowhere, tear):
    node = FakeNode(agent)
    start, end = spool_and_kill(node, nowhere, [1, 20, 300])[-1]
    path = node.state_dir / "spool.0"
    data = path.read_bytes()
    kept = data[:start + 10 if tear == "in the header" else (start + end) // 2]
    path.write_bytes(kept if tear == "the file ends" else kept.ljust(len(data), b"\0"))
    with Inbox(iopulse, kafka) as inbox:
        said, totals = drain(node, inbox)
    assert totals == node.written and "damaged" not in said


def test_a_damaged_record_costs_only_its_own_bytes_and_is_reported(agent, iopulse, kafka, nowhere):
    node = FakeNode(agent)
    start, end = spool_and_kill(node, nowhere, [1, 20, 300])[1]
    path = node.state_dir / "spool.0"
    data = bytearray(path.read_bytes())
    data[(start + end) // 2] ^= 1
    path.write_bytes(data)
    with Inbox(iopulse, kafka) as inbox:
        said, totals = drain(node, inbox)
    assert totals == {"local": node.written["local"] - 20 * SECTOR}
    assert "1 damaged record" in said


def test_a_full_spool_keeps_its_limit_and_costs_only_resolution(agent, iopulse, kafka):
    node = FakeNode(agent)
    service = node.start(*kafka.flags, "--spool-limit", "8KiB", interval="10ms")
    node.notify("start", "--job", 1)
    node.write(9)
    service.wait_to_say("spool: it is full at 8")
    node.write(200)
    service.wait_to_say("there is no topic")
    assert sum(path.stat().st_size for path in node.state_dir.glob("spool.*")) <= 8192
    with Inbox(iopulse, kafka) as inbox:
        inbox.wait_for_bytes(node)
        service.wait_to_say("spool: working again")
        node.notify("end", "--job", 1)
        service.stop()
        db = inbox.process()
    assert (stored_jobs(db), stored_totals(db)) == ({("1", "local"): 209 * SECTOR}, node.written)


def test_a_stop_with_a_full_spool_loses_no_byte_and_no_event(agent, iopulse, kafka):
    node = FakeNode(agent)
    service = node.start(*kafka.flags, "--spool-limit", "4KiB", interval="10ms")
    service.wait_to_say("spool: it is full")
    node.write(9)
    node.notify("start", "--job", 1)
    node.notify("start", "--job", 2)
    service.stop()
    with Inbox(iopulse, kafka) as inbox:
        assert drain(node, inbox)[1] == node.written
        assert [job[1] for message in inbox.read() for job in message.jobs
                if message.partition == 0] == ["1", "2"]


@pytest.mark.parametrize("frozen", [False, True])
def test_goes_on_when_the_topic_is_made_again(agent, iopulse, kafka, frozen):
    """A frozen agent never sees the gap, only a broker that has forgotten its producer."""
    node = FakeNode(agent, gpfs=["home", "scratch"])
    with Inbox(iopulse, kafka, partitions=4) as inbox:
        service = node.start(*kafka.flags)
        inbox.wait_for_baselines(node)
    if frozen:
        service.signal(signal.SIGSTOP)
    admin = AdminClient({"bootstrap.servers": kafka.address})
    names = [name for name in admin.list_topics().topics if name.startswith(kafka.name(""))]
    for deletion in admin.delete_topics(names).values():
        deletion.result()
    if not frozen:
        service.wait_to_say(f"cannot write to {kafka.name('input')}")
    for fs in node.counters:
        node.write(77, fs)
    with Inbox(iopulse, kafka, partitions=4 if frozen else 1) as inbox:
        service.signal(signal.SIGCONT)
        inbox.wait_for_bytes(node)
        service.stop()
        assert stored_totals(inbox.process()) == node.written


def allow(kafka, size):
    """A message that the broker refuses is fatal to a producer that must leave no gaps."""
    admin = AdminClient({"bootstrap.servers": kafka.address})
    settings = {"max.message.bytes": str(size), "message.timestamp.type": "LogAppendTime"}
    topic = ConfigResource("topic", kafka.name("input"), settings)
    admin.alter_configs([topic])[topic].result()


def test_a_machine_that_is_resumed_from_a_snapshot_is_heard_again(agent, iopulse, kafka):
    """As then, the agent's next numbers have been used, and its producer is refused."""
    node = FakeNode(agent)
    with Inbox(iopulse, kafka, partitions=1) as inbox:
        service = node.start(*kafka.flags)
        inbox.wait_for_baselines(node)
        used = msgpack.unpackb(next(each for each in inbox.messages if each.fs).value)
        used[4] += 10**6
        producer = confluent_kafka.Producer({"bootstrap.servers": kafka.address})
        producer.produce(kafka.name("input"), msgpack.packb(used))
        assert producer.flush(60) == 0
        allow(kafka, 64)
        service.wait_to_say(f"cannot write to {kafka.name('input')}")
        allow(kafka, 1 << 20)
        service.wait_to_say("kafka: working again")
        node.write(9)
        inbox.wait_for_bytes(node)
        service.stop()
        assert stored_totals(inbox.process()) == node.written


def test_a_producer_that_fails_for_good_is_replaced(agent, iopulse, kafka):
    node = FakeNode(agent)
    with Inbox(iopulse, kafka) as inbox:
        service = node.start(*kafka.flags)
        inbox.wait_for_baselines(node)
        node.write(9)
        allow(kafka, 64)
        service.wait_to_say(f"cannot write to {kafka.name('input')}")
        node.write(200)
        allow(kafka, 1 << 20)
        inbox.wait_for_bytes(node)
        service.stop()
        assert stored_totals(inbox.process()) == node.written
    assert "too large" in service.stderr() and "kafka: working again" in service.stderr()
