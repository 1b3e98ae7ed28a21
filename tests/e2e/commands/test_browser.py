"""Walks the served and the static pages in Chromium, as a new user with questions would."""

import os
import shutil
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

import pytest

from databases import SqliteFile
from fake_node import FakeNode
from harness import BIN, Program, wait_for
from pages import HOSTILE, HOUR, MIDNIGHT, MINUTE, serving, store_day
from probe_history import contended, save

FLAGS = ["--headless=new", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
PHONE, DESKTOP = 360, 1280


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def resize(self, width):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False})

    def script(self, text, *args):
        return self.driver.execute_script(text, *args)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector="main"):
        return " ".join(self.script("return arguments[0].innerText", self.find(selector)).split())

    def log_in(self, site):
        """Returns the address of the front page."""
        self.driver.get(site.login)
        return self.driver.current_url

    def wait_to_show(self, url, words, selector="main"):
        def shows():
            self.driver.get(url)
            return words in self.script("return document.querySelector(arguments[0])?.innerText"
                                        ".replace(/\\s+/g, ' ') ?? ''", selector)
        wait_for(shows, repr(words))

    def leave(self, action):
        before = self.driver.current_url
        action()
        wait_for(lambda: self.driver.current_url != before
                 and self.script("return document.readyState") == "complete", "the next page", 30)

    def click(self, selector):
        self.leave(self.find(selector).click)

    def follow(self, words):
        self.leave(self.driver.find_element("partial link text", words).click)

    def type(self, selector, text):
        self.leave(lambda: self.find(selector).send_keys(text + "\n"))

    def click_bin(self, time):
        """That of the first chart which has this time."""
        self.leave(self.script(
            "return [...document.querySelectorAll('svg a')].find((link, i, all) =>"
            " all[i + 1].getAttribute('href').match(/\\d+$/)[0] > arguments[0])",
            MIDNIGHT + time).click)

    def links(self):
        return self.script("return [...document.querySelectorAll('a[href]')].map(link =>"
                           " new URL(link.getAttribute('href'), location).href)")


@pytest.fixture(scope="module")
def chromium(server, tmp_path_factory):
    # Imported here, since `tests/run --quick` collects this file without installing Selenium.
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service
    options = webdriver.ChromeOptions()
    options.binary_location, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert options.binary_location and driver, "install chromium and chromium-driver"
    for flag in [*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}",
                 *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.ignore_local_proxy_environment_variables()
    with webdriver.Chrome(service=Service(driver), options=options) as running:
        yield Browser(running)


@pytest.fixture(scope="module")
def fronts(tmp_path_factory, chromium, postgres):
    with Program(BIN / "iopulse", tmp_path_factory.mktemp("pages")) as iopulse:
        db = store_day(iopulse, iopulse.folder / "io.db")
        index = iopulse.run("report", "--db", db, "--out", iopulse.folder / "report",
                            "--timezone", "UTC").stdout.strip()
        shared = store_day(iopulse, postgres.database().address)
        with serving(iopulse, db) as site, serving(iopulse, shared) as other:
            yield {"served": chromium.log_in(site), "postgres": chromium.log_in(other),
                   "static": "file://" + index}


@pytest.fixture(params=["served", "postgres", "static"])
def kind(request):
    return request.param


@pytest.fixture
def browser(chromium, fronts, kind):
    """On the front page."""
    chromium.resize(DESKTOP)
    chromium.driver.get(fronts[kind])
    yield chromium
    assert chromium.driver.get_log("browser") == []


def shape_of(url):
    """Links that differ only in a time or an order lead to pages of one kind."""
    parts = urlsplit(url)
    names = tuple(pair.partition("=")[0] for pair in parts.query.split("&"))
    return parts.path, parts.query if parts.path.endswith("/job") else names


