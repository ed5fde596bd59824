"""The history of decisions, and the outbox of those that no broker has taken yet."""

import secrets
from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from penward.edge.protocol.decisions import Decision
from penward.edge.store.database import Database
from penward.edge.store.vault import Vault
from penward.edge.store.writers import Writer


class Entry(NamedTuple):
    position: int
    json: bytes
    undelivered: bool

    @property
    def decision(self) -> Decision:
        return msgspec.json.decode(self.json, type=Decision)


class DecisionTable:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    def epochs(self) -> dict[str, int]:
        """The last `seq` of each epoch, oldest first."""
        return dict(self._database.rows("SELECT epoch, last_seq FROM epochs ORDER BY position"))

    def begin_epoch(self, earlier: dict[str, int] | None = None) -> None:
        """Start counting from 1 again. `earlier` holds the epochs of a backup, which join those known."""
        for epoch, last_seq in {**(earlier or {}), secrets.token_hex(8): 0}.items():
            self._database.rows(
                "INSERT INTO epochs (epoch, last_seq) VALUES (?, ?) "
                "ON CONFLICT (epoch) DO UPDATE SET last_seq = max(last_seq, excluded.last_seq)",
                epoch,
                last_seq,
            )

    def take_number(self) -> tuple[str, int]:
        """The epoch and `seq` of the next decision, which must be added in the same transaction."""
        [(epoch, seq)] = self._database.rows(
            "UPDATE epochs SET last_seq = last_seq + 1 WHERE position = (SELECT max(position) FROM epochs) "
            "RETURNING epoch, last_seq"
        )
        return epoch, seq

    def add(self, decision: Decision, writer: Writer | None, undelivered: bool) -> None:
        """A decision that is there already stays as it is, but regains a writer that damage took from it."""
        position = self._database.value(
            "INSERT OR IGNORE INTO decisions (epoch, seq, writer, at, decision) VALUES (?, ?, ?, ?, ?) "
            "RETURNING position",
            *(decision.epoch, decision.seq, writer and writer.id, self._database.clock.now()),
            self._seal(decision),
        )
        if position and undelivered:
            self._database.rows("INSERT INTO outbox VALUES (?)", position)
        if writer and not position:
            self._database.rows(
                "UPDATE decisions SET writer = ?, decision = ? "
                "WHERE epoch = ? AND seq = ? AND writer IS NULL",
                *(writer.id, self._seal(decision), decision.epoch, decision.seq),
            )

    def history(self, epoch: str, after_seq: int, limit: int) -> list[Entry]:
        return self._select("WHERE epoch = ? AND seq > ? ORDER BY seq LIMIT ?", epoch, after_seq, limit)

    def page(self, after_position: int, limit: int) -> list[Entry]:
        return self._select("WHERE position > ? ORDER BY position LIMIT ?", after_position, limit)

    def undelivered(self, after_position: int, limit: int) -> list[Entry]:
        """A damaged one has empty `json`: it must not hold up the rest."""
        waiting = "SELECT decision FROM outbox WHERE decision > ? ORDER BY decision LIMIT ?"
        condition = f"WHERE position IN ({waiting}) ORDER BY position"
        return self._select(condition, after_position, limit, salvage=True)

    def backlog(self) -> int:
        return int(self._database.value("SELECT count(*) FROM outbox"))

    def mark_delivered(self, positions: Iterable[int]) -> None:
        for position in positions:
            self._database.rows("DELETE FROM outbox WHERE decision = ?", position)

    def unname(self, writer: Writer, key: Ed25519PrivateKey) -> None:
        """Take the name out of a writer's decisions. They are signed anew, as the old proof covers it."""
        while entries := self._select("WHERE writer = ? LIMIT 1000", writer.id, salvage=True):
            for entry in entries:
                self._database.rows(
                    "UPDATE decisions SET writer = NULL, decision = ? WHERE position = ?",
                    entry.json and self._seal(entry.decision.unnamed(key)),
                    entry.position,
                )

    def expire(self, before: float, limit: int) -> None:
        self._database.rows(
            "DELETE FROM decisions WHERE at < ? AND position IN (SELECT position FROM decisions "
            "WHERE position NOT IN outbox ORDER BY position LIMIT ?)",
            before,
            limit,
        )

    def _seal(self, decision: Decision) -> bytes:
        return self._vault.seal(_place(decision.epoch, decision.seq), msgspec.json.encode(decision))

    def _select(self, condition: str, *values: object, salvage: bool = False) -> list[Entry]:
        unseal = self._vault.salvage if salvage else self._vault.unseal
        query = f"SELECT position, epoch, seq, decision, position IN outbox FROM decisions {condition}"
        return [
            Entry(position, unseal(_place(epoch, seq), sealed), undelivered)
            for position, epoch, seq, sealed, undelivered in self._database.rows(query, *values)
        ]


def _place(epoch: str, seq: int) -> bytes:
    return f"decision {epoch} {seq}".encode()
