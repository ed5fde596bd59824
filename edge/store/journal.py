"""The signed history (decisions, captures and audit events), its outbox, and the evidence kept with it.

A disputed sale's evidence is on hold: it outlasts expiry and erasure. Each dispute or undoing raises the
entry's `dispute`, so of two accounts of a sale the greater is the later, whatever the date says.
"""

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


class JournalEntry(NamedTuple):
    position: int
    stream: Stream
    json: bytes | None  # None if it is damaged
    undelivered: bool
    place: Place
    dispute: int

    @property
    def disputed(self) -> bool:
        return self.dispute % 2 == 1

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

    def after(self, stream: Stream, epoch: str, seq: int, limit: int) -> list[JournalEntry]:
        return self._select(
            "stream = ? AND epoch = ? AND seq > ? ORDER BY seq LIMIT ?", stream, epoch, seq, limit
        )

    def at(self, place: Place) -> JournalEntry | None:
        return next(iter(self._select("stream = ? AND epoch = ? AND seq = ?", *place)), None)

    def page(self, after_position: int, limit: int) -> list[JournalEntry]:
        return self._select("position > ? ORDER BY position LIMIT ?", after_position, limit)

    def latest(
        self,
        streams: tuple[Stream, ...],
        limit: int,
        before: int | None = None,
        tag: bytes | None = None,
        about: str | int | None = None,
    ) -> list[JournalEntry]:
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

    def find(self, request_id: str | int) -> JournalEntry | None:
        """The decision or capture that was made under an id."""
        return self.find_by_key(request_key(request_id))

    def find_by_key(self, start: bytes) -> JournalEntry | None:
        """As `find`, by the hash of the id or the start of it."""
        condition = "request BETWEEN ? AND ? AND instr('decision capture', stream) ORDER BY +position DESC"
        return next(iter(self._select(f"{condition} LIMIT 1", start, start + b"\xff" * 16)), None)

    def age_s(self, position: int) -> float:
        at: float = self._database.value("SELECT at FROM journal WHERE position = ?", position)
        return self._database.clock.now() - at

    def ever_disputed(self, after_position: int, limit: int) -> list[JournalEntry]:
        return self._select("dispute AND position > ? ORDER BY position LIMIT ?", after_position, limit)

    def undelivered(self, stream: Stream, after_position: int, limit: int) -> list[JournalEntry]:
        query = "SELECT entry FROM outbox WHERE stream = ? AND entry > ? ORDER BY entry LIMIT ?"
        waiting = self._database.rows(query, stream, after_position, limit)
        return [entry for (position,) in waiting for entry in self._select("position = ?", position)]

    def backlog(self) -> dict[Stream, int]:
        query = "SELECT stream, count(*) FROM outbox GROUP BY stream"
        return dict.fromkeys(STREAMS, 0) | dict(self._database.rows(query))

    def mark_delivered(self, positions: Iterable[int]) -> None:
        for position in positions:
            self._database.rows("DELETE FROM outbox WHERE entry = ?", position)

    def keep_evidence(self, position: int, sealed_ink: bytes) -> None:
        """It is sealed to the evidence key already. The store's own seal shows if it is damaged."""
        self._database.rows(
            "INSERT INTO evidence VALUES (?, ?) "
            "ON CONFLICT (entry) DO UPDATE SET evidence = excluded.evidence",
            *(position, self._vault.seal(b"evidence %d" % position, sealed_ink)),
        )

    def restore_evidence(self, position: int, sealed_ink: bytes) -> None:
        if _may_have_evidence(self._entry(position)):
            self.keep_evidence(position, sealed_ink)

    def evidence(self, position: int) -> bytes | None:
        sealed = self._database.value("SELECT evidence FROM evidence WHERE entry = ?", position)
        return None if sealed is None else self._vault.unseal(b"evidence %d" % position, sealed)

    def has_evidence(self) -> bool:
        return bool(self._database.value("SELECT 1 FROM evidence LIMIT 1"))

    def evidence_count(self, tag: bytes) -> int:
        query = "SELECT count(*) FROM journal JOIN evidence ON evidence.entry = position WHERE tag = ?"
        return int(self._database.value(query, tag))

    def hold(self, position: int, held: bool) -> bool:
        """Note a dispute made at this terminal, or its undoing. Whether that changed anything."""
        entry = self._entry(position)
        return entry.disputed != held and self.merge_dispute(position, entry.dispute + 1)

    def merge_dispute(self, position: int, dispute: int) -> bool:
        """Take in another account of a sale's dispute. Whether that began or ended one."""
        was = self._entry(position)
        if dispute <= was.dispute:
            return False
        self._database.rows("UPDATE journal SET dispute = ? WHERE position = ?", dispute, position)
        entry = was._replace(dispute=dispute)
        if not _may_have_evidence(entry):
            self._drop_evidence(position)
            self._database.after_commit(self._database.scrub)
        return entry.disputed != was.disputed

    def unname(self, tag: bytes, key: Ed25519PrivateKey) -> None:
        """Take the person out of their entries. They are signed anew, as the old proof covers the name."""
        places = []
        while entries := self._select("tag = ? LIMIT 1000", tag):
            for entry in entries:
                places.append(entry.place)
                sealed = self._seal(entry.stream, entry.signed.unnamed(key)) if entry.json else b""
                update = "UPDATE journal SET tag = NULL, entry = ? WHERE position = ?"
                self._database.rows(update, sealed, entry.position)
                if not entry.disputed:
                    self._drop_evidence(entry.position)
        self.notices.add(tag, places)

    def expire(self, before: float, limit: int, has_office: bool = False) -> None:
        """What a broker or head office has yet to take stays, and so does what is on hold."""
        expired = self._database.rows(
            "DELETE FROM journal WHERE at < ? AND position IN (SELECT position FROM journal "
            f"WHERE NOT {_WAITING} AND NOT (? AND {awaits_office('journal.stream', 'journal')}) "
            "AND NOT (dispute % 2 AND EXISTS (SELECT 1 FROM evidence WHERE evidence.entry = position)) "
            "ORDER BY position LIMIT ?) RETURNING position, tag, stream, epoch, seq",
            *(before, has_office, limit),
        )
        for _, tag, stream, epoch, seq in sorted(expired):
            self.notices.note_expired(tag, (stream, epoch, seq))
        self.notices.expire(before, limit, has_office)

    def _drop_evidence(self, position: int) -> None:
        self._database.rows("DELETE FROM evidence WHERE entry = ?", position)

    def _entry(self, position: int) -> JournalEntry:
        return self._select("position = ?", position)[0]

    def _seal(self, stream: Stream, signed: Signed) -> bytes:
        return self._vault.seal(place(stream, signed.epoch, signed.seq), msgspec.json.encode(signed))

    def _select(self, condition: str, *values: object) -> list[JournalEntry]:
        columns = f"position, stream, epoch, seq, entry, {_WAITING}, dispute"
        rows = self._database.rows(f"SELECT {columns} FROM journal WHERE {condition}", *values)
        salvage = self._vault.salvage
        return [
            JournalEntry(
                position, stream, salvage(place(stream, *at), sealed), waiting, (stream, *at), dispute
            )
            for position, stream, *at, sealed, waiting, dispute in rows
        ]


def _may_have_evidence(entry: JournalEntry) -> bool:
    """Only an erasure takes away the digest of ink that was sealed. A damaged entry cannot say."""
    if entry.disputed or entry.json is None:
        return True
    return not isinstance(signed := entry.signed, AuditEvent) and signed.ink_sha256 is not None


def place(stream: Stream, epoch: str, seq: int) -> bytes:
    return f"{stream} {epoch} {seq}".encode()
