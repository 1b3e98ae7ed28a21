"""The spec file builds the agent alone with EL8's compiler and C library, and that agent works.

It needs IOPULSE_LONG and micromamba, and builds the last commit. GCC 8.5, glibc 2.28 and the
headers of Linux 4.18 come from conda-forge. The other libraries come from Debian 11, whose versions
are the nearest to those of EL8 and EPEL 8. Its librdkafka 1.6.0 needs a newer glibc, so the agent
is compiled with that one's header and runs with conda-forge's 1.8.2.
"""

import os
import re
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from debian_root import mirror
from fake_node import FakeNode, Inbox, planted, stored_jobs, stored_totals
from harness import ROOT, Program
from installing import long_form, once_only, output_of, path_without_apt

pytestmark = [once_only, long_form, pytest.mark.server,
              pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")]
TARGET = "x86_64-conda-linux-gnu"
FROM_CONDA = ["gcc_impl_linux-64=8.5", "sysroot_linux-64=2.28", "librdkafka=1.8.2"]
FROM_DEBIAN = ["librdkafka-dev", "zlib1g-dev", "libuv1", "libuv1-dev", "libmsgpackc2",
               "libmsgpack-dev", "libinih1", "libinih-dev"]


def unpack_from_debian_11(folder):
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "sources.list").write_text(f"deb {mirror()} bullseye main\n")
    apt = ["apt-get", f"-oDir::Etc::SourceList={folder}/sources.list", f"-oDir::Cache={folder}",
           f"-oDir::Etc::SourceParts={folder}/none", f"-oDir::State::Lists={folder}/lists",
           "-oDir::State::Status=/dev/null"]
    output_of(*apt, "update")
    output_of(*apt, "download", *FROM_DEBIAN, cwd=folder)
    for package in folder.glob("*.deb"):
        output_of("dpkg", "-x", package, folder)


@pytest.fixture(scope="module")
def el8(tmp_path_factory):
    """The package, its program, and the folders of the libraries."""
    folder = tmp_path_factory.mktemp("el8")
    conda, debian, clone = folder / "conda", folder / "debian", folder / "clone"
    output_of("micromamba", "create", "-y", "-p", conda, "-c", "conda-forge", *FROM_CONDA)
    unpack_from_debian_11(debian)
    libraries = debian / "usr/lib/x86_64-linux-gnu"
    for name in "librdkafka.so", "libz.so":
        (libraries / name).unlink()
        (libraries / name).symlink_to(conda / f"lib/{name}.1")

    output_of("git", "clone", f"file://{ROOT}", clone)
    env = {**path_without_apt(folder / "bin", {"dnf": "exit 1", "rpm": "exit 0"}),
           "CC": str(conda / f"bin/{TARGET}-gcc"), "CMAKE_BUILD_TYPE": "None",
           "CMAKE_PREFIX_PATH": str(debian / "usr"), "CMAKE_LIBRARY_PATH": str(libraries),
           "PKG_CONFIG_LIBDIR": str(libraries / "pkgconfig"), "PKG_CONFIG_SYSROOT_DIR": str(debian),
           "LDFLAGS": f"-Wl,-rpath-link,{conda}/lib",
           "CFLAGS": "-O1 -D_FORTIFY_SOURCE=2 -Werror=implicit-function-declaration "
                     "-Wformat -Werror=format-security"}
    package, = output_of(clone / "deploy/package", "--agent-only", "--nodeps", "--define", "rhel 8",
                         env=env).split()
    output_of("bash", "-c", f"rpm2archive - <{clone / package} | tar -xz", cwd=folder)
    return SimpleNamespace(package=clone / package, program=folder / "usr/bin/iopulse-agent",
                           folders=[conda / TARGET / "sysroot/lib64", libraries, conda / "lib"])


def test_the_package_needs_only_glibc_2_28_and_the_agents_libraries(el8):
    assert el8.package.name.startswith("iopulse-agent-")
    assert set(re.findall(r"GCC: \(.*\) (\d+)\.",
                          output_of("strings", "-a", el8.program))) == {"8"}
    needs = output_of("rpm", "-qp", "--requires", "--recommends", el8.package)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 28
    assert set(re.findall(r"^lib([a-z]+)", needs, re.M)) - {"c", "m", "dl", "rt", "pthread"} == {
        "rdkafka", "msgpackc", "uv", "inih", "z"}


def test_it_publishes_a_jobs_bytes_under_glibc_2_28(el8, iopulse, kafka, tmp_path):
    loader = [el8.folders[0] / "ld-2.28.so", "--library-path", ":".join(map(str, el8.folders))]
    script = tmp_path / "iopulse-agent"
    script.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, [*loader, el8.program]))} "$@"\n')
    script.chmod(0o755)
    with Program(script, tmp_path) as agent, Inbox(iopulse, kafka) as inbox:
        node = FakeNode(agent, gpfs=["work"])
        (node.root / "site.conf").write_text("[agent]\ninterval = 100ms\n")
        service = node.start(*inbox.flags, "-c", node.root / "site.conf", interval=None)
        inbox.wait_for_baselines(node)
        node.notify("start", "--job", "7")
        node.write(3)
        node.write(5, "work")
        node.notify("end", "--job", "7")
        inbox.wait_for_bytes(node)
        loaded = re.findall(r"/\S+\.so\S*", Path(f"/proc/{service.process.pid}/maps").read_text())
        service.stop()
        db = inbox.process()
    assert "libc-2.28.so" in map(os.path.basename, loaded)
    assert {path for path in loaded if path.startswith(("/usr/", "/lib"))} == set()
    assert stored_totals(db) == planted(node)
    assert stored_jobs(db) == {("7", fs): size for fs, size in planted(node).items()}
