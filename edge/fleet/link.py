"""The fleet on a broker: each change goes out at once, and beacons show what was missed.

A beacon sums up all that its sender holds. Whoever hears one that agrees puts off their own, so a fleet that
is in step sends one every few seconds whatever its size. Whoever hears one from further ahead catches up.
"""

import asyncio
import logging
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from penward.edge.broker.connection import Broker
from penward.edge.fleet import exchange
from penward.edge.fleet.channel import Channel
from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.messages import Accepted, Answer, Beacon, Envelope, Question, Updates
from penward.edge.fleet.record import Record
from penward.edge.fleet.replica import Replica
from penward.edge.fleet.table import Summary
from penward.edge.protocol.errors import Refusal

log = logging.getLogger(__name__)

BEACON_S = 3.0
PROMPT_BEACON_S = 0.5  # for a terminal that is behind
FIRST_PATIENCE_S, LONGEST_PATIENCE_S = 4.0, 64.0  # for an answer; doubled until the link is fast enough
MAX_WAITING_QUESTIONS = 64
ANSWERS_IN_FLIGHT = 2
RETRY_S = 5.0


class Link:
    """Follows the membership, so that joining and leaving take effect on a running daemon."""

    def __init__(self, replica: Replica, broker: Broker) -> None:
        self._replica = replica
        self._broker = broker

    async def run(self) -> None:
        changed = asyncio.Event()
        with self._replica.membership_changed.listening(changed.set):
            while True:
                async with asyncio.TaskGroup() as tasks:
                    serving = tasks.create_task(self._serve())
                    await changed.wait()
                    changed.clear()
                    serving.cancel()

    async def _serve(self) -> None:
        while self._replica.membership and not self._replica.membership.complete:
            with _surviving_the_store():
                await self._replica.adopt_all()
            await asyncio.sleep(RETRY_S)
        if key := self._replica.key:
            await _Member(self._replica, self._broker, key).run()


class _Member:
    def __init__(self, replica: Replica, broker: Broker, key: FleetKey) -> None:
        self._replica = replica
        self._membership = replica.membership
        self._broker = broker
        self._channel = Channel(broker, key, replica.terminal)
        self._questions: asyncio.Queue[tuple[Envelope, Question]] = asyncio.Queue(MAX_WAITING_QUESTIONS)
        self._leads: asyncio.Queue[tuple[str, Summary]] = asyncio.Queue(1)
        self._contact = replica.contact
        self._patience_s = FIRST_PATIENCE_S
        self._loop = asyncio.get_running_loop()
        self._next_beacon = self._loop.call_later(0, self._send_beacon)

    async def run(self) -> None:
        try:
            with (
                self._channel.listening(self._hear),
                self._broker.changed.listening(self._send_beacon),
                self._replica.changing.listening(self._announce),
                self._replica.accepting.listening(self._announce_accept),
            ):
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._follow_leads())
                    for _ in range(ANSWERS_IN_FLIGHT):
                        tasks.create_task(self._answer_questions())
        finally:
            self._next_beacon.cancel()

    def _announce(self, key: bytes, earlier: Record) -> None:
        def send() -> None:  # later, so that only what was committed is read
            with _surviving_the_store():
                self._channel.tell_all(Updates(self._replica.offer([(key, earlier)])))

        if self._broker.connected:
            self._loop.call_soon(send)

    def _announce_accept(self, accepted: Accepted) -> None:
        self._loop.call_soon(self._channel.tell_all, accepted)

    def _hear(self, envelope: Envelope | None) -> None:
        if self._replica.membership is not self._membership:
            return  # it has only just changed, and this member is about to be cancelled
        if envelope is None:
            self._contact.unreadable += 1
            return
        self._contact.heard_at = time.monotonic()
        with _surviving_the_store(), suppress(asyncio.QueueFull):
            match envelope.body:
                case Beacon(summary):
                    self._compare(envelope.terminal, summary)
                case Updates(updates):
                    self._replica.receive(updates)
                case Accepted() as accepted:
                    self._replica.remember(accepted)
                case question if isinstance(question, Question):
                    self._questions.put_nowait((envelope, question))

    def _compare(self, terminal: str, theirs: Summary) -> None:
        ours = self._replica.table.summary()
        if theirs == ours:
            self._plan_beacon(BEACON_S)
        elif theirs.age < ours.age:
            # Once it has caught up it is ahead by whatever it alone knew, and is asked in its turn.
            if self._next_beacon.when() > self._loop.time() + PROMPT_BEACON_S:
                self._plan_beacon(PROMPT_BEACON_S)
        elif not self._contact.catching_up_with:
            self._leads.put_nowait((terminal, theirs))

    def _plan_beacon(self, within_s: float) -> None:
        # Most wait nearly the whole time and a rare one far less, so few speak at once even among thousands.
        delay_s = within_s * max(0.2, 1 - random.expovariate(12))
        self._next_beacon.cancel()
        self._next_beacon = self._loop.call_later(delay_s, self._send_beacon)

    def _send_beacon(self) -> None:
        self._plan_beacon(BEACON_S)
        if self._broker.connected:
            with suppress(Refusal):
                self._channel.tell_all(Beacon(self._replica.table.summary()))

    async def _answer_questions(self) -> None:
        while True:
            envelope, question = await self._questions.get()
            with _surviving_the_store():
                await self._channel.reply(envelope, exchange.answer(self._replica, question))

    async def _follow_leads(self) -> None:
        while True:
            terminal, theirs = await self._leads.get()
            self._contact.catching_up_with = terminal
            try:
                await self._catch_up(terminal, theirs)
            except* TimeoutError:
                self._patience_s = min(2 * self._patience_s, LONGEST_PATIENCE_S)
            except* Refusal as faults:
                log.error("the fleet's changes cannot be taken in: %s", faults.exceptions[0])
                await asyncio.sleep(LONGEST_PATIENCE_S)
            self._contact.catching_up_with = None

    async def _catch_up(self, terminal: str, theirs: Summary) -> None:
        async def ask(question: Question) -> Answer:
            return await self._channel.ask(terminal, question, self._patience_s)

        catch_up = exchange.CatchUp(self._replica, ask)
        await catch_up.run()
        self._patience_s = FIRST_PATIENCE_S
        if catch_up.changed:
            log.info("took in %d changes from %s", catch_up.changed, terminal)
            if self._replica.table.summary() != theirs:
                self._send_beacon()


@contextmanager
def _surviving_the_store() -> Iterator[None]:
    """A full disk must not end the daemon. Once there is room, a beacon shows what was lost."""
    try:
        yield
    except Refusal as refusal:
        log.error("the fleet cannot be served: %s", refusal)
