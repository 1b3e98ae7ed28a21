"""Every route, as each kind of visitor. The routes and their parameters come from the server's own
refusals, so a new one is asked too."""

import json
import re
from urllib.parse import quote

import centre
import pytest
from harness import BIN, Program, of_type
from pages import serving
from scenario import at
from tiers import with_server

TOKEN = "0123456789abcdef0123"
STRANGERS = {*centre.words_of("evelyn"), *centre.words_of("zedekiah"), "weaponlab", "login2",
             centre.PROBE_JOB, str(centre.UIDS["zedekiah"])}
HIDDEN = {"annika": STRANGERS | centre.words_of("boris"), "leader": STRANGERS | {"login1"}}
ALL_NAMES = STRANGERS | centre.words_of("boris") | centre.words_of("annika")

# What a parameter may be asked, and a value of the same form that nothing has.
JOB, USER, ACCOUNT = ("930000031", "930000039"), ("evelyn", "evelix"), ("weaponlab", "weaponlax")
UID = str(centre.UIDS["zedekiah"]), "61999"
NAME, PART = ("covertsim", "covertsix"), ("cov", "xov")
GUESSES = {"id": [JOB], "job": [JOB], "user": [USER, UID], "account": [ACCOUNT],
           "name": [USER, UID, ACCOUNT, NAME], "q": [JOB, USER, PART],
           "fs": [("posix:/evelyn", "posix:/evelix")],
           **dict.fromkeys(["cluster", "rule", "flag", "side", "sort", "form", "by", "severity",
                            "since", "until", "at", "last", "within", "min_duration", "limit",
                            "page", "firing", "running", "began", "detail", "best_views",
                            "for_owner"], [])}
ALL_GUESSES = [JOB, USER, ACCOUNT, NAME]  # for a new parameter


class Centre:
    def __init__(self, site):
        self.site = site
        listed = self.get("support", "no-such-page")[1]
        self.routes = [path[1:] for path in re.findall(
            r"/[a-z/]*", re.search(r"there are (.*?)</p>", listed)[1])]
        self.alerts = site_records(self, "support", "alerts?limit=1000", "alert")
        self.incidents = site_records(self, "support", "incidents", "incident")

    def get(self, user, path):
        status, _, text = self.site.get(path, Authorization=f"Bearer {TOKEN}",
                                        **{"X-Remote-User": user})
        return status, re.sub(r"<style>.*?</style>", "", text, flags=re.S)

    def parameters(self, route):
        status, text = self.get("support", route + "?nonsense=1")
        assert status == 400
        return re.search(r"there are: ([a-z_, ]+)", text)[1].split(", ")

    def pages(self, route):
        """Addresses that between them show all that the route has."""
        known = self.parameters(route)
        ids = {"job": list(centre.JOBS)[:4], "incident": [it["id"] for it in self.incidents],
               "alerts": list({(it["rule"], it["user"]): it["id"] for it in self.alerts}.values())}
        names = {"user": ["annika", "boris", "zedekiah"], "account": ["climate", "weaponlab"],
                 "jobs": [], "survey": []}
        page = route.removeprefix("api/")
        own = {"id": ids.get(page, sum(ids.values(), [])),
               "name": names.get(page, sum(names.values(), [])),
               "at": [at(45), at(75)], "sort": ["small"], "began": [1], "detail": [1]}
        yield route
        for name in sorted(own.keys() & set(known)):
            yield from (f"{route}?{name}={value}" for value in own[name])
        if route.startswith("api/") and "form" in known:
            for form in "profiles", "text", "brief", "page":
                yield from (f"{route}?id={job}&form={form}" for job in ids["job"][::3])


def site_records(asked, user, path, name):
    status, text = asked.get(user, "api/" + path)
    assert status == 200, text
    return of_type(json.loads(text), name)


@pytest.fixture(scope="module", params=["sqlite", with_server("postgres")])
def asked(request, tmp_path_factory):
    with Program(BIN / "iopulse", tmp_path_factory.mktemp("centre")) as iopulse:
        db = (iopulse.folder / "io.db" if request.param == "sqlite"
              else request.getfixturevalue("postgres").database().address)
        centre.store(iopulse, db, by_uid=["boris"])
        with serving(iopulse, db, "--user-header", "X-Remote-User", "--staff", "support",
                     "--no-munge", "--leaders", iopulse.folder / "leaders",
                     "--logins", iopulse.folder / "passwd", env={"IOPULSE_TOKEN": TOKEN}) as site:
            yield Centre(site)


@pytest.fixture(scope="module")
def staffs_pages(asked):
    """Those that exist, with their texts."""
    found = {}
    for route in asked.routes:
        answers = {path: asked.get("support", path) for path in asked.pages(route)}
        existing = {path: text for path, (status, text) in answers.items() if status == 200}
        assert existing, f"give Centre.pages the parameters that /{route} needs"
        found.update(existing)
    return found


def named(words, text):
    """A number counts only as a whole."""
    return {word for word in words
            if word in text and (not word.isdigit() or re.search(rf"(?<![\d.]){word}(?!\d)", text))}


