"""Reading every row that is left in a damaged store file, without SQLite.

SQLite reaches a row only through the pages above it, so one lost page can hide a whole table. Here each page
is read by itself (sqlite.org/fileformat2.html), and a row goes to the table whose column types it has. A row
that is garbled, or lands in the wrong table, does no harm: its seal will not open.
"""

import mmap
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from penward.edge.store.schema import MIGRATIONS, OLD_TABLES

_PAGE = 4096  # SQLite's default, which the store never changes
_TABLE_LEAF, _INDEX_LEAF, _INDEX_BRANCH = 13, 10, 2
_WAL_HEADER, _FRAME_HEADER = 32, 24
_FIRST_RELEASED_FORMAT = 2
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_TYPES: dict[str, tuple[type, ...]] = {
    "INTEGER": (int,),
    "REAL": (float, int),
    "TEXT": (str,),
    "BLOB": (bytes,),
}


class _Row(NamedTuple):
    rowid: int | None  # None in a table without them
    values: list[object]


class _Table(NamedTuple):
    name: str
    columns: list[tuple[type, ...]]
    has_rowid: bool
    rowid_column: bool  # its first column is the rowid, and is stored as NULL

    def fit(self, row: _Row) -> int:
        """How many of the row's values are of their column's own type, plus one. 0 if it cannot be ours."""
        if (row.rowid is not None) != self.has_rowid or len(row.values) != len(self.columns):
            return 0
        pairs = list(zip(row.values, self.columns, strict=True))
        if not all(isinstance(value, types) for value, types in pairs):
            return 0
        return 1 + sum(type(value) is types[0] for value, types in pairs)


def copy_rows(damaged: Path, copy: Path) -> None:
    """Fill an empty file with a sound database of the rows that are left, in the damaged one's format."""
    formats = {number: _tables(number) for number in range(_FIRST_RELEASED_FORMAT, len(MIGRATIONS) + 1)}
    with closing(_Pages(damaged)) as pages, closing(sqlite3.connect(copy)) as connection:
        fitting = dict.fromkeys(formats, 0)
        for row in pages.rows():
            for number, tables in formats.items():
                fitting[number] += row.rowid is not None and any(table.fit(row) for table in tables)
        number = max(fitting, key=lambda number: (fitting[number], number))
        _make_schema(connection, number)
        connection.execute("DELETE FROM clock")
        for row in pages.rows():
            best = max(1, *(table.fit(row) for table in formats[number]))
            for table in formats[number]:
                if table.fit(row) == best:
                    values = [row.rowid, *row.values[1:]] if table.rowid_column else row.values
                    with suppress(OverflowError):
                        marks = ", ".join("?" * len(values))
                        connection.execute(f"INSERT OR IGNORE INTO {table.name} VALUES ({marks})", values)
        # Without its clock the store still knows when it last wrote.
        connection.execute(
            "INSERT INTO clock SELECT '', 0, ifnull((SELECT max(at) FROM used_ids), 0) "
            "WHERE NOT EXISTS (SELECT 1 FROM clock)"
        )
        # A lost outbox cannot say what was delivered, and a consumer drops what it has already.
        if not _is_readable(damaged, "outbox"):
            history = "FROM decisions" if number == _FIRST_RELEASED_FORMAT else ", stream FROM journal"
            connection.execute(f"INSERT OR IGNORE INTO outbox SELECT position {history}")
        connection.commit()


def _is_readable(path: Path, table: str) -> bool:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            connection.execute(f"SELECT * FROM {table}").fetchall()
    except sqlite3.Error, UnicodeDecodeError:
        return False
    return True


def _make_schema(connection: sqlite3.Connection, number: int) -> None:
    connection.executescript(f"{''.join(MIGRATIONS[:number])} PRAGMA user_version = {number};")
    for table in OLD_TABLES.split() if number > _FIRST_RELEASED_FORMAT else ():
        connection.execute(f"DROP TABLE {table}")


