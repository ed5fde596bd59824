"""The records in the store, under a tree of digests by which two terminals find where they differ.

A record's key puts it in one of 4,096 buckets, and the buckets form 64 groups.
"""

from typing import NamedTuple

import msgspec

from penward.edge.fleet.record import Record, fingerprint
from penward.edge.store import Store
from penward.edge.store.writers import Enrolment

FAN_OUT = 64
_DIGEST_BITS = 51  # so that SQLite can add up all the buckets without overflow


class Entry(NamedTuple):
    name: str | None = None  # None once erased
    record: Record = Record()


class Summary(NamedTuple):
    digest: int
    age: int


class RecordTable:
    def __init__(self, store: Store) -> None:
        self._database = store.database
        self._vault = store.vault

    def get(self, key: bytes) -> Entry:
        sealed = self._database.value("SELECT entry FROM fleet_records WHERE key = ?", key)
        if sealed is None:
            return Entry()
        return msgspec.msgpack.decode(self._vault.unseal(b"record" + key, sealed), type=Entry)

    def put(self, key: bytes, name: str | None, record: Record, earlier: Record) -> None:
        entry, digest = Entry(name if record.versions else None, record), _digest(key, record)
        sealed = self._vault.seal(b"record" + key, msgspec.msgpack.encode(entry))
        self._database.rows("INSERT OR REPLACE INTO fleet_records VALUES (?, ?, ?)", key, digest, sealed)
        self._database.rows(
            "INSERT INTO fleet_buckets VALUES (?1, ?2, ?3) ON CONFLICT (bucket) "
            "DO UPDATE SET digest = (digest | ?2) - (digest & ?2), age = age + ?3",  # SQLite has no XOR
            *(int.from_bytes(key[:2]) >> 4, digest ^ _digest(key, earlier), record.age - earlier.age),
        )

    def clear(self) -> None:
        self._database.rows("DELETE FROM fleet_records")
        self._database.rows("DELETE FROM fleet_buckets")

    def keys(self, after: bytes, limit: int) -> list[bytes]:
        query = "SELECT key FROM fleet_records WHERE key > ? ORDER BY key LIMIT ?"
        return [key for (key,) in self._database.rows(query, after, limit)]

    def summary(self) -> Summary:
        query = "SELECT ifnull(sum(digest), 0), ifnull(sum(age), 0) FROM fleet_buckets"
        return Summary(*self._database.rows(query)[0])

    def group_digests(self) -> dict[int, int]:
        query = f"SELECT bucket / {FAN_OUT}, sum(digest) FROM fleet_buckets GROUP BY 1"
        return dict(self._database.rows(query))

    def bucket_digests(self, group: int) -> dict[int, int]:
        query = "SELECT bucket, digest FROM fleet_buckets WHERE bucket >= ? AND bucket < ?"
        return dict(self._database.rows(query, group * FAN_OUT, (group + 1) * FAN_OUT))

    def record_digests(self, bucket: int) -> dict[bytes, int]:
        first, last = (bucket << 4).to_bytes(2), (bucket << 4 | 0xF).to_bytes(2) + b"\xff" * 16
        query = "SELECT key, digest FROM fleet_records WHERE key BETWEEN ? AND ?"
        return dict(self._database.rows(query, first, last))

    def digest(self, key: bytes) -> int:
        return int(self._database.value("SELECT digest FROM fleet_records WHERE key = ?", key) or 0)

    def rivals(self, key: bytes) -> dict[bytes, Enrolment]:
        """By fingerprint, the models in a conflict other than the one that is filed under the writer."""
        sealed = self._database.value("SELECT rivals FROM fleet_conflicts WHERE key = ?", key)
        if sealed is None:
            return {}
        content = self._vault.unseal(b"rivals" + key, sealed)
        return msgspec.msgpack.decode(content, type=dict[bytes, Enrolment])

    def set_rivals(self, key: bytes, rivals: dict[bytes, Enrolment]) -> None:
        self._database.rows("DELETE FROM fleet_conflicts WHERE key = ?", key)
        if rivals:
            sealed = self._vault.seal(b"rivals" + key, msgspec.msgpack.encode(rivals))
            self._database.rows("INSERT INTO fleet_conflicts VALUES (?, ?)", key, sealed)

    def in_conflict(self, key: bytes) -> bool:
        return bool(self._database.value("SELECT 1 FROM fleet_conflicts WHERE key = ?", key))

    def conflicts(self, limit: int) -> list[Entry]:
        rows = self._database.rows("SELECT key FROM fleet_conflicts ORDER BY key LIMIT ?", limit)
        return [self.get(key) for (key,) in rows]

    def conflict_count(self) -> int:
        return int(self._database.value("SELECT count(*) FROM fleet_conflicts"))


def _digest(key: bytes, record: Record) -> int:
    return int.from_bytes(fingerprint(key, record)) % 2**_DIGEST_BITS if record.age else 0
