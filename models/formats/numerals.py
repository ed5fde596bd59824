"""Numbers as spreadsheets write them, with a decimal point or comma, and perhaps grouped in thousands."""

import re
from collections.abc import Iterable

_PLAIN = re.compile(r"[+-]?(?:[0-9]+(?:([.,])[0-9]*)?|([.,])[0-9]+)(?:[eE][+-]?[0-9]+)?")
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,'’\s])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)([.,])[0-9]+)?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_OTHER_MARK = {".": ",", ",": "."}


def is_ambiguous(cell: str) -> bool:
    """Such as 1,234, which is a little over one in Berlin and over a thousand in Boston."""
    return _AMBIGUOUS.fullmatch(cell) is not None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The one mark that the unambiguous cells show, if they agree."""
    marks = {_own_mark(cell) for cell in cells if not is_ambiguous(cell)} - {None, ""}
    return marks.pop() if len(marks) == 1 else None


def to_number(cell: str, mark: str | None) -> float | None:
    """None for what is no number, or is ambiguous where the file's decimal `mark` is unknown."""
    mark = mark if is_ambiguous(cell) else _own_mark(cell)
    if mark is None:
        return None
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell if grouped[1] == mark else cell.replace(grouped[1], "")
    return float(cell.replace(",", "."))


def _own_mark(cell: str) -> str | None:
    """Empty for a number that shows no mark, and None for what is no number."""
    if grouped := _GROUPED.fullmatch(cell):
        return grouped[2] or _OTHER_MARK.get(grouped[1], "")
    if plain := _PLAIN.fullmatch(cell):
        return plain[1] or plain[2] or ""
    return None
