"""Who the server takes a visitor for: behind a real nginx, and with a real munged."""

import base64
import http.client
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import centre
import pytest
from harness import BIN, ROOT, Program, environment, free_port, json_lines, wait_for
from pages import Site, serving
from scenario import Scenario

TOKEN, PROXY_TOKEN = "0123456789abcdef0123", "fedcba9876543210fedc"
MANUAL = (ROOT / "docs/guides/users.md").read_text()
OWN, ALL = {"annika"}, {"annika", "boris", "evelyn", "zedekiah"}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with Program(BIN / "iopulse", tmp_path_factory.mktemp("centre")) as iopulse:
        (iopulse.folder / "proxy.token").write_text(PROXY_TOKEN)
        return centre.store(iopulse, iopulse.folder / "io.db")


def served(iopulse, db, *flags):
    return serving(iopulse, db, "--logins", db.with_name("passwd"), "--staff", "other, support",
                   *flags, env={"IOPULSE_TOKEN": TOKEN})


def users_seen(site, path="api/jobs", **headers):
    """Or the status of a refusal."""
    status, _, text = site.get(path, **headers)
    return {job["user"] for job in json.loads(text)} - {None} if status == 200 else status


def by_proxy(user, token=TOKEN):
    return {"Authorization": f"Bearer {token}", **({} if user is None else {"X-Remote-User": user})}


def test_only_one_plain_login_counts(iopulse, stored):
    with served(iopulse, stored, "--user-header", "x-remote-user") as site:
        assert users_seen(site, **by_proxy("annika ")) == OWN
        assert users_seen(site, **by_proxy("support")) == ALL
        for user in "Annika", "annika'--", "%", "@support":
            assert users_seen(site, **by_proxy(user)) == set()
        for user in None, "", " ", "(null)", "support, annika", "x" * 256, "61004":
            assert users_seen(site, **by_proxy(user)) == 403
        assert users_seen(site, Cookie=f"iopulse={TOKEN}") == ALL
        with closing(http.client.HTTPConnection(site.address)) as connection:
            connection.putrequest("GET", "/api/jobs")
            for header in *by_proxy("support").items(), ("X-Remote-User", "annika"):
                connection.putheader(*header)
            connection.endheaders()
            assert connection.getresponse().status == 403


def test_the_header_means_nothing_unless_it_is_named(iopulse, stored):
    with served(iopulse, stored) as site:
        assert users_seen(site, **by_proxy("annika")) == users_seen(site, **by_proxy(None)) == ALL


def test_leaders_change_without_a_restart_and_a_broken_file_lets_no_user_in(iopulse, stored):
    leaders = iopulse.folder / "leaders"
    leaders.write_text("climate|leader\n")
    with served(iopulse, stored, "--user-header", "X-Remote-User", "--leaders", leaders) as site:
        assert users_seen(site, **by_proxy("leader")) == {"annika", "boris"}
        leaders.write_bytes("# ours\r\n\r\n weaponlab | x, leader |\r\n".encode("utf-8-sig"))
        assert users_seen(site, **by_proxy("leader")) == {"evelyn", "zedekiah"}
        leaders.write_text("climate|\nweaponlab leader\n")
        status, _, text = site.get("api/jobs", **by_proxy("leader"))
        assert status == 503 and "leaders" not in text
        assert "leaders:2: expected ACCOUNT|LOGIN" in site.service.stderr()


def test_staff_can_be_a_group_of_the_host(iopulse, stored):
    with serving(iopulse, stored, "--user-header", "X-Remote-User", "--staff", "@root",
                 env={"IOPULSE_TOKEN": TOKEN}) as site:
        assert users_seen(site, **by_proxy("root")) == ALL
        assert users_seen(site, **by_proxy("nobody")) == set()


@pytest.mark.parametrize("flags, cause", [
    ("--user-header X-User --no-token", "needs a token"),
    ("--user-header X:User", "a header's name"),
    ("--proxy-token-file token --token-file token", "needs --user-header"),
    ("--user-header X-User --proxy-token-file token --token-file token", "must differ"),
    ("--leaders token", "token:1: expected ACCOUNT|"), ("--leaders absent", "absent: No such file"),
    ("--logins token", "token:1: expected LOGIN:x:UID")])
def test_unsafe_settings_are_refused(iopulse, stored, flags, cause):
    (iopulse.folder / "token").write_text(TOKEN)
    done = iopulse.run("serve", "--db", stored, "--listen", f"127.0.0.1:{free_port()}",
                       *flags.split(), check=False)
    assert done.returncode != 0 and cause in done.stderr


@contextmanager
def daemon(command, is_ready):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: process.poll() is not None or is_ready(), command[0])
            assert process.poll() is None
            yield
        finally:
            process.terminate()


