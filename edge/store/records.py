"""The records and their attachments as sealed rows. `Writers` alone changes them."""

import hashlib
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from penward.edge.store.database import DamageError, Database
from penward.edge.store.record import Record, merge
from penward.edge.store.vault import Vault

Table = Literal["records", "withdrawals"]

_LAST_STAMP = 2**47  # in the year 6429


def key_of(name: str) -> bytes:
    """What every store and fleet knows a name by. It is all that an erasure leaves of the name."""
    return hashlib.sha256(name.encode()).digest()[:16]


class Entry(NamedTuple):
    key: bytes
    name: str | None  # None once erased
    record: Record

    def merging(self, name: str | None, other: Record) -> Entry:
        record = merge(self.record, other)
        return Entry(self.key, (self.name or name) if record.versions else None, record)


class Change(msgspec.Struct, frozen=True, array_like=True):
    """A record, or part of one, with the attachments that its receiver may lack."""

    key: bytes
    name: str | None
    record: Record
    attachments: dict[bytes, bytes] = {}

    @property
    def is_sound(self) -> bool:
        """No terminal makes any other, and merging one could leave a record that no erasure ends."""
        record = self.record
        stamps = [0, record.erased_at, record.clock, *(version.began for version in record.versions)]
        is_named = key_of(self.name) == self.key if self.name else not record.versions
        return is_named and min(stamps) == 0 and max(stamps) == record.clock < _LAST_STAMP


_decode = msgspec.msgpack.Decoder(Entry).decode


class Records:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault
        # A decision reads its record more than once. The row is still read each time, so this is never stale.
        self._last: tuple[bytes, bytes, Entry] | None = None

    def get(self, tag: bytes, table: Table = "records") -> Entry | None:
        sealed = self._database.value(f"SELECT entry FROM {table} WHERE tag = ?", tag)
        if sealed is None:
            return None
        last = self._last
        if not last or last[:2] != (tag, sealed):
            last = self._last = tag, sealed, _decode(self._vault.unseal(b"record" + tag, sealed))
        return last[2]

    def salvage(self, tag: bytes) -> Entry | None:
        """As `get`, but a damaged record gives way to its second copy, if it has one."""
        for table in ("records", "withdrawals"):
            try:
                return self.get(tag, table)
            except DamageError:
                continue
        return None

    def page(self, after: int, limit: int, table: Table = "records") -> list[tuple[int, Entry | None]]:
        """Each with its position. None stands for a damaged one."""
        query = f"SELECT position, tag, entry FROM {table} WHERE position > ? ORDER BY position LIMIT ?"
        opened = [
            (position, self._vault.salvage(b"record" + tag, sealed))
            for position, tag, sealed in self._database.rows(query, after, limit)
        ]
        return [(position, _decode(content) if content else None) for position, content in opened]

    def put(self, tag: bytes, entry: Entry, withdrew: bool) -> None:
        sealed = self._vault.seal(b"record" + tag, msgspec.msgpack.encode(entry))
        self._database.rows(
            "INSERT INTO records (tag, entry) VALUES (?, ?) "
            "ON CONFLICT (tag) DO UPDATE SET entry = excluded.entry",
            *(tag, sealed),
        )
        self._last = None
        if withdrew:
            self._database.rows("DELETE FROM templates WHERE tag = ?", tag)  # it may hold what was withdrawn
            insert = "INSERT OR REPLACE INTO withdrawals (at, tag, entry) VALUES (?, ?, ?)"
            self._database.rows(insert, self._database.clock.now(), tag, sealed)

    def has(self, tag: bytes) -> bool:
        return bool(self._database.value("SELECT 1 FROM records WHERE tag = ?", tag))

    def delete(self, tag: bytes) -> None:
        for table in ("records", "withdrawals", "attachments", "templates"):
            self._database.rows(f"DELETE FROM {table} WHERE tag = ?", tag)

    def template(self, tag: bytes) -> bytes | None:
        """The model that was last worked out from the record, unless it is damaged."""
        sealed = self._database.value("SELECT template FROM templates WHERE tag = ?", tag)
        return self._vault.salvage(b"template" + tag, sealed)

    def put_template(self, tag: bytes, template: bytes) -> None:
        sealed = self._vault.seal(b"template" + tag, template)
        upsert = "INSERT INTO templates VALUES (?1, ?2) ON CONFLICT (tag) DO UPDATE SET template = ?2"
        self._database.rows(upsert, tag, sealed)

    def held(self, tag: bytes) -> set[bytes]:
        return {
            row[0] for row in self._database.rows("SELECT fingerprint FROM attachments WHERE tag = ?", tag)
        }

    def attachments(self, tag: bytes, wanted: Iterable[bytes]) -> dict[bytes, bytes]:
        """Those that are missing or damaged are left out."""
        if not (wanted := set(wanted)):
            return {}
        # With IN, each number of them would be another statement for SQLite to compile.
        query = "SELECT fingerprint, content FROM attachments WHERE tag = ? AND instr(?, fingerprint)"
        salvage, place = self._vault.salvage, b"attachment" + tag
        return {
            fingerprint: content
            for fingerprint, sealed in self._database.rows(query, tag, b"".join(wanted))
            if fingerprint in wanted and (content := salvage(place + fingerprint, sealed))
        }

    def attach(self, tag: bytes, fingerprint: bytes, content: bytes) -> None:
        sealed = self._vault.seal(b"attachment" + tag + fingerprint, content)
        self._database.rows("INSERT OR REPLACE INTO attachments VALUES (?, ?, ?)", tag, fingerprint, sealed)

    def detach(self, tag: bytes, fingerprint: bytes) -> None:
        self._database.rows("DELETE FROM attachments WHERE tag = ? AND fingerprint = ?", tag, fingerprint)
