"""A small archive whose answers can be seen at a glance."""

from archives import MIB, MIDNIGHT, Archive, Job, reading_line
from harness import of_type

NODES = ("ion001", "ion002")
JOB = Job("7", MIDNIGHT + 60, MIDNIGHT + 300, NODES, "u1", "solver")
WRITTEN = 2 * 4 * 100 * MIB


def small_archive(jobs=(JOB,), minutes=range(7), nodes=NODES):
    """Every node writes 100 MiB a minute, in requests of 1 MiB."""
    return Archive([reading_line(node, "work", MIDNIGHT + 60 * minute,
                                 write_bytes=100 * MIB * minute, write_ops=100 * minute)
                    for minute in minutes for node in nodes], list(jobs))


def written_by_job(records):
    return {profile["job"]: profile["write"]["bytes"] for profile in of_type(records, "profile")}
