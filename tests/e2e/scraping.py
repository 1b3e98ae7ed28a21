"""The page /metrics, and a real Prometheus that scrapes it."""

import json
import re
import subprocess
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

from harness import Program, free_port, wait_for


def fetch(port, path, method="GET"):
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request(method, path)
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
