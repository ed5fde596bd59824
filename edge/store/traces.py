"""What recent signatures leave behind: sketches against replay, ink for `confirm`, and lessons to undo."""

import msgspec

from penward.edge.store.answers import request_key
from penward.edge.store.database import Database
from penward.edge.store.vault import Vault
from penward.edge.store.writers import Writer

# Counted apart, so that a run of forgeries cannot push an accepted signature out of memory.
RECENT_ACCEPTS = 40
RECENT_REJECTS = 20
UNDOABLE_LESSONS = 10
UNDOABLE_S = 30 * 86_400


class Lesson(msgspec.Struct, frozen=True):
    """One confirmation: the decision, its ink, and the model before it learned."""

    decision: str | int
    ink: bytes
    model_before: bytes


class TraceTable:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    def sketches(self, writer: Writer) -> list[tuple[bytes, bool]]:
        """Each recent signature's sketch, oldest first, and whether it was accepted."""
        query = "SELECT sketch, accepted FROM sketches WHERE writer = ? ORDER BY position"
        place = b"sketch" + writer.tag
        rows = self._database.rows(query, writer.id)
        return [(self._vault.unseal(place, sealed), accepted) for sealed, accepted in rows]

    def add_sketch(self, writer: Writer, sketch: bytes, accepted: bool) -> int:
        self._database.rows(
            "DELETE FROM sketches WHERE position IN (SELECT position FROM sketches "
            "WHERE writer = ? AND accepted = ? ORDER BY position DESC LIMIT -1 OFFSET ?)",
            *(writer.id, accepted, (RECENT_ACCEPTS if accepted else RECENT_REJECTS) - 1),
        )
        insert = "INSERT INTO sketches (writer, accepted, sketch) VALUES (?, ?, ?) RETURNING position"
        sealed = self._vault.seal(b"sketch" + writer.tag, sketch)
        return int(self._database.value(insert, writer.id, accepted, sealed))

    def keep_ink(self, writer: Writer, sketch_position: int, decision: str | int, ink: bytes) -> None:
        """Ink lasts no longer than its sketch, which bounds how much one writer can have."""
        key = request_key(decision)
        self._database.rows(
            "INSERT OR REPLACE INTO kept_ink VALUES (?, ?, ?, ?)",
            *(sketch_position, key, self._database.clock.now()),
            self._vault.seal(b"ink" + writer.tag + key, ink),
        )

    def kept_ink(self, decision: str | int, since: float) -> tuple[int, bytes] | None:
        """The writer's id and the ink behind a decision."""
        key = request_key(decision)
        for writer_id, tag, sealed in self._database.rows(
            "SELECT id, tag, ink FROM kept_ink JOIN sketches ON position = kept_ink.sketch "
            "JOIN writers ON id = writer WHERE request = ? AND at >= ?",
            key,
            since,
        ):
            return writer_id, self._vault.unseal(b"ink" + tag + key, sealed)
        return None

    def spend_ink(self, decision: str | int) -> None:
        self._database.rows("DELETE FROM kept_ink WHERE request = ?", request_key(decision))

    def pupil(self, decision: str | int) -> int | None:
        """The id of the writer whose model learned from this decision, while that can be undone."""
        writer_id = self._database.value(
            "SELECT writer FROM lessons WHERE request = ?", request_key(decision)
        )
        return None if writer_id is None else int(writer_id)

    def lessons(self, writer: Writer) -> list[Lesson]:
        rows = self._database.rows("SELECT lesson FROM lessons WHERE writer = ? ORDER BY position", writer.id)
        place = b"lesson" + writer.tag
        return [msgspec.msgpack.decode(self._vault.unseal(place, sealed), type=Lesson) for (sealed,) in rows]

    def put_lesson(self, writer: Writer, lesson: Lesson) -> None:
        """Add a lesson, or rewrite one in its place."""
        self._database.rows(
            "INSERT INTO lessons (writer, request, at, lesson) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (request) DO UPDATE SET lesson = excluded.lesson",
            *(writer.id, request_key(lesson.decision), self._database.clock.now()),
            self._vault.seal(b"lesson" + writer.tag, msgspec.msgpack.encode(lesson)),
        )
        self._database.rows(
            "DELETE FROM lessons WHERE position IN "
            "(SELECT position FROM lessons WHERE writer = ? ORDER BY position DESC LIMIT -1 OFFSET ?)",
            writer.id,
            UNDOABLE_LESSONS,
        )

    def drop_lesson(self, decision: str | int) -> None:
        self._database.rows("DELETE FROM lessons WHERE request = ?", request_key(decision))

    def drop_ink(self, writer: Writer) -> None:
        """What was signed for one model must not teach, or roll back, the model that replaces it."""
        self._database.rows("DELETE FROM lessons WHERE writer = ?", writer.id)
        sketches = "SELECT position FROM sketches WHERE writer = ?"
        self._database.rows(f"DELETE FROM kept_ink WHERE sketch IN ({sketches})", writer.id)

    def expire(self, ink_before: float, limit: int) -> bool:
        """Whether any ink was deleted."""
        oldest = (
            "DELETE FROM {0} WHERE at < ? AND rowid IN (SELECT rowid FROM {0} ORDER BY rowid LIMIT ?) "
            "RETURNING 1"
        )
        ink = self._database.rows(oldest.format("kept_ink"), ink_before, limit)
        lessons = self._database.rows(
            oldest.format("lessons"), self._database.clock.now() - UNDOABLE_S, limit
        )
        return bool(ink or lessons)
