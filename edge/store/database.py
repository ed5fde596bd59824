"""The one connection that writes: its migrations, transactions, running clock and faults."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from penward.edge.protocol.errors import Fault
from penward.edge.runtime.clock import RunningClock
from penward.edge.store.schema import MIGRATIONS

_NOTE_TIME_EVERY_S = 600
_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    PRAGMA foreign_keys = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 8000; -- a backstop: `checkpoint` does it while no customer waits
"""


class DamageError(Fault):
    @classmethod
    def of(cls, problem: str, advice: str = "stop the service and run `penward restore`") -> DamageError:
        return cls("store_damaged", problem, advice)


def damaged(path: Path, symptom: object) -> DamageError:
    return DamageError.of(f"the store {path} is damaged ({symptom})")


class Database:
    """Every SQLite fault leaves here as a `Fault` that says what to do."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._scrub_owed = True  # a crash may have come between an erasure and its scrub
        self._changes_checkpointed = 0
        self._time_noted = 0.0
        self._after_commit: list[Callable[[], object]] = []
        with self.faults():
            self._connection = sqlite3.connect(path, isolation_level=None, timeout=0.25)
        try:
            self._inode = path.stat().st_ino
            self.format: int = self.value("PRAGMA user_version")
            if self.format > len(MIGRATIONS):
                problem = (
                    f"{path} has store format {self.format}, and this release reads up to {len(MIGRATIONS)}"
                )
                raise Fault("store_newer", problem, "upgrade Penward")
            with self.faults():
                self._connection.executescript(_PRAGMAS)
            noted = self.rows("SELECT boot, at_boot, last_seen FROM clock") if self.format else [("", 0, 0)]
            if not noted:
                raise damaged(path, "its clock is lost")
            self.clock = RunningClock.resume(*noted[0])
        except BaseException:
            self._connection.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def rows(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(statement, values).fetchall()
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise self._fault(error) from error

    def change(self, statement: str, *values: object) -> sqlite3.Cursor:
        """For its `rowcount` or `lastrowid`. RETURNING builds a table, and costs more than the change."""
        try:
            return self._connection.execute(statement, values)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise self._fault(error) from error

    def value(self, statement: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(statement, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self, durable: bool = True) -> Iterator[None]:
        """All or nothing. What is not `durable` skips the disk sync, so a power cut may undo it."""
        self._check_file()
        if not durable:
            self.rows("PRAGMA synchronous = NORMAL")
        try:
            self.rows("BEGIN IMMEDIATE")
            changes = self._connection.total_changes
            yield
            now = self.clock.now()
            # An idle terminal notes the time only now and then, to spare its card.
            if self._connection.total_changes != changes or now > self._time_noted + _NOTE_TIME_EVERY_S:
                self.rows("UPDATE clock SET boot = ?, at_boot = ?, last_seen = ?", *self.clock, now)
                self._time_noted = now
            self.rows("COMMIT")
        finally:
            waiting, self._after_commit = self._after_commit, []
            if self._connection.in_transaction:
                self.rows("ROLLBACK")
            if not durable:
                self.rows("PRAGMA synchronous = FULL")
        for work in dict.fromkeys(waiting):
            work()

    def after_commit(self, work: Callable[[], object]) -> None:
        """Do this, once, if the open transaction commits."""
        self._after_commit.append(work)

    def migrate(self, steps: dict[int, Callable[[], None]]) -> None:
        """One commit for each format. `steps` holds what a format's SQL cannot do, by its number."""
        for number in range(self.format + 1, len(MIGRATIONS) + 1):
            try:
                with self.faults():
                    self._connection.executescript(f"BEGIN IMMEDIATE; {MIGRATIONS[number - 1]}")
                if number in steps:
                    steps[number]()
                self.rows(f"PRAGMA user_version = {number}")
                self.rows("COMMIT")
            finally:
                self._after_commit.clear()
                if self._connection.in_transaction:
                    self.rows("ROLLBACK")
            self.format = number

    def scrub(self) -> None:
        """Empty the write-ahead log, which still holds what was just deleted."""
        self._scrub_owed = True
        with suppress(Fault):  # the deletion stands; the next checkpoint tries again, and reports a failure
            self.checkpoint()

    def checkpoint(self) -> None:
        if self._scrub_owed:
            # A backup that is reading puts this off until the next call.
            self._scrub_owed = bool(self.value("PRAGMA wal_checkpoint(TRUNCATE)"))
        elif self._connection.total_changes != self._changes_checkpointed:
            self.rows("PRAGMA wal_checkpoint(PASSIVE)")
        self._changes_checkpointed = self._connection.total_changes

    def check(self) -> None:
        """Read every page, and refuse if one is damaged. Safe on another thread."""
        with self.reader() as connection:
            (verdict,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
        if verdict != "ok":
            raise damaged(self.path, verdict)

    @contextmanager
    def reader(self) -> Iterator[sqlite3.Connection]:
        """A second connection, for long reads on another thread."""
        with self.faults():
            connection = sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro", uri=True)
            try:
                yield connection
            finally:
                connection.close()

    @contextmanager
    def faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise self._fault(error) from error

    def _check_file(self) -> None:
        """SQLite would go on committing to a file that is gone, and no restart could find the record."""
        with suppress(OSError):
            found = self.path.stat()
            if found.st_ino == self._inode and found.st_size:
                return
        raise damaged(self.path, "its file was deleted, emptied or replaced")

    def _fault(self, error: Exception) -> Fault:
        kind = (
            getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        )  # text that will not decode has none
        if kind in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return damaged(self.path, error)
        advice = "free some disk space, and see that the folder can be written"
        return Fault("store_failed", f"the store {self.path} cannot be used ({error})", advice)
