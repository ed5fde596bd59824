"""SIGKILL for the daemon and the broker at random moments, while tills keep asking and a peer follows."""

import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import msgspec
from paho.mqtt.client import Client, MQTTMessage

from penward.edge.cli.connection import connect
from penward.edge.evidence.file import check_evidence
from penward.edge.evidence.sealing import new_key_pair
from penward.edge.protocol.proofs import check_signed
from penward.edge.protocol.streams import STREAMS, Stream
from penward.edge.settings import load_settings
from penward.edge.store.folder import SOCKET
from rigs.soak.audit import Json, audit_history, audit_log, audit_store, outcomes, require, whole_stream
from rigs.soak.traffic import Customer, patiently, trade
from tests.system.fleet_rig import in_step
from tests.system.rig import Mosquitto, Subscriber, Terminal, eventually

DAEMON_KILLS, BROKER_KILLS = 200, 20
SHARE_WHILE_STARTING = 0.15
LONGEST_LIFE_S = 0.3  # after its first answer
NAMES = "till-1", "till-2"
UNANSWERED = 4  # requests kept in flight
ASK_AGAIN_S = 0.25
STREAM_OF: dict[str, Stream] = {
    "verify": "decision",
    "capture": "capture",
    "enrol": "audit",
    "unlock": "audit",
}
_SETTINGS = """
evidence_key = "{evidence_key}"

[mqtt]
port = {port}
admin = ["enrol", "unlock"]
"""


class Tills:
    """Each request is sent again under its id until it is answered, as a real till's would be.

    One that was interrupted is sent again under a new id.
    """

    def __init__(self, port: int, requests: Iterator[tuple[str, Json]]) -> None:
        self.responses: list[Json] = []
        self._closing = False
        self._requests = requests
        self._waiting: dict[int, tuple[str, Json, float]] = {}
        self._interrupted: list[tuple[str, Json]] = []
        self._answered = threading.Condition()
        self.link = Subscriber(port, prepare=lambda client: client.reconnect_delay_set(1, 1))
        self.link.client.message_callback_add(self.link.prefix + "response", self._hear)
        self._asking = threading.Thread(target=self._keep_asking, daemon=True)
        self._asking.start()

    def await_answer(self) -> None:
        before = len(self.responses)
        eventually(lambda: len(self.responses) > before + UNANSWERED)

    def finish(self) -> None:
        self._closing = True
        eventually(lambda: not self._asking.is_alive())
        self.link.client.message_callback_remove(self.link.prefix + "response")

    def _keep_asking(self) -> None:
        ids = count()
        with self._answered:
            while self._waiting or self._interrupted or not self._closing:
                while self._interrupted or (len(self._waiting) < UNANSWERED and not self._closing):
                    topic, fields = self._interrupted.pop() if self._interrupted else next(self._requests)
                    self._waiting[next(ids)] = topic, fields, 0
                now = time.monotonic()
                for number, (topic, fields, due) in self._waiting.items():
                    if due <= now and self.link.client.is_connected():
                        self.link.publish(topic, msgspec.json.encode({"id": number, **fields}))
                        self._waiting[number] = topic, fields, now + ASK_AGAIN_S
                self._answered.wait(ASK_AGAIN_S)

    def _hear(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        response = msgspec.json.decode(message.payload)
        with self._answered:
            self.responses.append(response)
            asked = self._waiting.pop(response["id"], None)
            if asked and response.get("error", {}).get("code") == "interrupted":
                self._interrupted.append(asked[:2])
            self._answered.notify()


def run(folder: Path, scale: float, rng: random.Random) -> Json:
    victims = ["daemon"] * round(DAEMON_KILLS * scale) + ["broker"] * round(BROKER_KILLS * scale)
    rng.shuffle(victims)
    evidence_key, identity = new_key_pair()
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder))
        settings = _SETTINGS.format(evidence_key=evidence_key, port=broker.port)
        terminal, peer = (stack.enter_context(Terminal(folder / name, settings, name)) for name in NAMES)
        peer.ask("fleet/join", key=terminal.ask("fleet/create")["key"])
        customers = [Customer(seed).enrol(terminal.ask) for seed in (1, 2, 3)]
        public_key = terminal.ask("status")["public_key"]
        tills = Tills(broker.port, trade(customers, rng))
        with tills.link:
            while_starting = _kill(victims, terminal, broker, tills, random.Random(rng.random()))
            tills.finish()
            eventually(lambda: _all_delivered(terminal))
        in_step(terminal, peer)
        with connect(load_settings(terminal.settings)) as service:
            histories = {stream: whole_stream(service.ask, stream) for stream in STREAMS}
            inked = [each for each in histories["decision"] + histories["capture"] if each["ink_sha256"]]
            for record in inked:
                evidence = check_evidence(patiently(service, "evidence", decision=record["id"]), [public_key])
                require(evidence.opened(identity).record.id == record["id"], "each sale has its own evidence")
        writers = peer.ask("status")["writers"]
        require(terminal.stop() == peer.stop() == 0, "the daemons stop cleanly")

    errors = {(each["request"], each["error"]["code"]) for each in tills.responses if "error" in each}
    faults = {error for error in errors if error[1] != "stale"} - {("enrol", "interrupted")}
    require(not faults, f"every request is served, but some got {faults}")
    enrolments = sum(event["action"] == "enrol" for event in histories["audit"])
    require(writers == enrolments, f"each of {enrolments} enrolments has its writer, but {writers} have")
    for each in (terminal, peer):
        audit_store(each.state)
        audit_log(each.log)
    return {
        "kills of the daemon": f"{victims.count('daemon')}, {while_starting} of them as it started",
        "kills of the broker": victims.count("broker"),
        **{stream: _audit_stream(stream, histories[stream], tills, public_key) for stream in STREAMS},
        "outcomes": outcomes(histories["decision"]),
        "evidence files opened, and matched to their digests": len(inked),
        "stored answers repeated": sum("repeat" in response for response in tills.responses),
        "writers, the same on the peer": writers,
    }


