"""A real service on a real SQLite file, in this process."""

import asyncio
import json
import uuid
from base64 import b64decode, b64encode
from contextlib import AsyncExitStack, ExitStack
from functools import cache

import msgspec
import pytest

from penward.edge.daemon import open_service
from penward.edge.service.call import Caller
from penward.edge.service.worker import stored_form
from penward.edge.settings import MqttSettings, Settings
from penward.edge.store.folder import scratch
from penward.models import WriterModel, enrol
from penward.models.synthesis import SyntheticWriter


class Desk:
    """Asks as a front does, and reads the response as a caller would."""

    def __init__(self, folder, ada, **settings):
        self.folder, self.ada = folder, ada
        self._settings = {"learn": False} | settings  # so that a model changes only when a test changes it
        self.caller = Caller("mqtt", "sent")
        self._runner, self._stack = asyncio.Runner(), AsyncExitStack()
        folder.mkdir(exist_ok=True)
        self.restart()

    def restart(self, **settings):
        self.stop()
        settings = Settings(state_dir=self.folder, mqtt=MqttSettings(), **self._settings | settings)
        self.service = self.run(self._stack.enter_async_context(open_service(settings)))
        self.store = self.service.terminal.store

    def run(self, coroutine):
        return self._runner.run(coroutine)

    def stop(self):
        self.run(self._stack.aclose())

    def close(self):
        self.stop()
        self._runner.close()

    def send(self, action, payload):
        return json.loads(msgspec.json.encode(self.run(self.service.ask(action, payload, self.caller))))

    def respond(self, action, /, **fields):
        return self.send(action, json.dumps({"id": uuid.uuid4().hex, **fields}).encode())

    def ask(self, action, /, **fields):
        response = self.respond(action, **fields)
        assert response["status"] == "ok", response
        return response["data"]

    def error(self, action, /, **fields):
        return self.respond(action, **fields)["error"]

    def add(self, name="ada", stored=None):
        """Enrol without the cost of the learner's process."""
        with self.store.transaction():
            self.store.writers.enrol(
                name, stored or self.ada.enrolment, self.service.terminal.settings.terminal
            )

    def verify(self, signature, writer="ada", **fields):
        return self.ask("verify", writer=writer, signature=signature.to_json(), **fields)

    def names(self):
        return {entry["writer"] for entry in self.ask("writers")["writers"]}

    def teach(self, signature, writer="ada"):
        decision = self.verify(signature, writer)["id"]
        self.ask("confirm", decision=decision)
        return decision

    def model(self, writer="ada"):
        return WriterModel.from_bytes(b64decode(self.ask("model", writer=writer)))

    def references(self, writer="ada"):
        return self.model(writer).references

    def learned(self, writer="ada"):
        return [update.ink for update in self.model(writer).updates]

    def on_disk(self):
        return b"".join(path.read_bytes() for path in self.folder.iterdir())

    def backup(self):
        with self._connected():
            copy = self.ask("backup")
            pieces = [b64decode(self.ask("backup/read", start=at)) for at in range(0, copy["size"], 2**20)]
        return b"".join(pieces), copy["key"]

    def restore(self, backup, **fields):
        """The whole response."""
        with self._connected():
            self.ask("restore/write", data=b64encode(backup[0]).decode())
            return self.respond("restore", key=backup[1], **fields)

    def _connected(self):
        files = ExitStack()
        self.caller = self.caller._replace(scratch=cache(lambda: files.enter_context(scratch(self.folder))))
        return files

    def pass_time(self, monkeypatch, seconds):
        clock = type(self.store.database.clock)
        now = clock.now
        monkeypatch.setattr(clock, "now", lambda self: now(self) + seconds)
        self.restart()


class Ada:
    def __init__(self):
        self.writer = SyntheticWriter(1)
        self.references = [self.writer.genuine(seed) for seed in range(5)]
        self.model = enrol(self.references)
        self.enrolment = stored_form(self.model)

    def genuine(self, seed):
        return self.writer.genuine(100 + seed)

    def forgery(self, seed):
        return SyntheticWriter(500 + seed).genuine(0)


@pytest.fixture(scope="session")
def ada():
    return Ada()


@pytest.fixture(scope="session")
def namesake():
    """Another person's model, to go under the same name."""
    return stored_form(enrol([SyntheticWriter(2).genuine(seed) for seed in range(5)]))


@pytest.fixture
def new_desk(tmp_path, ada):
    desks = []

    def make(name="state", **settings):
        desks.append(Desk(tmp_path / name, ada, **settings))
        return desks[-1]

    yield make
    for desk in desks:
        desk.close()


@pytest.fixture
def desk(new_desk):
    desk = new_desk()
    desk.add()
    return desk
