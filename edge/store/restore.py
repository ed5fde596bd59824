"""Merging another copy of a store into the live one, and replacing a damaged store by what is left of it."""

import asyncio
import math
import os
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from penward.edge.protocol.streams import STREAMS
from penward.edge.store import salvage
from penward.edge.store.database import DamageError
from penward.edge.store.folder import STORE_FILE, folder_faults, remove_own, scratch, set_aside
from penward.edge.store.journal import JournalEntry
from penward.edge.store.kept_ink import Kept
from penward.edge.store.record import FIRST_DATED_STAMP, Record
from penward.edge.store.records import Change
from penward.edge.store.store import FLEET, SIGNING_KEY, TERMINAL_NAME, Store
from penward.edge.store.vault import Vault, load_key

# What a restore takes besides the writers: the history and signing key, the history alone, or neither.
Taken = Literal["identity", "history", "writers"]

_PAGE = 100  # rows in one commit, and so the most that a customer waits behind
_SIGNING_KEY_LOST = "signing key lost"  # the secret by which a salvaged store asks for its backup's key


def pages[Row: tuple[int, *tuple[Any, ...]]](
    read: Callable[[int, int], Sequence[Row]],
) -> Iterator[Sequence[Row]]:
    """Each row begins with its position."""
    after = 0
    while rows := read(after, _PAGE):
        yield rows
        after = rows[-1][0]


async def check(store: Store) -> None:
    """Refuse if a page, record or entry is damaged. SQLite alone cannot see a flipped bit in a row."""
    await asyncio.to_thread(store.database.check)
    for (name,) in store.database.rows("SELECT name FROM secrets"):
        store.secret(name)
    store.numbering.epochs("decision")
    for _ in pages(store.writers.roll.page):
        await asyncio.sleep(0)
    for records in pages(store.writers.records.page):
        if any(entry is None for _, entry in records):
            raise DamageError.of("a writer's record is damaged or was tampered with")
        await asyncio.sleep(0)
    for entries in pages(store.journal.page):
        for entry in entries:
            _ = entry.signed
        await asyncio.sleep(0)


