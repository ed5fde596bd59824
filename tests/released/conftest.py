import json
import sqlite3
import tarfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from penward.models import read_signature


class Released:
    """What release 0.1.0 wrote, unpacked. `make_files.py` tells the story behind it."""

    def __init__(self, folder):
        self.folder = folder
        with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
            archive.extractall(folder, filter="data")
        self.facts = json.loads((folder / "facts.json").read_text())
        for store in folder.glob("*/penward.db"):
            _stop_the_clock(store)

    def ink(self, name, number):
        return read_signature(self.folder / "ink" / f"{name}-{number}.json")


def _stop_the_clock(store):
    """Or this machine's uptime would end the lockouts and expire the kept ink."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    uptime = time.clock_gettime(time.CLOCK_BOOTTIME)
    with closing(sqlite3.connect(store)) as connection, connection:
        connection.execute("UPDATE clock SET boot = ?, at_boot = last_seen - ?", (boot, uptime))


@pytest.fixture
def released(tmp_path):
    return Released(tmp_path)
