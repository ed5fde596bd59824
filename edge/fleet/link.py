"""The fleet on a broker: each change goes out at once, and beacons show what was missed.

A beacon sums up all that its sender holds. Whoever hears one that agrees puts off their own, so a fleet that
is in step sends one every few seconds whatever its size. Whoever hears one from further ahead catches up.

A terminal also listens under the keys that it has retired, and tells whoever still speaks there.
One that keeps only the writers it has met takes no part in beacons: `office_link` keeps it in step.
"""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from penward.edge.broker.connection import Broker
from penward.edge.fleet import exchange
from penward.edge.fleet.channel import Channel, Heard
from penward.edge.fleet.member import Member
from penward.edge.fleet.messages import Answer, Beacon, Changes, Hello, Question, Retired, name_at
from penward.edge.fleet.office_link import OfficeLink
from penward.edge.protocol.errors import Refusal
from penward.edge.store.digests import Summary
from penward.edge.store.records import Change

log = logging.getLogger(__name__)

BEACON_S = 3.0
PROMPT_BEACON_S = 0.5  # for a terminal that is behind
HELLO_S = 30.0  # finds a member that was cut off by a bridge when the key changed
HELLOS_AT_A_TIME = 4  # from the whole fleet, on average
TELL_AGAIN_S = 1.0  # bounds the answers that a revoked terminal can draw
FIRST_PATIENCE_S, LONGEST_PATIENCE_S = 4.0, 64.0  # for an answer; doubled until the link is fast enough
MAX_WAITING_QUESTIONS = 64
ANSWERS_IN_FLIGHT = 2


Answering = Callable[[str, Question], Answer]  # given the asker's name


async def serve(member: Member, broker: Broker, as_office: Answering | None = None) -> None:
    """Follows the membership, so that joining, leaving and a new key take effect on a running daemon."""
    rekeyed = asyncio.Event()
    with member.rekeyed.listening(rekeyed.set):
        while True:
            async with asyncio.TaskGroup() as tasks:
                serving = tasks.create_task(_run(member, broker, as_office))
                await rekeyed.wait()
                rekeyed.clear()
                serving.cancel()


async def _run(member: Member, broker: Broker, as_office: Answering | None) -> None:
    if member.key:
        await _Link(member, broker, as_office).run()


