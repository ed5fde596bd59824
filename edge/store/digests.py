"""A tree of digests over the records, by which two terminals find where they differ.

A keyed hash puts each record in one of 4,096 buckets, and the buckets form 64 groups. Only a terminal in a
fleet keeps the tree.
"""

import hmac
from typing import NamedTuple

from penward.edge.protocol.events import Event
from penward.edge.store.database import Database
from penward.edge.store.record import Record, fingerprint

FAN_OUT = 64
_DIGEST_BITS = 51  # so that SQLite can add up all the buckets without overflow


class Summary(NamedTuple):
    digest: int
    age: int  # never falls, so of two terminals that differ, the one with less should ask


def summary_of(key: bytes, record: Record, missing: set[bytes]) -> Summary:
    """Attachments that are `missing` change the digest, so the next exchange fetches them."""
    if record == Record():
        return Summary(0, 0)
    digest = int.from_bytes(fingerprint(key, record, sorted(missing))) % 2**_DIGEST_BITS
    return Summary(digest, record.clock // 1000)


def bucket_of(salt: bytes, key: bytes) -> int:
    return int.from_bytes(hmac.digest(salt, key, "sha256")[:2]) % FAN_OUT**2


class Digests:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.salt: bytes | None = None  # the fleet's
        self.touched: Event[[bytes]] = Event()  # with a record's key, before the commit

    def clear(self) -> None:
        self._database.rows("DELETE FROM digests")
        self._database.rows("DELETE FROM buckets")

    def put(self, key: bytes, tag: bytes, record: Record, missing: set[bytes]) -> None:
        if self.salt is None:
            return
        bucket, (digest, age) = bucket_of(self.salt, key), summary_of(key, record, missing)
        held = self._database.rows(
            "SELECT digest, age FROM digests WHERE bucket = ? AND tag = ?", bucket, tag
        )
        old_digest, old_age = held[0] if held else (0, 0)
        if digest:
            insert = "INSERT OR REPLACE INTO digests VALUES (?, ?, ?, ?)"
            self._database.rows(insert, bucket, tag, digest, age)
            self.touched(key)
        else:
            self._database.rows("DELETE FROM digests WHERE bucket = ? AND tag = ?", bucket, tag)
        self._database.rows(
            "INSERT INTO buckets VALUES (?1, ?2, ?3) ON CONFLICT (bucket) "
            "DO UPDATE SET digest = (digest | ?2) - (digest & ?2), age = age + ?3",  # SQLite has no XOR
            *(bucket, digest ^ old_digest, age - old_age),
        )

    def summary(self) -> Summary:
        return Summary(
            *self._database.rows("SELECT ifnull(sum(digest), 0), ifnull(sum(age), 0) FROM buckets")[0]
        )

    def of_groups(self) -> dict[int, int]:
        return dict(self._database.rows(f"SELECT bucket / {FAN_OUT}, sum(digest) FROM buckets GROUP BY 1"))

    def of_buckets(self, group: int) -> dict[int, int]:
        query = "SELECT bucket, digest FROM buckets WHERE bucket >= ? AND bucket < ?"
        return dict(self._database.rows(query, group * FAN_OUT, (group + 1) * FAN_OUT))

    def of_records(self, bucket: int) -> dict[bytes, int]:
        """By tag."""
        return dict(self._database.rows("SELECT tag, digest FROM digests WHERE bucket = ?", bucket))

    def of_record(self, key: bytes, tag: bytes) -> int | None:
        query = "SELECT digest FROM digests WHERE bucket = ? AND tag = ?"
        digest: int | None = self._database.value(query, bucket_of(self.salt or b"", key), tag)
        return digest
