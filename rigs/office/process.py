"""An office process, with its settings, and the processor time that any part has used."""

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from click.testing import CliRunner

from penward.edge.cli import main
from penward.edge.cli.demo.stage import free_port
from tests.system.rig import PENWARD, Terminal, eventually


class Office(Terminal):
    def __init__(self, folder, broker_port, url=None, mqtt="", office=""):
        self.port = free_port()
        database = f'database = "{url}"' if url else ""
        settings = f"[mqtt]\nport = {broker_port}\n{mqtt}\n[office]\nport = {self.port}\n{database}\n{office}"
        super().__init__(folder, settings, name="office")

    def run(self, *arguments):
        """What an `office` command prints. It runs in this process, which is far quicker."""
        result = CliRunner().invoke(main, ["--config", str(self.settings), "office", *map(str, arguments)])
        assert result.exit_code == 0, result.output
        return result.stdout

    def read(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    @property
    def page(self):
        return self.read("page")["url"]

    def launch(self):
        self.log.touch()
        self._logged = len(self.log.read_text())
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*PENWARD, "--config", self.settings, "office", "run"], stderr=log
            )

    def start(self):
        self.launch()
        eventually(self._ready)
        return self

    def _ready(self):
        ended, logged = self.process.poll() is not None, self.log.read_text()[self._logged :]
        if ended:
            assert "[office_database]" in logged, logged
            self.launch()  # as systemd would, until the database is back
            return False
        return "page is on port" in logged and ("connected to the broker" in logged or "no broker" in logged)


def cpu_s(*parts):
    """Of their processes and all their children, living or dead."""
    ticks, pids = 0, {part.process.pid for part in parts}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            if pids & {int(stat.parent.name), int(fields[1])}:
                ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")
