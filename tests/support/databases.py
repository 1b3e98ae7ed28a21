"""A real PostgreSQL server, and one way to look into a database of either kind."""

import itertools
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from harness import free_port, query, wait_for

PASSWORD = "s3cret-w0rd"
KEYS = {"jobs": "job, start", "profiles": "job, start, fs, side", "load": "fs, side, start",
        "daily_totals": "fs, side, day, first", "totals": "fs, side, day, first",
        "fullness": "fs, start", "alerts": "id, state"}


def tool(name, *args, **options):
    """Debian keeps the server's programs off the path. No PG variable may redirect them."""
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"),
                   key=lambda path: float(path.parts[-3]))
    env = {key: value for key, value in os.environ.items() if not key.startswith("PG")}
    return {"args": [found[-1].with_name(name) if found else name, *map(str, args)],
            "env": {**env, "PGCLIENTENCODING": "UTF8"}, "cwd": "/", **options}


class Database:
    def contents(self):
        """Every table's rows, without what tells only of the way that they came."""
        return {table: [{name: value for name, value in row.items()
                         if name not in ("stream", "revision")}
                        for row in self.rows(f"SELECT * FROM {table} ORDER BY {key}")]
                for table, key in KEYS.items()}

    def count(self, table):
        return self.rows(f"SELECT count(*) AS n FROM {table}")[0]["n"]


class SqliteFile(Database):
    def __init__(self, path):
        self.address = path

    def run(self, script):
        with closing(sqlite3.connect(self.address, timeout=30)) as connection:
            connection.executescript(script)

    def rows(self, sql):
        return query(self.address, sql)

    def indexes(self):
        return self.rows("SELECT name FROM sqlite_master WHERE type = 'index' ORDER BY 1")

    def is_made(self):
        return bool(self.rows("SELECT 1 FROM sqlite_master WHERE name = 'positions'"))


class PostgresDatabase(Database):
    def __init__(self, server, name, user="iopulse"):
        self.server, self.name = server, name
        self.shown = f"postgresql://{user}@127.0.0.1:{server.port}/{name}"
        self.address = self.shown.replace("@", f":{PASSWORD}@")

    def psql(self, **options):
        return tool("psql", "-XqAt", "-v", "ON_ERROR_STOP=1", self.address, encoding="utf-8",
                    **options)

    def run(self, script):
        done = subprocess.run(**self.psql(input=script, capture_output=True))
        assert done.returncode == 0, done.stderr
        return done.stdout

    def rows(self, sql):
        return json.loads(self.run(f"SELECT coalesce(json_agg(r), '[]') FROM ({sql}) AS r"))

    def indexes(self):
        return self.rows("SELECT indexname FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1")

    def is_made(self):
        return self.run("SELECT to_regclass('iopulse_schema')").strip() != ""


class Postgres:
    """Listens only on loopback. It refuses to be root, so it lives outside pytest's folders."""

    def __init__(self):
        self.port, self.process = free_port(), None
        self.names = (f"db{number}" for number in itertools.count())
        self.folder = Path(tempfile.mkdtemp(prefix="iopulse-postgres-"))
        self.owner = {"user": "nobody"} if os.geteuid() == 0 else {}
        self.admin = PostgresDatabase(self, "postgres")

    def __enter__(self):
        (self.folder / "password").write_text(PASSWORD)
        if self.owner:
            shutil.chown(self.folder, "nobody")
        subprocess.run(**tool("initdb", "--no-sync", "--locale=C", "--encoding=UTF8", "-Uiopulse",
                              "--auth=scram-sha-256", "--pwfile", self.folder / "password",
                              self.folder / "data", check=True, stdout=subprocess.DEVNULL,
                              **self.owner))
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        def is_ready():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            return subprocess.run(**self.admin.psql(input="", capture_output=True)).returncode == 0
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(**tool(
                "postgres", "-D", self.folder / "data", "-h", "127.0.0.1", "-p", self.port, "-k",
                "", "-F", stdout=log, stderr=log, **self.owner))
        wait_for(is_ready, "PostgreSQL")

    def stop(self):
        """As in a crash: without a checkpoint, or a word to anyone."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(90)

    @contextmanager
    def down(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        sessions = self.admin.rows("SELECT pid FROM pg_stat_activity"
                                   " WHERE application_name = 'iopulse'")
        pids = [self.process.pid, *(session["pid"] for session in sessions)]
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            for pid in pids:
                os.kill(pid, signal.SIGCONT)

    def database(self, options=""):
        name = next(self.names)
        self.admin.run(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
        return PostgresDatabase(self, name)
