"""What is installed and packed. test_deployment.py runs it in fresh systems."""

import os
import re
import subprocess
from contextlib import contextmanager

import pytest

from harness import ROOT, Program, wait_for
from installing import BUILD, needs_root, once_only, output_of, path_without_apt, play, playbook

pytestmark = once_only
SPEC = ROOT / "deploy/rpm/iopulse.spec"
LOCAL = {"ansible_connection": "local", "ansible_python_interpreter": "/usr/bin/python3"}
PACKAGES = {"agent": ("iopulse-agent", "iopulse-agent"), "server": ("iopulse", "iopulse"),
            "devel": ("iopulse-dev", "iopulse-devel")}
SETTINGS = {"agent": {"/etc/iopulse/agent.conf", "/etc/iopulse/feed.conf"},
            "server": {"/etc/iopulse/server.conf"}, "devel": set()}


def install(root, *flags):
    output_of("cmake", "--install", BUILD, "--prefix", "/usr", *flags,
              env={**os.environ, "DESTDIR": str(root)})
    return {f"/{path.relative_to(root)}" for path in root.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    install(folder)
    return folder


@pytest.fixture(scope="module")
def components(tmp_path_factory):
    return {name: install(tmp_path_factory.mktemp(name), "--component", name) for name in PACKAGES}


@pytest.fixture(scope="module")
def packages(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpack")
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB;RPM", "-B", folder,
              "-D", f"CPACK_OUTPUT_FILE_PREFIX={folder}", cwd=folder)
    return folder


def test_each_file_is_in_one_component_and_below_the_prefix(root, components):
    files = [path for paths in components.values() for path in paths]
    assert sorted(files) == sorted(install(root)) and os.listdir(root) == ["usr"]
    assert {"/usr/bin/iopulse-agent", "/usr/sbin/iopulse-hook",
            "/usr/share/iopulse/exec/nfs-server", "/usr/share/iopulse/systemd/vfs.conf",
            "/usr/share/man/man1/iopulse-agent.1",
            "/usr/share/bash-completion/completions/iopulse-agent"} <= components["agent"]
    assert {"/usr/bin/iopulse", "/usr/share/man/man5/iopulse.conf.5"} <= components["server"]
    assert "/usr/share/pkgconfig/iopulse.pc" in components["devel"]


@pytest.mark.parametrize("component", ["agent", "server"])
def test_a_package_has_the_manual_pages_that_its_files_name(root, components, component):
    named = {f"/usr/share/man/man{section}/{page}.{section}"
             for path in components[component] if path.endswith((".conf", ".service", ".timer"))
             for page, section in re.findall(r"(iopulse[\w.-]*)\((\d)\)",
                                             (root / path[1:]).read_text())}
    assert len(named) == 2 and named <= components[component]


@pytest.mark.parametrize("component", PACKAGES)
def test_the_packages_have_the_files_and_keep_the_settings(packages, components, component):
    deb, = packages.glob(f"{PACKAGES[component][0]}_*.deb")
    rpm, = packages.glob(f"{PACKAGES[component][1]}-[0-9]*.rpm")
    expected = components[component] | SETTINGS[component]
    assert set(re.findall(r"^[-l].*? \.(/\S+)", output_of("dpkg", "-c", deb), re.M)) == expected
    assert set(re.findall(r"^[-l].*? (/\S+?)(?:\.gz)?(?: -> .*)?$", output_of("rpm", "-qplv", rpm),
                          re.M)) == expected
    flags = output_of("rpm", "-qp", "--qf", "[%{FILEFLAGS:fflags} %{FILENAMES}\n]", rpm)
    assert set(re.findall(r"^cn (\S+)", flags, re.M)) == SETTINGS[component]
    if SETTINGS[component]:
        assert set(output_of("dpkg", "-I", deb, "conffiles").split()) == SETTINGS[component]
    assert "mpi" not in output_of("dpkg", "-f", deb, "Depends") + output_of("rpm", "-qpR", rpm)


@pytest.mark.parametrize("component", PACKAGES)
def test_each_package_has_the_licence(root, packages, components, component):
    notice = f"/usr/share/doc/{PACKAGES[component][0]}/copyright"
    assert notice in components[component]
    assert (root / notice[1:]).read_text().startswith("SPDX-License-Identifier: Apache-2.0\n")
    rpm, = packages.glob(f"{PACKAGES[component][1]}-[0-9]*.rpm")
    assert output_of("rpm", "-qp", "--qf", "%{LICENSE}", rpm) == "Apache-2.0"


def test_the_agent_needs_five_libraries(packages):
    deb, = packages.glob("iopulse-agent_*.deb")
    needs = set(re.findall(r"(?:^|, )([a-z]+)", output_of("dpkg", "-f", deb, "Depends")))
    assert {name.replace("msgpackc", "msgpack") for name in needs} == {
        "librdkafka", "libmsgpack", "libuv", "libinih", "zlib", "libc", "passwd"}
    assert output_of("dpkg", "-f", deb, "Recommends").split() == ["libbpf1"]


def test_the_spec_has_the_version_and_the_licence(iopulse):
    found = output_of("rpmspec", "-q", "--srpm", "--qf", "%{NAME} %{VERSION}\n%{LICENSE}", SPEC)
    assert found == iopulse.run("--version").stdout + "Apache-2.0"


@pytest.mark.parametrize("drop_in, worst", [(None, 20), ("lustre", 22), ("gpfs", 45),
                                            ("vfs", 22)])
@pytest.mark.server
def test_systemd_accepts_the_units(root, tmp_path, drop_in, worst):
    """It looks for programs only where they will be, so they are given their paths."""
    for unit in (root / "usr/lib/systemd/system").iterdir():
        text = re.sub(r"^(ExecStart=)(?:/usr/bin/)?(?=iopulse)", rf"\1{root}/usr/bin/",
                      unit.read_text(), flags=re.M)
        (tmp_path / unit.name).write_text(text)
    units = list(tmp_path.iterdir())
    if drop_in:
        units = [tmp_path / "iopulse-agent.service"]
        (tmp_path / "iopulse-agent.service.d").mkdir()
        (tmp_path / "iopulse-agent.service.d/site.conf").symlink_to(
            root / f"usr/share/iopulse/systemd/{drop_in}.conf")
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True,
                          env={**os.environ, "MANPATH": str(root / "usr/share/man")})
    assert done.returncode == 0 and "iopulse" not in done.stdout + done.stderr, done.stderr
    output_of("systemd-analyze", "security", "--offline=true", f"--threshold={worst}",
              tmp_path / "iopulse-agent.service")