@contextmanager
def nginx(folder, site):
    """With the manual's lines, and a third location that forgets to ask who it is."""
    port = free_port()
    places = re.search(r"```nginx\n(.*?)```", MANUAL, re.S)[1]
    places += re.sub(r".*auth_basic.*\n", "", places.partition("}")[0]).replace(
        "/iopulse/", "/careless/") + "}"
    for old, new in (("127.0.0.1:9470", site.address), ("PROXY_TOKEN", PROXY_TOKEN),
                     ("/etc/nginx/users", f"{folder}/users")):
        places = places.replace(old, new)
    (folder / "users").write_text("annika:{PLAIN}secret\nsupport:{PLAIN}secret\n")
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off;"
        f"{temporary} server {{ listen 127.0.0.1:{port};\n{places} }} }}")

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    with daemon([program, "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"], listens):
        yield Site(site.service, f"127.0.0.1:{port}")


@contextmanager
def munged(folder):
    folder.mkdir(mode=0o755)
    (folder / "key").write_text(secrets.token_hex(32))
    (folder / "key").chmod(0o600)
    program = shutil.which("munged", path=f"{os.environ['PATH']}:/usr/sbin")
    with daemon([program, "--foreground", "--force", f"--socket={folder}/socket",
                 f"--key-file={folder}/key", f"--pid-file={folder}/pid",
                 f"--seed-file={folder}/seed"], (folder / "pid").exists):
        yield folder / "socket"


class LoginNode:
    """Runs the program as Annika."""

    def __init__(self, folder, munge):
        self.folder, self.munge = folder, munge
        self.program = shutil.copy(BIN / "iopulse", folder)

    def run(self, *args, status=0, env=None, munge=None):
        uid = centre.UIDS["annika"]
        done = subprocess.run(
            [self.program, *map(str, args), "--munge-socket", munge or self.munge,
             "--timezone=UTC"], capture_output=True, text=True, cwd="/",
            env=environment({"no_proxy": "*", **(env or {})}),
            **({} if os.geteuid() else {"user": uid, "group": uid, "extra_groups": []}))
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout


@pytest.fixture(scope="module")
def login(server):
    with tempfile.TemporaryDirectory() as name:  # pytest's own are closed to other users
        Path(name).chmod(0o755)
        with munged(Path(name) / "munge") as munge:
            yield LoginNode(Path(name), munge)


@pytest.fixture
def site(iopulse, stored, login):
    with served(iopulse, stored, "--munge-socket", login.munge, "--user-header", "X-Remote-User",
                "--proxy-token-file", stored.with_name("proxy.token")) as running:
        yield running


def test_behind_nginx(iopulse, site, login):
    def signed_in(user):
        return {"Authorization": "Basic " + base64.b64encode(f"{user}:secret".encode()).decode()}
    claim = {"X-Remote-User": "support"}
    with nginx(iopulse.folder, site) as proxy:
        assert users_seen(proxy, "iopulse/api/jobs", **signed_in("annika"), **claim) == OWN
        assert users_seen(proxy, "iopulse/api/jobs", **signed_in("support")) == ALL
        assert users_seen(proxy, "iopulse/api/jobs", **claim) == 401
        assert users_seen(proxy, "iopulse-cli/api/jobs", **claim) == 401
        assert users_seen(proxy, "careless/api/jobs", **claim) == 403
        assert "User annika" in proxy.get("iopulse/user", **signed_in("annika"))[2]
        assert "icesheet" in login.run("jobs", "--server", proxy.url + "iopulse-cli")
        assert "status 401" in login.run("jobs", "--server", proxy.url + "iopulse", status=1)
    assert users_seen(site, **by_proxy(None)) == ALL
    assert users_seen(site, Cookie=f"iopulse={PROXY_TOKEN}") == 401


def test_a_user_gets_from_the_server_what_the_database_has_of_them(iopulse, stored, site, login):
    def local(*args):
        return iopulse.run(*args, "--db", stored, "--timezone=UTC").stdout
    if os.geteuid() == 0:
        assert "Permission denied" in login.run("jobs", "--db", stored, status=1)
    for words in ("--side client", "--format csv --sort meta --fs work --limit 1",
                  "--format json --detail --fs work --since 2023-11-14T22:50 --min-duration 1h"):
        theirs = login.run("jobs", *words.split(), "--fs=work", "--server", site.url)
        assert "8100000" in theirs
        assert theirs == local("jobs", *words.split(), "--fs=work", "--user=annika")
    for words in "--brief", "--format json --fs work", "--for-owner --fs work":
        theirs = login.run("job", 810000011, *words.split(), env={"IOPULSE_SERVER": site.url})
        assert "icesheet" in theirs and theirs == local("job", 810000011, *words.split())
    assert login.run("jobs", "--user=evelyn", "--format=json", "--server", site.url) == ""
    assert 'no job "930000031" that you may see' in login.run(
        "job", 930000031, "--with-others", "--server", site.url, status=1)
    assert "covertsim" in login.run("job", 930000031, "--server", site.url,
                                    env={"IOPULSE_TOKEN": TOKEN})


