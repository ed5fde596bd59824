"""A terminal stocked with writers, and a till that times its answers."""

import json
import queue
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage

from penward.edge.cli.bench.hands import signed
from penward.edge.service.worker import stored_form
from penward.edge.store.store import Store
from penward.models import WriterModel, enrol
from tests.system.rig import PATIENCE_S, Subscriber, Terminal

DURATIONS_S = (1, 3, 30)
REFERENCES = (3, 5, 12)
STORES = (10, 100_000)


def model_of(duration_s: float = 3, references: int = 5) -> WriterModel:
    return enrol([signed(seed, duration_s) for seed in range(references)])


def stock(terminal: Terminal, names: Iterable[str], model: WriterModel) -> None:
    """Give each name the model, straight into the store of a terminal that is not running."""
    terminal.state.mkdir(exist_ok=True)
    enrolment = stored_form(model)
    with closing(Store.open(terminal.state)) as store, store.transaction():
        for name in names:
            store.writers.enrol(name, enrolment, terminal.name)


def stocked(folder: Path, writers: int, settings: str = "") -> Terminal:
    """With writers named "0", "1" and so on. The laxest level keeps a rare reject from locking one."""
    terminal = Terminal(folder / f"{writers}-writers", f'level = "convenient"\n{settings}')
    stock(terminal, map(str, range(writers)), model_of())
    return terminal


class TimingTill:
    """Hears only what a till needs, and notes when each message arrives."""

    subscriber: Subscriber

    def __init__(self) -> None:
        self._heard: queue.SimpleQueue[tuple[float, dict[str, Any]]] = queue.SimpleQueue()

    def prepare(self, client: Client) -> None:
        topics = [(f"penward/till-1/{topic}", 1) for topic in ("decision", "progress", "response")]
        client.on_connect = lambda *_: client.subscribe(topics)
        client.on_message = self._hear

    def _hear(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        self._heard.put((time.perf_counter(), json.loads(message.payload)))

    def send(self, writer: str, signature: str = "null") -> None:
        """`signature` is JSON already, so that writing it is not timed."""
        fields = f'"id": "{uuid.uuid4().hex}", "writer": "{writer}", "timeout_s": 60'
        self.subscriber.publish("request/verify", f'{{{fields}, "signature": {signature}}}')

    def next(self, field: str = "outcome") -> tuple[float, dict[str, Any]]:
        """The next message with this field: by default, a decision that was scored."""
        while True:
            at, message = self._heard.get(timeout=PATIENCE_S)
            if "error" in message or message.get("outcome") == "retry" or message.get("reason") == "replay":
                raise RuntimeError(f"this is not the work that was to be timed: {message}")
            if field in message:
                return at, message

    def decision_s(self, writer: str, signature: str) -> float:
        started = time.perf_counter()
        self.send(writer, signature)
        return self.next()[0] - started


@contextmanager
def timing_till(port: int) -> Iterator[TimingTill]:
    till = TimingTill()
    with Subscriber(port, prepare=till.prepare) as till.subscriber:
        yield till
