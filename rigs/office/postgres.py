"""A throwaway PostgreSQL, from Debian's package, that listens on loopback."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from penward.edge.cli.demo.stage import free_port
from tests.system.rig import Running, eventually

PROGRAMS = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)


class Postgres(Running):
    def __init__(self, *settings, keep=None):
        """`keep` is a folder in which its databases outlast it."""
        self.port, self._settings, self._kept = free_port(), settings, bool(keep)
        self.folder = Path(keep or tempfile.mkdtemp(prefix="penward-postgres-")).absolute()
        self.folder.mkdir(exist_ok=True)
        self._user = "postgres" if os.getuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self.folder, self._user)
        command = [PROGRAMS / "initdb", "--no-sync", "-A", "trust", "-U", "penward", "-E", "UTF8", "data"]
        if not (self.folder / "data").exists():
            subprocess.run(command, cwd=self.folder, user=self._user, check=True, capture_output=True)

    def start(self):
        settings = [f"--{each}" for each in ("listen_addresses=127.0.0.1", *self._settings)]
        command = [PROGRAMS / "postgres", "-D", "data", "-k", "", "-p", str(self.port), *settings]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, user=self._user, stderr=log)
        eventually(self._ready)
        return self

    def _ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            psycopg.connect(self.url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True

    def url(self, name):
        return f"postgresql://penward@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        """Its URL."""
        name = f"office_{secrets.token_hex(4)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def kill(self):
        return self.stop(signal.SIGQUIT)  # as a crash, but it takes its own processes with it

    def __exit__(self, *_):
        if self._kept:
            self.stop(signal.SIGINT)
        else:
            self.kill()
            shutil.rmtree(self.folder)
