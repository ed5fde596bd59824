"""The fleet's two topics: sealed messages to all or to one, and questions that wait for their answer."""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from penward.edge.broker.connection import Broker, Message
from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.messages import Answer, Body, Envelope, Question, seal, unseal
from penward.edge.settings import FLEET_TOPICS

RECEIPT_S = 10.0


class Channel:
    """Only answers go at QoS 1: a bridge that is down must not fill its queue with the rest."""

    def __init__(self, broker: Broker, key: FleetKey, terminal: str) -> None:
        self._broker = broker
        self._key = key
        self._terminal = terminal
        self._prefix = f"penward/{FLEET_TOPICS}/{key.id}/"
        self._process = os.urandom(8)
        self._awaited: dict[bytes, asyncio.Future[Answer]] = {}

    @contextmanager
    def listening(self, listener: Callable[[Envelope | None], None]) -> Iterator[None]:
        """The listener hears all that others say, except answers to `ask`. None is what would not open."""
        topics = (self._prefix + "all", f"{self._prefix}to/{self._terminal}")

        def hear(message: Message) -> None:
            envelope = unseal(self._key, message.topic, message.payload, Envelope)
            if envelope is None:
                listener(None)
            elif envelope.number and isinstance(envelope.body, Answer):
                if (waiter := self._awaited.get(envelope.number)) and not waiter.done():
                    waiter.set_result(envelope.body)
            elif envelope.process != self._process:
                listener(envelope)

        for topic in topics:
            self._broker.subscribe(topic, hear)
        try:
            yield
        finally:
            for topic in topics:
                self._broker.unsubscribe(topic)

    def tell_all(self, body: Body) -> None:
        self._broker.publish(*self._sealed("all", b"", body), qos=0)

    async def ask(self, terminal: str, question: Question, timeout_s: float) -> Answer:
        number = os.urandom(8)
        self._awaited[number] = asyncio.get_running_loop().create_future()
        try:
            self._broker.publish(*self._sealed(f"to/{terminal}", number, question), qos=0)
            async with asyncio.timeout(timeout_s):
                return await self._awaited[number]
        finally:
            del self._awaited[number]

    async def reply(self, asked: Envelope, answer: Answer) -> None:
        """Returns when the broker has it, so that answers never queue up ahead of a decision."""
        taken = asyncio.Event()
        topic, payload = self._sealed(f"to/{asked.terminal}", asked.number, answer)
        if self._broker.publish(topic, payload, receipt=lambda _: taken.set()):
            with suppress(TimeoutError):
                async with asyncio.timeout(RECEIPT_S):
                    await taken.wait()

    def _sealed(self, branch: str, number: bytes, body: Body) -> tuple[str, bytes]:
        topic = self._prefix + branch
        return topic, seal(self._key, topic, Envelope(self._terminal, self._process, number, body))
