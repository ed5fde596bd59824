"""The store as a whole: opening it, its secrets, and the changes that span its tables."""

from collections.abc import Callable
from pathlib import Path

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from penward.edge.protocol.errors import Fault, Mistake
from penward.edge.protocol.proofs import KeyChange
from penward.edge.protocol.streams import Signed
from penward.edge.store.answers import AnswerTable
from penward.edge.store.database import Database, damaged
from penward.edge.store.folder import (
    SET_ASIDE_FILES,
    STORE_FILE,
    folder_faults,
    remove_own,
    scratch,
    set_aside,
    write_private,
)
from penward.edge.store.group_commit import GroupCommit
from penward.edge.store.journal import Journal
from penward.edge.store.kept_ink import KeptInk
from penward.edge.store.numbering import WITNESS_FILE, Numbering, has_had_store
from penward.edge.store.record import Mark
from penward.edge.store.vault import KEY_FILE, Vault, load_key
from penward.edge.store.writers import REQUEST_BYTES, Writers, decision_mark

SIGNING_KEY, KEY_CHANGES, TERMINAL_NAME, FLEET = (
    "signing",
    "key changes",
    "terminal",
    "fleet",
)  # names of secrets
_REVISIONS = 2**14  # room for those of one mark, below its stamp in an entry's `dispute`


