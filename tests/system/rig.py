"""Real parts for whole-system tests, benchmarks and the soak: Mosquitto, the daemon, a subscriber."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

from paho.mqtt import client as paho

from penward.edge.cli.connection import connect
from penward.edge.cli.demo.stage import free_port
from penward.edge.settings import load_settings
from penward.edge.store.folder import SOCKET

PATIENCE_S = 90  # generous, since the first start compiles and the machine may be busy
MOSQUITTO = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
PENWARD = (sys.executable, "-P", "-m", "penward.edge")
DOT = {"t": [0, 0.01, 0.02], "x": [1, 1, 1], "y": [1, 1, 1], "contact": [True, True, True]}  # gets a retry


def eventually(condition, patience_s=PATIENCE_S):
    deadline = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


class Running:
    """Started on entering a block, and stopped on leaving it."""

    process = None

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(how)
            status, self.process = self.process.wait(PATIENCE_S), None
            return status
        return None

    def kill(self):
        return self.stop(signal.SIGKILL)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Mosquitto(Running):
    def __init__(self, folder, settings="allow_anonymous true", port=None):
        self.port = port or free_port()
        self.settings = Path(folder, f"mosquitto-{self.port}.conf")
        self.log = self.settings.with_suffix(".log")
        # Root's Mosquitto would otherwise drop to a user who cannot read the test's folder.
        self.settings.write_text(
            f"user root\nset_tcp_nodelay true\nlistener {self.port} 127.0.0.1\n{settings}\n"
        )

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen([MOSQUITTO, "-c", self.settings], stderr=log)
        eventually(self._listening)
        return self

    def _listening(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Terminal(Running):
    """A settings file and its state folder. `start` runs the daemon; `cli` works either way."""

    def __init__(self, folder, settings="", name="till-1", environment=None):
        self.name = name
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)
        self.state = self.folder / "state"
        self.settings = self.folder / "penward.toml"
        self.log = self.folder / "daemon.log"
        self.environment = os.environ | (environment or {})
        self.configure(settings)

    def configure(self, settings):
        self.settings.write_text(f'terminal = "{self.name}"\nstate_dir = "state"\n{settings}\n')

    def launch(self):
        (self.state / SOCKET).unlink(missing_ok=True)
        with self.log.open("a") as log:
            command = [*PENWARD, "--config", self.settings, "run"]
            self.process = subprocess.Popen(command, stderr=log, env=self.environment)

    def start(self):
        self.launch()
        eventually(self._ready)
        return self

    def _ready(self):
        assert self.process.poll() is None, self.log.read_text()
        return (self.state / SOCKET).exists()

    def cli(self, *arguments, stdin=""):
        command = [*PENWARD, "--config", self.settings, *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, env=self.environment)

    def json(self, *arguments, stdin=""):
        return json.loads(self.cli(*arguments, "--json", stdin=stdin).stdout)

    def ask(self, action, /, **fields):
        """As the command line asks, without the cost of starting it."""
        with connect(load_settings(self.settings)) as service:
            return service.ask(action, **fields)

    def on_broker(self):
        eventually(lambda: self.ask("status")["broker"] == "connected")
        return self


class Subscriber:
    """Hears everything under one terminal's topics, and asks as a till does."""

    def __init__(self, port, terminal="till-1", prepare=None):
        self.prefix = f"penward/{terminal}/"
        self.heard = []
        self._news = threading.Condition()
        subscribed = threading.Event()
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self.client.on_connect = lambda client, *_: client.subscribe(self.prefix + "#", qos=1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = self._hear
        if prepare:
            prepare(self.client)
        self.client.connect("127.0.0.1", port)
        self.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.client.loop_start()
        assert subscribed.wait(PATIENCE_S)

    def _hear(self, _client, _data, message):
        topic = message.topic.removeprefix(self.prefix)
        if not topic.startswith(("request", "admin")):
            with self._news:
                self.heard.append((topic, json.loads(message.payload)))
                self._news.notify_all()

    def messages(self, topic, **fields):
        return [body for on, body in list(self.heard) if on == topic and fields.items() <= body.items()]

    def wait(self, topic, count=1, **fields):
        """The `count`th message on the topic that has these fields."""
        with self._news:
            arrived = self._news.wait_for(lambda: len(self.messages(topic, **fields)) >= count, PATIENCE_S)
        assert arrived, f"no {topic} with {fields} among {self.heard[-8:]}"
        return self.messages(topic, **fields)[count - 1]

    def publish(self, topic, payload, retain=False):
        self.client.publish(self.prefix + topic, payload, qos=1, retain=retain)

    def send(self, topic, **fields):
        fields.setdefault("id", uuid.uuid4().hex)
        self.publish(topic, json.dumps(fields))
        return fields["id"]

    def ask(self, topic, **fields):
        fields.setdefault("id", uuid.uuid4().hex)
        asked = {"id": fields["id"], "request": topic.partition("/")[2]}
        earlier = len(self.messages("response", **asked))
        self.send(topic, **fields)
        return self.wait("response", earlier + 1, **asked)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        self.client.loop_stop()