def test_staff_see_all_that_the_others_must_not(asked, staffs_pages):
    assert {"", "api/filesystems", "api/user", "incident"} <= set(asked.routes)
    everything = " ".join(staffs_pages.values())
    assert named(ALL_NAMES, everything) == ALL_NAMES - {centre.PROBE_JOB}
    assert any(alert["candidates"] for alert in asked.alerts)
    assert any(alert["contributors"] for alert in asked.alerts)


@pytest.mark.parametrize("user", ["annika", "leader"])
def test_no_page_names_what_the_visitor_may_not_see(asked, staffs_pages, user):
    seen, answered = "", set()
    for path in staffs_pages:
        status, text = asked.get(user, path)
        assert status in (200, 404), (path, text)
        assert not named(HIDDEN[user] - named(HIDDEN[user], path), text), path
        seen += text if status == 200 else ""
        answered |= {path.partition("?")[0]} if status == 200 else set()
    assert answered == set(asked.routes)
    own = centre.words_of("annika") | (centre.words_of("boris") if user == "leader" else set())
    assert named(own, seen) == own


@pytest.mark.parametrize("user", ["annika", "leader"])
def test_a_strangers_name_gets_the_same_answer_as_one_that_nobody_has(asked, user):
    alert = next(alert["id"] for alert in asked.alerts if alert["user"] == "evelyn")
    for route in asked.routes:
        known = asked.parameters(route)
        for name in known:
            guesses = GUESSES.get(name, ALL_GUESSES)
            guesses = guesses + [(alert, alert[:-4] + "zzzz")] * (name == "id")
            base = f"{route}?{'id=930000031&' * ('form' in known and name != 'id')}{name}="
            for real, unreal in guesses:
                status, text = asked.get(user, base + real)
                other, echo = asked.get(user, base + unreal)
                echo = echo.replace(unreal, real).replace(quote(unreal, ""), quote(real, ""))
                assert (status, text) == (other, echo), base + real


def test_nobody_gets_nothing(asked):
    for route in asked.routes:
        for headers, refusal in [
                ({}, 401), ({"X-Remote-User": "support"}, 401),
                ({"X-Remote-User": "support", "Authorization": "Bearer " + TOKEN[::-1]}, 401),
                ({"Iopulse-Munge": "MUNGE:AAAA:"}, 401),
                ({"Authorization": "Bearer " + TOKEN}, 403),
                ({"Authorization": "Bearer " + TOKEN, "X-Remote-User": ""}, 403)]:
            status, _, text = asked.site.get(route, **headers)
            assert status == refusal and not named(ALL_NAMES, text), (route, headers)


def test_counts_are_of_what_the_visitor_may_see(asked):
    for user, jobs in ("annika", 2), ("leader", 3), ("newcomer", 0), ("support", 6):
        assert f">{jobs} jobs with I/O began" in asked.get(user, "jobs?began=1")[1]
        listed = {alert["id"] for alert in site_records(asked, user, "alerts", "alert")}
        assert re.search(r"There (?:is|are) (\d+) alert", asked.get(user, "alerts")[1])[1] == str(
            len(listed))
        figures = site_records(asked, user, "survey", "survey_total")
        assert [figure["value"] for figure in figures if figure["figure"] == "jobs"] == [jobs]


def test_a_user_sees_the_total_load_and_what_an_incident_cost_them(asked):
    moment = f"filesystems?at={at(45)}"
    mine, whole = ([load for load in site_records(asked, user, moment, "load")
                    if load["side"] == "client"][0] for user in ("annika", "support"))
    assert mine["rate"] == whole["rate"]
    assert [job["job"] for job in mine["jobs"]] == ["810000011"]
    [storm] = [it for it in site_records(asked, "annika", "incidents", "incident")
               if it["start"] <= at(45) <= it["end"]]
    assert [(it["user"], it["job"], it["node"]) for it in storm["culprits"]] == [
        ("somebody else", None, None)]
    assert [(job["job"], job["lost_seconds"]) for job in storm["affected"]] == [
        ("810000011", pytest.approx(120)), (None, None), (None, None)]
    assert "so it lost about 2m" in asked.get("annika", "job?id=810000011")[1]
    assert "a node that it shared" in asked.get("annika", "job?id=810000012")[1]


def test_a_leader_sees_a_members_log_that_has_only_a_uid(asked):
    assert "currentsfile.log" in asked.get("leader", "job?id=820000021")[1]


def test_an_accounts_page_says_whose_jobs_it_has(asked):
    for user, title in ("annika", "Your jobs in account"), ("leader", "Account"):
        assert f"<h1>{title} climate</h1>" in asked.get(user, "account?name=climate")[1]


def test_staff_find_the_alerts_that_only_list_a_job(asked):
    for job in "930000031", "940000041", "93000003":
        named_in = {alert["id"] for alert in asked.alerts if job in (
            alert["job"], *(alert["candidates"] or ()),
            *(party["job"] for party in alert["contributors"] or ()))}
        found = site_records(asked, "support", f"alerts?job={job}", "alert")
        assert {alert["id"] for alert in found} == named_in
        assert any(alert["job"] is None for alert in found) == (job in centre.JOBS)
