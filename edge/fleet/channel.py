"""One key's two topics: sealed messages to all or to one, and questions that wait for their answer."""

import asyncio
import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import msgspec

from penward.edge.broker.connection import Broker, Message
from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.messages import OFFICE, Answer, Body, Envelope, Question, name_at
from penward.edge.settings import FLEET_TOPICS

RECEIPT_S = 10.0
# Under the least packet limit that is common (AWS's 128 KB), since a bridge may lead to such a broker.
MOST_PART_BYTES = 120_000
MOST_BODY_BYTES = 16 * 2**20  # of all that are being put together; the longest record is far less
_ENVELOPE_BYTES = 400  # with the longest terminal name, and the seal

_serials = itertools.count()
_decode_envelope, _decode_body = (msgspec.msgpack.Decoder(kind).decode for kind in (Envelope, Body))


class Heard(NamedTuple):
    terminal: str
    number: bytes
    body: Body


class Channel:
    """Only answers go at QoS 1: a bridge that is down must not fill its queue with the rest."""

    def __init__(self, broker: Broker, key: FleetKey, terminal: str, process: bytes) -> None:
        self.key = key
        self._process = process
        self._broker = broker
        self._terminal = terminal
        self._prefix = f"penward/{FLEET_TOPICS}/{key.id}/"
        self._awaited: dict[bytes, asyncio.Future[Answer]] = {}
        self._unfinished: dict[tuple[bytes, int], dict[int, bytes]] = {}

    @contextmanager
    def listening(self, listener: Callable[[Heard | None], None]) -> Iterator[None]:
        """The listener hears all that others say, except answers to `ask`. None is what would not open."""
        topics = [self._prefix + "all", f"{self._prefix}to/{self._terminal}"]
        if name_at(self._terminal) != self._terminal:  # the office's processes take turns
            topics.append(f"$share/office/{self._prefix}to/{OFFICE}")

        def hear(message: Message) -> None:
            try:
                envelope = _decode_envelope(self.key.unseal(message.topic, message.payload) or b"")
                if envelope.process == self._process or not (content := self._whole(envelope)):
                    return
                body = _decode_body(content)
            except msgspec.DecodeError, UnicodeDecodeError:  # forged, damaged, or from another release
                listener(None)
                return
            if not (envelope.number and isinstance(body, Answer)):
                listener(Heard(envelope.terminal, envelope.number, body))
            elif (waiter := self._awaited.get(envelope.number)) and not waiter.done():
                waiter.set_result(body)

        for topic in topics:
            self._broker.subscribe(topic, hear)
        try:
            yield
        finally:
            for topic in topics:
                self._broker.unsubscribe(topic)

    def tell(self, body: Body, terminal: str | None = None, number: bytes = b"") -> None:
        """To one terminal, or else to all."""
        for topic, payload in self._sealed(terminal, number, body):
            self._broker.publish(topic, payload, qos=0)

    async def ask(
        self, terminal: str, question: Question, timeout_s: float, again_s: float | None = None
    ) -> Answer:
        """With `again_s`, it is repeated that often, and the first answer to any of them counts."""
        number = os.urandom(8)
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._awaited[number] = answer
        try:
            async with asyncio.timeout(timeout_s):
                while not answer.done():
                    self.tell(question, terminal, number)
                    await asyncio.wait([answer], timeout=again_s)
            return answer.result()
        finally:
            del self._awaited[number]

    async def reply(self, asked: Heard, answer: Answer) -> None:
        """Returns when the broker has it, so that answers never queue up ahead of a decision."""
        taken = asyncio.Event()
        for topic, payload in self._sealed(asked.terminal, asked.number, answer):
            taken.clear()
            receipt = (lambda _: taken.set()) if self._broker.window else None
            if self._broker.publish(topic, payload, receipt=receipt) and receipt:
                with suppress(TimeoutError):
                    async with asyncio.timeout(RECEIPT_S):
                        await taken.wait()

    def _sealed(self, terminal: str | None, number: bytes, body: Body) -> Iterator[tuple[str, bytes]]:
        topic, content = (
            self._prefix + (f"to/{terminal}" if terminal else "all"),
            msgspec.msgpack.encode(body),
        )
        size = max(min(self._broker.max_payload, MOST_PART_BYTES) - _ENVELOPE_BYTES, _ENVELOPE_BYTES)
        starts, serial = range(0, len(content), size), next(_serials)
        for part, start in enumerate(starts):
            piece = content[start : start + size]
            envelope = Envelope(self._terminal, self._process, serial, part, len(starts), number, piece)
            yield topic, self.key.seal(topic, msgspec.msgpack.encode(envelope))

    def _whole(self, envelope: Envelope) -> bytes | None:
        """The body's bytes, once its last part has come."""
        parts = self._unfinished.pop(which := (envelope.process, envelope.serial), {})
        parts[envelope.part] = envelope.content
        if len(parts) >= envelope.parts:
            return b"".join(parts[part] for part in sorted(parts))
        self._unfinished[which] = parts
        while (
            sum(len(piece) for each in self._unfinished.values() for piece in each.values()) > MOST_BODY_BYTES
        ):
            del self._unfinished[next(iter(self._unfinished))]
        return None
