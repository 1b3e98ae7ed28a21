"""Copies of the Lustre Monitoring Tool's databases."""

import gzip
import sqlite3
from contextlib import closing

import pytest

from harness import of_type

SPACE = "KBYTES_FREE, KBYTES_USED, INODES_FREE, INODES_USED"
# The clock goes back between the second and the third time.
DATABASE = f"""
CREATE TABLE TIMESTAMP_INFO (TS_ID, TIMESTAMP);
CREATE TABLE OST_INFO (OST_ID, OSS_ID, OST_NAME);
CREATE TABLE OST_DATA (OST_ID, TS_ID, READ_BYTES, WRITE_BYTES, PCT_CPU, {SPACE});
CREATE TABLE OSS_DATA (OSS_ID, TS_ID, PCT_CPU);
CREATE TABLE MDS_INFO (MDS_ID, MDS_NAME);
CREATE TABLE MDS_OPS_DATA (MDS_ID, TS_ID, OPERATION_ID, SAMPLES);
CREATE TABLE OPERATION_INFO (OPERATION_ID, OPERATION_NAME);
INSERT INTO TIMESTAMP_INFO VALUES (1, '2023-10-29 02:59:50'), (2, '2023-10-29 02:59:55'),
                                  (3, '2023-10-29 02:00:00');
INSERT INTO OST_INFO VALUES (1, 7, 'my-fs-OST0000');
INSERT INTO OST_DATA VALUES (1, 3, 5, 2, 0, 1, 3, NULL, NULL), (1, 1, 100, 1, 0, 1, 3, 5, 5),
                            (1, 2, 130, 9, 0, 0, 0, 0, 0);
INSERT INTO OSS_DATA VALUES (7, 2, 12.5);
INSERT INTO MDS_INFO VALUES (1, 'my-fs-MDT0000');
INSERT INTO OPERATION_INFO VALUES (1, 'open'), (2, 'getattr'), (3, 'ping');
INSERT INTO MDS_OPS_DATA VALUES (1, 1, 1, 10), (1, 1, 2, 0), (1, 1, 3, 0),
                                (1, 2, 1, 14), (1, 2, 2, 6), (1, 2, 3, 99);
"""


def make(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


@pytest.mark.parametrize("is_compressed", [False, True])
def test_counters_and_gauges(iopulse, tmp_path, is_compressed):
    path = make(tmp_path / "lmt", DATABASE)
    if is_compressed:
        path.write_bytes(gzip.compress(path.read_bytes()))
    flags = [path, "--timezone", "Europe/Berlin", "--strict"]
    [totals] = of_type(iopulse.json("replay", *flags), "totals")
    assert (totals["fs"], totals["side"], totals["resets"]) == ("my-fs", "server", 1)
    assert [totals["all"][key] for key in ("read_bytes", "write_bytes", "opens", "meta_ops")] == \
        [35, 10, 4, 6]
    assert [(g["time"] - 1698541190, g["bytes_total"], g["files_used"], g["cpu_ppm"])
            for g in of_type(iopulse.json("parse", *flags), "gauge")] == \
        [(0, 4096, 5, None), (5, None, None, 125000), (10, 4096, None, None)]


def test_faults_are_named(iopulse, tmp_path):
    other = iopulse.run("replay", make(tmp_path / "other", "CREATE TABLE a (b)"), check=False)
    assert other.returncode == 1 and "LMT database: no such table: TIMESTAMP_INFO" in other.stderr
    bad = iopulse.run("replay", make(tmp_path / "bad", DATABASE.replace("130", "-1")))
    assert "my-fs-OST0000 at 2023-10-29 02:59:55: read_bytes is not a count" in bad.stderr


@pytest.mark.parametrize("name, read, written", [
    ("nersc-snx11025-2018-01-28", 6347173888, 119037925429), ("nersc-reset", 69369856, 1986386856)])
def test_real_databases(iopulse, shared, name, read, written):
    [totals] = of_type(iopulse.json("replay", shared / f"data/lmt/{name}.sqlite3", "--strict"),
                       "totals")
    assert (totals["all"]["read_bytes"], totals["all"]["write_bytes"]) == (read, written)
