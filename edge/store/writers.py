"""The one owner of the writers. Every change, made here or heard of, goes through `merge`."""

import hmac
import time
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import msgspec

from penward.edge.protocol.events import Event
from penward.edge.store.answers import request_key
from penward.edge.store.database import DamageError, Database
from penward.edge.store.digests import Digests
from penward.edge.store.record import FIRST_DATED_STAMP as FIRST_DATED_STAMP
from penward.edge.store.record import (
    LEARNED,
    WINDOWS,
    Basis,
    Mark,
    Record,
    Window,
    erasure,
    fingerprint,
    merge,
)
from penward.edge.store.records import Change, Entry, Records, key_of
from penward.edge.store.roll import Roll
from penward.edge.store.vault import Vault

REQUEST_BYTES, _TERMINAL_BYTES = 8, 4  # of a mark's `decision`
_TAGS_KEPT = 64  # for the requests in hand, each of which needs its writer's many times


class StoredModel(msgspec.Struct, frozen=True):
    """A model's bytes, with what the terminal needs to know of it without loading it."""

    model: bytes
    sketches: list[bytes]  # one for each reference, to know a copy by
    kernels: dict[str, float]
    features: list[str]

    def describe(self) -> dict[str, Any]:
        return {"references": len(self.sketches), "kernels": self.kernels, "features": self.features}


class Writer(NamedTuple):
    tag: bytes
    name: str
    record: Record


class Marking(NamedTuple):
    """A signature to be marked in a record: its ink or sketch, and for a template update its origin."""

    window: Window
    content: bytes
    origin: str = ""


def terminal_mark(terminal: str) -> bytes:
    """How the marks of a terminal's decisions end."""
    return fingerprint(terminal)[:_TERMINAL_BYTES]


def decision_mark(decision: str | int, terminal: str) -> bytes:
    return request_key(decision)[:REQUEST_BYTES] + terminal_mark(terminal)


