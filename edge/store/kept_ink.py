"""The ink behind recent decisions and captures, for a confirmation, a dispute or a receipt."""

from typing import NamedTuple

from penward.edge.store.answers import request_key
from penward.edge.store.database import Database
from penward.edge.store.vault import Vault

MOST_FOR_A_WRITER = 60  # bounds what a run of tries can make the terminal keep


class Kept(NamedTuple):
    position: int
    request: bytes
    tag: bytes | None
    ink: bytes | None  # None if it is damaged
    age_s: float
    outdated: bool


class KeptInk:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    def keep(self, request: bytes, tag: bytes | None, ink: bytes, age_s: float = 0) -> None:
        self._database.rows(
            "INSERT OR REPLACE INTO kept_ink (request, tag, at, ink) VALUES (?, ?, ?, ?)",
            *(request, tag, self._database.clock.now() - age_s, self._vault.seal(b"ink" + request, ink)),
        )
        self._database.rows(
            "DELETE FROM kept_ink WHERE position = "
            "(SELECT position FROM kept_ink WHERE tag = ? ORDER BY position DESC LIMIT 1 OFFSET ?)",
            *(tag, MOST_FOR_A_WRITER),
        )

    def restore(self, request: bytes, tag: bytes | None, ink: bytes, age_s: float, outdated: bool) -> None:
        """Ink from a backup. What is here already grows no younger, and stays outdated."""
        self._database.rows(
            "INSERT INTO kept_ink (request, tag, at, ink, outdated) VALUES (?1, ?2, ?3, ?4, ?5) "
            "ON CONFLICT (request) DO UPDATE "
            "SET tag = ?2, at = min(at, ?3), ink = ?4, outdated = max(outdated, ?5)",
            *(request, tag, self._database.clock.now() - age_s),
            *(self._vault.seal(b"ink" + request, ink), outdated),
        )
        self._database.rows(
            "DELETE FROM kept_ink WHERE position = "
            "(SELECT position FROM kept_ink WHERE tag = ? ORDER BY at DESC LIMIT 1 OFFSET ?)",
            *(tag, MOST_FOR_A_WRITER),
        )

    def find(self, request_id: str | int, most_age_s: float) -> bytes | None:
        request, since = request_key(request_id), self._database.clock.now() - most_age_s
        sealed = self._database.value(
            "SELECT ink FROM kept_ink WHERE request = ? AND at >= ?", request, since
        )
        return sealed and self._vault.salvage(b"ink" + request, sealed)

    def of_writer(self, tag: bytes) -> list[bytes]:
        rows = self._database.rows("SELECT request, ink FROM kept_ink WHERE tag = ? ORDER BY position", tag)
        return [ink for request, sealed in rows if (ink := self._vault.salvage(b"ink" + request, sealed))]

    def page(self, after: int, limit: int) -> list[Kept]:
        columns, now = "position, request, tag, ink, at, outdated", self._database.clock.now()
        query = f"SELECT {columns} FROM kept_ink WHERE position > ? ORDER BY 1 LIMIT ?"
        return [
            Kept(position, request, tag, self._vault.salvage(b"ink" + request, sealed), now - at, outdated)
            for position, request, tag, sealed, at, outdated in self._database.rows(query, after, limit)
        ]

    def outdate(self, tag: bytes) -> None:
        """What was signed for one enrolment must not teach the one that replaces it."""
        self._database.rows("UPDATE kept_ink SET outdated = 1 WHERE tag = ?", tag)

    def is_outdated(self, request_id: str | int) -> bool:
        query = "SELECT outdated FROM kept_ink WHERE request = ?"
        return bool(self._database.value(query, request_key(request_id)))

    def forget(self, tag: bytes) -> None:
        self._database.rows("DELETE FROM kept_ink WHERE tag = ?", tag)

    def expire(self, before: float, limit: int) -> None:
        oldest = "SELECT position FROM kept_ink ORDER BY position LIMIT ?"
        delete = f"DELETE FROM kept_ink WHERE at < ? AND position IN ({oldest})"
        if self._database.change(delete, before, limit).rowcount:
            self._database.after_commit(self._database.scrub)