class Restore:
    """If it is cut off, it can be run again."""

    def __init__(self, backup: Store, live: Store, ink_lasts_s: float = math.inf) -> None:
        self._backup, self._live, self._ink_lasts_s = backup, live, ink_lasts_s
        self.complete = True  # false if damaged rows were left out
        self.terminal = (self._readable(TERMINAL_NAME) or b"").decode() or self._last_signer()

    def may_take(self, terminal: str) -> Taken:
        """A signing key is one terminal's alone, so it replaces only a key that nothing has relied on."""
        backup, live = self._backup, self._live
        if live.public_key in (change.old_key for change in backup.key_changes):
            return "identity"
        if backup.public_key in (live.public_key, *(change.old_key for change in live.key_changes)):
            return "history"
        if self.terminal not in (terminal, None):
            return "writers"
        unused = not (live.writers.roll.count() or live.journal.latest(("decision", "capture"), 1))
        return "identity" if unused or live.secret(_SIGNING_KEY_LOST) else "history"

    def steps(self, taken: Taken) -> Iterator[None]:
        """Yields between commits, so that the terminal keeps serving."""
        backup, live = self._backup, self._live
        if taken == "identity":
            with live.transaction():
                live.set_signing_key(backup.signing_key, backup.key_changes)
                live.put_secret(_SIGNING_KEY_LOST, b"")
        if taken != "writers":
            yield from self._holds()
        yield from self._writers()
        if taken != "writers":
            yield from self._history()
            yield from self._disputes_heard()
            yield from self._inks()
        live.database.scrub()

    def _holds(self) -> Iterator[None]:
        """First, so that the backup's erasures spare what it had on hold."""
        live = self._live
        for entries in pages(self._backup.journal.ever_disputed):
            with live.transaction(durable=False):
                for entry in entries:
                    if ours := live.journal.at(entry.place):
                        live.journal.merge_dispute(ours.position, entry.dispute)
            yield

    def _writers(self) -> Iterator[None]:
        backup, live = self._backup.writers, self._live.writers
        with self._live.transaction():
            for key, erased_at in backup.released_erasures():
                live.note_released_erasure(key, erased_at)
            live.apply_released_erasures()
        for table in ("records", "withdrawals"):
            for page in pages(partial(backup.records.page, table=table)):
                with self._live.transaction(durable=False):
                    for _, entry in page:
                        change = entry and backup.offer(entry, Record())
                        if change:
                            self._merge(change)
                        if table == "records":
                            self.complete &= bool(
                                change and change.attachments.keys() == change.record.attachments
                            )
                yield

    def _merge(self, change: Change) -> None:
        writers, name = self._live.writers, change.name
        if not (name and any(version.began < FIRST_DATED_STAMP for version in change.record.versions)):
            writers.merge(change)  # which itself knows a replacement
            return
        earlier = writers.record(name)
        if writers.merge(change) and _may_be_replaced(earlier, writers.record(name)):
            self._live.kept_ink.outdate(writers.tag(name))

    def _history(self) -> Iterator[None]:
        backup, live = self._backup, self._live
        with live.transaction():
            for stream, epoch, last_seq in backup.numbering.all_epochs():
                if stream in STREAMS:
                    live.numbering.note(stream, epoch, last_seq)
        for entries in pages(backup.journal.page):
            with live.transaction(durable=False):
                for entry in entries:
                    try:
                        self._add(entry)
                    except DamageError:
                        self.complete = False
            yield
        for used in pages(backup.answers.used):
            with live.transaction(durable=False):
                for _, key in used:
                    live.answers.use(key)
            yield
        with live.transaction():
            live.numbering.begin_epoch()

    def _add(self, entry: JournalEntry) -> None:
        backup, live, signed = self._backup, self._live, entry.signed
        name = signed.writer
        erased = bool(name and self._is_erased(name))
        tag = live.writers.tag(name) if name and not erased else None
        position = live.journal.add(
            signed.unnamed(live.signing_key) if erased else signed, tag, entry.undelivered
        )
        live.numbering.note(entry.stream, signed.epoch, signed.seq)
        if entry.stream != "audit":
            live.answers.use_id(signed.id)
        if entry.dispute:
            live.journal.merge_dispute(position, entry.dispute)
        if evidence := backup.journal.evidence(entry.position):
            live.journal.restore_evidence(position, evidence)

    def _disputes_heard(self) -> Iterator[None]:
        """The fleet may have told of a dispute before this store had the sale."""
        live = self._live
        for page in pages(live.writers.records.page):
            with live.transaction(durable=False):
                for entry in filter(None, (entry for _, entry in page)):
                    for mark in (mark for version in entry.record.versions for mark in version.forgeries):
                        live.follow_forgery(live.vault.tag(entry.key), mark)
            yield

    def _inks(self) -> Iterator[None]:
        for inks in pages(self._backup.kept_ink.page):
            with self._live.transaction(durable=False):
                for kept in inks:
                    with suppress(DamageError):  # of its entry or record, which `complete` has noted
                        self._add_ink(kept)
            yield

    def _add_ink(self, kept: Kept) -> None:
        backup, live = self._backup, self._live
        sale, ours = backup.journal.find_by_key(kept.request), live.journal.find_by_key(kept.request)
        if sale and ours and sale.place != ours.place:
            return  # the id has been used again
        # The backup's clock stood still, so ink that has expired here would otherwise come back.
        age_s = max(kept.age_s, live.journal.age_s(ours.position) if ours else 0)
        if not kept.ink or age_s >= self._ink_lasts_s:
            return
        tag, outdated = None, kept.outdated
        if kept.tag:
            owner = backup.writers.records.salvage(kept.tag)
            name = (owner and owner.name) or (sale and sale.signed.writer)
            if not name or self._is_erased(name):
                return
            tag = live.writers.tag(name)
            outdated |= _may_be_replaced(backup.writers.record(name), live.writers.record(name))
        live.kept_ink.restore(kept.request, tag, kept.ink, age_s, outdated)

    def _is_erased(self, name: str) -> bool:
        return self._live.writers.record(name).erases(self._backup.writers.record(name))

    def _readable(self, secret: str) -> bytes | None:
        with suppress(DamageError):
            return self._backup.secret(secret)
        return None

    def _last_signer(self) -> str | None:
        """Release 0.1.0 kept the terminal's name only in its decisions."""
        entries = self._backup.journal.latest(("decision",), _PAGE)
        return next((entry.signed.terminal for entry in entries if entry.json), None)


