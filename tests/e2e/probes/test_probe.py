"""iopulse probe, on real folders, with a real MPI and beside a real writer."""

import os
import resource
import shutil
import signal
import statistics
import subprocess
from contextlib import contextmanager

import pytest

from harness import ROOT, Program, environment, json_lines, of_type, query, wait_for
from tracing import MPIRUN

KIB, MIB = 1 << 10, 1 << 20
MOTIFS = ["shared_small", "fpp_small", "shared_large", "fpp_large"]
TINY = ["--size", "1MiB", "--small", "64KiB", "--large", "256KiB"]
ENDLESS = ["--size", "512MiB", "--small", "4KiB", "--motifs", "fpp_small", "--time", "1h"]
# MPI keeps memory until the end.
IN_MPI = {"LSAN_OPTIONS": "detect_leaks=0"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def mpiexec(server, iopulse):
    library = iopulse.path.parent / "../lib/iopulse/libiopulse-probe-mpi.so"
    if not shutil.which(MPIRUN[0]) or not library.exists():
        pytest.skip("there is no MPI, or iopulse was built without it")
    return [*MPIRUN, "-n", "2", iopulse.path, "probe"]


def test_each_motif_is_written_read_and_stored(iopulse, folder):
    probes = iopulse.json("probe", folder, *TINY, "--fs", "work", "--db", "io.db")
    assert [(p["motif"], p["op"]) for p in probes] == \
        [(motif, op) for motif in MOTIFS for op in ("write", "read")]
    for probe, later in zip(probes, probes[1:]):
        assert probe["start"] < probe["end"] <= later["start"]
    for probe in probes:
        size = 64 * KIB if "small" in probe["motif"] else 256 * KIB
        assert (probe["bytes"], probe["transfer"], probe["ops"]) == (MIB, size, MIB // size)
        assert MIB / probe["rate"] == pytest.approx(probe["end"] - probe["start"], abs=1e-5)
        assert probe["versions"]["kernel"] == os.uname().release
    assert [row["rate"] for row in query(iopulse.folder / "io.db",
                                         "SELECT rate FROM observations ORDER BY start")] == \
        pytest.approx([probe["rate"] for probe in probes])
    assert os.listdir(folder) == []


@pytest.mark.server
def test_without_o_direct_it_goes_on_and_says_so(iopulse, folder):
    on_ramfs = ["unshare", "-rm", "sh", "-c", 'mount -t ramfs none "$0" && "$@" && ls -A "$0"',
                folder]
    if subprocess.run([*on_ramfs, "true"]).returncode != 0:
        pytest.skip("a ramfs cannot be mounted here")
    done = subprocess.run([*on_ramfs, *iopulse.command("probe", folder, *TINY, "--format", "json")],
                          capture_output=True, text=True, env=environment({}), check=True)
    assert [probe["bytes"] for probe in json_lines(done.stdout)] == [MIB] * 8
    assert "has no O_DIRECT" in done.stderr and "is in memory" in done.stderr


def test_the_time_limit_ends_a_phase(iopulse, folder):
    write, read = iopulse.json("probe", folder, *ENDLESS, "--time", "2ms")
    assert 0 < read["bytes"] <= write["bytes"] < 256 * MIB
    assert write["bytes"] == write["ops"] * 4 * KIB


@pytest.mark.parametrize("mount, flags, fs, version", [
    ("lustre 10.0.0.1@o2ib:10.0.0.2@o2ib:/fir/sub rw", [], "fir", "lustre 2.15.4"),
    ("gpfs /dev/fs1 rw", ["-o", "agent.rename=fs1=home"], "home", "gpfs"),
    ("nfs4 oak:/a/b rw,vers=4.2,hard", ["-o", "mountstats.depth=1"], "oak:/a", "nfs4 4.2"),
    ("nfs oak:/a/b rw,vers=3", ["-o", "mountstats.depth=9"], "oak:/a/b", "nfs 3"),
    ("xfs /dev/sda1 rw", ["--fs-version", "xfs 5"], "local", "xfs 5"),
    ("beegfs beegfs_nodev rw", [], "my work", "beegfs")])
def test_the_file_system_has_the_agents_name(iopulse, tmp_path, mount, flags, fs, version):
    files = {"proc/self/mountinfo": "1 0 8:1 / / rw - ext4 /dev/sdb rw\n"
                                    f"2 1 0:9 / {tmp_path}/my\\040work rw shared:1 - {mount}\n"
                                    f"3 1 0:8 / {tmp_path}/my rw - tmpfs none rw\n"
                                    # What the systemd unit adds.
                                    f"4 2 0:9 /p {tmp_path}/my\\040work/p rw - "
                                    f"{mount.replace('oak:/a/b', 'oak:/a/b/p')}\n",
             "sys/fs/lustre/version": "2.15.4\n", "my work/p/file": "",
             "etc/os-release": 'NAME=x\nPRETTY_NAME="Some Linux 9"\n'}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    probe, _ = iopulse.json("probe", "my work/p", *TINY, "--motifs", "fpp_large", *flags,
                            "-o", f"agent.root={tmp_path}")
    assert (probe["fs"], probe["versions"]["fs"], probe["versions"]["os"]) == \
        (fs, version, "Some Linux 9")


@pytest.mark.parametrize("arguments, status, cause", [
    ([], 2, "either a folder"), (["absent"], 1, "absent: No such file"),
    (["work", "--motifs", "fpp"], 2, 'got "fpp"'),
    (["work", "--size", "8KiB"], 1, "less than 4 KiB for each of 4"),
    (["work", "--size", "50000TiB"], 1, "more than half of the")])
def test_what_cannot_be_done_is_refused(iopulse, folder, arguments, status, cause):
    done = iopulse.run("probe", *arguments, check=False)
    assert (done.returncode, done.stdout) == (status, "") and cause in done.stderr
    assert os.listdir(folder) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_nothing(iopulse, folder, number):
    probe = iopulse.start("probe", folder, *ENDLESS)
    wait_for(lambda: list(folder.glob(".*/*")), "the files")
    probe.signal(number)
    assert probe.process.wait(60) == 1 and "stopped by a signal" in probe.stderr()
    assert os.listdir(folder) == []


def test_what_a_kill_leaves_goes_once_it_is_old(iopulse, folder):
    probe = iopulse.start("probe", folder, *ENDLESS)
    left = wait_for(lambda: list(folder.glob(".*/*")), "the files")[0].parent
    probe.kill()
    iopulse.run("probe", folder, *TINY, "--motifs", "fpp_large")
    assert left.exists()
    os.utime(left, (0, 0))
    assert "earlier probe" in iopulse.run("probe", folder, *TINY, "--motifs", "fpp_large").stderr
    assert os.listdir(folder) == []


def test_a_failed_write_keeps_the_earlier_results(iopulse, folder):
    done = subprocess.run(
        iopulse.command("probe", folder, *TINY, "--motifs", "fpp_small,shared_large",
                        "--format", "json"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB // 2, MIB // 2)),
        capture_output=True, text=True, env=environment({}))
    assert done.returncode == 1 and "cannot write: File too large" in done.stderr
    assert [probe["motif"] for probe in json_lines(done.stdout)] == ["fpp_small"] * 2
    assert os.listdir(folder) == []


def test_ranks_make_one_probe(mpiexec, folder):
    done = subprocess.run([*mpiexec, folder, *TINY, "--format", "json"], capture_output=True,
                          text=True, env=environment(IN_MPI), timeout=120, check=True)
    assert [(p["processes"], p["nodes"], p["bytes"]) for p in json_lines(done.stdout)] == \
        [(2, 1, MIB)] * 8
    assert os.listdir(folder) == []


def test_ranks_leave_nothing_on_a_signal(mpiexec, folder):
    with subprocess.Popen([*mpiexec, folder, *ENDLESS], env=environment(IN_MPI)) as job:
        wait_for(lambda: len(list(folder.glob(".*/*"))) == 2, "the files")
        job.terminate()
    wait_for(lambda: os.listdir(folder) == [], "the files to go", 20)


def test_without_mpi_it_says_so(iopulse, tmp_path, folder):
    (tmp_path / "bin").mkdir()
    alone = Program(shutil.copy(iopulse.path, tmp_path / "bin"), tmp_path)
    done = alone.run("probe", folder, *TINY, env={"SLURM_STEP_NUM_TASKS": 8}, check=False)
    assert done.returncode == 1 and "built without MPI" in done.stderr


def test_the_slurm_script_submits_the_next_day_first(tmp_path):
    for name in "sbatch", "srun":
        (tmp_path / name).write_text(f'#!/bin/sh\nprintf "%s|" {name} "$@"\n')
        (tmp_path / name).chmod(0o755)
    script = ROOT / "deploy/slurm/iopulse-probe.sbatch"
    done = subprocess.run(["/bin/sh", script, "/my work"], env={"PATH": tmp_path},
                          capture_output=True, text=True, check=True)
    assert done.stdout == (f"sbatch|--begin=now+1day|{script}|/my work|"
                           "srun|iopulse|probe|--format|json|/my work|")


@pytest.fixture
def disk(server, tmp_path, folder):
    """The name of a device that nothing else uses, which is mounted on the folder."""
    image = tmp_path / "image"
    image.touch()
    os.truncate(image, 96 * MIB)
    if os.geteuid() != 0 or subprocess.run(
            ["sh", "-c", 'mkfs.ext4 -q -m0 -Elazy_itable_init=0 "$0" && mount -o loop "$0" "$1"',
             image, folder]).returncode != 0:
        pytest.skip("a loop device cannot be mounted here")
    device = os.stat(folder).st_dev
    yield os.path.basename(os.readlink(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}"))
    subprocess.run(["umount", "--lazy", folder], check=True)
    image.unlink()


@contextmanager
def writing(path):
    loop = ('while dd if=/dev/zero of="$0" bs=4M count=2 oflag=direct conv=notrunc status=none;'
            " do :; done")
    writers = [subprocess.Popen(["sh", "-c", loop, f"{path}{i}"], start_new_session=True)
               for i in range(3)]
    try:
        wait_for(lambda: os.path.exists(f"{path}2"), "the writers")
        yield
    finally:
        for writer in writers:
            os.killpg(writer.pid, signal.SIGKILL)
            writer.wait()


def test_a_disk_that_fills_up_meanwhile_is_left_clean(iopulse, folder, disk):
    probe = iopulse.start("probe", folder, *ENDLESS, "--size", "32MiB", "--processes", 1)
    wait_for(lambda: list(folder.glob(".*/*")), "the files")
    probe.signal(signal.SIGSTOP)
    subprocess.run(["fallocate", "-l", "96M", folder / "ballast"], capture_output=True)
    probe.signal(signal.SIGCONT)
    assert probe.process.wait(60) == 1 and "No space left on device" in probe.stderr()
    assert sorted(os.listdir(folder)) == ["ballast", "lost+found"]


def test_a_competing_writer_lowers_the_coverage(iopulse, agent, kafka, folder, disk):
    iopulse.run("topics", "create", *kafka.flags, "--partitions", 2)
    iopulse.start("run", *kafka.flags, "--db", iopulse.folder / "io.db",
                  "-o", f"archive.path={iopulse.folder}/archive")
    watcher = agent.start(*kafka.flags, "--source", "diskstats", "--interval", "100ms",
                          "-o", f"diskstats.devices={disk}")

    def rows(table):
        return query(iopulse.folder / "io.db", f"SELECT * FROM {table} ORDER BY start")

    def coverage():
        before = len(rows("observations"))
        iopulse.run("probe", folder, *kafka.flags, "--size", "8MiB", "--processes", 1,
                    "--small", "32KiB", "--large", "64KiB")
        wait_for(lambda: len(rows("observations")) == before + 8, "the observations")
        return [factor["value"] for row in rows("observations")[before:]
                for factor in json_lines(row["attributes"])[0] if factor["name"] == "cf_bandwidth"]

    wait_for(lambda: list((iopulse.folder / "archive").glob("*.jsonl")), "the first samples")
    alone = coverage()
    with writing(folder / "other"):
        beside = coverage()
    watcher.stop()
    print(f"alone {alone}\nbeside {beside}")
    assert len(alone) == len(beside) == 8  # so the reads too reached the disk
    assert statistics.median(alone) > 0.9 and statistics.median(beside) < 0.6
    wait_for(lambda: len(of_type(iopulse.json("parse", "archive"), "probe")) == 16, "the archive")
