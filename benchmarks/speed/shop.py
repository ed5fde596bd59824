"""A terminal stocked with writers, a till that times its answers, and a shop with every way in."""

import json
import queue
import resource
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from paho.mqtt.client import Client, MQTTMessage

from penward.edge.cli.bench.hands import signed
from penward.edge.cli.demo.stage import free_port
from penward.edge.protocol.actions import ACTIONS, on_branch
from penward.edge.service.worker import stored_form
from penward.edge.store.store import Store
from penward.edge.store.writers import StoredModel
from penward.models import WriterModel, enrol
from tests.system.console_rig import EVERY_POWER, TOKEN, Console
from tests.system.rig import PATIENCE_S, Mosquitto, Subscriber, Terminal, eventually

DURATIONS_S = (1, 3, 30)
REFERENCES = (3, 5, 12)
STORES = (10, 100_000)
_TIMED = "timed-"

Ask = Callable[..., Any]  # from an action and its fields to the response's data


@cache
def model_of(duration_s: float = 3, references: int = 5) -> WriterModel:
    return enrol([signed(seed, duration_s) for seed in range(references)])


def stock(terminal: Terminal, names: Iterable[str], model: WriterModel) -> None:
    """Give each name the model, straight into the store of a terminal that is not running."""
    stored = stored_form(model)
    stock_each(terminal, ((name, stored) for name in names))


def stock_each(terminal: Terminal, writers: Iterable[tuple[str, StoredModel]]) -> None:
    terminal.state.mkdir(exist_ok=True)
    with closing(Store.open(terminal.state)) as store, store.transaction():
        for name, stored in writers:
            store.writers.enrol(name, stored, terminal.name)


def children_s() -> float:
    """The processor time of every command that has ended."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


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
        at, body = time.perf_counter(), json.loads(message.payload)
        if str(body["id"]).startswith(_TIMED) or "status" in body:  # and no decision that another asked for
            self._heard.put((at, body))

    def send(self, writer: str, signature: str = "null", end: str = "pause") -> None:
        """`signature` is JSON already, so that writing it is not timed."""
        fields = f'"id": "{_TIMED}{uuid.uuid4().hex}", "writer": "{writer}", "timeout_s": 60, "end": "{end}"'
        self.subscriber.publish("request/verify", f'{{{fields}, "signature": {signature}}}')

    def next(self, field: str = "outcome") -> tuple[float, dict[str, Any]]:
        """The next message with this field: by default, a decision that was scored."""
        while True:
            at, message = self._heard.get(timeout=PATIENCE_S)
            if "error" in message or message.get("outcome") == "retry" or message.get("reason") == "replay":
                raise RuntimeError(f"this is not the work that was to be timed: {message}")
            if field in message:
                return at, message

    def ask(self, action: str, /, **fields: Any) -> Any:
        sent = self.subscriber.send(f"{ACTIONS[action].branch}/{action}", **fields)
        while (response := self.next("data")[1])["id"] != sent:
            pass
        return response["data"]

    def decision_s(self, writer: str, signature: str) -> float:
        started = time.perf_counter()
        self.send(writer, signature)
        return self.next()[0] - started


@contextmanager
def timing_till(port: int) -> Iterator[TimingTill]:
    till = TimingTill()
    with Subscriber(port, prepare=till.prepare) as till.subscriber:
        yield till


class Shop(Console):
    """A terminal on the default level, in a fleet, with MQTT, HTTP and the console all on."""

    def __init__(self, folder: Path, broker: Mosquitto, till: TimingTill) -> None:
        self.till, self.http_port = till, free_port()
        admin = f"admin = {json.dumps(on_branch('admin'))}"
        http = f'[http]\nport = {self.http_port}\ntoken_file = "token"\n{admin}'
        super().__init__(folder, f"{EVERY_POWER}\n[mqtt]\nport = {broker.port}\n{admin}\n{http}")
        (folder / "token").write_text(TOKEN)
        self.ask("fleet/create")
        self.ways: dict[str, Ask] = {"MQTT": till.ask, "HTTP": self._by_http, "console": self._on_console}

    def start(self) -> Shop:
        super().start().on_broker()
        eventually(lambda: "the HTTP API is on port" in self.log.read_text())
        return self

    def http(self, path: str, *body: bytes) -> tuple[int, bytes]:
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Length": str(sum(map(len, body)))}
        with closing(HTTPConnection("127.0.0.1", self.http_port, timeout=PATIENCE_S)) as link:
            link.request("POST" if body else "GET", path, body, headers)
            answer = link.getresponse()
            return answer.status, answer.read()

    def command(self, *arguments: object) -> None:
        """Standard input holds a passphrase, for the commands that want one."""
        ended = self.cli(*arguments, stdin=TOKEN)
        if ended.returncode:
            raise RuntimeError(f"this is not the work that was to be timed: {ended.stdout}{ended.stderr}")

    def _by_http(self, action: str, /, **fields: Any) -> Any:
        body = json.dumps({"id": uuid.uuid4().hex, **fields}).encode()
        return _data(json.loads(self.http(f"/v1/{action}", body)[1]))

    def _on_console(self, action: str, /, **fields: Any) -> Any:
        return _data(self.post(action, **fields))


def _data(response: dict[str, Any]) -> Any:
    if "error" in response:
        raise RuntimeError(f"this is not the work that was to be timed: {response}")
    return response["data"]


@contextmanager
def shops(folder: Path) -> Iterator[Callable[[str], Shop]]:
    """Makes shops on one broker. They have one terminal's name, so only one may run at a time."""
    with Mosquitto(folder) as broker, timing_till(broker.port) as till:
        yield lambda name: Shop(folder / name, broker, till)
