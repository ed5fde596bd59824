"""The signed history (decisions, captures and audit events), its outbox, and the evidence kept with it."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from penward.edge.protocol.audit import AuditEvent
from penward.edge.protocol.office import Place
from penward.edge.protocol.streams import STREAM_OF, STREAMS, Signed, Stream
from penward.edge.store.answers import request_key
from penward.edge.store.database import DamageError, Database
from penward.edge.store.notices import Notices
from penward.edge.store.numbering import awaits_office
from penward.edge.store.vault import Vault

_WAITING = "EXISTS (SELECT 1 FROM outbox WHERE outbox.entry = position)"


class Entry(NamedTuple):
    position: int
    stream: Stream
    json: bytes | None  # None if it is damaged
    undelivered: bool
    place: Place

    @property
    def signed(self) -> Signed:
        if self.json is None:
            raise DamageError.of("an entry of the history is damaged or was tampered with")
        signed: Signed = msgspec.json.decode(self.json, type=STREAMS[self.stream])
        return signed


class Journal:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault
        self.notices = Notices(database, vault)

    def add(self, signed: Signed, tag: bytes | None, undelivered: bool) -> int:
        """Its position. An entry that is there already stays as it is, unless it is damaged."""
        stream = STREAM_OF[type(signed)]
        about = signed.decision if isinstance(signed, AuditEvent) else signed.id
        row = tag, None if about is None else request_key(about), self._seal(stream, signed)
        added = self._database.change(
            "INSERT OR IGNORE INTO journal (stream, epoch, seq, at, tag, request, entry) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(stream, signed.epoch, signed.seq, self._database.clock.now(), *row),
        )
        if not (added.rowcount and added.lastrowid):
            [held] = self.after(stream, signed.epoch, signed.seq - 1, 1)
            if held.json is None:
                update = "UPDATE journal SET tag = ?, request = ?, entry = ? WHERE position = ?"
                self._database.rows(update, *row, held.position)
            return held.position
        if undelivered:
            self._database.rows("INSERT INTO outbox VALUES (?, ?)", added.lastrowid, stream)
        return added.lastrowid

    def after(self, stream: Stream, epoch: str, seq: int, limit: int) -> list[Entry]:
        return self._select(
            "stream = ? AND epoch = ? AND seq > ? ORDER BY seq LIMIT ?", stream, epoch, seq, limit
        )

    def at(self, place: Place) -> Entry | None:
        return next(iter(self._select("stream = ? AND epoch = ? AND seq = ?", *place)), None)

    def page(self, after_position: int, limit: int) -> list[Entry]:
        return self._select("position > ? ORDER BY position LIMIT ?", after_position, limit)

    def latest(
        self,
        streams: tuple[Stream, ...],
        limit: int,
        before: int | None = None,
        tag: bytes | None = None,
        about: str | int | None = None,
    ) -> list[Entry]:
        """Newest first: all, or those before a position, of one writer, or about one request id."""
        wanted = {
            "position < ?": before,
            "tag = ?": tag,
            "request = ?": None if about is None else request_key(about),
        }
        filters: dict[str, object] = {test: value for test, value in wanted.items() if value}
        if len(streams) == 1 and streams != ("decision",) and not (tag or about is not None):
            filters["stream = ? AND stream != 'decision'"] = streams[0]  # the index that passes over sales
        else:
            filters["instr(?, stream)"] = " ".join(streams)
        return self._select(
            f"{' AND '.join(filters)} ORDER BY position DESC LIMIT ?", *filters.values(), limit
        )

    def find(self, request_id: str | int) -> Entry | None:
        """The decision or capture that was made under an id."""
        return next(iter(self.latest(("decision", "capture"), 1, about=request_id)), None)

    def undelivered(self, stream: Stream, after_position: int, limit: int) -> list[Entry]:
        query = "SELECT entry FROM outbox WHERE stream = ? AND entry > ? ORDER BY entry LIMIT ?"
        waiting = self._database.rows(query, stream, after_position, limit)
        return [entry for (position,) in waiting for entry in self._select("position = ?", position)]

    def backlog(self) -> dict[Stream, int]:
        query = "SELECT stream, count(*) FROM outbox GROUP BY stream"
        return dict.fromkeys(STREAMS, 0) | dict(self._database.rows(query))

    def mark_delivered(self, positions: Iterable[int]) -> None:
        for position in positions:
            self._database.rows("DELETE FROM outbox WHERE entry = ?", position)

    def keep_evidence(self, position: int, sealed_ink: bytes, held: bool = False) -> None:
        """It is sealed to the evidence key already. The store's own seal shows if it is damaged."""
        self._database.rows(
            "INSERT INTO evidence VALUES (?, ?, ?) "
            "ON CONFLICT (entry) DO UPDATE SET evidence = excluded.evidence",
            *(position, self._vault.seal(b"evidence %d" % position, sealed_ink), held),
        )

    def evidence(self, position: int) -> tuple[bytes, bool] | None:
        """The sealed ink, and whether it is on hold."""
        for sealed, held in self._database.rows(
            "SELECT evidence, held FROM evidence WHERE entry = ?", position
        ):
            return self._vault.unseal(b"evidence %d" % position, sealed), bool(held)
        return None

    def has_evidence(self) -> bool:
        return bool(self._database.value("SELECT 1 FROM evidence LIMIT 1"))

    def evidence_count(self, tag: bytes) -> int:
        query = "SELECT count(*) FROM journal JOIN evidence ON evidence.entry = position WHERE tag = ?"
        return int(self._database.value(query, tag))

    def hold(self, position: int, held: bool) -> bool:
        """Keep an entry's evidence past expiry and erasure, or stop. Whether that changed anything."""
        update = "UPDATE evidence SET held = ?1 WHERE entry = ?2 AND held != ?1"
        changed = bool(self._database.change(update, held, position).rowcount)
        if changed and not held and _is_erased(self._select("position = ?", position)[0].signed):
            self._drop_evidence(position)
            self._database.after_commit(self._database.scrub)
        return changed

    def unname(self, tag: bytes, key: Ed25519PrivateKey) -> None:
        """Take the person out of their entries. They are signed anew, as the old proof covers the name."""
        places = []
        while entries := self._select("tag = ? LIMIT 1000", tag):
            for entry in entries:
                places.append(entry.place)
                sealed = self._seal(entry.stream, entry.signed.unnamed(key)) if entry.json else b""
                update = "UPDATE journal SET tag = NULL, entry = ? WHERE position = ?"
                self._database.rows(update, sealed, entry.position)
                self._drop_evidence(entry.position)
        self.notices.add(tag, places)

    def expire(self, before: float, limit: int, has_office: bool = False) -> None:
        """What a broker or head office has yet to take stays, and so does what is on hold."""
        expired = self._database.rows(
            "DELETE FROM journal WHERE at < ? AND position IN (SELECT position FROM journal "
            f"WHERE NOT {_WAITING} AND NOT (? AND {awaits_office('journal.stream', 'journal')}) "
            "AND NOT EXISTS (SELECT 1 FROM evidence WHERE evidence.entry = position AND held) "
            "ORDER BY position LIMIT ?) RETURNING position, tag, stream, epoch, seq",
            *(before, has_office, limit),
        )
        for _, tag, stream, epoch, seq in sorted(expired):
            self.notices.note_expired(tag, (stream, epoch, seq))
        self.notices.expire(before, limit, has_office)

    def _drop_evidence(self, position: int) -> None:
        self._database.rows("DELETE FROM evidence WHERE entry = ? AND NOT held", position)

    def _seal(self, stream: Stream, signed: Signed) -> bytes:
        return self._vault.seal(place(stream, signed.epoch, signed.seq), msgspec.json.encode(signed))

    def _select(self, condition: str, *values: object) -> list[Entry]:
        query = f"SELECT position, stream, epoch, seq, entry, {_WAITING} FROM journal WHERE {condition}"
        return [
            Entry(position, stream, self._vault.salvage(place(stream, *at), sealed), waiting, (stream, *at))
            for position, stream, *at, sealed, waiting in self._database.rows(query, *values)
        ]


def _is_erased(signed: Signed) -> bool:
    """For an entry that has evidence, whose digest only an erasure takes away."""
    return not isinstance(signed, AuditEvent) and signed.ink_sha256 is None


def place(stream: Stream, epoch: str, seq: int) -> bytes:
    return f"{stream} {epoch} {seq}".encode()