def test_the_list_of_jobs_fits_a_desktop_with_all_of_its_columns(chromium, iopulse, tmp_path):
    db = store_day(iopulse, tmp_path / "io.db")
    SqliteFile(db).run("UPDATE profiles SET side = 'server', wait_write = 1500,"
                       " wait_gpu_hours = 12")
    with serving(iopulse, db) as site:
        chromium.resize(DESKTOP)
        chromium.driver.get(chromium.log_in(site) + "jobs")
        assert "GPU-hours waiting Flags" in chromium.text("thead")
        assert chromium.script("return arguments[0].scrollWidth - arguments[0].clientWidth",
                               chromium.find("#list .scroll")) == 0


def test_every_page_fits_a_phone_and_keeps_a_hostile_name_as_text(browser, fronts, kind):
    browser.resize(PHONE)
    waiting, seen, with_name = [fronts[kind]], {shape_of(fronts[kind])}, set()
    while waiting:
        url = waiting.pop()
        browser.driver.get(url)
        width, intruders, text = browser.script(
            "document.querySelectorAll('details').forEach(fold => fold.open = true);"
            "return [document.documentElement.scrollWidth, document.querySelectorAll("
            "'script, img, #error').length, document.querySelector('main').textContent]")
        assert (width <= PHONE, intruders) == (True, 0), (url, width)
        if HOSTILE in text:
            with_name.add(url.rpartition("/")[2])
        for link in browser.links():
            assert link.startswith(fronts[kind].rpartition("/")[0]), link
            if shape_of(link) not in seen:
                seen.add(shape_of(link))
                waiting.append(link)
    assert len(seen) >= 8
    assert with_name >= ({"jobs", "job?id=102"} if kind != "static" else
                         {"jobs.html", "job-102.html"})


def test_the_login_is_not_sent_to_another_port_of_the_host(chromium, fronts):
    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            cookies.append(self.headers["Cookie"])
            self.send_response(200)
            self.end_headers()
    cookies = []
    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        chromium.driver.get(f"http://127.0.0.1:{server.server_port}/jobs")
        server.shutdown()
    assert set(cookies) == {None} and "token" not in fronts["served"]


def test_who_is_hammering_scratch_now_and_with_which_operation(browser):
    assert "104 dee, >99%, open" in browser.text("#overview")
    first = browser.text(".moment tbody tr")
    assert first.startswith("104 dee") and first.endswith("open")


def test_who_was_it_at_twelve_past_three(browser, fronts, kind):
    browser.click_bin(3 * HOUR + 12 * MINUTE)
    assert "103 cy" in browser.text(".moment" if kind != "static" else ":target")
    if kind != "static":
        browser.driver.get(fronts[kind])
        browser.type("[name=at]", "03:12")
        assert "2024-03-04 03:12:00 UTC" in browser.text(".moment")
        assert browser.text(".moment tbody tr").startswith("103 cy 950 MiB/s")


def test_how_much_did_a_job_read_and_write_and_who_ran_beside_it(browser, kind):
    if kind != "static":
        browser.type("header input", "101")
    if "job?" not in browser.driver.current_url:
        browser.follow("101")
    assert "14.1 GiB" in browser.text() and "450 GiB" in browser.text()
    beside = browser.script("return document.querySelector('main a[href*=\"102\"]').closest('tr')")
    assert "bob" in beside.text


def test_which_users_should_hear_about_small_io(browser):
    browser.follow("small requests")
    first = browser.text("#small tbody tr")
    assert first.startswith("bob clients ~10.8") and first.endswith("small_io")


def test_is_that_gap_idleness_or_a_broken_collector(browser, fronts, kind):
    place = ".moment" if kind != "static" else ":target"
    browser.click_bin(4 * HOUR + 30 * MINUTE)
    assert "no node reported" in browser.text(place)
    browser.driver.get(fronts[kind])
    browser.click_bin(3 * HOUR + 45 * MINUTE)
    assert "100%" in browser.text(place) and "0 B/s" in browser.text(place)


def test_which_alerts_were_there_and_whose_job_was_it(browser, kind):
    browser.follow("Alerts")
    if kind != "static":
        browser.type("[name=rule]", "small_io")
        assert "There is 1 alert" in browser.text()
    browser.follow("102")
    assert browser.text("h1").startswith("Job 102")