def _may_be_replaced(earlier: Record, later: Record) -> bool:
    """Release 0.1.0 gave a replacement no id of its own, so there any other model may be one."""
    released = {each.basis.model for each in earlier.versions if each.began < FIRST_DATED_STAMP}
    return bool(
        set(later.replaced) - set(earlier.replaced)
        or released - {each.basis.model for each in later.versions}
    )


class Copy(NamedTuple):
    """A file that opens as a store of the newest format."""

    path: Path
    key: bytes
    whole: bool
    key_lost: bool  # its signing key, for which a new one stands in

    def open(self) -> Store:
        return Store(self.path, self.key)


def open_copy(path: Path, key: bytes, damaged: Path | None = None) -> Copy:
    """Check and migrate a scratch copy, which is slow, so it is safe on another thread.

    Where it is damaged, or a `damaged` file is given, it is replaced by the rows that are left.
    """
    if damaged is None:
        with suppress(DamageError), closing(Store(path, key)) as store:
            store.database.check()
            store.secret(FLEET), store.key_changes
            return Copy(path, key, not store.damage_in_migration, key_lost=False)
    with scratch(path.parent) as left:
        salvage.copy_rows(damaged or path, left)
        key_lost = _drop_damaged_secrets(left, Vault(key))
        Store(left, key).close()
        remove_own(path.parent, re.escape(path.name))
        left.rename(path)
    return Copy(path, key, whole=False, key_lost=key_lost)


def rebuild(folder: Path) -> Path:
    """Replace a damaged store with all that is left of it, and say where the old file went.

    The caller holds the folder's lock. Nothing is moved until the new store is whole.
    """
    with folder_faults(folder), scratch(folder) as left, scratch(folder) as rebuilt:
        copy = open_copy(left, load_key(folder, may_create=False), damaged=folder / STORE_FILE)
        with closing(copy.open()) as old, closing(Store(rebuilt, copy.key)) as new:
            new.writers.digests.salt = old.writers.digests.salt
            for _ in Restore(old, new).steps("identity"):
                pass
            with new.transaction():
                new.put_secret(FLEET, old.secret(FLEET) or b"")
                new.put_secret(_SIGNING_KEY_LOST, b"yes" if copy.key_lost else b"")
        aside = set_aside(folder)
        rebuilt.rename(folder / STORE_FILE)
    return aside


def _drop_damaged_secrets(path: Path, vault: Vault) -> bool:
    """Whether the signing key was among them. A new one then stands in until a backup brings it back."""
    with closing(sqlite3.connect(path)) as connection, connection:
        for name, sealed in connection.execute("SELECT name, secret FROM secrets").fetchall():
            if vault.salvage(f"secret {name}".encode(), sealed) is None:
                connection.execute("DELETE FROM secrets WHERE name = ?", [name])
        stand_in = vault.seal(f"secret {SIGNING_KEY}".encode(), os.urandom(32))
        return bool(
            connection.execute(
                "INSERT OR IGNORE INTO secrets VALUES (?, ?)", (SIGNING_KEY, stand_in)
            ).rowcount
        )
