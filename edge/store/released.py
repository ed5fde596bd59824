"""Reading what release 0.1.0 knew of its writers, in a store of format 2 or a fleet file of format 1.

It kept no stamps, so they are made up: small numbers, below any date, that count a name's erasures. An
enrolment after n erasures began at 2n + 1, and the nth erasure is at 2n.
"""

import hmac
import logging
from collections import Counter
from typing import Any, NamedTuple

import msgspec

from penward.edge.store.answers import request_key
from penward.edge.store.database import Database
from penward.edge.store.journal import place
from penward.edge.store.kept_ink import KeptInk
from penward.edge.store.lockout import FINAL_REJECTS
from penward.edge.store.record import Basis, Mark, Record, Version, Window, erasure, fingerprint, merge
from penward.edge.store.records import Change, key_of
from penward.edge.store.schema import OLD_TABLES
from penward.edge.store.vault import Vault
from penward.edge.store.writers import REQUEST_BYTES, StoredModel, Writers

log = logging.getLogger(__name__)

_IN_A_FLEET = 1000  # added to a fleet's stamps, so that all from before joining comes earlier
_COUNTED_REJECTS = 10**9  # where their stamps start: after those of sketches, which are row numbers
_CLEARED_REJECTS = 10  # of each terminal's, enough that an older copy of a lockout does not lock again


class _FleetVersion(NamedTuple):
    id: bytes
    origins: list[bytes]
    undos: int
    lessons: int
    model: bytes
    terminal: str


class _FleetRecord(NamedTuple):
    versions: list[_FleetVersion]
    erased: list[bytes]
    replaced: list[bytes]
    tallies: list[tuple[bytes, int, int]]  # a terminal, the rejects that it gave, and how many are cleared
    age: int

    @property
    def erased_at(self) -> int:
        return _IN_A_FLEET + 2 * len(self.erased) if self.erased else 0


class FleetUpdate(NamedTuple):
    key: bytes
    name: str | None
    record: _FleetRecord
    models: dict[bytes, StoredModel]

    def merge_into(self, writers: Writers) -> bool:
        if self.name is None:
            return writers.note_released_erasure(self.key, self.record.erased_at)
        return writers.merge(self.change(self.name))

    def change(self, name: str) -> Change:
        record, began = self.record, _IN_A_FLEET + 2 * len(self.record.erased) + 1
        rejects = [
            Mark(_COUNTED_REJECTS + number, terminal, b"", int(number < cleared))
            for terminal, given, cleared in record.tallies
            for number in range(max(cleared - _CLEARED_REJECTS, given - FINAL_REJECTS, 0), given)
        ]
        attachments: dict[bytes, bytes] = {}
        merged = Record(began, record.erased_at, tuple(sorted(record.replaced)))
        for number, old in enumerate(record.versions):
            model = _attach(attachments, self.models.get(old.model))
            basis = Basis((old.undos, old.lessons), model, old.terminal, 0)
            version = Version(old.id, began, basis)
            merged = merge(merged, _with_marks(version, {"rejects": [] if number else rejects}))
        return Change(key_of(name), name, merged, attachments)


