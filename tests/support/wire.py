"""A client of iopulse's topics, written from schemas/README.md and sharing no code with it."""

import zlib

import confluent_kafka as kafka
import msgpack

COUNTERS = """read_bytes write_bytes read_ops write_ops opens closes read_time_us write_time_us
meta_time_us stat setattr create unlink mkdir rmdir rename link lookup readdir sync truncate statfs
getxattr setxattr inode_update""".split()
# An operation's microseconds are counter 32 + its own number.
NUMBERS = {**{name: number for number, name in enumerate(COUNTERS)},
           **{f"{name}_us": 32 + number for number, name in enumerate(COUNTERS)}}
LEVELS = {name: number for number, name in enumerate(
    "bytes_total bytes_used bytes_available files_total files_used".split())}
IDENTITY = {
    "profile": ("cluster", "job", "start", "fs", "side"),
    "run": ("cluster", "job", "start"),
    "load": ("fs", "side", "start"),
    "totals": ("fs", "side", "day"),
    "fullness": ("fs", "start"),
}
CLIENT, SERVER = 0, 1
UP, DOWN, LEAVING = 0, 1, 2


def micros(seconds):
    return None if seconds is None else round(seconds * 1_000_000)


def masked(numbers, values):
    """A mask, and the values in the order of its bits."""
    names = sorted(values, key=numbers.get)
    return [sum(1 << numbers[name] for name in names), [values[name] for name in names]]


def sample(node, t0, t1, job=None, interval=None, flags=0, sizes=None, booted=None, **counters):
    """`sizes` counts requests by direction and upper bound, as in {("write", 4096): 3}."""
    buckets = {(way, upto): 32 * (way == "write") + upto.bit_length() - 1
               for way, upto in sizes or ()}
    return [node, job, micros(t0), micros(t1), micros(interval or t1 - t0), flags,
            *masked(NUMBERS, counters), *(masked(buckets, sizes or {}) if sizes or booted else ()),
            *([micros(booted)] if booted else ())]


def gauge(target, time, flags=0, **levels):
    return [target, micros(time), flags, *masked(LEVELS, levels)]


def job(job_id, start, end=None, nodes=(), cluster="c", user=None, state=None, flags=0, alias=None):
    return [cluster, job_id, micros(start), micros(end), list(nodes), user, None, None, state,
            flags, *([alias] if alias else ())]


def progress(time, interval=60, state=UP, reason=None):
    return [micros(time), micros(interval), state, reason]


class Reporter:
    """Numbers the messages of one sender. Without a file system it is a job feed."""

    def __init__(self, name, fs=None, side=CLIENT, stream=None, spool=1):
        self.name, self.fs, self.side, self.stream, self.spool = name, fs, side, stream, spool
        self.sequence = 0

    def message(self, jobs=(), samples=(), progress=None, last=False, gauges=()):
        self.sequence += 1
        return [1, self.stream, self.name, self.spool, self.sequence, self.fs, self.side,
                list(jobs), list(samples), progress, int(last), *([list(gauges)] if gauges else ())]


class Publisher:
    def __init__(self, brokers, prefix):
        self.topic = f"{prefix}.input"
        self.producer = kafka.Producer({
            "bootstrap.servers": brokers, "partitioner": "murmur2", "enable.idempotence": True,
            "compression.type": "lz4", "message.max.bytes": 4 << 20})
        self.failures = []
        topics = self.producer.list_topics(self.topic, timeout=30).topics
        self.partitions = len(topics[self.topic].partitions)

    def send_bytes(self, value, **where):
        while True:
            try:
                return self.producer.produce(self.topic, value, on_delivery=self._done, **where)
            except BufferError:
                self.producer.poll(0.1)

    def send(self, message, **options):
        value, fs = msgpack.packb(message), message[5]
        if fs is not None:
            self.send_bytes(value, key=fs, **options)
            return
        for partition in range(self.partitions):
            self.send_bytes(value, partition=partition, **options)

    def flush(self):
        if self.producer.flush(60) or self.failures:
            raise RuntimeError(f"not delivered: {self.failures}")

    def _done(self, error, _):
        if error:
            self.failures.append(error)


def read_topic(brokers, topic):
    """Returns all that the topic holds now, in order within each partition."""
    consumer = kafka.Consumer({
        "bootstrap.servers": brokers, "group.id": "wire", "enable.auto.commit": False,
        "enable.partition.eof": True, "fetch.wait.max.ms": 10})
    try:
        unread = set(consumer.list_topics(topic, timeout=30).topics[topic].partitions)
        consumer.assign([kafka.TopicPartition(topic, p, kafka.OFFSET_BEGINNING) for p in unread])
        messages = []
        while unread:
            message = consumer.poll(60)
            if message is None:
                raise TimeoutError(topic)
            if message.error() is None:
                messages.append(message)
            elif message.error().code() == kafka.KafkaError._PARTITION_EOF:
                unread.discard(message.partition())
            else:
                raise kafka.KafkaException(message.error())
        return messages
    finally:
        consumer.close()


class Results:
    """Joins parts, drops repeats and keeps the newest revision of each result."""

    def __init__(self, messages=()):
        self.history = []
        self.latest = {}
        self.repeats = 0
        self.joined = 0
        self._parts = {}
        self._ordinals = {}
        for message in messages:
            self.add(message)

    def add(self, message):
        headers = dict(message.headers() or ())
        value = self._whole(message, headers)
        if value is None or self._is_repeat(message.partition(), headers):
            return
        version, kind, stream, fields = msgpack.unpackb(value)[:4]
        if version != 1 or kind not in IDENTITY:
            return
        self.history.append((kind, stream, fields))
        key = (kind, stream, *(fields[name] for name in IDENTITY[kind]))
        if key not in self.latest or fields["revision"] >= self.latest[key]["revision"]:
            self.latest[key] = fields

    def of(self, kind, **wanted):
        return [fields for key, fields in self.latest.items()
                if key[0] == kind and all(fields[name] == wanted[name] for name in wanted)]

    def _whole(self, message, headers):
        if "part" not in headers:
            return message.value()
        crc, index, count = map(int, headers["part"].split())
        parts = self._parts.setdefault((message.partition(), crc), {})
        parts[index] = message.value()
        if len(parts) < count:
            return None
        del self._parts[message.partition(), crc]
        value = b"".join(parts[i] for i in range(count))
        if zlib.crc32(value) != crc:
            raise ValueError("the parts of a result do not match their checksum")
        self.joined += 1
        return value

    def _is_repeat(self, partition, headers):
        origin, *ordinal = map(int, headers["ordinal"].split())
        if ordinal <= self._ordinals.get((partition, origin), []):
            self.repeats += 1
            return True
        self._ordinals[partition, origin] = ordinal
        return False


def read_results(brokers, prefix):
    return Results(read_topic(brokers, f"{prefix}.results"))
