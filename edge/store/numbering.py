"""Giving each journal entry an `epoch` and `seq` that no other will ever have.

A store cannot tell that it was rolled back, as from a card image. So an epoch goes on only while a witness
file beside the store shows that this is the same boot, that nobody has copied the file, and that the store
knows of every number given out. In any doubt a new epoch begins, which costs nothing.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from penward.edge.protocol.errors import Fault
from penward.edge.protocol.office import Run, Series
from penward.edge.protocol.streams import Stream
from penward.edge.store.database import Database, damaged
from penward.edge.store.folder import STORE_FILE, write_private

WITNESS_FILE = "penward.witness"  # empty only while the folder's first store is being made
_WITNESS_BYTES = 160
_EMPTY_EPOCHS_KEPT = 300  # for a consumer that was away; a till that boots each day makes three a day
_FILE_CLOCK_SLACK_NS = 20_000_000  # file times come from a clock that ticks every 1 to 10 ms


class Numbering:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._witness = database.path.with_name(WITNESS_FILE)
        self._checked = False
        self._issued = ("", 0)

    @property
    def epoch(self) -> str:
        if epoch := self._database.value("SELECT epoch FROM numbering"):
            return str(epoch)
        raise damaged(self._database.path, "its numbering is lost")

    def epochs(self, stream: Stream) -> dict[str, int]:
        """The last `seq` of each epoch, oldest first. The current one is always the last."""
        query = "SELECT epoch, last_seq FROM epochs WHERE stream = ? ORDER BY position"
        epochs, current = dict(self._database.rows(query, stream)), self.epoch
        last_seq = epochs.pop(current, 0)
        return epochs | {current: last_seq}

    def all_epochs(self) -> list[tuple[Stream, str, int]]:
        return self._database.rows("SELECT stream, epoch, last_seq FROM epochs ORDER BY position")

    def runs(self) -> list[Run]:
        """Each epoch of each series that has entries, with how much of it head office has acknowledged."""
        query = (
            "SELECT stream, epoch, last_seq, ifnull(seq, 0) FROM epochs "
            "LEFT JOIN acknowledged ON run = position WHERE last_seq ORDER BY position"
        )
        return [Run(*row) for row in self._database.rows(query)]

    def unacknowledged(self) -> int:
        return sum(max(0, run.last - run.acknowledged) for run in self.runs())

    def acknowledge(self, series: Series, epoch: str, seq: int) -> None:
        """It may go down, as when the office is restored from a backup."""
        self._database.rows(
            "INSERT OR REPLACE INTO acknowledged "
            "SELECT position, ? FROM epochs WHERE stream = ? AND epoch = ?",
            *(seq, series, epoch),
        )

    def resume(self) -> None:
        """At each start. On a full disk it is left to the first `take`."""
        if not has_had_store(
            self._witness.parent
        ):  # so that the store's loss is never taken for a first start
            write_private(self._witness, b"-".ljust(_WITNESS_BYTES))
        self._checked = self._is_witnessed()
        if not self._checked:
            with suppress(Fault), self._database.transaction():
                self.begin_epoch()

    def begin_epoch(self) -> None:
        self._issued = os.urandom(8).hex(), 0
        self._database.rows("DELETE FROM numbering")
        self._database.rows("INSERT INTO numbering VALUES (?, ?)", *self._issued)
        self.note("decision", *self._issued)
        self._database.after_commit(self._tell_witness)

    def expire(self) -> None:
        self._database.rows(
            "DELETE FROM epochs WHERE position <= (SELECT max(position) FROM epochs) - ? AND NOT EXISTS "
            "(SELECT 1 FROM journal WHERE journal.stream = epochs.stream AND journal.epoch = epochs.epoch) "
            "AND NOT (stream = 'erasure' AND epoch IN (SELECT epoch FROM notices))",
            _EMPTY_EPOCHS_KEPT,
        )

    def note(self, stream: Stream, epoch: str, last_seq: int) -> None:
        """An epoch of a backup, which joins those known."""
        self._database.rows(
            "INSERT INTO epochs (stream, epoch, last_seq) VALUES (?, ?, ?) "
            "ON CONFLICT (stream, epoch) DO UPDATE SET last_seq = max(last_seq, excluded.last_seq)",
            *(stream, epoch, last_seq),
        )

    def take(self, stream: Stream) -> tuple[str, int]:
        """The epoch and `seq` of the next entry, which must be added in the same transaction."""
        if not self._checked:
            self.begin_epoch()
        self._database.rows("UPDATE numbering SET issued = issued + 1")
        [self._issued] = self._database.rows("SELECT epoch, issued FROM numbering")
        self._database.after_commit(self._tell_witness)
        return self._issued[0], next_seq(self._database, stream, self._issued[0])

    def _is_witnessed(self) -> bool:
        try:
            found = self._witness.stat()
            place, written_ns, epoch, issued = self._witness.read_text().split()
            untouched = abs(found.st_ctime_ns - int(written_ns)) <= _FILE_CLOCK_SLACK_NS
            known = self._database.value(
                "SELECT issued >= ? FROM numbering WHERE epoch = ?", int(issued), epoch
            )
        except OSError, ValueError:
            return False
        return bool(known) and untouched and place == self._place(found)

    def _tell_witness(self) -> None:
        """Before the entry is published. It needs no disk sync, as the next boot begins an epoch anyway."""
        self._checked = True
        if self._database.path.name != STORE_FILE:
            return  # a copy, which publishes nothing
        try:
            with self._witness.open("r+b", buffering=0) as file:
                words = self._place(os.fstat(file.fileno())), time.time_ns(), *self._issued
                file.write(" ".join(map(str, words)).encode().ljust(_WITNESS_BYTES))
        except OSError:
            with suppress(OSError):  # a stale witness must not vouch for an old copy of the store
                write_private(self._witness, b"-")

    def _place(self, found: os.stat_result) -> str:
        return f"{self._database.clock.boot}/{found.st_dev}/{found.st_ino}"


def next_seq(database: Database, series: Series, epoch: str) -> int:
    upsert = (
        "INSERT INTO epochs (stream, epoch, last_seq) VALUES (?, ?, 1) "
        "ON CONFLICT (stream, epoch) DO UPDATE SET last_seq = last_seq + 1"
    )
    database.rows(upsert, series, epoch)
    return int(database.value("SELECT last_seq FROM epochs WHERE stream = ? AND epoch = ?", series, epoch))


def awaits_office(series: str, table: str) -> str:
    """An SQL condition: that head office has yet to acknowledge the table's row, of that series."""
    return (
        "NOT EXISTS (SELECT 1 FROM epochs JOIN acknowledged ON run = epochs.position "
        f"WHERE epochs.stream = {series} AND epochs.epoch = {table}.epoch "
        f"AND acknowledged.seq >= {table}.seq)"
    )


def has_had_store(folder: Path) -> bool:
    witness = folder / WITNESS_FILE
    return witness.exists() and witness.stat().st_size > 0
