"""The ink behind recent decisions and captures, for a confirmation, a dispute or a receipt."""

from penward.edge.store.answers import request_key
from penward.edge.store.database import Database
from penward.edge.store.vault import Vault

MOST_FOR_A_WRITER = 60  # bounds what a run of tries can make the terminal keep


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

    def find(self, request_id: str | int, most_age_s: float) -> bytes | None:
        request, since = request_key(request_id), self._database.clock.now() - most_age_s
        sealed = self._database.value(
            "SELECT ink FROM kept_ink WHERE request = ? AND at >= ?", request, since
        )
        return sealed and self._vault.salvage(b"ink" + request, sealed)

    def of_writer(self, tag: bytes) -> list[bytes]:
        rows = self._database.rows("SELECT request, ink FROM kept_ink WHERE tag = ? ORDER BY position", tag)
        return [ink for request, sealed in rows if (ink := self._vault.salvage(b"ink" + request, sealed))]

    def page(self, after: int, limit: int) -> list[tuple[int, bytes, bytes | None, bytes | None, float]]:
        """Each one's position, request, tag, ink (None if damaged) and age."""
        query = "SELECT position, request, tag, ink, at FROM kept_ink WHERE position > ? ORDER BY 1 LIMIT ?"
        now = self._database.clock.now()
        return [
            (position, request, tag, self._vault.salvage(b"ink" + request, sealed), now - at)
            for position, request, tag, sealed, at in self._database.rows(query, after, limit)
        ]

    def forget(self, tag: bytes) -> None:
        self._database.rows("DELETE FROM kept_ink WHERE tag = ?", tag)

    def expire(self, before: float, limit: int) -> None:
        oldest = "SELECT position FROM kept_ink ORDER BY position LIMIT ?"
        delete = f"DELETE FROM kept_ink WHERE at < ? AND position IN ({oldest})"
        if self._database.change(delete, before, limit).rowcount:
            self._database.after_commit(self._database.scrub)
