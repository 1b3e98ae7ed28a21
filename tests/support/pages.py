"""A small day with known answers to an administrator's questions, and ways to see its pages."""

import json
import re
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from html import unescape
from html.parser import HTMLParser

from harness import free_port
from scenario import Scenario

MIDNIGHT = 1709510400  # 2024-03-04 UTC
MINUTE, HOUR, MIB = 60, 3600, 1 << 20
HOSTILE = "<img src=x onerror=alert(1)></td>\"'&amp;<script>alert(2)</script>"
SILENT = (4 * HOUR, 5 * HOUR)  # no node is read; the hour before it is idle from 03:30

# id: user, name, node, start, end, and each second's bytes read and written, requests and opens
JOBS = {
    "101": ("ada", "climate", "n1", 0, 2 * HOUR, (2 * MIB, 64 * MIB, 8, 0)),
    "102": ("bob", HOSTILE, "n2", HOUR, 2 * HOUR, (0, 6 * MIB, 3000, 0)),
    "103": ("cy", "restart", "n3", 3 * HOUR + 10 * MINUTE, 3 * HOUR + 14 * MINUTE,
            (950 * MIB, 0, 100, 0)),
    "104": ("dee", "100%_conda", "n1", 7 * HOUR, 8 * HOUR, (0, 0, 0, 5000)),
    "105": ("ada", "climate", "n2", 6 * HOUR, 8 * HOUR, (0, 30 * MIB, 4, 1)),
    "106": ("eve", "idle", "n3", 6 * HOUR, 7 * HOUR, (0, 0, 0, 0)),
}


def reading(node, when):
    read, written, requests, opens = (
        sum(rates[i] * max(0, min(when, end) - start)
            for _, _, host, start, end, rates in JOBS.values() if host == node) for i in range(4))
    return (f"_fs_io_s_ _n_ 10.0.0.{node[1]} _nn_ {node} _rc_ 0 _t_ {MIDNIGHT + when} _tu_ 0 "
            f"_cl_ c _fs_ scratch _d_ 4 _br_ {read} _bw_ {written} _oc_ {opens} _cc_ {opens} "
            f"_rdc_ 0 _wc_ {requests} _dir_ 0 _iu_ 0\n")


def store_day(iopulse, db):
    log, table = iopulse.folder / "mmpmon.log", iopulse.folder / "sacct.txt"
    log.write_text("".join(reading(node, when) for when in range(0, 8 * HOUR + 1, MINUTE)
                           for node in ("n1", "n2", "n3") if not SILENT[0] < when < SILENT[1]))
    table.write_text("JobID|User|Account|JobName|Start|End|State|NodeList\n" + "".join(
        f"{job}|{user}|lab-{user}|{name}|{MIDNIGHT + start}|{MIDNIGHT + end}|COMPLETED|{node}\n"
        for job, (user, name, node, start, end, _) in JOBS.items()))
    iopulse.run("replay", log, "--jobs", table, "--db", db, "--max-gap", "10m", "--timezone", "UTC")
    return db


def store_incident(iopulse, db):
    """Job 9 storms from minute 40 to 50, and job 1 loses 120 s to it. Returns the incident."""
    scenario = Scenario(80, ["n1", "n2"]).job("1", 0, 80).job("9", 30, 60, ["n2"], HOSTILE)
    scenario.writes("n1", 0, 80, 10, None, 0.003).does("n1", 40, 50, write_time_us=200_000)
    (incident,) = scenario.does("n2", 40, 50, stat=5000).replay(iopulse).incidents
    scenario.replay(iopulse, flags=("--db", db))
    return incident


def make_live(database, age):
    """As if the load had come live until `age` seconds ago."""
    (newest,) = database.rows('SELECT max("end") AS time FROM load')
    shift = time.time() - age - newest["time"]
    database.run(f"UPDATE load SET stream = 'live-1', start = start + {shift},"
                 f' "end" = "end" + {shift}')


def words_of(page):
    """The text of a page, without its style and tags."""
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page)).split())


class Site:
    def __init__(self, service, address):
        self.service, self.address, self.url = service, address, f"http://{address}/"
        printed = re.search(r"serving (\S+\?token=(\w+))", service.stderr())
        self.login, self.token = printed.groups() if printed else (None, None)

    def get(self, path, method="GET", **headers):
        """The status, headers and text."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        if self.token:
            headers.setdefault("Authorization", "Bearer " + self.token)
        request = urllib.request.Request(self.url + path, headers=headers, method=method)
        try:
            response = opener.open(request, timeout=90)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.headers, response.read().decode()

    def json(self, path):
        status, headers, text = self.get("api/" + path)
        assert (status, headers["Content-Type"]) == (200, "application/json"), text
        return json.loads(text)


@contextmanager
def serving(iopulse, db, *flags, env=None):
    address = f"127.0.0.1:{free_port()}"
    service = iopulse.start("serve", "--db", db, "--listen", address, "--timezone", "UTC", *flags,
                            env=env)
    service.wait_to_say(f"serving http://{address}/")
    yield Site(service, address)
    service.stop()


class Outline(HTMLParser):
    """The links and ids of a page."""

    def __init__(self, text):
        super().__init__()
        self.links, self.ids = set(), set()
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.links |= {value for name, value in attrs if name in ("href", "src")}
        self.ids |= {value for name, value in attrs if name == "id"}
