"""SIGKILL for the daemon and the broker at random moments, while tills keep asking."""

import random
import threading
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import msgspec
from paho.mqtt.client import Client, MQTTMessage

from penward.edge.protocol.decisions import check_decision
from penward.edge.store.folder import SOCKET
from rigs.soak.audit import Json, audit_history, audit_log, audit_store, outcomes, require
from rigs.soak.traffic import Customer, verifications
from tests.system.rig import Mosquitto, Subscriber, Terminal, eventually

DAEMON_KILLS, BROKER_KILLS = 200, 20
SHARE_WHILE_STARTING = 0.15
LONGEST_LIFE_S = 0.3  # after its first answer
UNANSWERED = 4  # requests kept in flight
ASK_AGAIN_S = 0.25


class Tills:
    """Each request is sent again under its id until it is answered, as a real till's would be."""

    def __init__(self, port: int, requests: Iterator[Json]) -> None:
        self.responses: list[Json] = []
        self._closing = False
        self._requests = requests
        self._waiting: dict[int, tuple[bytes, float]] = {}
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
            while self._waiting or not self._closing:
                while len(self._waiting) < UNANSWERED and not self._closing:
                    number = next(ids)
                    self._waiting[number] = msgspec.json.encode({"id": number, **next(self._requests)}), 0
                now = time.monotonic()
                for number, (payload, due) in self._waiting.items():
                    if due <= now and self.link.client.is_connected():
                        self.link.publish("request/verify", payload)
                        self._waiting[number] = payload, now + ASK_AGAIN_S
                self._answered.wait(ASK_AGAIN_S)

    def _hear(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        response = msgspec.json.decode(message.payload)
        with self._answered:
            self.responses.append(response)
            self._waiting.pop(response["id"], None)
            self._answered.notify()


def run(folder: Path, scale: float, rng: random.Random) -> Json:
    victims = ["daemon"] * round(DAEMON_KILLS * scale) + ["broker"] * round(BROKER_KILLS * scale)
    rng.shuffle(victims)
    with Mosquitto(folder) as broker, Terminal(folder, f"[mqtt]\nport = {broker.port}") as terminal:
        customers = [Customer(seed).enrol(terminal.ask) for seed in (1, 2, 3)]
        public_key = terminal.ask("status")["public_key"]
        tills = Tills(broker.port, verifications(customers, 0.2, rng))
        with tills.link:
            while_starting = _kill(victims, terminal, broker, tills, random.Random(rng.random()))
            tills.finish()
            eventually(lambda: terminal.ask("status")["undelivered"] == 0)
            history = _history(tills.link)
        require(terminal.stop() == 0, "the daemon stops cleanly")

    answers = [response["data"] for response in tills.responses if response["status"] == "ok"]
    errors = {response["error"]["code"] for response in tills.responses if response["status"] == "error"}
    published = tills.link.messages("decision")
    require(errors <= {"stale"}, f"every request is decided, but some got {errors}")
    audit_history(history, answers + published)
    for decision in history:
        check_decision(decision, public_key)
    audit_store(terminal.state)
    audit_log(terminal.log)
    heard = {decision["seq"] for decision in published}
    return {
        "kills of the daemon": f"{victims.count('daemon')}, {while_starting} of them as it started",
        "kills of the broker": victims.count("broker"),
        "requests answered, each in the history once": len({answer["id"] for answer in answers}),
        "decisions in the history, with no gap": f"{len(history):,} ({outcomes(history)})",
        "stored answers repeated": sum("repeat" in response for response in tills.responses),
        "decisions published twice": len(published) - len(heard),
        "decisions missed by the subscriber, and fetched by request/history": len(history) - len(heard),
        "integrity check": "ok",
    }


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


def _history(link: Subscriber) -> list[Json]:
    """As a consumer reads it, page by page over MQTT."""
    history: list[Json] = []
    while page := link.ask("request/history", after=len(history), limit=1000)["data"]["decisions"]:
        history += page
    return history
