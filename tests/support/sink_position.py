"""Where a sink stands in the results, as its consumer group keeps it.

Debian 12's client hides the note beside an offset, so these speak Kafka's protocol themselves.
"""

import socket
import struct
import zlib

from confluent_kafka import Consumer, TopicPartition

OFFSET_COMMIT, OFFSET_FETCH = (8, 2), (9, 1)  # with their versions


def group_of(site, sink, path):
    identity = f"{socket.gethostname()} {path.resolve()}"
    return site.topics.name(f"sink.{sink}.{zlib.crc32(identity.encode()):08x}")


def text(value):
    return struct.pack(">h", len(value.encode())) + value.encode()


def ask(site, call, head, tail=b""):
    """About the first partition of the results. Returns that part of the answer."""
    partition = struct.pack(">i", 1) + text(site.topics.name("results")) + struct.pack(">ii", 1, 0)
    request = struct.pack(">hhi", *call, 0) + text("") + head + partition + tail
    host, port = site.topics.address.rsplit(":", 1)
    with socket.create_connection((host, int(port)), timeout=60) as link:
        link.sendall(struct.pack(">i", len(request)) + request)
        with link.makefile("rb") as stream:
            answer = stream.read(*struct.unpack(">i", stream.read(4)))
    assert answer.endswith(b"\0\0"), f"Kafka's error {answer[-2:]}"
    return answer[4 + len(partition):-2]


def fetch(site, group):
    answer = ask(site, OFFSET_FETCH, text(group))
    return {"offset": struct.unpack_from(">q", answer)[0], "note": answer[10:].decode()}


def commit(site, group, position):
    # The real client waits until the group has a coordinator.
    consumer = Consumer({"bootstrap.servers": site.topics.address, "group.id": group})
    consumer.committed([TopicPartition(site.topics.name("results"), 0)], timeout=60)
    consumer.close()
    as_no_member = struct.pack(">i", -1) + text("") + struct.pack(">q", -1)
    ask(site, OFFSET_COMMIT, text(group) + as_no_member,
        struct.pack(">q", position["offset"]) + text(position["note"]))