def _all_delivered(terminal: Terminal) -> bool:
    status = terminal.ask("status")
    return not (status["undelivered"] or status["undelivered_audit"])


def _audit_stream(stream: Stream, history: Sequence[Json], tills: Tills, public_key: str) -> str:
    answers = [each for each in tills.responses if "data" in each and STREAM_OF[each["request"]] == stream]
    published = tills.link.messages(stream)
    audit_history(history, published + [answer["data"] for answer in answers if stream != "audit"])
    recorded = {record["id"] for record in history}
    require(answers and all(each["id"] in recorded for each in answers), f"each answer has its {stream}")
    require(len({record["epoch"] for record in history}) == 1, "a restart keeps the epoch")
    for record in history:
        check_signed(record, STREAMS[stream], [public_key])
    heard = len({record["seq"] for record in published})
    missed, twice = len(history) - heard, len(published) - heard
    return f"{len(history):,} with no gap; the subscriber missed {missed:,} and heard {twice:,} repeats"


def _kill(victims: list[str], terminal: Terminal, broker: Mosquitto, tills: Tills, rng: random.Random) -> int:
    """How many of the kills found the daemon still starting."""
    while_starting, starting_s, ready = 0, 1.0, True
    for victim in victims:
        if ready:
            tills.await_answer()
        time.sleep(rng.uniform(0, LONGEST_LIFE_S if ready else starting_s))
        if victim == "broker":
            require(broker.kill() < 0, "the broker lives until it is killed")
            broker.start()
            continue
        require(terminal.kill() < 0, "the daemon lives until it is killed")
        while_starting += not (terminal.state / SOCKET).exists()
        if ready := rng.random() > SHARE_WHILE_STARTING:
            began = time.monotonic()
            terminal.start()
            starting_s = time.monotonic() - began
        else:
            terminal.launch()
    tills.await_answer()
    return while_starting
