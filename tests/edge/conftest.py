"""A real service on a real SQLite file, in this process."""

import asyncio
import json
import uuid
from contextlib import AsyncExitStack

import msgspec
import pytest

from penward.edge.daemon import open_service
from penward.edge.service import Caller
from penward.edge.service.worker import enrolment_of
from penward.edge.settings import MqttSettings, Settings
from penward.models import enrol
from penward.models.synthesis import SyntheticWriter


class Desk:
    """Asks as a front does, and reads the response as a caller would."""

    def __init__(self, folder, ada):
        self.folder, self.ada = folder, ada
        self._runner, self._stack = asyncio.Runner(), AsyncExitStack()
        folder.mkdir(exist_ok=True)
        self.restart()

    def restart(self, **settings):
        self.run(self._stack.aclose())
        settings = Settings(state_dir=self.folder, mqtt=MqttSettings(), **settings)
        self.service = self.run(self._stack.enter_async_context(open_service(settings)))
        self.store = self.service.terminal.store

    def run(self, coroutine):
        return self._runner.run(coroutine)

    def close(self):
        self.run(self._stack.aclose())
        self._runner.close()

    def send(self, action, payload):
        return json.loads(msgspec.json.encode(self.run(self.service.ask(action, payload, Caller("sent")))))

    def respond(self, action, **fields):
        return self.send(action, json.dumps({"id": uuid.uuid4().hex, **fields}).encode())

    def ask(self, action, **fields):
        response = self.respond(action, **fields)
        assert response["status"] == "ok", response
        return response["data"]

    def error(self, action, **fields):
        return self.respond(action, **fields)["error"]

    def add(self, name="ada"):
        """Enrol without the cost of the learner's process."""
        with self.store.transaction():
            self.store.writers.put(name, self.ada.enrolment)

    def verify(self, signature, writer="ada", **fields):
        return self.ask("verify", writer=writer, signature=signature.to_json(), **fields)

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
        self.enrolment = enrolment_of(self.model)

    def genuine(self, seed):
        return self.writer.genuine(100 + seed)

    def forgery(self, seed):
        return SyntheticWriter(500 + seed).genuine(0)


@pytest.fixture(scope="session")
def ada():
    return Ada()


@pytest.fixture
def new_desk(tmp_path, ada):
    desks = []

    def make(name="state"):
        desks.append(Desk(tmp_path / name, ada))
        return desks[-1]

    yield make
    for desk in desks:
        desk.close()


@pytest.fixture
def desk(new_desk):
    desk = new_desk()
    desk.add()
    return desk