def test_credentials_that_prove_nothing(iopulse, stored, site, login):
    def credential(payload):
        return {"Iopulse-Munge": subprocess.check_output(
            ["munge", "--socket", login.munge, "--string", payload], text=True,
            **({} if os.geteuid() else {"user": centre.UIDS["annika"]})).strip()}
    once = credential("iopulse serve")
    assert (users_seen(site, **once), users_seen(site, **once)) == (OWN, 401)
    assert users_seen(site, **credential("slurm"), **by_proxy(None)) == 401
    with munged(login.folder / "other") as other:
        refusal = login.run("jobs", "--server", site.url, munge=other, status=1)
        assert "Invalid credential" in refusal
    assert "needs MUNGE" in login.run("jobs", "--server", site.url, munge=other, status=1)
    (iopulse.folder / "few").write_text("boris:x:61002:100:::\n")
    for flags, cause in ((["--no-munge"], "takes no MUNGE"),
                         (["--logins", iopulse.folder / "few"], "knows no user with the uid")):
        with served(iopulse, stored, "--munge-socket", login.munge, *flags) as strict:
            assert cause in login.run("jobs", "--server", strict.url, status=1)


def test_a_host_without_munge_serves_all_else(iopulse, stored):
    (iopulse.folder / "libmunge.so.2").touch()  # it is found first, and cannot be loaded
    env = {"LD_LIBRARY_PATH": iopulse.folder, "no_proxy": "*"}
    flags = "--munge-socket", iopulse.folder / "socket"
    with serving(iopulse, stored, *flags, env=env) as site:
        status, _, text = site.get("api/jobs", **{"Iopulse-Munge": "MUNGE:AAAA:"})
        assert status == 401 and "MUNGE is not installed" in text
        assert users_seen(site) == ALL
        done = iopulse.run("jobs", "--server", site.url, *flags, env=env, check=False)
        assert done.returncode == 1 and "MUNGE is not installed" in done.stderr


def test_a_large_array_comes_whole_in_several_answers(iopulse):
    scenario = Scenario(1, [f"n{task}" for task in range(210)])
    for task in range(210):
        scenario.job(f"7_{task}", 0, 1, [f"n{task}"]).writes(f"n{task}", 0, 1, 1 + (task == 77))
    scenario.replay(iopulse, flags=["--db", "io.db"])
    env = {"IOPULSE_TOKEN": TOKEN, "no_proxy": "*"}
    with serving(iopulse, iopulse.folder / "io.db", env=env) as site:
        def remote(words, place=f"--server={site.url}"):
            return iopulse.run(*words.split(), place, "--timezone=UTC", env=env).stdout
        for words in ("jobs --format json", "jobs --format csv --limit 205", "job 7 --format csv",
                      "job 7 --for-owner"):
            assert remote(words) == remote(words, "--db=io.db")
        assert len(json_lines(remote("jobs --format json"))) == 210
        assert re.match(r"Runs: +7 has 210 runs.*\nJob: +7_77,", remote("job 7 --brief"))
        remote("job 7_3 --page page.html")
        assert "<h1>Job 7_3" in (iopulse.folder / "page.html").read_text()


def test_the_manuals_mail_program(iopulse, stored):
    folder = iopulse.folder
    with served(iopulse, stored) as site:
        script = re.search(r"```sh\n(#!/bin/sh.*?)```", MANUAL, re.S)[1]
        programs = {"mailprog": script.replace("http://io.example.org:9470", site.url),
                    "mail": '#!/bin/sh\n{ echo "$@"; cat; } >draft; mv draft sent\n',
                    "sleep": "#!/bin/sh\n"}
        for name, text in programs.items():
            (folder / name).write_text(text)
            (folder / name).chmod(0o700)
        env = environment({"PATH": f"{folder}:{BIN}:{os.environ['PATH']}", "no_proxy": "*",
                           "IOPULSE_TOKEN": TOKEN, "SLURM_JOB_MAIL_TYPE": "Ended",
                           "SLURM_JOB_ID": 820000021, "SLURM_JOB_USER": "boris"})
        subprocess.run(["./mailprog", "-s", "Ended", "boris"], cwd=folder, check=True, env=env)
        wait_for((folder / "sent").exists, "the mail")
    mail = (folder / "sent").read_text()
    assert mail.startswith("-s Ended boris\nJob:      820000021") and "small_io" in mail
