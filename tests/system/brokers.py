"""A second real broker. NATS shares no code with Mosquitto, and speaks only MQTT 3.1.1."""

import os
import shutil
import subprocess
from pathlib import Path

from penward.edge.cli.demo.stage import free_port
from tests.system.rig import Mosquitto, Running, eventually

NATS = shutil.which("nats-server", path=os.environ["PATH"] + ":/usr/sbin")


class Nats(Running):
    def __init__(self, folder):
        self.port = free_port()
        self.settings = Path(folder, f"nats-{self.port}.conf")
        self.log = self.settings.with_suffix(".log")
        self.store = self.settings.with_suffix(".store")
        # NATS keeps MQTT's sessions in JetStream. Port -1 puts its own protocol on any free port.
        self.settings.write_text(
            f'server_name: shop\nlisten: "127.0.0.1:-1"\njetstream {{ store_dir: "{self.store}" }}\n'
            f'mqtt {{ listen: "127.0.0.1:{self.port}" }}\n'
        )

    def start(self):
        shutil.rmtree(self.store, ignore_errors=True)  # the tests' Mosquitto keeps nothing either
        with self.log.open("w") as log:
            self.process = subprocess.Popen([NATS, "-c", self.settings], stderr=log)
        eventually(self._ready)
        return self

    def _ready(self):
        assert self.process.poll() is None, self.log.read_text()
        return "Server is ready" in self.log.read_text()


def nats_unless_configured(folder, *settings, **named):
    """Stands in for `Mosquitto`, except in the tests of Mosquitto's own options."""
    return Mosquitto(folder, *settings, **named) if settings or named else Nats(folder)
