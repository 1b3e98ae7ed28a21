"""What is installed and packed. test_deployment.py runs it in fresh systems."""

import os
import re
import subprocess

import pytest

from harness import ROOT, Program, wait_for
from installing import BUILD, needs_root, once_only, output_of, path_without_apt, play

pytestmark = once_only
SPEC = ROOT / "deploy/rpm/iopulse.spec"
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


def test_with_dnf_the_build_gets_what_the_spec_needs(tmp_path):
    env = path_without_apt(tmp_path / "bin", {
        "sudo": '"$@"', "rpm": '[ "$4" = gcc ]',
        "dnf": f'''case "$*" in *repolist*) printf 'crb CRB\ncrb-debug Debug\n';;
                                *install*) echo "$*" >>{tmp_path}/log;; esac'''})
    call = re.search(r"install_build_packages rpm-build.*", (ROOT / "deploy/package").read_text())
    output_of("bash", "-euc", f". deploy/packages.sh; {call[0]}", cwd=ROOT, env=env)
    epel, rest = (line.split() for line in (tmp_path / "log").read_text().splitlines())
    needs = output_of("rpmspec", "-q", "--buildrequires", SPEC)
    assert epel[-1] == "epel-release" and rest[:4] == ["-q", "-y", "--enablerepo=crb", "install"]
    assert set(rest[4:]) == set(re.findall(r"^\S+", needs, re.M)) - {"gcc"} | {
        "tzdata", "rpm-build", "git-core"}


@needs_root
@pytest.mark.server
def test_the_playbook_changes_nothing_the_second_time(root, tmp_path):
    """The target is this machine behind an /etc of its own, with no packages and no services."""
    script = ("mkdir upper work && mount -t overlay -o lowerdir=/etc,upperdir=upper,workdir=work "
              "none /etc && mkdir -p /etc/iopulse && { id iopulse-agent || useradd -rlU "
              "iopulse-agent; } && mount -t overlay -o "
              f"lowerdir={root}/usr/share:/usr/share none /usr/share && "
              "touch ready && exec sleep infinity")
    target = subprocess.Popen(["unshare", "--mount", "sh", "-c", script], cwd=tmp_path)
    try:
        wait_for((tmp_path / "ready").exists, "the target")
        groups = {"iopulse_agents": {"hosts": {"node": {
            "ansible_connection": "local", "ansible_python_interpreter": "/usr/bin/python3",
            "iopulse_kafka_brokers": ["k1:9093", "k2:9093"], "iopulse_agent_password": "a ;b",
            "iopulse_agent_settings": {"agent": {"source": ["llite", "cgroup, vfs"]},
                                       "nodes": {"strip_domain": True}}}}}}
        changes = [play(tmp_path, groups, "--skip-tags", "packages,services",
                        inside=["nsenter", "--mount", "--target", target.pid]) for _ in range(2)]
    finally:
        target.kill()
        target.wait()
    assert changes[0] >= 2 and changes[1] == 0
    assert os.readlink(tmp_path / "upper/systemd/system/iopulse-agent.service.d/vfs.conf") == (
        "/usr/share/iopulse/systemd/vfs.conf")
    settings, password = (tmp_path / "upper/iopulse" / name
                          for name in ("agent.conf", "agent.password"))
    assert (password.read_text(), password.stat().st_mode & 0o777) == ("a ;b\n", 0o400)
    assert {"brokers = k1:9093,k2:9093", "state_dir = /var/lib/iopulse", "source = llite",
            "source = cgroup, vfs", "sasl.password = ${file:/etc/iopulse/agent.password}",
            "strip_domain = true"} <= set(settings.read_text().splitlines())
