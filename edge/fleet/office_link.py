"""A terminal's side of head office: following its news, and fetching the writers that it lacks.

The office numbers its changes, and each terminal asks for those after the last that it took in. That tells
the office who has heard of an erasure. For a terminal that keeps only the writers it has met, it is also
the only way to stay in step: such a terminal compares each record that changes here with the office's, and
sends or fetches the difference. It stores none of this. Instead, it compares all its records when it starts.
"""

import asyncio
import logging
import time
from contextlib import suppress
from functools import partial

from penward.edge.broker.connection import Broker
from penward.edge.fleet.channel import Channel
from penward.edge.fleet.exchange import MAX_KEYS, Ask, BadAnswerError, CatchUp, expecting
from penward.edge.fleet.member import BATCH_RECORDS, Member
from penward.edge.fleet.messages import (
    OFFICE,
    Answer,
    AskDigests,
    AskHeld,
    AskNews,
    AskWriter,
    Changes,
    Holdings,
    Keys,
    News,
    Question,
    Take,
)
from penward.edge.protocol.errors import Denial, Fault
from penward.edge.store.record import WINDOWS
from penward.edge.store.records import Entry
from penward.edge.store.writers import terminal_mark

log = logging.getLogger(__name__)

POLL_S = 10.0  # the longest that a lost broadcast goes unnoticed; 1,000 terminals then ask 100 times a second
GAP_S = 1.0  # between rounds, so that a run of changes shares one
COMPARE_ALL_S = 86_400  # mends what nothing else would show, such as damage at the office
FIRST_PATIENCE_S, LONGEST_PATIENCE_S = 4.0, 64.0
ASK_AGAIN_S = 3.0  # for news, so that a mended bridge is soon noticed
FETCH_S, FETCH_AGAIN_S = 4.0, 1.5  # a customer is waiting. A second try may reach another process
_TRIMMED = "keeps only those met"  # the name of a secret


def no_office(name: str, why: str) -> Fault:
    problem = f"this terminal does not hold {name!r}, and cannot ask head office, because {why}"
    return Fault("no_office", problem, "ask again when the office can be reached")


