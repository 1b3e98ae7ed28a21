"""The exec source runs a real program. The unit tests have each fault that a table can have."""

import json
from collections import Counter
from pathlib import Path

import pytest

from fake_node import FakeNode, replace, wait_to_print
from harness import ROOT, wait_for

EXAMPLE = ROOT / "deploy/exec/nfs-server"
JOBS = "fs,job,mark,write_bytes"


class Site:
    """An agent whose program runs the shell commands that it was last given."""

    def __init__(self, agent, script, *flags):
        self.node = FakeNode(agent)
        self.program = agent.folder / "my counters"
        self.program.write_text('#!/bin/sh\n. "$0.sh"\n')
        self.program.chmod(0o755)
        self.runs(script)
        self.flags = ["--source=exec", f"-oexec.program={self.program}", *flags]

    def start(self):
        self.service = self.node.start(*self.flags)
        return self

    def runs(self, script):
        replace(Path(f"{self.program}.sh"), script + "\n")

    def shows(self, *lines):
        """Returns once a run that began after the change has been read."""
        self.runs(table(*lines))
        for _ in range(2):
            wait_to_print(self.service, "work")

    def written(self, key):
        sums = Counter()
        for sample in self.service.records("sample"):
            if sample["fs"] == "work":
                assert not sample["reset"]
                sums[sample[key]] += sample["write_bytes"]
        return +sums


def table(*lines):
    return "printf '%s\\n' " + " ".join(lines)


def test_a_bad_run_gives_its_reason_and_no_figure(agent):
    site = Site(agent, table("fs,write_bytes", "work,1000"), "-oexec.deadline=2s").start()
    wait_to_print(site.service, "work")
    wrong = table("fs,write_bytes", "work,999999")
    for script, reason in [
            (f"{wrong}; echo no daemon >&2; exit 3", "exit status 3: no daemon"),
            (f"{wrong}; kill -9 $$", "ended by signal 9"),
            (f"{wrong}; yes '# more'", "it gave more than the limit of 1048576 bytes"),
            (f"{wrong}; printf home,1", "line 3: the line has no end, as if the table had been "
                                        "cut short"),
            (f"{wrong}; echo Aborted", "line 3: the row has 1 of the header's 2 columns"),
            ("true", "it printed nothing"),
            (f'{wrong}; sleep 600 & echo $! >>"$0.pids"; wait', "no answer within 2s")]:
        site.runs(script)
        wait_for(lambda: any(each["state"] == "down" and each["fs"] == "work" and
                             each["reason"] == f"{site.program}: {reason}"
                             for each in site.service.records("progress")), reason)
    wait_to_print(site.service, "local")
    site.shows("fs,write_bytes", "work,1500")
    assert site.written("node") == {"n1": 500}
    first = Path(f"{site.program}.pids").read_text().split()[0]
    wait_for(lambda: not Path(f"/proc/{first}/cwd").exists(), "the program's child to be killed")


def test_a_target_that_a_table_lacks_does_not_count_from_zero(agent):
    header = "fs,side,node,write_bytes"
    site = Site(agent, table(header, "work,server,a,1000", "work,server,b,2000")).start()
    wait_to_print(site.service, "work")
    site.shows(header, "work,server,a,1001")
    site.shows(header, "work,server,a,1003", "work,server,b,2020", "work,server,c,5000")
    assert site.written("node") == {"a": 3, "b": 20}


def test_each_job_gets_its_own_and_the_total_only_the_rest(agent):
    site = Site(agent, table(JOBS, "work,7,entry,100", "work,,listing,0", "work,,,1000")).start()
    wait_to_print(site.service, "work")
    site.shows(JOBS, "work,7,entry,130", "work,8,entry,5", "work,,listing,0", "work,,,1037")
    wait_for(lambda: None in site.written("job"), "the rest of the total")
    assert site.written("job") == {"7": 30, "8": 5, None: 2}


def test_no_shell_sees_the_arguments(agent):
    Site(agent, 'echo fs,write_bytes; printf "%s,1\\n" "$@"')
    done = agent.run("doctor", "--only=sources", "--source=exec", "--format=json",
                     f"-oexec.program={agent.folder}/my counters",
                     "-oexec.arguments=$HOME  * `id`")
    assert "readable: $HOME, *, `id`" in [json.loads(line)["summary"]
                                          for line in done.stdout.splitlines()]


@pytest.mark.parametrize("setting, said", [
    ("exec.arguments=x", "exec.program is not set"),
    ("exec.program=counters", 'expected a path from /, got "counters"')])
def test_the_agent_does_not_start_without_the_path_of_a_program(agent, setting, said):
    done = agent.run(*FakeNode(agent).flags(), "--source=exec", "-o", setting, check=False)
    assert done.returncode != 0 and said in done.stderr


def test_a_missing_program_leaves_the_other_sources_running(agent):
    service = FakeNode(agent).start("--source=exec", f"-oexec.program={agent.folder}/gone")
    service.wait_to_say(f"exec is down: {agent.folder}/gone: No such file or directory")
    wait_to_print(service, "local")


def test_the_example_counts_an_nfs_server(agent):
    counters = agent.folder / "nfsd"
    replace(counters, "rc 0 1 2\nfh 0 0 0 0 0\nio 5000000000 9007199254740993\nth 8 0\n")
    service = FakeNode(agent).start("--source=exec", f"-oexec.program={EXAMPLE}",
                                    f"-oexec.arguments=home {counters}")
    wait_to_print(service, "home")
    replace(counters, "rc 0 1 2\nio 5000004096 9007199254740994\n")
    [sample] = wait_for(lambda: [each for each in service.records("sample")
                                 if each["fs"] == "home" and each["read_bytes"]], "the increase")
    assert [sample[key] for key in ("node", "side", "read_bytes", "write_bytes")] == [
        "n1", "server", 4096, 1]
    replace(counters, "rc 0 1 2\n")
    assert "no line that begins with io" in wait_to_print(service, "home", "down")["reason"]