class Migration:
    """From format 2 to 3. A damaged row is passed over, as one must not keep the terminal from starting."""

    def __init__(self, database: Database, vault: Vault, writers: Writers, kept_ink: KeptInk) -> None:
        self.damage = False
        self._rows, self._vault, self._writers, self._kept_ink = database.rows, vault, writers, kept_ink
        self._now = database.clock.now()
        self._erasures = Counter[bytes]()
        # Tells which of two copies of one store is the later: a restore adds an epoch, and resets the clock.
        [(epochs, seen_s)] = self._rows("SELECT (SELECT count(*) FROM old_epochs), last_seen FROM clock")
        self._rank = epochs, round(seen_s * 1000)

    def run(self, lineage: bytes) -> None:
        """`lineage` is the signing key, which a store shares with its backups and their restores."""
        # First, as an erasure numbers its notice in an epoch of its own.
        self._rows("INSERT INTO epochs SELECT position, 'decision', epoch, last_seq FROM old_epochs")
        for erasure_id, sealed in self._rows("SELECT id, name_hash FROM erasures"):
            if name_hash := self._vault.salvage(b"erasure" + erasure_id, sealed):
                self._erasures[name_hash[:16]] += 1
            self.damage |= not name_hash
        for key, count in self._erasures.items():
            self._writers.merge(Change(key, None, erasure(2 * count)))
        self._move_history()
        for row in self._rows("SELECT id, tag, name, rejects, until FROM old_writers ORDER BY id"):
            self._move_writer(lineage, *row)
        for (key,) in self._rows("SELECT key FROM fleet_records"):
            if (update := self._fleet_update(key)) and not (update.name and self._writers.find(update.name)):
                update.merge_into(self._writers)
        for table in OLD_TABLES.split():
            self._drop(table)
        if self.damage:
            log.error("some records were damaged, and are left out: run `penward restore`")

    def _drop(self, table: str) -> None:
        """A few rows at a time, as SQLite keeps in memory every page that one statement changes."""
        key = "key" if table == "fleet_records" else "rowid"
        while self._rows(f"SELECT 1 FROM {table} LIMIT 1"):
            self._rows(f"DELETE FROM {table} WHERE {key} IN (SELECT {key} FROM {table} LIMIT 200)")
        self._rows(f"DROP TABLE {table}")

    def _move_history(self) -> None:
        after = 0
        query = "SELECT position, epoch, seq, at, decision FROM decisions WHERE position > ? LIMIT 1000"
        while page := self._rows(query, after):
            for after, epoch, seq, at, sealed in page:
                decision = msgspec.json.decode(
                    self._vault.salvage(place("decision", epoch, seq), sealed) or "{}"
                )
                tag = decision.get("writer") and self._writers.tag(decision["writer"])
                row = after, epoch, seq, tag, request_key(decision.get("id", "")), at, sealed
                self._rows("INSERT INTO journal VALUES (?, 'decision', ?, ?, ?, ?, ?, ?, 0)", *row)
        self._rows("INSERT INTO outbox SELECT position, stream FROM journal WHERE position IN old_outbox")

    def _move_writer(
        self, lineage: bytes, row: int, old_tag: bytes, sealed: bytes, rejects: int, until: float
    ) -> None:
        name = (self._vault.salvage(b"name" + old_tag, sealed) or b"").decode()
        if not name:
            self.damage = True
            return
        [(sealed,)] = self._rows("SELECT enrolment FROM models WHERE writer = ?", row) or [(b"",)]
        stored: StoredModel | None = self._open(b"model" + old_tag, sealed, StoredModel)
        own_id, salt = fingerprint(lineage, name), self._writers.digests.salt
        marks: dict[Window, list[Mark]] = {"accepts": [], "rejects": []}
        update = self._fleet_update(hmac.digest(salt, name.encode(), "sha256")[:16]) if salt else None
        if update and update.record.versions:
            if stored:
                update.models[update.record.versions[0].model] = stored
            change = update.change(name)
            attachments, record = change.attachments, merge(change.record, Record(replaced=(own_id,)))
            version = next(each for each in record.versions if each.id == update.record.versions[0].id)
        else:
            attachments, began = {}, 2 * self._erasures[key_of(name)] + 1
            basis = Basis(self._rank if stored else (), _attach(attachments, stored), "", 0)
            record, version = Record(began), Version(own_id, began, basis)
            marks["rejects"] = [Mark(_COUNTED_REJECTS + number, b"", b"") for number in range(rejects)]

        for position, accepted, sealed in self._rows(
            "SELECT position, accepted, sketch FROM sketches WHERE writer = ?", row
        ):
            if sketch := self._vault.salvage(b"sketch" + old_tag, sealed):
                attachments[fingerprint(sketch)] = sketch
                marks["accepts" if accepted else "rejects"].append(
                    Mark(position, b"", fingerprint(sketch), int(not accepted))
                )
        if stored:
            basis = version.basis._replace(confirmed=self._confirmations(row, old_tag, stored))
            version = msgspec.structs.replace(version, basis=basis)
        self._writers.merge(
            Change(key_of(name), name, merge(record, _with_marks(version, marks)), attachments)
        )

        tag = self._writers.tag(name)
        self._rows("UPDATE writers SET until = ? WHERE tag = ?", until, tag)
        self._rows("UPDATE answers SET tag = ? WHERE tag = ?", tag, old_tag)
        for request, at, sealed in self._rows(
            "SELECT request, at, ink FROM old_kept_ink JOIN sketches ON position = old_kept_ink.sketch "
            "WHERE writer = ? ORDER BY position",
            row,
        ):
            if ink := self._vault.salvage(b"ink" + old_tag + request, sealed):
                self._kept_ink.keep(request, tag, ink, self._now - at)

    def _confirmations(self, row: int, old_tag: bytes, stored: StoredModel) -> tuple[Mark, ...]:
        """Those that can be undone. Each one's ink is the first that the model gained after it."""
        marks, query = [], "SELECT position, request, lesson FROM lessons WHERE writer = ? ORDER BY position"
        for position, request, sealed in self._rows(query, row):
            if lesson := self._open(b"lesson" + old_tag, sealed, Any):
                before = _inks(lesson["model_before"])
                for ink in [ink for ink in _inks(stored.model) if ink not in before][:1]:
                    marks.append(Mark(position, request[:REQUEST_BYTES], fingerprint(ink), 0, "confirmed"))
        return tuple(marks)

    def _fleet_update(self, key: bytes) -> FleetUpdate | None:
        """With the models of its rivals, if it is in conflict."""
        for (sealed,) in self._rows("SELECT entry FROM fleet_records WHERE key = ?", key):
            if entry := self._open(b"record" + key, sealed, tuple[str | None, _FleetRecord]):
                rivals = [
                    self._open(b"rivals" + key, sealed_rivals, dict[bytes, StoredModel])
                    for (sealed_rivals,) in self._rows(
                        "SELECT rivals FROM fleet_conflicts WHERE key = ?", key
                    )
                ]
                return FleetUpdate(key, entry[0], entry[1], next(filter(None, rivals), {}))
        return None

    def _open(self, where: bytes, sealed: bytes, kind: Any) -> Any:
        content = self._vault.salvage(where, sealed)
        self.damage |= content is None
        return content and msgspec.msgpack.decode(content, type=kind)


def _attach(attachments: dict[bytes, bytes], stored: StoredModel | None) -> bytes:
    """The model's fingerprint. A lost model gets one all the same, and so counts as missing."""
    content = msgspec.msgpack.encode(stored)
    if stored:
        attachments[fingerprint(content)] = content
    return fingerprint(content)


def _with_marks(version: Version, marks: dict[Window, list[Mark]]) -> Record:
    added = version.with_only({window: tuple(each) for window, each in marks.items()})
    return merge(Record(version.began, versions=(version,)), Record(versions=(added,)))


def _inks(model: bytes) -> list[bytes]:
    inks: list[bytes] = msgspec.msgpack.decode(model[len(b"PWM\x01") :])["inks"]
    return inks
