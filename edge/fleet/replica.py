"""This terminal's copy of the fleet's records, kept in step with its writers."""

import asyncio
import hmac
import logging
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.membership import Membership
from penward.edge.fleet.messages import Accepted, Update
from penward.edge.fleet.record import Record, fingerprint, merge
from penward.edge.fleet.table import Entry, RecordTable
from penward.edge.protocol.errors import Denial
from penward.edge.protocol.events import Event
from penward.edge.store import Store
from penward.edge.store.writers import Enrolment, Writer

log = logging.getLogger(__name__)

# What is read, sent or stored in one go, and so the most that a customer's request can wait behind.
BATCH_RECORDS = 64
BATCH_BYTES = 64 * 1024
GAP_S = 0.001  # between batches, to let such a request in
_NOTHING = Record()


@dataclass
class Contact:
    """What the link has heard of the other terminals, for the status."""

    heard_at: float | None = None
    catching_up_with: str | None = None
    unreadable: int = 0


class Replica:
    """The `note_` methods go in the transaction of a local change, just before it.

    On a terminal that never joined a fleet, they do nothing.
    """

    def __init__(self, store: Store, terminal: str) -> None:
        self.store = store
        self.terminal = terminal
        self.table = RecordTable(store)
        self.membership = Membership.of(store)
        self.contact = Contact()
        self.membership_changed: Event[[]] = Event()
        self.changing: Event[[bytes, Record]] = Event()  # the key and the earlier record, before the commit
        self.accepting: Event[[Accepted]] = Event()

    @property
    def key(self) -> FleetKey | None:
        return self.membership.key if self.membership else None

    def describe(self) -> dict[str, Any] | None:
        """Terminals that show one `digest` hold the same writers."""
        if self.key is None:
            return None
        heard_at = self.contact.heard_at
        return {
            "id": self.key.id,
            "digest": f"{self.table.summary().digest:016x}",
            "conflicts": self.table.conflict_count(),
            "last_heard_s": None if heard_at is None else round(time.monotonic() - heard_at),
            "catching_up_with": self.contact.catching_up_with,
            "unreadable_messages": self.contact.unreadable,
        }

    def set_membership(self, membership: Membership) -> None:
        with self.store.transaction():
            if self.membership and self.membership.salt != membership.salt:
                self.table.clear()
            membership.save(self.store)
        self.membership, self.contact = membership, Contact()
        self.membership_changed()

    def adopting(self) -> Iterator[None]:
        """Give a record to each writer from before joining. Yields between commits."""
        after = 0
        while self.membership and not self.membership.complete:
            membership, writers = self.membership, self.store.writers.page(after, BATCH_RECORDS)
            if not writers:
                self.set_membership(replace(membership, complete=True))
                return
            with self.store.transaction(durable=False):
                for writer in writers:
                    self.adopt(writer.name)
            yield
            after = writers[-1].id if self.membership is membership else 0

    async def adopt_all(self) -> None:
        for _ in self.adopting():
            await asyncio.sleep(GAP_S)

    def restoring(self, backup: Store, is_erased: Callable[[str], bool]) -> Iterator[None]:
        """Take in a backup's records as those of a terminal that is late. Yields between commits."""
        saved = Replica(backup, self.terminal)
        if saved.membership and not self.membership:
            self.set_membership(replace(saved.membership, complete=False))
        if saved.membership and self.membership and saved.membership.salt != self.membership.salt:
            advice = "restore it into an empty state folder"
            raise Denial("other_fleet", "this backup was made in another fleet", advice)
        yield from self.adopting()
        after = b""
        while updates := saved.offer_after(after):
            self.receive(update for update in updates if not (update.name and is_erased(update.name)))
            after = updates[-1].key
            yield

    def adopt(self, name: str) -> Record:
        """The name's record, made now if the writer is older than the membership."""
        if not self.membership:
            return _NOTHING
        key = self.key_of(name)
        record = self.table.get(key).record
        if record == _NOTHING and (writer := self.store.writers.find(name)):
            record = self._enrolled(record, self.store.writers.enrolment(writer))
            if writer.lockout.rejects:
                record = record.after_rejects(self._identity(), writer.lockout.rejects)
            self.table.put(key, name, record, _NOTHING)
        return record

    def key_of(self, name: str) -> bytes:
        assert self.membership
        return hmac.digest(self.membership.salt, name.encode(), "sha256")[:16]

    def knows(self, name: str) -> bool:
        """Whether the name has a record, of an enrolment or of an erasure."""
        return bool(self.membership and self.table.digest(self.key_of(name)))

    def in_conflict(self, name: str) -> bool:
        return bool(self.membership and self.table.in_conflict(self.key_of(name)))

    def note_enrolment(self, name: str, enrolment: Enrolment) -> None:
        self._note(name, lambda record: self._enrolled(record, enrolment))

    def note_lesson(self, name: str, enrolment: Enrolment, undone: bool = False) -> None:
        self._note(name, lambda record: record.after_lesson(fingerprint(enrolment.model), undone))

    def note_erasure(self, name: str) -> None:
        self._note(name, Record.after_erase)

    def note_clearing(self, name: str) -> None:
        self._note(name, lambda record: record.after_clear() if record.rejects else record)

    def note_verdict(self, name: str, accepted_sketch: bytes | None) -> None:
        """A reject, or else an accept of the signature with this sketch."""
        if accepted_sketch is None:
            self._note(name, lambda record: record.after_rejects(self._identity()))
        elif self.membership:
            self.note_clearing(name)
            self.accepting(Accepted(self.key_of(name), self.adopt(name).versions[0].id, accepted_sketch))

    def models(self, entry: Entry) -> dict[bytes, Enrolment]:
        """Each of a record's models, by fingerprint."""
        writer = self._writer(entry)
        if writer is None:
            return {}
        filed = {entry.record.versions[0].model: self.store.writers.enrolment(writer)}
        return self.table.rivals(self.key_of(writer.name)) | filed

    def offer(self, held: Iterable[tuple[bytes, Record]]) -> list[Update]:
        """Updates for a terminal that holds these records: as many as fit in a batch, from the first."""
        updates, size = [], 0
        for key, theirs in held:
            entry = self.table.get(key)
            lacking = merge(theirs, entry.record).models - theirs.models
            ours = self.models(entry) if lacking else {}
            updates.append(Update(key, entry.name, entry.record, {model: ours[model] for model in lacking}))
            size += sum(len(ours[model].model) + sum(map(len, ours[model].sketches)) for model in lacking)
            if size >= BATCH_BYTES:
                break
        return updates

    def offer_after(self, key: bytes) -> list[Update]:
        """The next batch of a walk through every record."""
        return self.offer((later, _NOTHING) for later in self.table.keys(key, BATCH_RECORDS))

    def receive(self, updates: Iterable[Update]) -> int:
        """Merge what another terminal knows, and count the records that changed."""
        erasures = self.store.writers.erasure_count()
        # No disk sync: what a power cut takes is fetched again.
        with self.store.transaction(durable=False):
            changed = sum(map(self._merge, updates))
        if self.store.writers.erasure_count() != erasures:
            self.store.database.scrub()
        return changed

    def remember(self, accepted: Accepted) -> None:
        entry, traces = self.table.get(accepted.key), self.store.traces
        writer = self._writer(entry)
        if not writer or all(version.id != accepted.enrolment for version in entry.record.versions):
            return
        if all(sketch != accepted.sketch for sketch, _ in traces.sketches(writer)):
            with self.store.transaction(durable=False):
                # Counted with the rejects, so that replayed messages cannot push out this till's accepts.
                traces.add_sketch(writer, accepted.sketch, accepted=False)

    def _note(self, name: str, change: Callable[[Record], Record]) -> None:
        if not self.membership:
            return
        key, earlier = self.key_of(name), self.adopt(name)
        record = change(earlier)
        if record != earlier:
            self.table.put(key, name, record, earlier)
            if len(record.versions) < len(earlier.versions):
                self.table.set_rivals(key, {})
            self.changing(key, earlier)

    def _merge(self, update: Update) -> bool:
        entry = self.table.get(update.key)
        earlier, name = entry.record, entry.name or update.name
        record = merge(earlier, update.record)
        # Without its model the change must wait for the next exchange, which brings both.
        if record == earlier or record.models - earlier.models - update.models.keys():
            return False
        self.table.put(update.key, name, record, earlier)
        writer = self._writer(entry)
        if record.versions != earlier.versions:
            # Ours are read only if they stay, so that a damaged one can be erased or replaced from afar.
            models = update.models | (self.models(entry) if record.models & earlier.models else {})
            if writer and record.erases(earlier):
                self.store.erase(writer)
                earlier = _NOTHING
            writer = self._file(update.key, name, record, models)
            if writer and earlier.versions and not record.continues(earlier):
                self.store.traces.drop_ink(writer)
        if writer:
            self.store.writers.set_lockout(writer, record.lockout(earlier, writer.lockout, self.store.now()))
        return True

    def _file(
        self, key: bytes, name: str | None, record: Record, models: dict[bytes, Enrolment]
    ) -> Writer | None:
        self.table.set_rivals(key, {rival.model: models[rival.model] for rival in record.versions[1:]})
        if len(record.versions) > 1:
            # The log outlives an erasure, so it gets no writer's name.
            log.warning(
                "conflict: one name was enrolled separately on %s, and is refused until that is settled: "
                "run `penward fleet status`",
                " and ".join(version.terminal for version in record.versions),
            )
        if not (name and record.versions):
            return None
        return self.store.writers.put(name, models[record.versions[0].model])

    def _writer(self, entry: Entry) -> Writer | None:
        return self.store.writers.find(entry.name) if entry.name else None

    def _enrolled(self, record: Record, enrolment: Enrolment) -> Record:
        return record.after_enrol(enrolment.sketches, fingerprint(enrolment.model), self.terminal)

    def _identity(self) -> bytes:
        """New with each restore, and different on each copy of a card, so no two count in one tally."""
        return fingerprint(next(reversed(self.store.decisions.epochs())), self.terminal)
