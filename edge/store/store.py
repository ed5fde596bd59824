"""The store as a whole: opening it, its secrets, and the changes that span its tables."""

import os
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from penward.edge.protocol.errors import Fault, Refusal
from penward.edge.store.answers import AnswerTable
from penward.edge.store.database import Database, damaged
from penward.edge.store.decisions import DecisionTable
from penward.edge.store.folder import remove_files, write_private
from penward.edge.store.traces import TraceTable
from penward.edge.store.vault import Vault, load_key
from penward.edge.store.writers import Writer, WriterTable

STORE_FILE = "penward.db"
DAMAGED_PREFIX = "damaged-"  # a store that `restore` has set aside
_DRAFT_FILE = "draft.db"
FLEET_SECRET = "fleet"
_SIGNING_KEY = "signing"
_EXPIRY_BATCH = 2000  # small enough that no request waits on it


class Store:
    """Writes belong inside `transaction()`, with no `await` in it: there is one connection."""

    def __init__(self, path: Path, key: bytes) -> None:
        self.database = Database(path)
        self.vault = Vault(key)
        self.transaction = self.database.transaction
        self.now = self.database.clock.now
        self.writers = WriterTable(self.database, self.vault)
        self.decisions = DecisionTable(self.database, self.vault)
        self.answers = AnswerTable(self.database, self.vault)
        self.traces = TraceTable(self.database, self.vault)
        try:
            if not self.decisions.epochs():
                with self.transaction():
                    self.decisions.begin_epoch()
                    self.put_secret(_SIGNING_KEY, os.urandom(32))
            self._check_key()
        except BaseException:
            self.close()
            raise

    @classmethod
    def open(cls, folder: Path) -> "Store":
        """The store in a state folder that the caller has locked."""
        path = folder / STORE_FILE
        try:
            key = load_key(folder, may_create=not path.exists())
            if not path.exists():
                cls._create(path, key)
        except OSError as error:
            advice = "free some disk space, and see that this user may write there"
            raise Fault("store_failed", f"{folder} cannot be used ({error.strerror})", advice) from None
        if not path.stat().st_size:
            raise damaged(path, "it is empty")
        return cls(path, key)

    @classmethod
    def _create(cls, path: Path, key: bytes) -> None:
        """Whole or not at all, so that an empty file is known for damage and never starts a new store."""
        draft = path.with_name(_DRAFT_FILE)
        for name in (draft.name, path.name):
            remove_files(path.parent, name)
        write_private(draft, b"")
        cls(draft, key).close()
        write_private(path, draft.read_bytes())
        draft.unlink()

    def close(self) -> None:
        self.database.close()

    @property
    def public_key(self) -> str:
        return self.signing_key.public_key().public_bytes_raw().hex()

    def secrets(self) -> dict[str, bytes]:
        rows = self.database.rows("SELECT name, secret FROM secrets")
        return {name: self.vault.unseal(f"secret {name}".encode(), sealed) for name, sealed in rows}

    def put_secret(self, name: str, secret: bytes) -> None:
        sealed = self.vault.seal(f"secret {name}".encode(), secret)
        self.database.rows("INSERT OR REPLACE INTO secrets VALUES (?, ?)", name, sealed)

    def load_signing_key(self) -> None:
        self.signing_key = Ed25519PrivateKey.from_private_bytes(self.secrets()[_SIGNING_KEY])

    def erase(self, writer: Writer) -> None:
        """Once this is committed, `database.scrub()` removes the last copy."""
        self.decisions.unname(writer, self.signing_key)
        self.answers.forget(writer)
        self.writers.delete(writer)
        remove_files(self.database.path.parent, DAMAGED_PREFIX)

    def expire(self, history_s: float, ink_s: float) -> None:
        now = self.now()
        with self.transaction(durable=False):
            self.decisions.expire(now - history_s, _EXPIRY_BATCH)
            self.answers.expire(now - history_s, _EXPIRY_BATCH)
            ink_deleted = self.traces.expire(now - ink_s, _EXPIRY_BATCH)
        if ink_deleted:
            self.database.scrub()

    def _check_key(self) -> None:
        try:
            self.load_signing_key()
        except Refusal as refusal:
            if refusal.__cause__:  # SQLite's own fault, not a seal that would not open
                raise
            raise Fault(
                "store_key",
                f"the key does not open {self.database.path}",
                "put back the key that it was made with, or move the store away and run `penward restore`",
            ) from None