class _Link:
    def __init__(self, member: Member, broker: Broker, as_office: Answering | None) -> None:
        membership, key = member.in_fleet()
        self._member = member
        self._digests = member.replica.tree
        self._as_office = as_office
        self._broker = broker
        self._channel, *self._former = (
            Channel(broker, each, member.terminal, member.process) for each in (key, *membership.former_keys)
        )
        # Under a key that may have been withdrawn, the only listener could be the terminal that was lost.
        self._gives = not (membership.retired or membership.unconfirmed)
        self._questions: asyncio.Queue[tuple[Heard, Question]] = asyncio.Queue(MAX_WAITING_QUESTIONS)
        self._leads: asyncio.Queue[tuple[str, Summary]] = asyncio.Queue(1)
        self._caught_up_to: Summary | None = None
        self._told: dict[str, float] = {}
        self._contact = member.contact
        self._patience_s = FIRST_PATIENCE_S
        self._loop = asyncio.get_running_loop()
        self._next_beacon = self._loop.call_later(0, lambda: None)

    async def run(self) -> None:
        with ExitStack() as stack:
            stack.callback(lambda: self._next_beacon.cancel())
            for channel in (self._channel, *self._former):
                stack.enter_context(channel.listening(partial(self._hear, channel)))
            stack.enter_context(self._broker.changed.listening(self._greet))
            stack.enter_context(self._member.store.writers.changed.listening(self._announce))
            self._greet()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._follow_leads())
                if not self._as_office:
                    tasks.create_task(OfficeLink(self._member, self._broker, self._channel).run())
                for _ in range(ANSWERS_IN_FLIGHT):
                    tasks.create_task(self._answer_questions())
                while True:
                    await asyncio.sleep(HELLO_S)
                    if random.random() * len(self._member.in_fleet()[0].peers) < HELLOS_AT_A_TIME:
                        self._greet()

    @property
    def _is_current(self) -> bool:
        """False once the membership has changed, and this link is about to be cancelled."""
        return self._member.contact is self._contact

    def _greet(self) -> None:
        if self._is_current:
            self._channel.tell(hello := self._member.hello())
            for channel in self._former:
                channel.tell(Hello(hello.key_id, {}, frozenset()))
            self._send_beacon()

    def _announce(self, change: Change) -> None:
        if self._gives and self._is_current and self._broker.connected:
            self._channel.tell(Changes([change]))

    def _hear(self, channel: Channel, heard: Heard | None) -> None:
        if not self._is_current:
            return
        if heard is None:
            self._contact.unreadable += 1
            return
        with _surviving("a message from the fleet cannot be taken in"), suppress(asyncio.QueueFull):
            if isinstance(heard.body, Retired):
                self._member.hear_retirement(channel.key, heard.body)
            elif channel is self._channel:
                self._hear_member(heard)
            elif not (isinstance(heard.body, Hello) and heard.body.key_id == self._channel.key.id):
                self._tell_of_retirement(channel, heard.terminal)

    def _hear_member(self, heard: Heard) -> None:
        self._contact.heard_at = time.monotonic()
        if heard.terminal == self._member.terminal:
            if self._contact.namesake_at is None:
                log.error("another terminal of the fleet has this one's name: give each its own `terminal`")
            self._contact.namesake_at = time.monotonic()
        match heard.body:
            case Hello(key_id) if key_id != self._channel.key.id:
                self._channel.tell(self._member.hello(), heard.terminal)  # which draws the new key
            case Hello() as hello:
                if self._member.meet(hello):
                    self._channel.tell(self._member.hello(), heard.terminal)
            case _ if self._member.retired:
                pass
            case Changes(changes):
                self._member.receive(changes, whole_only=True)
            case _ if not self._member.keeps_all:
                pass
            case Beacon(summary):
                self._compare(heard.terminal, summary)
            case question if isinstance(question, Question) and self._gives:
                self._questions.put_nowait((heard, question))

    def _tell_of_retirement(self, channel: Channel, terminal: str) -> None:
        now = time.monotonic()
        self._told = {name: at for name, at in self._told.items() if now < at + TELL_AGAIN_S}
        if self._gives and terminal not in self._told:
            self._told[terminal] = now
            channel.tell(self._member.retirement(name_at(terminal)), terminal)

    def _compare(self, terminal: str, theirs: Summary) -> None:
        ours = self._digests.summary()
        if theirs == ours:
            self._contact.agreed_at = time.monotonic()
            self._plan_beacon(BEACON_S)
        elif self._gives and theirs.age < ours.age:
            # Once it has caught up it is ahead by whatever it alone knew, and is asked in its turn.
            if self._next_beacon.when() > self._loop.time() + PROMPT_BEACON_S:
                self._plan_beacon(PROMPT_BEACON_S)
        elif not self._contact.catching_up_with and (self._gives or theirs != self._caught_up_to):
            self._leads.put_nowait((terminal, theirs))

    def _plan_beacon(self, within_s: float) -> None:
        # Most wait nearly the whole time and a rare one far less, so few speak at once even among thousands.
        delay_s = within_s * max(0.2, 1 - random.expovariate(12))
        self._next_beacon.cancel()
        self._next_beacon = self._loop.call_later(delay_s, self._send_beacon)

    def _send_beacon(self) -> None:
        self._plan_beacon(BEACON_S)
        if not (self._broker.connected and self._is_current):
            return
        if not self._gives:
            self._channel.tell(self._member.hello())
        elif self._member.keeps_all:
            with suppress(Refusal):
                self._channel.tell(Beacon(self._digests.summary()))

    async def _answer_questions(self) -> None:
        while True:
            heard, question = await self._questions.get()
            with _surviving("a question from the fleet cannot be answered"):
                if self._as_office:
                    answer = self._as_office(heard.terminal, question)
                else:
                    answer = exchange.answer(self._member, question)
                await self._channel.reply(heard, answer)

    async def _follow_leads(self) -> None:
        while True:
            terminal, theirs = await self._leads.get()
            self._contact.catching_up_with = terminal
            try:
                await self._catch_up(terminal, theirs)
            except* TimeoutError:
                self._patience_s = min(2 * self._patience_s, LONGEST_PATIENCE_S)
            except* Exception as faults:
                log.error("the changes of %r cannot be taken in: %r", terminal, faults.exceptions[0])
                await asyncio.sleep(self._patience_s)
                self._patience_s = min(2 * self._patience_s, LONGEST_PATIENCE_S)
            self._contact.catching_up_with = None

    async def _catch_up(self, terminal: str, theirs: Summary) -> None:
        async def ask(question: Question) -> Answer:
            return await self._channel.ask(terminal, question, self._patience_s)

        catch_up = exchange.CatchUp(self._member, ask)
        await catch_up.run()
        self._patience_s, self._caught_up_to = FIRST_PATIENCE_S, theirs
        if catch_up.changed:
            log.info("took in %d changes from %r", catch_up.changed, terminal)
            if self._digests.summary() != theirs:
                self._send_beacon()


@contextmanager
def _surviving(what: str) -> Iterator[None]:
    """Neither a full disk nor a confused peer may end the daemon. A later beacon shows what was lost."""
    try:
        yield
    except Exception as error:
        log.error("%s: %r", what, error)
