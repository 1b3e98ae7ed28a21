"""Alerts put on their topic by hand, and the receivers that iopulse sends them to."""

import json
import subprocess
import threading
import time
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import confluent_kafka

from harness import Service, free_port, wait_for

SECRET = "T0/B0/hunter_two"
DIRECT = {"no_proxy": "*"}
NASTY = "<!channel> @here \"q\" =1 a\nb \x1b[2J [x](http://evil.example/y) www.evil.example &"


def alert(number, state="firing", **fields):
    return {"type": "alert", "id": f"a{number}", "rule": "metadata_storm", "state": state,
            "severity": "warning", "time": 1_700_000_000 + number + 500 * (state == "resolved"),
            "since": 1_699_999_000, "revision": 1, "replayed": False, "fs": "work",
            "job": str(number), "user": "ada", "value": 9000, "threshold": 5000,
            "summary": f"job {number} storms", "advice": "Open fewer files.", **fields}


def changes(alerts):
    return [f"{each['id']} {each['state']}" for each in alerts]


class AlertTopic:
    def __init__(self, iopulse, topics):
        self.iopulse, self.flags, self.name = iopulse, topics.flags, topics.name("alerts")
        iopulse.run("topics", "create", *topics.flags, "--partitions", 1)
        self.producer = confluent_kafka.Producer({"bootstrap.servers": topics.address,
                                                  "enable.idempotence": True})

    def send(self, *alerts):
        for each in alerts:
            self.producer.produce(self.name, json.dumps(each) if isinstance(each, dict) else each)
        assert self.producer.flush(60) == 0
        return self

    def start(self, *options):
        return self.iopulse.start("run", *self.flags, "--instance", "one", *options, env=DIRECT)

    def drain(self, *options, check=True):
        return self.iopulse.run("run", *self.flags, "--instance", "one", "--until-end", *options,
                                env=DIRECT, check=check)


class Receiver:
    """A webhook's other end. `answer` gives the status, headers and text for a body."""

    def __init__(self, suffix=""):
        self.tries, self.posts, self.path = [], [], f"/{SECRET}{suffix}"
        self.answer = lambda body: (200, {}, "ok")
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler(),
                                          bind_and_activate=False)
        self.server.server_bind()  # the port is ours, and refuses connections until `listen`
        self.url = f"http://127.0.0.1:{self.server.server_address[1]}/{SECRET}"
        self.flags = ["-o", f"webhook.url={self.url}", "-o", "webhook.interval=0s"]
        self.thread = threading.Thread(target=self.server.serve_forever, args=(0.02,))

    def _handler(receiver):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                receiver.tries.append(time.monotonic())
                known = self.path == receiver.path
                status, headers, text = receiver.answer(body) if known else (404, {}, self.path)
                if status == 200:
                    receiver.posts.append(body)
                if status:
                    self.send_response(status)
                    for name, value in {**headers, "Content-Length": len(text)}.items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(text.encode())

            def log_message(self, *_):
                pass
        return Handler

    def listen(self):
        self.server.server_activate()
        self.thread.start()
        return self

    def alerts(self):
        return [each for post in self.posts for each in post["alerts"]]

    def wait_for(self, count):
        wait_for(lambda: len(self.alerts()) >= count, f"{count} alerts at the webhook")
        return changes(self.alerts())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.thread.is_alive():
            self.server.shutdown()
        self.server.server_close()


class Alertmanager:
    """The real one, on loopback and without a cluster. It notifies `receiver`, if there is one."""

    def __init__(self, folder, receiver=None):
        self.folder, self.port, self.service = folder / "alertmanager", free_port(), None
        self.flags = ["-o", f"alertmanager.url=http://127.0.0.1:{self.port}/"]
        self.folder.mkdir()
        hooks = [{"url": receiver.url, "send_resolved": True}] if receiver else []
        (self.folder / "config.yml").write_text(json.dumps({
            "route": {"receiver": "test", "group_by": ["..."], "group_wait": "0s",
                      "group_interval": "200ms"},
            "receivers": [{"name": "test", "webhook_configs": hooks}]}))

    def start(self):
        self.service = Service([
            "prometheus-alertmanager", f"--config.file={self.folder}/config.yml",
            f"--storage.path={self.folder}", f"--web.listen-address=127.0.0.1:{self.port}",
            "--cluster.listen-address="], self.folder / "log", DIRECT)
        wait_for(self._is_ready, "Alertmanager to start")
        return self

    def _is_ready(self):
        assert self.service.process.poll() is None, self.service.stderr()
        try:
            return self.active() is not None
        except (OSError, HTTPException):
            return False

    def active(self):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=30)
        try:
            connection.request("GET", "/api/v2/alerts")
            return {each["labels"]["alert_id"]: each
                    for each in json.load(connection.getresponse())}
        finally:
            connection.close()

    def wait_for(self, *ids):
        wait_for(lambda: set(self.active()) == set(ids), f"Alertmanager to have {ids}")
        return self.active()

    def stop(self):
        self.service.kill()
        self.service = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.service:
            self.stop()


def kcat(topics):
    """The keys and values in the alerts topic."""
    done = subprocess.run(["kcat", "-F", "/dev/null", "-b", topics.address, "-C", "-e", "-q", "-t",
                           topics.name("alerts"), "-f", r"%k\t%s\n"],
                          capture_output=True, check=True, text=True, timeout=60)
    return [(key, json.loads(value))
            for key, value in (line.split("\t") for line in done.stdout.splitlines())]
