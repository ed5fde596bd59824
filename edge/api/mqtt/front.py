"""The terminal's topics."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import msgspec

from penward.edge.api.mqtt.home_assistant import discovery
from penward.edge.api.mqtt.outbox import Outbox
from penward.edge.broker.connection import Broker, Message
from penward.edge.protocol.actions import on_branch, remote_powers
from penward.edge.protocol.errors import Fault, Mistake, Refusal
from penward.edge.protocol.requests import MAX_PAGE_BYTES
from penward.edge.protocol.streams import STREAM_OF, STREAMS
from penward.edge.service.actions.status import describe
from penward.edge.service.call import Caller, failure
from penward.edge.service.dispatch import Service
from penward.edge.settings import MqttSettings
from penward.edge.store.answers import REPEAT_WINDOW_S, Response

STATUS_EVERY_S = 10
GOODBYE_S = 1.0
MAX_UNSENT_BYTES = 4 * 2**20  # of responses that wait for the broker to come back

# No response may go to one of these, where it could pass for something else.
_OTHER_TOPICS = frozenset({"request", "admin", "progress", "state", "status", "office", *STREAMS})


class _Reply(NamedTuple):
    topic: str
    payload: bytes
    correlation: bytes | None
    made_at: float


class MqttFront:
    def __init__(self, service: Service, settings: MqttSettings) -> None:
        self._service = service
        self._terminal = terminal = service.terminal
        self._prefix = f"penward/{terminal.settings.terminal}/"
        self._caller = Caller(
            "mqtt",
            "sent",
            remote_powers(settings.admin),
            may_send_ink=terminal.settings.takes_sent_ink(settings.sent_ink),
            outlives_restart=True,
        )
        self._discovery = (
            dict(discovery(terminal.settings.terminal, self._prefix)) if settings.home_assistant else {}
        )
        self._owed = terminal.store.answers.owed()
        self._unsent: deque[_Reply] = deque(maxlen=100)
        self._answering: set[asyncio.Task[None]] = set()
        will = self._prefix + "state", self._state("offline")
        self.broker = Broker(settings, f"penward-{terminal.settings.terminal}", will)
        self.broker.subscribe(self._prefix + "request/#", self._receive)
        self.broker.subscribe(self._prefix + "admin/#", self._receive)
        self.broker.changed.listen(self._greet)
        # One for each, so that an access list which refuses one stream holds up no other.
        self._outboxes = {
            stream: Outbox(terminal.store, self.broker, self._prefix, stream) for stream in STREAMS
        }
        terminal.broker = self.broker
        terminal.recorded.listen(lambda signed: self._outboxes[STREAM_OF[type(signed)]].send())
        terminal.progressed.listen(partial(self._publish, "progress"))
        terminal.pad.changed.listen(self._publish_state)

    async def run(self) -> None:
        """Serve until cancelled, and then say goodbye."""
        connection = asyncio.create_task(self.broker.run())
        try:
            while not (await asyncio.wait([connection], timeout=STATUS_EVERY_S))[0]:
                self._publish_status()
                for outbox in self._outboxes.values():
                    outbox.send()
            connection.result()
        finally:
            await asyncio.gather(*self._answering)
            # A clean disconnection discards the will.
            self.broker.publish(self._prefix + "state", self._state("offline"), retain=True)
            await self.broker.drain(GOODBYE_S)
            connection.cancel()
            await asyncio.wait([connection])
            for outbox in self._outboxes.values():
                outbox.close()

    def _receive(self, message: Message) -> None:
        if message.retained and not message.payload:
            return  # someone is clearing a retained request
        task = asyncio.create_task(self._answer(message))
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)

    async def _answer(self, message: Message) -> None:
        branch, _, action = message.topic.removeprefix(self._prefix).partition("/")
        if refusal := self._objection(branch, action, message):
            response = self._service.refuse(action, message.payload, refusal)
        else:
            caller = self._caller._replace(page_bytes=min(self.broker.max_payload, MAX_PAGE_BYTES))
            response = await self._service.ask(action, message.payload, caller)
        topic = message.response_topic if self._may_answer_on(message.response_topic) else None
        reply = _Reply(
            topic or self._prefix + "response", self._encoded(response), message.correlation, time.monotonic()
        )
        if not self._send(reply):
            self._unsent.append(reply)
            while sum(len(each.payload) for each in self._unsent) > MAX_UNSENT_BYTES:
                self._unsent.popleft()

    def _may_answer_on(self, topic: str | None) -> bool:
        if not (topic and topic.startswith(self._prefix)) or set(topic) & set("+#"):
            return False
        return topic.removeprefix(self._prefix).partition("/")[0] not in _OTHER_TOPICS

    def _objection(self, branch: str, action: str, message: Message) -> Refusal | None:
        known = on_branch("request" if branch == "request" else "admin")
        if action not in known:
            return Mistake("unknown_topic", f"{branch}/ has no such topic", f"use one of {', '.join(known)}")
        if message.retained:
            return Mistake(
                "retained", "a retained request is never served", "publish it without the retain flag"
            )
        if message.stale:
            return Fault("stale", "the terminal stalled while this request waited", "ask again with a new id")
        return None

    def _encoded(self, response: Response) -> bytes:
        """Past the broker's limit, a picture is left out, and anything else becomes an error."""
        payload = msgspec.json.encode(response)
        if len(payload) <= self.broker.max_payload:
            return payload
        problem = f"the answer is over the broker's limit of {self.broker.max_payload} bytes"
        refusal = Mistake("too_large", problem, "ask for less, or for a smaller picture")
        if isinstance(data := response.get("data"), dict) and data.get("picture"):
            return self._encoded(
                response | {"data": data | {"picture": None, "picture_error": refusal.to_json()}}
            )
        return msgspec.json.encode(failure(response["id"], response["request"], refusal))

    def _send(self, reply: _Reply) -> bool:
        return self.broker.publish(reply.topic, reply.payload, correlation=reply.correlation)

    def _greet(self) -> None:
        if not self.broker.connected:
            return
        for topic, config in self._discovery.items():
            self.broker.publish(topic, config, retain=True)
        self._publish_state()
        self._publish_status()
        for key, response in self._owed.items():
            receipt = partial(self._paid, key) if self.broker.window else None
            self.broker.publish(self._prefix + "response", msgspec.json.encode(response), receipt=receipt)
        while self._unsent:
            reply = self._unsent.popleft()
            if time.monotonic() - reply.made_at < REPEAT_WINDOW_S:
                self._send(reply)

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

    def _publish(self, topic: str, message: object) -> None:
        self.broker.publish(self._prefix + topic, msgspec.json.encode(message))
