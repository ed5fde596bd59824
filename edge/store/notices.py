"""Notices of erasure, kept for head office, which may hold rows of the person that this terminal has not."""

import os

import msgspec

from penward.edge.protocol.office import Notice, Place
from penward.edge.store.database import Database
from penward.edge.store.numbering import awaits_office, next_seq
from penward.edge.store.records import Records
from penward.edge.store.vault import Vault

_PLACES = 10  # in one notice, so that it fits in a message along with their records


class Notices:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault
        self._records = Records(database, vault)
        self._spare_epoch = os.urandom(8).hex()  # for a store that is being rebuilt, and has none yet

    def note_expired(self, tag: bytes, place: Place) -> None:
        """Remember a writer's last entry to expire, so that a notice can point to them without their name."""
        self._database.rows(
            "INSERT OR REPLACE INTO last_expired SELECT tag, ?, ?, ? FROM writers WHERE tag = ?", *place, tag
        )

    def add(self, tag: bytes, places: list[Place]) -> None:
        """The writer's record has been erased, and `places` are those of their entries here."""
        entry = self._records.salvage(tag)
        assert entry
        expired = self._database.rows(
            "DELETE FROM last_expired WHERE tag = ? RETURNING stream, epoch, seq", tag
        )
        places = [*expired, *places]
        epoch = self._database.value("SELECT epoch FROM numbering") or self._spare_epoch
        for start in range(0, len(places) or 1, _PLACES):
            notice = Notice(
                erased_at=entry.record.erased_at, places=places[start : start + _PLACES], key=entry.key
            )
            seq = next_seq(self._database, "erasure", epoch)
            sealed = self._vault.seal(_place(epoch, seq), msgspec.json.encode(notice))
            self._database.rows(
                "INSERT OR REPLACE INTO notices (epoch, seq, at, notice) VALUES (?, ?, ?, ?)",
                *(epoch, seq, self._database.clock.now(), sealed),
            )

    def after(self, epoch: str, seq: int, limit: int) -> list[tuple[int, Notice | None]]:
        """Each with its seq. None stands for a damaged one."""
        query = "SELECT seq, notice FROM notices WHERE epoch = ? AND seq > ? ORDER BY seq LIMIT ?"
        opened = [
            (number, self._vault.salvage(_place(epoch, number), sealed))
            for number, sealed in self._database.rows(query, epoch, seq, limit)
        ]
        return [(number, msgspec.json.decode(json, type=Notice) if json else None) for number, json in opened]

    def expire(self, before: float, limit: int, has_office: bool) -> None:
        waiting = awaits_office("'erasure'", "notices")
        self._database.rows(
            "DELETE FROM notices WHERE at < ? AND position IN "
            f"(SELECT position FROM notices WHERE NOT (? AND {waiting}) ORDER BY position LIMIT ?)",
            *(before, has_office, limit),
        )


def _place(epoch: str, seq: int) -> bytes:
    return f"notice {epoch} {seq}".encode()
