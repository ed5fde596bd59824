"""CSV in which users' text cannot become a formula."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

import msgspec

# Some spreadsheets skip white space before a formula, or take full-width signs for one.
# An apostrophe is escaped as well, so that a program gets the text back by dropping the first.
_NEEDS_ESCAPE = re.compile(r"['\t\r\n]|[\s\x00-\x1f]*[-=+@－＝＋＠]")


def to_csv(rows: Sequence[Mapping[str, object]], columns: Sequence[str] | None = None) -> str:
    """A heading and the rows, with CRLF line ends. By default the columns are every key, in the order met.

    Encode a file as `utf-8-sig`, without which Excel misreads accents.
    """
    if columns is None:
        columns = list(dict.fromkeys(name for row in rows for name in row))
    output = io.StringIO()
    # Text is always quoted, so that a semicolon or tab in it is not taken for a separator.
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    return output.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return "'" + value if _NEEDS_ESCAPE.match(value) else value
    if isinstance(value, bool | list | tuple | dict):
        return msgspec.json.encode(value).decode()
    return value
