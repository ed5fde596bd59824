"""The office's side of the broker. The work is done on a thread, so that the connection stays served."""

import asyncio
import logging
import time
import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import Engine

from penward.edge.broker.connection import Broker, Message
from penward.edge.office import intake
from penward.edge.office.polling import Polling
from penward.edge.protocol.errors import Refusal
from penward.edge.protocol.office import POLL_TOPIC, REPORT_TOPIC
from penward.edge.protocol.streams import STREAMS

log = logging.getLogger(__name__)

GROUP = "$share/penward-office/"  # each message goes to one of the office's processes
BATCH = 500  # messages to a commit
GATHER_S = 0.05  # that a message waits for others to share its commit
LOOK_EVERY_S = 0.25  # for terminals that are due a poll
RETRY_S = 1.0
# Past either, a message is dropped. Its records are not lost: the terminal's next report shows the gap.
MAX_MESSAGE_BYTES, MAX_WAITING_BYTES = 8 * 2**20, 32 * 2**20
_OVERHEAD_BYTES = 256  # of a message in memory


class Gathering:
    def __init__(self, engine: Engine, broker: Broker, key: Ed25519PrivateKey) -> None:
        self._engine = engine
        self._broker = broker
        self._polling = Polling(engine, key)
        self._waiting: deque[Message] = deque()
        self._waiting_bytes = 0
        self._arrived = asyncio.Event()
        self._reconnected = False
        self._looked_at = 0.0
        self._urgent: set[str] = set()
        for topic in (*STREAMS, REPORT_TOPIC, "state"):
            broker.subscribe(f"{GROUP}penward/+/{topic}", self._receive)
        broker.changed.listen(self._note_connection)

    async def run(self) -> None:
        fault = None
        while True:
            if len(self._waiting) < BATCH:
                with suppress(TimeoutError):
                    async with asyncio.timeout(LOOK_EVERY_S):
                        await self._arrived.wait()
                        await asyncio.sleep(GATHER_S)
            self._arrived.clear()
            batch = [self._waiting.popleft() for _ in range(min(BATCH, len(self._waiting)))]
            try:
                polls = await asyncio.to_thread(self._work, batch)
            except Refusal as refusal:  # the database is away, and doing the batch again does no harm
                if str(refusal) != fault:
                    log.error("%s", fault := str(refusal))
                self._waiting.extendleft(reversed(batch))
                await asyncio.sleep(RETRY_S)
                continue
            fault = None
            self._waiting_bytes -= sum(map(_size, batch))
            for terminal, poll in polls:
                self._broker.publish(f"penward/{terminal}/{POLL_TOPIC}", poll)
            if self._waiting:
                self._arrived.set()

    def _receive(self, message: Message) -> None:
        if len(message.payload) <= MAX_MESSAGE_BYTES and self._waiting_bytes < MAX_WAITING_BYTES:
            self._waiting.append(message)
            self._waiting_bytes += _size(message)
            self._arrived.set()

    def _note_connection(self) -> None:
        self._reconnected |= self._broker.connected

    def _work(self, batch: Sequence[Message]) -> list[tuple[str, bytes]]:
        """Gives the polls to send."""
        published: list[intake.Published] = []
        reports, polls = [], []
        for message in batch:
            _, terminal, topic = message.topic.split("/", 2)
            if topic in STREAMS:
                published.append((terminal, topic, message.payload))
            elif topic == REPORT_TOPIC:
                reports.append((terminal, message.payload))
            elif b'"online"' in message.payload and len(terminal) <= 64:
                self._urgent.add(terminal)
        if published:
            with _passing_over(published[0][0]):
                self._urgent |= intake.take_published(self._engine, published)
        for terminal, payload in reports:
            with _passing_over(terminal):
                taken = self._polling.take(payload)
                polls += [(taken.terminal, taken.follow_up)] if taken.follow_up else []
        if self._broker.connected and time.monotonic() > self._looked_at + LOOK_EVERY_S:
            self._looked_at = time.monotonic()
            if self._reconnected or self._urgent:
                self._polling.hasten(None if self._reconnected else self._urgent)
                self._reconnected, self._urgent = False, set()
            polls += self._polling.due()
        return polls


@contextmanager
def _passing_over(terminal: str) -> Iterator[None]:
    """Nothing that one terminal sends may stop the office, or be tried for ever. An outage is raised."""
    try:
        yield
    except Refusal as refusal:
        if refusal.code == "office_database":
            raise
        intake.warn(terminal, str(refusal))
    except Exception as error:  # its message might quote a name
        place = traceback.extract_tb(error.__traceback__)[-1]
        intake.warn(terminal, f"it raised {type(error).__name__} in {place.name}: please report this")


def _size(message: Message) -> int:
    return len(message.payload) + len(message.topic) + _OVERHEAD_BYTES