def test_who_caused_the_last_incident(browser):
    browser.follow("Incidents")
    browser.click(".incident a")
    assert "came from job 104 (dee)" in browser.text()
    assert browser.find("#charts .shade").size["width"] > 100


def test_a_mistyped_time_can_be_mended_in_its_form(chromium, fronts):
    chromium.driver.get(fronts["served"] + "?since=2024-03-04+03:00&until=2024-03-04+04:00")
    chromium.type("[name=at]", "13.12")
    assert "is not in the range" in chromium.text("#error")
    assert ["400" in line["message"] for line in chromium.driver.get_log("browser")] == [True]
    chromium.find("[name=at]").clear()
    chromium.type("[name=at]", "3.12")
    assert chromium.text(".moment tbody tr").startswith("103 cy")


def test_live_pages_show_a_silent_node_and_then_a_dead_processor(iopulse, agent, kafka, postgres,
                                                                 chromium):
    db = postgres.database()
    nodes = [FakeNode(agent, name) for name in ("n1", "n2", "n3", "n4")]
    iopulse.run("topics", "create", *kafka.flags, "--partitions", 1)
    processor = iopulse.start("run", *kafka.flags, "--db", db.address, *(f"-o{text}" for text in (
        "load.interval=1s", "profile.period=1s", "attribute.max_wait=2s",
        "detect.node_silent.duration=2s", "detect.node_silent.calm=0")))
    agents = [node.start(*kafka.flags, interval="250ms") for node in nodes]
    nodes[0].notify("start", "--job", 7, "--user", "ada")
    nodes[0].write(2048)
    wait_for(db.is_made, "the tables")
    chromium.resize(DESKTOP)
    with serving(iopulse, db.address) as site:
        front = chromium.log_in(site)
        chromium.wait_to_show(front, "Nodes reporting 100%")
        chromium.wait_to_show(front + "jobs", "running", "#list")

        agents[3].kill()
        chromium.wait_to_show(front, "n4", "#attention")
        chromium.wait_to_show(front, "Nodes reporting 75%")
        assert "node_silent" in chromium.text("#attention")
        assert "stale" not in chromium.text("body")
        chromium.follow("All alerts")
        assert "n4" in chromium.text("#list")

        processor.kill()
        assert db.rows("SELECT due FROM heartbeat")[0]["due"] <= time.time() + 2 * 15 + 0.25 + 5
        db.run('UPDATE heartbeat SET due = (SELECT max("end") FROM load)')
        for path in "", "jobs", "job?id=7", "alerts":
            chromium.driver.get(front + path)
            banner = chromium.find("[role=alert]")
            assert "This data is stale" in banner.text and banner.location["y"] < 100
            assert "running" not in chromium.text() and "Observed 100%" not in chromium.text()
        assert "open when the data ended" in chromium.text("#list")
    assert chromium.driver.get_log("browser") == []


def test_the_trends_fit_a_phone_and_keep_hostile_names_as_text(iopulse, chromium):
    rows = [{**row, "filesystem": HOSTILE, "motif": HOSTILE + row["motif"], "cf_bandwidth": "",
             "cf_" + HOSTILE: row["cf_bandwidth"], "kernel": f"{HOSTILE}{index // 220}"}
            for index, row in enumerate(contended(100))]
    iopulse.run("trends", save(iopulse.folder / "probes.csv", rows), "--db", "io.db")
    iopulse.run("report", "--db", "io.db", "--out", "out")
    chromium.resize(PHONE)
    chromium.driver.get(f"file://{iopulse.folder}/out/trends.html")
    width, intruders = chromium.script(
        "document.querySelectorAll('details').forEach(fold => fold.open = true);"
        "return [document.documentElement.scrollWidth, document.querySelectorAll('script, img')"
        ".length]")
    assert (width <= PHONE, intruders) == (True, 0) and HOSTILE in chromium.text("#transients")
    assert chromium.driver.get_log("browser") == []
