"""Numbers as spreadsheets write them, with a decimal point or comma, and perhaps grouped in thousands."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from penward.models.errors import SignatureError
from penward.models.signature import Floats

_PLAIN = re.compile(r"[+-]?(?:[0-9]+(?:([.,])[0-9]*)?|([.,])[0-9]+)(?:[eE][+-]?[0-9]+)?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,'’\s])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)([.,])[0-9]+)?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")  # 1,234 may be over one or over a thousand
_OTHER_MARK = {".": ",", ",": "."}


def numbers(columns: Mapping[str, Sequence[str]], lines: Sequence[int], separator: str) -> dict[str, Floats]:
    """The cells that show their decimal mark settle it for those that do not."""
    marked = {cell for cells in columns.values() if not _are_digits(cells) for cell in cells}
    marks = {_own_mark(cell) for cell in marked if not _AMBIGUOUS.fullmatch(cell)} - {None, ""}
    file_mark = marks.pop() if len(marks) == 1 else None
    values = {}
    for name, cells in columns.items():
        # Files with semicolons come from the countries that group thousands with a point.
        mark = file_mark or ("." if separator != ";" and all("." in cell for cell in cells) else None)
        row = cells if _are_digits(cells) else [_plain(cell, mark) for cell in cells]
        if "" in row:
            at = row.index("")
            raise SignatureError(f"line {lines[at]}: {name} is {_complaint(cells[at])}")
        values[name] = np.fromiter(map(float, row), np.float64)
    return values


def _are_digits(cells: Sequence[str]) -> bool:
    return "".join(cells).isdecimal()


def _plain(cell: str, mark: str | None) -> str:
    """As `float` reads it. Empty for what is no number, or is ambiguous where the `mark` is unknown."""
    mark = mark if _AMBIGUOUS.fullmatch(cell) else _own_mark(cell)
    if (grouped := _GROUPED.fullmatch(cell)) and grouped[1] != mark:
        cell = cell.replace(grouped[1], "")
    return "" if mark is None else cell.replace(",", ".")


def _own_mark(cell: str) -> str | None:
    """Empty for a number that shows no mark, and None for what is no number."""
    if grouped := _GROUPED.fullmatch(cell):
        return grouped[2] or _OTHER_MARK.get(grouped[1], "")
    return (plain[1] or plain[2] or "") if (plain := _PLAIN.fullmatch(cell)) else None


def _complaint(cell: str) -> str:
    if _AMBIGUOUS.fullmatch(cell):
        return f"{cell}, which could show decimals or thousands: drop any thousands mark, or add a decimal"
    return (
        f"{cell[:20]!r}, which is not a number: correct or remove the line" if cell else "empty: fill it in"
    )
