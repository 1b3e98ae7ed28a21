"""The pages of alerts and incidents, and what the front page says of them."""

import re
from html import unescape

import pytest

from harness import BIN, Program, of_type
from pages import (HOSTILE, HOUR, MIDNIGHT, MINUTE, Outline, serving, store_day, store_incident,
                   words_of)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    with Program(BIN / "iopulse", tmp_path_factory.mktemp("alerts")) as iopulse:
        store_day(iopulse, "io.db")
        yield iopulse


@pytest.fixture(scope="module")
def site(program):
    with serving(program, program.folder / "io.db") as running:
        yield running


@pytest.fixture(scope="module")
def fired(program):
    """The latest first."""
    return [alert for alert in program.json("alerts", "--db", "io.db")
            if alert["state"] == "firing"][::-1]


def listed(site, query=""):
    return [alert for alert in of_type(site.json("alerts?" + query), "alert")
            if alert["state"] == "firing"]


def link_named(page, words):
    return unescape(re.search(f'href="([^"]*)">{words}', page)[1])


def test_all_alerts_are_listed_with_their_advice(site, fired):
    page = site.get("alerts")[2]
    assert [alert["id"] for alert in listed(site)] == [alert["id"] for alert in fired]
    assert f"There are {len(fired)} alerts." in page and len(fired) > 3
    for alert in fired:
        assert alert["summary"] in words_of(page) and (alert["advice"] or "") in words_of(page)


@pytest.mark.parametrize("query, rules", [
    ("", "metadata_storm small_io"), ("user=bob", "small_io"), ("account=lab-bob", "small_io"),
    ("job=104", "metadata_storm"), ("rule=small_io", "small_io"), ("fs=home", ""),
    ("since=2024-03-04+01:30&until=2024-03-04+01:40", "small_io"),  # it fired before that
    ("since=2024-03-04+02:30&until=2024-03-04+06:00", ""), ("firing=true", ""),
    ("firing=true&until=2024-03-04+07:30", "metadata_storm"), ("limit=1&page=2", "small_io")])
def test_alerts_are_filtered(site, query, rules):
    query += "&severity=warning"
    assert [alert["rule"] for alert in listed(site, query)] == rules.split()
    assert site.get("alerts?" + query)[2].count('<div class="alert ') == len(rules.split())


def test_a_long_list_says_which_part_it_shows(site, fired):
    first = site.get("alerts?limit=2")[2]
    second = site.get(link_named(first, "Next"))[2]
    assert f"There are {len(fired)} alerts. This page has numbers 3 to 4" in second
    assert fired[2]["summary"] in words_of(second)
    assert site.json("alerts?limit=2")[-1] == {"type": "more", "limit": 2, "page": 2}


def test_one_alert_leads_to_its_job_its_user_and_its_moment(site):
    (alert,) = listed(site, "rule=small_io")
    page = site.get("alerts?id=" + alert["id"])[2]
    assert page.count('<div class="alert ') == 1 and "resolved at 2024-03-04 02:00:00" in page
    assert Outline(page).links >= {"job?id=102", "user?name=bob"}
    moment = link_named(page, "The load then").removeprefix("./")
    (load,) = of_type(site.json("filesystems" + moment), "load")
    assert load["start"] == MIDNIGHT + HOUR + MINUTE
    assert [change["state"] for change in site.json("alerts?id=" + alert["id"])] == [
        "firing", "resolved"]


def test_the_front_page_leads_with_alerts_and_counts_those_that_it_leaves_out(site, fired):
    page = site.get("?last=24h")[2]
    assert page.index('id="attention"') < page.index("<form class") < page.index('id="overview"')
    assert f"This range has {len(fired)} alerts, and none is shown here" in page
    assert ">Details</a>" not in page  # the warnings have ended, and their incidents are shown
    during = site.get("?last=24h&at=07:30")[2]
    shown = during.count(">Details</a>")
    assert re.search(f"This range has {len(fired)} alerts, and only {shown} (is|are) shown", during)
    assert f"There are {len(fired)} alerts" in site.get(link_named(page, "All alerts"))[2]


def test_the_front_page_does_not_repeat_the_ended_alerts_of_an_incident(iopulse, tmp_path):
    incident = store_incident(iopulse, tmp_path / "io.db")
    with serving(iopulse, tmp_path / "io.db") as running:
        page, alerts = running.get("")[2], running.get("alerts?severity=warning")[2]
    links = {"alerts?id=" + alert for alert in incident["alerts"]}
    assert links & Outline(alerts).links and not links & Outline(page).links
    assert "incident?id=" + incident["id"] in Outline(page).links


def test_an_incidents_page_has_its_course_its_culprit_its_victim_and_its_cost(iopulse, tmp_path):
    incident = store_incident(iopulse, "io.db")
    iopulse.run("report", "--db", "io.db", "--out", "out")
    (saved,) = (tmp_path / "out").glob("incident-*.html")
    address = "incident?id=" + incident["id"]
    with serving(iopulse, tmp_path / "io.db") as site:
        assert site.json(address) == site.json("incidents") == iopulse.json(
            "incident", incident["id"], "--db", "io.db")
        assert site.json(f"incidents?since={incident['end'] + 1:.0f}") == []
        for path in "", "alerts", "incidents":
            assert address in Outline(site.get(path)[2]).links
            twin = tmp_path / f"out/{path or 'index'}.html"
            assert saved.name in Outline(twin.read_text()).links
        assert address in Outline(site.get("job?id=1")[2]).links
        served = site.get(address)[2]
    for page, link in (served, "job?id={}"), (saved.read_text(), "job-{}.html"):
        words = words_of(page)
        assert "Jobs delayed 1 Node-hours lost 0.03 measured" in words and HOSTILE in words
        assert "The trouble begins" in words and "<script" not in page
        assert Outline(page).links >= {link.format(9), link.format(1)}
        # The charts show the incident's ten minutes, and as much before and after.
        shades = re.findall(r'class="shade" x="(.*?)%" width="(.*?)%"', page)
        assert shades == [("33.33", "33.33")] * page.count("<figure>") and shades
    iopulse.run("report", "--db", "io.db", "--out", "out", "--until", f"{incident['start']:.0f}")
    assert not saved.exists()


def test_a_cost_that_nothing_measures_is_not_shown_as_zero(site):
    incident = site.json("incidents")[0]
    assert "Jobs delayed – no source times the calls Node-hours lost –" in words_of(
        site.get("incident?id=" + incident["id"])[2])