class Store:
    """Writes belong inside `transaction()`, with no `await` in it: there is one connection."""

    def __init__(self, path: Path, key: bytes) -> None:
        self.database = database = Database(path)
        self.vault = vault = Vault(key)
        self.transaction, self.now = database.transaction, database.clock.now
        self.group = GroupCommit(database)
        self.writers = Writers(database, vault)
        self.journal = Journal(database, vault)
        self.numbering = Numbering(database)
        self.answers = AnswerTable(database, vault)
        self.kept_ink = KeptInk(database, vault)
        self.writers.on_erased = self._forget_person
        self.writers.on_replaced = self.kept_ink.outdate
        self.writers.on_forgery = self.follow_forgery
        # Called inside the transaction, when a dispute of a sale here is made or undone elsewhere.
        self.on_dispute_heard: Callable[[Signed, bool], None] = lambda *_: None
        self.damage_in_migration = False
        try:
            if database.format:
                self._check_key()
                self.writers.digests.salt = self._fleet_salt()
            else:
                self.signing_key = Ed25519PrivateKey.generate()
            database.migrate(
                {1: lambda: self.set_signing_key(self.signing_key, []), 3: self._migrate_released}
            )
        except BaseException:
            self.close()
            raise

    @classmethod
    def open(cls, folder: Path) -> Store:
        """The store in a state folder that the caller has locked. A first start makes it."""
        path = folder / STORE_FILE
        with folder_faults(folder):
            if not path.exists():
                # Release 0.1.0 left no witness, only its key.
                if has_had_store(folder) or (
                    (folder / KEY_FILE).exists() and not (folder / WITNESS_FILE).exists()
                ):
                    advice = (
                        "put it back, run `penward restore FILE`, or start with no writers by `penward init`"
                    )
                    raise Fault("store_missing", f"the store {path} is gone", advice)
                cls.create(folder)
            if not path.stat().st_size:
                raise damaged(path, "it is empty")
            store = cls(path, load_key(folder, may_create=False))
            store.numbering.resume()
        return store

    @classmethod
    def create(cls, folder: Path) -> None:
        """Whole or not at all, so that an empty file is known for damage and never starts a new store."""
        if (folder / STORE_FILE).exists():
            raise Mistake("store_exists", f"{folder} has a store", "to start afresh, move it away first")
        with folder_faults(folder), scratch(folder) as draft:
            set_aside(folder)  # a write-ahead log that the last store left would be taken for this one's
            if not (has_had_store(folder) or (folder / KEY_FILE).exists()):
                write_private(folder / WITNESS_FILE, b"")
            cls(draft, load_key(folder, may_create=True)).close()
            write_private(folder / STORE_FILE, draft.read_bytes())

    def close(self) -> None:
        self.database.close()

    def write_copy(self, path: Path) -> None:
        """Safe on another thread."""
        with self.database.reader() as connection:
            connection.execute("VACUUM INTO ?", (str(path),))

    def secret(self, name: str) -> bytes | None:
        sealed = self.database.value("SELECT secret FROM secrets WHERE name = ?", name)
        return None if sealed is None else self.vault.unseal(f"secret {name}".encode(), sealed)

    def put_secret(self, name: str, secret: bytes) -> None:
        sealed = self.vault.seal(f"secret {name}".encode(), secret)
        self.database.rows("INSERT OR REPLACE INTO secrets VALUES (?, ?)", name, sealed)

    @property
    def public_key(self) -> str:
        return self.signing_key.public_key().public_bytes_raw().hex()

    @property
    def key_changes(self) -> list[KeyChange]:
        """Oldest first. Each earlier signing key vouches for the next."""
        return msgspec.json.decode(self.secret(KEY_CHANGES) or b"[]", type=list[KeyChange])

    def set_signing_key(self, key: Ed25519PrivateKey, changes: list[KeyChange]) -> None:
        self.put_secret(SIGNING_KEY, key.private_bytes_raw())
        self.put_secret(KEY_CHANGES, msgspec.json.encode(changes))
        self.database.after_commit(self._load_signing_key)

    def follow_forgery(self, tag: bytes, mark: Mark) -> None:
        """If the mark is of a sale made here, hold its evidence while the mark stands."""
        entry = self.journal.find_by_key(mark.decision[:REQUEST_BYTES])
        if not (entry and entry.json):
            return
        sale = entry.signed
        is_theirs = sale.writer is None or self.writers.tag(sale.writer) == tag
        if is_theirs and mark.decision == decision_mark(sale.id, sale.terminal):
            # A later mark outranks every revision of an earlier one.
            dispute = (mark.stamp * _REVISIONS + mark.revision + 1) % 2**62
            if self.journal.merge_dispute(entry.position, dispute):
                self.on_dispute_heard(sale, mark.stands)

    def _forget_person(self, tag: bytes) -> None:
        self.kept_ink.forget(tag)
        self.journal.unname(tag, self.signing_key)
        self.answers.forget(tag)
        self.database.after_commit(self._remove_set_aside)

    def _remove_set_aside(self) -> None:
        remove_own(self.database.path.parent, SET_ASIDE_FILES)

    def _migrate_released(self) -> None:
        from penward.edge.store.released import Migration  # which no later start needs

        migration = Migration(self.database, self.vault, self.writers, self.kept_ink)
        migration.run(self.signing_key.public_key().public_bytes_raw())
        self.damage_in_migration = migration.damage

    def _fleet_salt(self) -> bytes | None:
        membership = self.secret(FLEET)
        return msgspec.msgpack.decode(membership)["salt"] if membership else None

    def _load_signing_key(self) -> None:
        self.signing_key = Ed25519PrivateKey.from_private_bytes(self.secret(SIGNING_KEY) or b"")

    def _check_key(self) -> None:
        """A key that opens nothing is the wrong one. If it opens anything else, the secret is damaged."""
        sealed = self.database.value("SELECT secret FROM secrets WHERE name = ?", SIGNING_KEY)
        if sealed is None or self.vault.salvage(b"secret " + SIGNING_KEY.encode(), sealed) is None:
            others = self.database.rows("SELECT name, secret FROM secrets")
            if sealed is None or any(
                self.vault.salvage(f"secret {name}".encode(), each) for name, each in others
            ):
                raise damaged(self.database.path, "its signing key is lost")
            advice = (
                "put back the key that it was made with, or move the store away and run `penward restore`"
            )
            raise Fault("store_key", f"the key does not open {self.database.path}", advice)
        self._load_signing_key()
