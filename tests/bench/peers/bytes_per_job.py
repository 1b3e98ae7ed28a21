"""What a centre would write for DuckDB: the bytes of each job, and nothing else.

Usage: bytes_per_job.py FOLDER LOGS, with the files of `iopulse synth` and a pattern for the logs
among them. It is tuned for those: it reads five columns, makes nodes numbers, drops idle intervals
early, and joins within an hour's bucket.
"""

import sys

import duckdb

QUERY = r"""
WITH readings AS (
    -- A reset has no counters, and comes after the reading that has the same time.
    SELECT c4[4:]::INTEGER AS node, c8 + (c10 + (c18 IS NULL)::INTEGER) / 1e6 AS time,
           coalesce(c18, 0) AS read, coalesce(c20, 0) AS written
    FROM read_csv($log, delim = ' ', header = false, auto_detect = false, quote = '',
                  null_padding = true, columns = {columns})
), steps AS (
    SELECT node, lag(time) OVER series AS t0, time AS t1, read, written,
           read - lag(read) OVER series AS more_read,
           written - lag(written) OVER series AS more_written
    FROM readings WINDOW series AS (PARTITION BY node ORDER BY time)
), samples AS (
    SELECT node, t0, t1, floor(t1 / 3600)::INTEGER AS hour,
           if(least(more_read, more_written) < 0, read, more_read) AS read,
           if(least(more_read, more_written) < 0, written, more_written) AS written
    FROM steps WHERE more_read <> 0 OR more_written <> 0
), spans AS (
    SELECT JobIDRaw AS job, "Start" AS start, "End" AS finish,
           unnest(regexp_extract_all(NodeList, '\d+(-\d+)?')).string_split('-')::INTEGER[] AS span
    FROM read_csv($jobs, delim = '|')
), holds AS (
    SELECT job, start, finish, unnest(generate_series(span[1], span[-1]))::INTEGER AS node
    FROM spans
), hours AS (
    SELECT *, unnest(generate_series(start // 3600, finish // 3600 + 1))::INTEGER AS hour
    FROM holds
)
SELECT job, sum(read * part), sum(written * part)
FROM (SELECT job, read, written, (least(t1, finish) - greatest(t0, start)) / (t1 - t0) AS part
      FROM samples JOIN hours USING (node, hour) WHERE t0 < finish AND t1 > start)
GROUP BY job
"""


def main(folder, logs):
    columns = {f"c{i}": "BIGINT" if i in (8, 10, 18, 20) else "VARCHAR" for i in range(33)}
    rows = duckdb.connect(config={"threads": 2}).execute(
        QUERY.format(columns=columns),
        {"log": f"{folder}/{logs}", "jobs": f"{folder}/sacct.txt"}).fetchall()
    print("\n".join(f"{job} {read:.0f} {written:.0f}" for job, read, written in rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
