"""An office process, with its settings."""

import subprocess

from penward.edge.cli.demo.stage import free_port
from tests.system.rig import PENWARD, Terminal, eventually


class Office(Terminal):
    def __init__(self, folder, broker_port, url=None, mqtt="", office=""):
        self.port = free_port()
        database = f'database = "{url}"' if url else ""
        settings = f"[mqtt]\nport = {broker_port}\n{mqtt}\n[office]\nport = {self.port}\n{database}\n{office}"
        super().__init__(folder, settings, name="office")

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
        assert self.process.poll() is None, self.log.read_text()
        logged = self.log.read_text()[self._logged :]
        return "connected to the broker" in logged and "page is on port" in logged