class Writers:
    """Changes belong inside a transaction."""

    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault
        self._tag_of = lru_cache(_TAGS_KEPT)(vault.tag)
        self.records = Records(database, vault)
        self.roll = Roll(database, vault)
        self.digests = Digests(database)
        self.changed: Event[[Change]] = Event()  # by this terminal, once it is committed
        # Called with a tag inside the transaction, for the rest of the store to follow.
        self.on_erased: Callable[[bytes], None] = lambda _: None
        self.on_replaced: Callable[[bytes], None] = lambda _: None
        self.on_forgery: Callable[[bytes, Mark], None] = lambda *_: None

    # Reading

    def tag(self, name: str) -> bytes:
        return self._tag_of(key_of(name))

    def find(self, name: str) -> Writer | None:
        """Someone who is enrolled, or whose captures are being gathered."""
        return self.with_tag(self.tag(name))

    def with_tag(self, tag: bytes) -> Writer | None:
        entry = self.records.get(tag)
        return Writer(tag, entry.name, entry.record) if entry and entry.name else None

    def record(self, name: str) -> Record:
        """Of any name, even one that is unknown, erased or damaged."""
        entry = self.records.salvage(self.tag(name))
        return entry.record if entry else Record()

    def was_erased(self, name: str) -> bool:
        return bool(self.record(name).erased_at or self._released_erasure(name))

    def marked(self, decision: str | int) -> list[tuple[Writer, Window, Mark]]:
        """Every mark of a decision with this id, on any terminal of the fleet."""
        start = request_key(decision)[:REQUEST_BYTES]
        query = "SELECT tag FROM marks WHERE decision = ?"
        writers = [self.with_tag(tag) for (tag,) in self._database.rows(query, start)]
        return [
            (writer, window, mark)
            for writer in filter(None, writers)
            for window, marks in _all_marks(writer.record)
            for mark in marks
            if mark.decision.startswith(start)
        ]

    def contents(self, writer: Writer, marks: Sequence[Mark]) -> list[tuple[Mark, bytes]]:
        """Each mark's ink or sketch. A damaged one is passed over, so that it blocks nobody."""
        found = self.records.attachments(writer.tag, (mark.attachment for mark in marks))
        return [(mark, found[mark.attachment]) for mark in marks if mark.attachment in found]

    def enrolled_model(self, writer: Writer) -> StoredModel:
        for content in self.records.attachments(writer.tag, [writer.record.model]).values():
            return msgspec.msgpack.decode(content, type=StoredModel)
        advice = "enrol them again with --replace, or run `penward restore`"
        raise DamageError.of("this writer's model is damaged or missing", advice)

    def enrolled_models(self, writer: Writer) -> list[StoredModel]:
        """All that can be read, of rival enrolments too."""
        found = self.records.attachments(
            writer.tag, (version.basis.model for version in writer.record.versions)
        )
        return [msgspec.msgpack.decode(content, type=StoredModel) for content in found.values()]

    def offer(self, entry: Entry, theirs: Record, they_lack: Iterable[bytes] = ()) -> Change:
        """What a store that holds the other record needs of this one."""
        lacking = entry.record.owed_to(theirs, they_lack)
        attachments = self.records.attachments(self._vault.tag(entry.key), lacking)
        return Change(entry.key, entry.name, entry.record.beyond(theirs), attachments)

    # Changing

    def enrol(
        self,
        name: str,
        stored: StoredModel | None,
        terminal: str,
        consent: str = "",
        retired: Sequence[bytes] = (),
    ) -> None:
        """Add the writer, or replace their enrolment with all that it has learned.

        With no model, they have none until enough captures are confirmed. `retired` are sketches to keep.
        """
        content = msgspec.msgpack.encode(stored) if stored else b""
        try:
            self.records.get(self.tag(name))
        except DamageError:
            self.erase(name)  # what the record held is unknown, and none of it may come back
        record = self.record(name)
        basis = Basis((), content and fingerprint(content), terminal, _stamp(record), consent)
        change = record.enrolment(basis, stored.sketches if stored else "gathered", map(fingerprint, retired))
        self._change(name, change, filter(None, [content, *retired]))

    def complete(
        self, writer: Writer, stored: StoredModel, founding: Sequence[Mark], outliers: Iterable[Mark]
    ) -> None:
        """Give a writer the model that was built from their gathered captures, and withdraw the outliers."""
        content, was = msgspec.msgpack.encode(stored), writer.record.current[0].basis
        basis = was._replace(
            rank=(sum(was.rank) + 1,),
            model=fingerprint(content),
            stamp=_stamp(writer.record),
            captures=tuple(mark.attachment for mark in founding),
        )
        marks: list[tuple[Window, Mark]] = [("founding", mark) for mark in founding]
        marks += [("updates", mark.revised(stands=False)) for mark in outliers]
        change = merge(writer.record.rebasing(basis), writer.record.marking(basis.stamp, marks))
        self._change(writer.name, change, [content])

    def mark(
        self,
        writer: Writer,
        decision: bytes = b"",
        new: Sequence[Marking] = (),
        revised: Iterable[tuple[Window, Mark]] = (),
        clearing: bool = False,
        contents: Sequence[bytes] = (),
    ) -> None:
        """Add marks of one decision, revise others, and with `clearing` clear the rejects known here.

        `contents` are the inks of revised marks that stand again.
        """
        stamp = _stamp(writer.record)
        marks = [
            (each.window, Mark(stamp, decision, each.content and fingerprint(each.content), 0, each.origin))
            for each in new
        ]
        marks += revised
        if clearing:
            marks += [("rejects", mark.revised(stands=False)) for mark in writer.record.standing("rejects")]
        if marks:
            contents = [*contents, *(each.content for each in new if each.content)]
            self._change(writer.name, writer.record.marking(stamp, marks), contents)

    def erase(self, name: str) -> None:
        self._change(name, erasure(_stamp(self.record(name))))

    def merge(self, change: Change, whole_only: bool = False) -> bool:
        """Take in another account of a name, and say whether anything was new.

        With `whole_only`, a change that would leave an attachment missing is left for the next exchange.
        """
        tag = self._tag_of(change.key)
        for version in change.record.versions:  # even of an enrolment that has ended here
            for forgery in version.forgeries:
                self.on_forgery(tag, forgery)
        try:
            entry, sound = self.records.get(tag), True
        except DamageError:
            entry, sound = self.records.salvage(tag), False
        entry = entry or Entry(change.key, None, Record())
        earlier, entry = entry.record, entry.merging(change.name, change.record)
        if entry.name and any(version.began < FIRST_DATED_STAMP for version in entry.record.versions):
            entry = entry.merging(None, erasure(self._released_erasure(entry.name)))
        _, name, record = entry
        needed, held = record.attachments, self.records.held(tag)
        offered = needed & change.attachments.keys()
        arrived = offered - self.records.attachments(tag, offered & held).keys()
        missing = needed - held - arrived
        if (record == earlier and sound and not arrived) or (whole_only and missing - earlier.attachments):
            return False

        for gone in held - needed:
            self.records.detach(tag, gone)
        for new in arrived:
            self.records.attach(tag, new, change.attachments[new])
        basis_lost = _basis_lost(earlier, record)
        replaced = record.replaced != earlier.replaced or basis_lost
        withdrew = record.erased_at != earlier.erased_at or replaced or _undone(record) != _undone(earlier)
        self.records.put(tag, entry, withdrew)
        self.digests.put(change.key, tag, record, missing)
        self._index_marks(tag, earlier, record)
        if erased := record.erases(earlier):
            self.roll.strike(tag)
            self.on_erased(tag)
        if erased or basis_lost:
            self.on_replaced(tag)
        if erased or (withdrew and earlier.versions):
            self._database.after_commit(self._database.scrub)
        if name:
            self.roll.put(tag, name, record, earlier)
        else:
            self.roll.strike(tag)
        return True

    def note_met(self, name: str) -> None:
        """Keep an empty record, so that a terminal which keeps only whom it has met hears of this name."""
        if not self.records.has(tag := self.tag(name)):
            self.records.put(tag, Entry(key_of(name), None, Record()), withdrew=False)

    def let_go(self, entry: Entry) -> None:
        """Drop a record that head office holds. This is no erasure, and nobody else hears of it."""
        tag = self._vault.tag(entry.key)
        self.records.delete(tag)
        self.digests.put(entry.key, tag, Record(), set())
        self._index_marks(tag, entry.record, Record())
        self.roll.strike(tag)

    def drop_damaged(self, entry: Entry) -> tuple[set[bytes], set[bytes]]:
        """Drop damaged attachments, so that a peer sends them again. Gives those, and all that lack."""
        tag, needed = self._vault.tag(entry.key), entry.record.attachments
        missing = needed - self.records.attachments(tag, needed).keys()
        if damaged := missing and missing & self.records.held(tag):
            with self._database.transaction(durable=False):
                for each in damaged:
                    self.records.detach(tag, each)
                self.digests.put(entry.key, tag, entry.record, missing)
        return damaged, missing

    def join(self, salt: bytes) -> None:
        """Build the tree of digests anew, for another fleet."""
        self.digests.salt, after = salt, 0
        self.digests.clear()
        while page := self.records.page(after, 1000):
            after = page[-1][0]
            for entry in filter(None, (entry for _, entry in page)):
                tag = self._vault.tag(entry.key)
                self.digests.put(
                    entry.key, tag, entry.record, entry.record.attachments - self.records.held(tag)
                )

    # A fleet on release 0.1.0 knew an erased name only by a salted hash, which no key can be made from.
    # So each such erasure waits here until a record with the name comes by.

    def note_released_erasure(self, salted: bytes, erased_at: int) -> bool:
        upsert = (
            "INSERT INTO released_erasures (key, erased_at) VALUES (?1, ?2) "
            "ON CONFLICT (key) DO UPDATE SET erased_at = ?2 WHERE erased_at < ?2"
        )
        return bool(self._database.change(upsert, salted, erased_at).rowcount)

    def released_erasures(self) -> list[tuple[bytes, int]]:
        return self._database.rows("SELECT key, erased_at FROM released_erasures")

    def apply_released_erasures(self) -> None:
        after = 0 if self._database.value("SELECT 1 FROM released_erasures") else 2**62
        while page := self.roll.page(after, 1000):
            after = page[-1].id
            for name in (listing.name for listing in page if self._released_erasure(listing.name)):
                self.merge(Change(key_of(name), name, Record()))

    def _released_erasure(self, name: str) -> int:
        salted = hmac.digest(self.digests.salt or b"", name.encode(), "sha256")[:16]
        return int(self._database.value("SELECT erased_at FROM released_erasures WHERE key = ?", salted) or 0)

    def _change(self, name: str, record: Record, contents: Iterable[bytes] = ()) -> None:
        attachments = {fingerprint(content): content for content in contents}
        change = Change(key_of(name), name if record.versions else None, record, attachments)
        self.merge(change)
        self._database.after_commit(partial(self.changed, change))

    def _index_marks(self, tag: bytes, earlier: Record, record: Record) -> None:
        before, after = (
            {mark.decision[:REQUEST_BYTES] for _, marks in _all_marks(each) for mark in marks}
            for each in (earlier, record)
        )
        for decision in before - after:
            self._database.rows("DELETE FROM marks WHERE decision = ? AND tag = ?", decision, tag)
        for decision in after - before - {b""}:
            self._database.rows("INSERT OR IGNORE INTO marks VALUES (?, ?)", decision, tag)


def _stamp(record: Record) -> int:
    return record.stamp(time.time_ns() // 10**6)


def _all_marks(record: Record) -> list[tuple[Window, Sequence[Mark]]]:
    """With the confirmations inside a model of release 0.1.0, unless they have been revised since."""
    marks: list[tuple[Window, Sequence[Mark]]] = []
    for version in record.current:
        marks += [(window, version.marks(window)) for window in WINDOWS if window not in LEARNED]
        marks.append(("updates", version.learned))
        if confirmed := version.basis.confirmed:
            revised = {mark.attachment for mark in version.updates}
            marks.append(("updates", [mark for mark in confirmed if mark.attachment not in revised]))
    return marks


def _basis_lost(earlier: Record, record: Record) -> bool:
    """Whether the enrolment that was in force has given way to another."""
    return bool(earlier.versions) and all(each.id != earlier.current[0].id for each in record.versions)


def _undone(record: Record) -> set[Mark]:
    marks = (mark for version in record.versions for mark in version.learned if not mark.stands)
    return {*marks, *(mark for version in record.versions for mark in version.forgeries)}
