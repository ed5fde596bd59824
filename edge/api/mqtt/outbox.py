"""Publishing one stream's stored entries in order, until the broker has taken each."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from penward.edge.broker.connection import Broker
from penward.edge.protocol.errors import Refusal
from penward.edge.protocol.streams import Stream
from penward.edge.store.store import Store

log = logging.getLogger(__name__)

WINDOW = 10
# At most 1,000 a second: a broker drops, without a word, what a slow subscriber cannot take.
PACE_S = 0.01
NOTE_AFTER_S = 0.25
RETRY_REFUSED_S = 3.0


class Outbox:
    def __init__(self, store: Store, broker: Broker, prefix: str, stream: Stream) -> None:
        self._store = store
        self._broker = broker
        self._stream: Stream = stream
        self._topic = prefix + stream
        self._sent_up_to = 0
        self._in_flight: set[int] = set()
        self._taken: list[int] = []
        self._held = self._refused = False
        self._more_may_wait = False
        self._timers: dict[Callable[[], None], asyncio.TimerHandle] = {}
        broker.changed.listen(self.rewind)

    def send(self) -> None:
        if self._held or not self._broker.connected:
            return
        # Half of what may be in flight, so that a live response seldom queues behind a backlog.
        room = min(WINDOW, -(-self._broker.window // 2)) - len(self._in_flight)
        self._more_may_wait = True
        if room <= 0:
            return
        try:
            entries = self._store.journal.undelivered(self._stream, self._sent_up_to, room)
        except Refusal as refusal:
            log.error("the outbox cannot be read: %s", refusal)
            return
        self._more_may_wait = len(entries) == room
        for entry in entries:
            if not entry.json:
                log.error("an entry in the outbox is damaged, and is passed over: run `penward restore`")
                self._later(self.send, PACE_S)
            elif self._broker.publish(
                self._topic, entry.json, receipt=partial(self._receipt, entry.position)
            ):
                self._in_flight.add(entry.position)
            else:
                self._later(self.send, RETRY_REFUSED_S)
                return
            self._sent_up_to = entry.position

    def rewind(self) -> None:
        """Start again from the oldest entry that no broker has taken."""
        self.note_taken()
        self._sent_up_to, self._held = 0, False
        self._in_flight.clear()
        self.send()

    def note_taken(self) -> None:
        # No disk sync: losing this note costs only a duplicate, which `seq` lets a consumer drop.
        if self._taken:
            try:
                with self._store.transaction(durable=False):
                    self._store.journal.mark_delivered(self._taken)
                self._taken.clear()
            except Refusal:
                self._later(self.note_taken, RETRY_REFUSED_S)

    def close(self) -> None:
        self.note_taken()
        for timer in self._timers.values():
            timer.cancel()

    def _receipt(self, position: int, taken: bool) -> None:
        self._in_flight.discard(position)
        if taken:
            self._refused = False
            self._taken.append(position)
            self._later(self.note_taken, NOTE_AFTER_S)
            if self._more_may_wait:
                self._later(self.send, PACE_S)
            return
        if not self._refused:
            log.error(
                "the broker refuses %s, so its entries stay in the outbox: check its access list", self._topic
            )
        self._held = self._refused = True
        self._later(self.rewind, RETRY_REFUSED_S)

    def _later(self, method: Callable[[], None], delay_s: float) -> None:
        """Call a method after a delay, unless it is due already."""

        def call() -> None:
            del self._timers[method]
            method()

        if method not in self._timers:
            self._timers[method] = asyncio.get_running_loop().call_later(delay_s, call)