def _tables(number: int) -> list[_Table]:
    tables = []
    with closing(sqlite3.connect(":memory:")) as connection:
        _make_schema(connection, number)
        query = "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        for name, definition in connection.execute(query).fetchall():
            described = connection.execute(
                'SELECT type, "notnull", pk FROM pragma_table_info(?)', [name]
            ).fetchall()
            columns = [_TYPES[kind] + (() if needed else (type(None),)) for kind, needed, _ in described]
            has_rowid = "WITHOUT ROWID" not in definition
            rowid_column = has_rowid and described[0][0] == "INTEGER" and bool(described[0][2])
            tables.append(
                _Table(
                    name, [(type(None),), *columns[1:]] if rowid_column else columns, has_rowid, rowid_column
                )
            )
    return tables


class _Pages:
    """The file's pages, each in its last committed state, which may be in the write-ahead log."""

    def __init__(self, path: Path) -> None:
        self._file, self._log = _mapped(path), _mapped(path.with_name(path.name + "-wal"))
        self._logged: dict[int, int] = {}
        pending, frame_bytes = {}, _FRAME_HEADER + _PAGE
        for start in range(_WAL_HEADER, len(self._log) - frame_bytes + 1, frame_bytes):
            number, ends_commit, salt = struct.unpack_from(">II8s", self._log, start)
            if salt == self._log[16:24]:  # others are left over from before the last checkpoint
                pending[number] = start + _FRAME_HEADER
                if ends_commit:
                    self._logged |= pending
                    pending.clear()

    def close(self) -> None:
        self._file.close()
        self._log.close()

    def rows(self) -> Iterator[_Row]:
        for number in sorted({*range(2, len(self._file) // _PAGE + 1), *self._logged} - {1}):
            page = self._page(number)
            if page[0] in (_TABLE_LEAF, _INDEX_LEAF, _INDEX_BRANCH):
                first = 12 if page[0] == _INDEX_BRANCH else 8
                for pointer in range(first, min(first + 2 * int.from_bytes(page[3:5]), _PAGE), 2):
                    with suppress(IndexError, ValueError, struct.error):
                        yield self._cell(page, int.from_bytes(page[pointer : pointer + 2]))

    def _page(self, number: int) -> bytes:
        source, start = (
            (self._log, self._logged[number])
            if number in self._logged
            else (self._file, (number - 1) * _PAGE)
        )
        return source[start : start + _PAGE].ljust(_PAGE, b"\0")

    def _cell(self, page: bytes, at: int) -> _Row:
        size, at = _varint(page, at + 4 * (page[0] == _INDEX_BRANCH))
        rowid, at = _varint(page, at) if page[0] == _TABLE_LEAF else (None, at)
        if size > len(self._file) + len(self._log):
            raise ValueError("a row cannot be longer than its file")
        # How much of a long row stays on its page, by the file format's own rule.
        most = _PAGE - 35 if page[0] == _TABLE_LEAF else (_PAGE - 12) * 64 // 255 - 23
        least = (_PAGE - 12) * 32 // 255 - 23
        local = size if size <= most else least + (size - least) % (_PAGE - 4)
        local = local if local <= most else least
        payload, following = bytearray(page[at : at + local]), page[at + local : at + local + 4]
        while len(payload) < size:
            overflow = self._page(int.from_bytes(following))
            following = overflow[:4]
            payload += overflow[4:]
        return _Row(rowid, _values(bytes(payload[:size])))


def _mapped(path: Path) -> mmap.mmap:
    if not (path.exists() and path.stat().st_size):
        return mmap.mmap(-1, 1)
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """A number of up to 56 bits, which is all that the store holds, and the place after it."""
    number = 0
    for place in range(at, at + 8):
        number = number << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return number, place + 1
    raise ValueError("the number is too long")


def _values(payload: bytes) -> list[object]:
    header_bytes, at = _varint(payload, 0)
    values: list[object] = []
    start = header_bytes
    while at < header_bytes:
        kind, at = _varint(payload, at)
        size = (kind - 12) // 2 if kind >= 12 else 8 if kind == 7 else _INTEGER_BYTES.get(kind, 0)
        data, start = payload[start : start + size], start + size
        if kind >= 12:
            values.append(data.decode() if kind % 2 else data)
        elif kind == 7:
            values.append(struct.unpack(">d", data)[0])
        else:
            values.append({0: None, 8: 0, 9: 1}.get(kind, int.from_bytes(data, signed=True)))
    return values