@pytest.mark.parametrize("name", ["agent", "feed", "server"])
def test_the_settings_are_valid_with_their_examples(root, tmp_path, name):
    text = (root / f"usr/share/iopulse/etc/{name}.conf").read_text()
    (tmp_path / "site.conf").write_text(re.sub(r"^# (?=\S+ = )", "", text, flags=re.M))
    with Program(root / "usr/bin/iopulse", tmp_path) as installed:
        installed.run("plugins", "-c", "site.conf")


@pytest.mark.parametrize("function, flags, more", [
    ("install_build_packages", [], {"tzdata"}),
    ("install_agent_build_packages", ["--with", "agent_only"], set())])
def test_with_dnf_the_build_gets_what_the_spec_needs(tmp_path, function, flags, more):
    env = path_without_apt(tmp_path / "bin", {
        "sudo": '"$@"', "rpm": '[ "$4" = gcc ]',
        "dnf": f'''case "$*" in *repolist*) printf 'crb CRB\ncrb-debug Debug\n';;
                                *install*) echo "$*" >>{tmp_path}/log;; esac'''})
    extra = re.search(r'"\$install" (rpm-build.*)', (ROOT / "deploy/package").read_text())
    output_of("bash", "-euc", f". deploy/packages.sh; {function} {extra[1]}", cwd=ROOT, env=env)
    epel, rest = (line.split() for line in (tmp_path / "log").read_text().splitlines())
    needs = output_of("rpmspec", "-q", "--buildrequires", *flags, SPEC)
    assert epel[-1] == "epel-release" and rest[:4] == ["-q", "-y", "--enablerepo=crb", "install"]
    assert set(rest[4:]) == set(re.findall(r"^\S+", needs, re.M)) - {"gcc"} | more | {
        "rpm-build", "git-core"}


