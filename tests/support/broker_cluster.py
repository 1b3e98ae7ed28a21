"""Three real brokers on loopback, each also a controller."""

import secrets
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from harness import Broker, Topics, free_port, wait_for


class BrokerCluster:
    """`brokers` are by their id. A dead one is noticed in three seconds, and not in nine."""

    def __init__(self, folder):
        ports = {number: (free_port(), free_port()) for number in (1, 2, 3)}
        voters = ",".join(f"{number}@127.0.0.1:{own[1]}" for number, own in ports.items())
        self.brokers = {number: Broker(folder / f"broker{number}", [
            f"node.id={number}", f"controller.quorum.voters={voters}",
            f"listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}",
            "offsets.topic.replication.factor=3", "broker.heartbeat.interval.ms=500",
            "broker.session.timeout.ms=3000"], port)
            for number, (port, controller) in ports.items()}
        self.address = ",".join(broker.address for broker in self.brokers.values())
        self.id = f"A{secrets.token_hex(10)}A"

    def topics(self, prefix):
        return Topics(self.address, prefix)

    def partitions(self):
        """By topic and number; none while no broker answers."""
        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        try:
            topics = admin.list_topics(timeout=10).topics
        except KafkaException:
            return {}
        return {(name, number): partition for name, topic in topics.items()
                for number, partition in topic.partitions.items()}

    def wait_for_all_copies(self):
        wait_for(lambda: {len(each.isrs) == len(each.replicas)
                          for each in self.partitions().values()} == {True},
                 "all copies to be in sync", timeout=180)

    def wait_for_all_to_know(self, topic):
        """Each broker learns of a new topic in its own time."""
        for broker in self.brokers.values():
            admin = AdminClient({"bootstrap.servers": broker.address})
            wait_for(lambda: topic in admin.list_topics(timeout=30).topics, topic)

    def each(self, action):
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(action, self.brokers.values()))

    def __enter__(self):
        try:
            self.each(lambda broker: broker.start(KAFKA_CLUSTER_ID=self.id))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.each(Broker.kill)  # the last to stop cleanly would wait for a quorum
