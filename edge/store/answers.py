"""The ids that have been used, and for a minute the answer that each got."""

import hashlib
from typing import Any, NamedTuple

import msgspec

from penward.edge.store.database import Database
from penward.edge.store.vault import Vault

REPEAT_WINDOW_S = 60

Response = dict[str, Any]


def request_key(request_id: str | int) -> bytes:
    return hashlib.sha256(str(request_id).encode()).digest()[:16]


class Ticket(NamedTuple):
    """What tells one request from another with the same id."""

    key: bytes
    fingerprint: bytes
    tag: bytes | None  # of the writer that it names


class AnswerTable:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    def ticket(self, request_id: str | int, content: bytes, tag: bytes | None) -> Ticket:
        return Ticket(request_key(request_id), self._vault.tag(content), tag)

    def is_used(self, ticket: Ticket) -> bool:
        return bool(self._database.value("SELECT 1 FROM used_ids WHERE request = ?", ticket.key))

    def recall(self, ticket: Ticket) -> Response | None:
        """The answer to this very request, if it was given within the minute."""
        clock = self._database.clock
        # The running clock cannot tell how long the power was off, so no answer outlives a boot.
        sealed = self._database.value(
            "SELECT answer FROM answers JOIN used_ids USING (position) "
            "WHERE request = ? AND fingerprint = ? AND answers.at > ?",
            *(ticket.key, ticket.fingerprint, max(clock.now() - REPEAT_WINDOW_S, clock.at_boot)),
        )
        return self._unseal(ticket.key, sealed) if sealed else None

    def put(self, ticket: Ticket, response: Response, owed: bool = False) -> None:
        """An `owed` answer is the one to send after a restart, unless another replaces it first."""
        self._database.rows(
            "INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?)",
            self.use(ticket.key),
            ticket.tag,
            *(ticket.fingerprint, self._database.clock.now(), owed),
            self._vault.seal(b"answer" + ticket.key, msgspec.json.encode(response)),
        )

    def use(self, key: bytes) -> int:
        insert = "INSERT OR IGNORE INTO used_ids (request, at) VALUES (?, ?)"
        added = self._database.change(insert, key, self._database.clock.now())
        if added.rowcount and added.lastrowid:
            return added.lastrowid
        return int(self._database.value("SELECT position FROM used_ids WHERE request = ?", key))

    def use_id(self, request_id: str | int) -> None:
        self.use(request_key(request_id))

    def used(self, after_position: int, limit: int) -> list[tuple[int, bytes]]:
        query = "SELECT position, request FROM used_ids WHERE position > ? ORDER BY position LIMIT ?"
        return self._database.rows(query, after_position, limit)

    def owed(self) -> dict[bytes, Response]:
        query = "SELECT request, answer FROM answers JOIN used_ids USING (position) WHERE owed"
        # A damaged answer must not keep the terminal from starting.
        rows = [row for row in self._database.rows(query) if self._vault.salvage(b"answer" + row[0], row[1])]
        return {key: self._unseal(key, sealed) for key, sealed in rows}

    def mark_sent(self, key: bytes) -> None:
        self._database.rows("UPDATE answers SET owed = 0 WHERE position = ?", self.use(key))

    def forget(self, tag: bytes) -> None:
        self._database.rows("DELETE FROM answers WHERE tag = ? AND NOT owed", tag)

    def expire(self, ids_before: float, limit: int) -> None:
        stale = self._database.clock.now() - REPEAT_WINDOW_S
        self._database.rows("DELETE FROM answers WHERE at < ? AND NOT owed", stale)
        self._database.rows(
            "DELETE FROM used_ids WHERE at < ? AND position IN "
            "(SELECT position FROM used_ids ORDER BY position LIMIT ?)",
            ids_before,
            limit,
        )

    def _unseal(self, key: bytes, sealed: bytes) -> Response:
        return msgspec.json.decode(self._vault.unseal(b"answer" + key, sealed), type=Response)