@contextmanager
def target(root, folder, setup):
    """This machine behind an /etc of its own, with no packages and no services. Yields the words
    that run a command there."""
    script = f"""mkdir upper work
        mount -t overlay -o lowerdir=/etc,upperdir=upper,workdir=work none /etc
        mount -t overlay -o lowerdir={root}/usr/share:/usr/share none /usr/share
        mount -t tmpfs none /var/log
        mkdir -p /etc/iopulse
        sed -i /^iopulse-/d /etc/passwd /etc/shadow /etc/group /etc/gshadow
        {setup}
        touch ready
        exec sleep infinity"""
    process = subprocess.Popen(["unshare", "--mount", "sh", "-ec", script], cwd=folder)
    try:
        wait_for((folder / "ready").exists, "the target")
        yield ["nsenter", "--mount", "--target", process.pid]
    finally:
        process.kill()
        process.wait()


@needs_root
@pytest.mark.server
def test_the_playbook_refuses_ids_that_it_cannot_give(root, tmp_path):
    cases = {
        "iopulse-agent has the UID 64001 on this host, not 64470": {"iopulse_agent_uid": 64470},
        "The UID 64001 belongs to iopulse-agent": {"iopulse_server_uid": "64001"},
        "The GID 64002 belongs to staff2": {"iopulse_server_uid": 64002},
        "but they are '0' and '0'": {"iopulse_server_uid": 0}}
    hosts = {f"node{number}": {**LOCAL, **ids} for number, ids in enumerate(cases.values())}
    with target(root, tmp_path,
                "useradd -rU -u 64001 iopulse-agent; groupadd -g 64002 staff2") as inside:
        before = output_of(*inside, "cat", "/etc/passwd", "/etc/group")
        done = playbook(tmp_path, {"iopulse_feeds": {"hosts": hosts}}, "--tags", "users",
                        inside=inside)
        assert output_of(*inside, "cat", "/etc/passwd", "/etc/group") == before
    assert done.stdout.count(" failed=1 ") == len(cases), done.stdout
    assert [said for said in cases if said not in done.stdout] == []


@needs_root
@pytest.mark.server
def test_the_playbook_changes_nothing_the_second_time(root, tmp_path):
    groups = {"iopulse_agents": {"hosts": {"node": {
        **LOCAL, "iopulse_agent_uid": 64470,
        "iopulse_kafka_brokers": ["k1:9093", "k2:9093"], "iopulse_agent_password": "a ;b",
        "iopulse_agent_settings": {"agent": {"source": ["llite", "cgroup, vfs"]},
                                   "nodes": {"strip_domain": True}}}}}}
    with target(root, tmp_path, "") as inside:
        changes = [play(tmp_path, groups, "--skip-tags", "packages,services", inside=inside)
                   for _ in range(2)]
        assert output_of(*inside, "getent", "passwd", "iopulse-agent") == (
            "iopulse-agent:x:64470:64470::/:/usr/sbin/nologin\n")
    assert changes[0] >= 2 and changes[1] == 0
    assert os.readlink(tmp_path / "upper/systemd/system/iopulse-agent.service.d/vfs.conf") == (
        "/usr/share/iopulse/systemd/vfs.conf")
    settings, password = (tmp_path / "upper/iopulse" / name
                          for name in ("agent.conf", "agent.password"))
    assert (password.read_text(), password.stat().st_mode & 0o777) == ("a ;b\n", 0o400)
    assert {"brokers = k1:9093,k2:9093", "state_dir = /var/lib/iopulse", "source = llite",
            "source = cgroup, vfs", "sasl.password = ${file:/etc/iopulse/agent.password}",
            "strip_domain = true"} <= set(settings.read_text().splitlines())
