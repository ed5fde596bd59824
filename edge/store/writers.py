"""Writers: their names, models and lockouts, and the record that one was erased."""

import hashlib
import os
from typing import Any, NamedTuple

import msgspec

from penward.edge.store.database import Database
from penward.edge.store.lockout import Lockout
from penward.edge.store.vault import Vault


class Enrolment(msgspec.Struct, frozen=True):
    """A model's bytes, with what the terminal needs to know of it without loading it."""

    model: bytes
    sketches: list[bytes]  # one for each reference, to know a copy by
    kernels: dict[str, float]
    features: list[str]

    def describe(self) -> dict[str, Any]:
        return {"references": len(self.sketches), "kernels": self.kernels, "features": self.features}


class Writer(NamedTuple):
    id: int
    tag: bytes
    name: str
    lockout: Lockout


def name_hash(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()


_COLUMNS = "id, tag, name, rejects, until"


class WriterTable:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    def find(self, name: str) -> Writer | None:
        return next(iter(self._select("WHERE tag = ?", self._vault.tag(name.encode()))), None)

    def with_id(self, writer_id: int) -> Writer:
        return self._select("WHERE id = ?", writer_id)[0]

    def page(self, after: int, limit: int) -> list[Writer]:
        return self._select("WHERE id > ? ORDER BY id LIMIT ?", after, limit)

    def count(self) -> int:
        return int(self._database.value("SELECT count(*) FROM writers"))

    def enrolment(self, writer: Writer) -> Enrolment:
        sealed = self._database.value("SELECT enrolment FROM models WHERE writer = ?", writer.id)
        return msgspec.msgpack.decode(self._vault.unseal(b"model" + writer.tag, sealed), type=Enrolment)

    def put(self, name: str, enrolment: Enrolment) -> Writer:
        """Add the writer, or give them a new model."""
        writer = self.find(name)
        if writer is None:
            tag = self._vault.tag(name.encode())
            sealed_name = self._vault.seal(b"name" + tag, name.encode())
            insert = "INSERT INTO writers (tag, name) VALUES (?, ?) RETURNING id"
            writer = Writer(self._database.value(insert, tag, sealed_name), tag, name, Lockout())
        sealed = self._vault.seal(b"model" + writer.tag, msgspec.msgpack.encode(enrolment))
        self._database.rows("INSERT OR REPLACE INTO models VALUES (?, ?)", writer.id, sealed)
        return writer

    def set_lockout(self, writer: Writer, lockout: Lockout) -> None:
        if lockout != writer.lockout:
            self._database.rows("UPDATE writers SET rejects = ?, until = ? WHERE id = ?", *lockout, writer.id)

    def delete(self, writer: Writer) -> None:
        self._database.rows("DELETE FROM writers WHERE id = ?", writer.id)
        self.add_erasure(os.urandom(16), name_hash(writer.name))

    def add_erasure(self, erasure_id: bytes, hashed_name: bytes) -> None:
        sealed = self._vault.seal(b"erasure" + erasure_id, hashed_name)
        self._database.rows("INSERT OR IGNORE INTO erasures VALUES (?, ?)", erasure_id, sealed)

    def erasure_count(self) -> int:
        return int(self._database.value("SELECT max(rowid) FROM erasures") or 0)  # none is ever deleted

    def erasures(self) -> dict[bytes, bytes]:
        """The hash of each erased name, by the erasure's id: enough to keep a backup from reviving it."""
        rows = self._database.rows("SELECT id, name_hash FROM erasures")
        return {
            erasure_id: self._vault.unseal(b"erasure" + erasure_id, sealed) for erasure_id, sealed in rows
        }

    def _select(self, condition: str, *values: object) -> list[Writer]:
        unseal = self._vault.unseal
        return [
            Writer(writer_id, tag, unseal(b"name" + tag, name).decode(), Lockout(rejects, until))
            for writer_id, tag, name, rejects, until in self._database.rows(
                f"SELECT {_COLUMNS} FROM writers {condition}", *values
            )
        ]
