"""The page /metrics, and a real Prometheus that scrapes it."""

import json
import re
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from time import time as now
from urllib.parse import urlencode

import msgpack

import wire
from harness import Program, free_port, wait_for

TOKEN = "0123456789abcdef"
NASTY = b'a"b\\c\nd=\x1b[2J\xff\xc3\xa9\\xff'


def send_busy_minutes(site):
    """Job n writes n MB/s to one target. One server falls silent, and one sample is late."""
    end = int(now()) // 60 * 60
    jobs = [wire.job(str(n), end - 900, user=f"u{n}") for n in range(1, 41)]
    jobs[-1][5] = "NASTY".ljust(len(NASTY))
    server, silent = (wire.Reporter(f"{node}/lustre", "work", wire.SERVER) for node in ("a", "b"))
    site.publisher.send_bytes(
        msgpack.packb(wire.Reporter("feed").message(jobs)).replace(jobs[-1][5].encode(), NASTY),
        timestamp=1000 * (end - 900))
    site.send([(end - 900, silent.message(progress=wire.progress(end - 900)))])
    site.publisher.send_bytes(b"nonsense", timestamp=1000 * (end - 900))
    for time in range(end - 840, end + 1, 60):
        samples = [wire.sample("OST0", time - 60, time, str(n), write_bytes=n * 60_000_000,
                               write_ops=60, write_time_us=120_000, create=120)
                   for n in range(1, 41)]
        late = [wire.sample("OST1", end - 900, end - 840, write_bytes=1)] * (time == end)
        full = wire.gauge("OST0", time, bytes_total=1000, bytes_used=600, bytes_available=200)
        site.send([(time, server.message(samples=samples + late, gauges=[full],
                                         progress=wire.progress(time)))])
    site.send([(end, server.message(progress=wire.progress(end + 1)))])
    return end


@contextmanager
def slow_connections(port):
    """More than a server takes at once, each with half of a request. They come in groups, and
    the answer to a whole request shows that the server has taken those before it."""
    with ExitStack() as stack:
        for number in range(600):
            slow = stack.enter_context(socket.create_connection(("127.0.0.1", port), 30))
            slow.sendall(b"GET / HTTP/1.1\r\nHost: ")
            assert number % 50 or fetch(port, "/none", timeout=20)[0] in (401, 404)
        yield


def fetch(port, path, method="GET", token=TOKEN, timeout=30):
    connection = HTTPConnection("127.0.0.1", port, timeout=timeout)
    try:
        connection.request(method, path, headers={"Authorization": "Bearer " + token})
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
    except ConnectionError:
        return None, ""
    finally:
        connection.close()


class Metrics:
    def __init__(self):
        self.port = free_port()
        self.flag = f"-oprometheus.listen=127.0.0.1:{self.port}"
        self.token_file = tempfile.NamedTemporaryFile(buffering=0)
        self.token_file.write(TOKEN.encode())
        self.flags = [self.flag, f"-oprometheus.token_file={self.token_file.name}"]
        self.text = ""

    def scrape(self):
        self.text = fetch(self.port, "/metrics")[1]
        return self

    def values(self, name, **labels):
        return [float(value) for found, value in
                re.findall(rf"^iopulse_{name}{{(.*)}} (\S+)$", self.text, re.M)
                if all(f'{label}="{text}"' in found for label, text in labels.items())]

    def wait_for(self, name, **labels):
        return wait_for(lambda: self.scrape().values(name, **labels), name)

    def lint(self):
        done = subprocess.run(["promtool", "check", "metrics"], input=self.text, text=True,
                              capture_output=True)
        assert (done.returncode, done.stdout + done.stderr) == (0, "")


class Prometheus(Program):
    def __init__(self, folder, *pages):
        super().__init__(Path("prometheus"), folder)
        self.port = free_port()
        (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [{
            "job_name": "iopulse", "scrape_interval": "1s",
            "authorization": {"credentials_file": pages[0].token_file.name},
            "static_configs": [{"targets": [f"127.0.0.1:{page.port}" for page in pages]}]}]}))
        self.start(f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/tsdb",
                   f"--web.listen-address=127.0.0.1:{self.port}")

    def ask(self, path, parameters):
        """None while it is starting."""
        status, text = fetch(self.port, f"/api/v1/{path}?{urlencode(parameters)}")
        assert status in (None, 200, 503), text
        return json.loads(text)["data"] if status == 200 else None

    def query(self, expression):
        answer = self.ask("query", {"query": expression})
        return answer and answer["result"]
