"""A store of any size as release 0.1.0 wrote it, to time its migration."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec

from penward.edge.store.answers import request_key
from penward.edge.store.folder import STORE_FILE
from penward.edge.store.journal import place
from penward.edge.store.schema import MIGRATIONS
from penward.edge.store.store import SIGNING_KEY
from penward.edge.store.vault import Vault, load_key
from penward.edge.store.writers import StoredModel

DECISIONS_EACH = 10

_EPOCH = "0123456789abcdef"
_SKETCH_BYTES, _INK_BYTES = 480, 7000


def write_old_store(state: Path, writers: int, stored: StoredModel) -> None:
    """The migration moves sketches and ink without reading them, so those are random bytes."""
    state.mkdir(parents=True)
    vault, model = Vault(load_key(state, may_create=True)), msgspec.msgpack.encode(stored)
    with closing(sqlite3.connect(state / STORE_FILE)) as connection, connection:

        def insert(table: str, *values: object) -> None:
            connection.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", values)

        connection.executescript(f"{MIGRATIONS[0]} {MIGRATIONS[1]} PRAGMA user_version = 2;")
        insert("secrets", SIGNING_KEY, vault.seal(f"secret {SIGNING_KEY}".encode(), os.urandom(32)))
        insert("epochs", 1, _EPOCH, writers * DECISIONS_EACH)
        for row in range(1, writers + 1):
            tag = vault.tag(name := str(row).encode())
            insert("writers", row, tag, vault.seal(b"name" + tag, name), 0, 0)
            insert("models", row, vault.seal(b"model" + tag, model))
            for seq in range((row - 1) * DECISIONS_EACH + 1, row * DECISIONS_EACH + 1):
                decision = msgspec.json.encode({"id": seq, "writer": str(row), "context": " " * 350})
                insert(
                    "decisions",
                    seq,
                    _EPOCH,
                    seq,
                    row,
                    0,
                    vault.seal(place("decision", _EPOCH, seq), decision),
                )
                insert("used_ids", seq, request := request_key(seq), 0)
                insert("sketches", seq, row, 1, vault.seal(b"sketch" + tag, os.urandom(_SKETCH_BYTES)))
            insert("kept_ink", seq, request, 0, vault.seal(b"ink" + tag + request, os.urandom(_INK_BYTES)))
