"""The terminal's topics."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from functools import partial

import msgspec

from penward.edge.api.mqtt.outbox import Outbox
from penward.edge.broker.connection import Broker, Message
from penward.edge.protocol.errors import Denial, Fault, Mistake, Refusal
from penward.edge.service import Caller, Service
from penward.edge.service.records import describe
from penward.edge.settings import ADMIN_TOPICS, MqttSettings
from penward.edge.store.answers import REPEAT_WINDOW_S, Response

REQUEST_TOPICS = ("verify", "finish", "clear", "cancel", "writer", "history", "status")
STATUS_EVERY_S = 10
GOODBYE_S = 1.0


class MqttFront:
    def __init__(self, service: Service, settings: MqttSettings) -> None:
        self._service = service
        self._terminal = terminal = service.terminal
        self._admin = settings.admin
        self._prefix = f"penward/{terminal.settings.terminal}/"
        self._caller = Caller("sent", terminal.settings.takes_sent_ink, outlives_restart=True)
        self._owed = terminal.store.answers.owed()
        self._unsent: deque[tuple[float, Response]] = deque(maxlen=100)
        self._answering: set[asyncio.Task[None]] = set()
        will = self._prefix + "state", self._state("offline")
        self.broker = Broker(settings, f"penward-{terminal.settings.terminal}", will)
        self.broker.subscribe(self._prefix + "request/#", self._receive)
        self.broker.subscribe(self._prefix + "admin/#", self._receive)
        self.broker.changed.listen(self._greet)
        self.outbox = Outbox(terminal.store, self.broker, self._prefix + "decision")
        terminal.decided.listen(lambda _: self.outbox.send())
        terminal.progressed.listen(partial(self._publish, "progress"))
        terminal.pad.changed.listen(self._publish_state)

    async def run(self) -> None:
        """Serve until cancelled, and then say goodbye."""
        connection = asyncio.create_task(self.broker.run())
        try:
            while not (await asyncio.wait([connection], timeout=STATUS_EVERY_S))[0]:
                self._publish_status()
                self.outbox.send()
            connection.result()
        finally:
            await asyncio.gather(*self._answering)
            # A clean disconnection discards the will.
            self.broker.publish(self._prefix + "state", self._state("offline"), retain=True)
            await self.broker.drain(GOODBYE_S)
            connection.cancel()
            await asyncio.wait([connection])
            self.outbox.close()

    def _receive(self, message: Message) -> None:
        if message.retained and not message.payload:
            return  # someone is clearing a retained request
        task = asyncio.create_task(self._answer(message))
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)

    async def _answer(self, message: Message) -> None:
        branch, _, action = message.topic.removeprefix(self._prefix).partition("/")
        if refusal := self._objection(branch, action, message):
            self._respond(self._service.refuse(action[:64], message.payload, refusal))
        else:
            self._respond(await self._service.ask(action, message.payload, self._caller))

    def _objection(self, branch: str, action: str, message: Message) -> Refusal | None:
        known = REQUEST_TOPICS if branch == "request" else ADMIN_TOPICS
        if action not in known:
            return Mistake("unknown_topic", f"{branch}/ has only these topics: {', '.join(known)}")
        if branch == "admin" and action not in self._admin:
            return Denial("admin_off", f'admin/{action} is off: add "{action}" to `admin` under [mqtt]')
        if message.retained:
            return Mistake(
                "retained", "a retained request is never served", "publish it without the retain flag"
            )
        if message.stale:
            return Fault("stale", "the terminal stalled while this request waited", "ask again with a new id")
        return None

    def _respond(self, response: Response) -> None:
        if not self._publish("response", response):
            self._unsent.append((time.monotonic(), response))

    def _greet(self) -> None:
        self._terminal.broker_connected = self.broker.connected
        if not self.broker.connected:
            return
        self._publish_state()
        self._publish_status()
        for key, response in self._owed.items():
            payload = msgspec.json.encode(response)
            self.broker.publish(self._prefix + "response", payload, receipt=partial(self._paid, key))
        while self._unsent:
            made_at, response = self._unsent.popleft()
            if time.monotonic() - made_at < REPEAT_WINDOW_S:
                self._publish("response", response)

    def _paid(self, key: bytes, taken: bool) -> None:
        if taken and key in self._owed:
            del self._owed[key]
            store = self._terminal.store
            with suppress(Refusal), store.transaction(durable=False):
                store.answers.mark_sent(key)

    def _state(self, state: str) -> bytes:
        pad = self._terminal.pad.state
        return msgspec.json.encode(
            {"state": state, "pad": pad if state == "online" or pad == "none" else "absent"}
        )

    def _publish_state(self) -> None:
        self.broker.publish(self._prefix + "state", self._state("online"), retain=True)

    def _publish_status(self) -> None:
        if self.broker.connected:
            with suppress(Refusal):
                self._publish("status", describe(self._terminal))

    def _publish(self, topic: str, message: object) -> bool:
        return self.broker.publish(self._prefix + topic, msgspec.json.encode(message))