class OfficeLink:
    def __init__(self, member: Member, broker: Broker, channel: Channel) -> None:
        self._member, self._broker, self._channel = member, broker, channel
        self._store, self._contact = member.store, member.contact
        self._membership, _ = member.in_fleet()
        # Under a key that may be retired, even the keys of its records would tell the lost terminal too much.
        self._compares = not (member.keeps_all or self._membership.unconfirmed)
        self._after: int | None = None if self._compares or member.keeps_all else 0
        self._unsettled: set[bytes] = set()  # keys whose records the office may not hold as they are here
        self._strangers: set[bytes] = set()  # from when it kept all, and to be dropped once they are settled
        self._fetched: set[bytes] = set()  # meanwhile, and so no strangers
        self._compared_at = time.monotonic()
        self._due = asyncio.Event()
        self._patience_s = FIRST_PATIENCE_S
        self._answers = True

    async def run(self) -> None:
        with (
            self._store.writers.digests.touched.listening(self._note),
            self._broker.changed.listening(self._due.set),
        ):
            self._member.fetch = self._fetch
            try:
                while True:
                    self._due.clear()
                    settled = await self._try_round()
                    await asyncio.sleep(GAP_S)
                    with suppress(TimeoutError):
                        async with asyncio.timeout(POLL_S - GAP_S if settled else 0):
                            await self._due.wait()
            finally:
                self._member.fetch = None

    async def _fetch(self, name: str) -> None:
        if self._membership.unconfirmed:
            problem = f"this terminal does not hold {name!r}, and its fleet key came from a backup"
            raise Denial("key_unconfirmed", problem, "run `penward fleet join` with the current key")
        if not self._broker.connected:
            raise no_office(name, "it is not connected to its broker")
        patience_s = FETCH_S if self._answers else FETCH_AGAIN_S
        ask = partial(self._channel.ask, OFFICE, timeout_s=patience_s, again_s=FETCH_AGAIN_S)
        try:
            fetched = await expecting(ask, AskWriter(name), Changes)
        except TimeoutError, BadAnswerError:
            raise no_office(name, "the office does not answer") from None
        with self._store.transaction(durable=False):
            for change in fetched.changes:
                self._fetched.add(change.key)
                if change.is_sound:
                    self._store.writers.merge(change)

    def _note(self, key: bytes) -> None:
        if self._compares:
            self._unsettled.add(key)
            self._due.set()

    async def _try_round(self) -> bool:
        """Whether the next can wait."""
        member = self._member
        if member.retired or not self._broker.connected:
            return True
        try:
            if member.keeps_all and self._store.secret(_TRIMMED):
                self._put_trimmed(b"")
            if member.keeps_all and not member.knows_office:
                return True
            settled = await self._round()
        except TimeoutError:
            if self._answers and not member.keeps_all:
                log.warning("head office does not answer, so writers who are not held here cannot sign")
            self._answers, self._patience_s = False, min(2 * self._patience_s, LONGEST_PATIENCE_S)
            return member.keeps_all
        except Exception as error:  # neither a full disk nor a confused office may end the daemon
            log.error("the news from head office cannot be taken in: %r", error)
            return True
        self._answers, self._patience_s = True, FIRST_PATIENCE_S
        self._contact.heard_at = self._contact.office_at = time.monotonic()
        if not member.keeps_all:
            self._contact.agreed_at = time.monotonic()
        return settled

    async def _round(self) -> bool:
        """False if it took anything in, which the next round's question then tells the office."""
        member, before = self._member, self._after
        while True:
            first = partial(self._channel.ask, OFFICE, timeout_s=self._patience_s, again_s=ASK_AGAIN_S)
            news = await expecting(first, AskNews(self._after, erasures_only=member.keeps_all), News)
            ask = partial(self._ask, news.address)
            if self._compares and (
                not news.resumed
                or news.latest - news.up_to > self._store.writers.roll.count()
                or time.monotonic() > self._compared_at + COMPARE_ALL_S
            ):
                await self._unsettle_all()
                up_to, wanted = news.latest, {}
            else:
                up_to, wanted = news.up_to, {k: d for k, d in news.digests.items() if self._wants(k)}
                await CatchUp(member, ask).fetch(wanted)
            busy = bool(wanted or self._unsettled)
            await self._settle(ask)
            if up_to < news.latest and up_to == self._after:
                raise BadAnswerError("the pages of news do not move on")
            self._after = up_to
            if up_to >= news.latest:
                return not busy and before is not None

    async def _ask(self, address: str, question: Question) -> Answer:
        return await self._channel.ask(address, question, self._patience_s)

    def _wants(self, key: bytes) -> bool:
        return self._member.keeps_all or self._store.writers.records.has(self._store.vault.tag(key))

    async def _unsettle_all(self) -> None:
        trimming, after = not self._store.secret(_TRIMMED), 0
        while page := self._store.writers.records.page(after, BATCH_RECORDS):
            after, entries = page[-1][0], [entry for _, entry in page if entry]
            self._unsettled.update(entry.key for entry in entries)
            self._strangers.update(entry.key for entry in entries if trimming and not self._has_met(entry))
            await asyncio.sleep(0)
        if trimming and not self._strangers:
            self._put_trimmed(b"yes")
        self._compared_at = time.monotonic()

    async def _settle(self, ask: Ask) -> None:
        """Make each unsettled record the same here and at the office."""
        member, waiting = self._member, list(self._unsettled)
        for start in range(0, len(waiting), MAX_KEYS):
            keys = waiting[start : start + MAX_KEYS]
            self._unsettled.difference_update(keys)  # one that changes meanwhile is noted again
            try:
                theirs = (await expecting(ask, AskDigests(keys), Keys)).digests
                await CatchUp(member, ask).fetch(theirs)
                ours = member.replica.digests(keys)
                theirs |= await self._send(ask, [key for key in ours if ours[key] != theirs.get(key)])
            except BaseException:
                self._unsettled.update(keys)
                raise
            self._let_go({key: theirs.get(key) for key in self._strangers.intersection(keys)})

    async def _send(self, ask: Ask, keys: list[bytes]) -> dict[bytes, int]:
        """Gives the office's digests afterwards."""
        digests: dict[bytes, int] = {}
        for start in range(0, len(keys), BATCH_RECORDS):
            held = (await expecting(ask, AskHeld(keys[start : start + BATCH_RECORDS]), Holdings)).held
            while held:
                changes = self._member.offer(held)
                digests |= (await expecting(ask, Take(changes), Keys)).digests
                del held[: len(changes)]
        return digests

    def _let_go(self, theirs: dict[bytes, int | None]) -> None:
        if not theirs:
            return
        writers, ours = self._store.writers, self._member.replica.digests(theirs)
        with self._store.transaction():
            for key, digest in ours.items():
                entry = writers.records.salvage(self._store.vault.tag(key))
                if entry and digest == theirs[key] and not self._has_met(entry):
                    writers.let_go(entry)
                    self._unsettled.discard(key)
        self._store.database.scrub()
        self._strangers.difference_update(theirs)
        if not self._strangers:
            self._put_trimmed(b"yes")

    def _has_met(self, entry: Entry) -> bool:
        """Whether they enrolled, signed or were asked for here."""
        terminal, versions = self._member.terminal, entry.record.versions
        marks = (mark for version in versions for window in WINDOWS for mark in version.marks(window))
        ours = terminal_mark(terminal)
        return (
            entry.key in self._fetched
            or any(version.basis.terminal == terminal for version in versions)
            or any(mark.decision.endswith(ours) for mark in marks)
            or bool(
                self._store.journal.latest(("decision", "capture"), 1, tag=self._store.vault.tag(entry.key))
            )
        )

    def _put_trimmed(self, value: bytes) -> None:
        with self._store.transaction():
            self._store.put_secret(_TRIMMED, value)
