"""SVC text, from the SVC2004 competition and other tablets: a point count, then a line for each point."""

import re

import numpy as np

from penward.models.errors import SignatureError
from penward.models.formats.clock import inferred_seconds
from penward.models.formats.ink import DAMAGED, Ink, assembled, check_point_count
from penward.models.formats.numerals import numbers
from penward.models.formats.table import read_rows
from penward.models.formats.units import scaled_pressure
from penward.models.signature import Flags, Floats

# Those of SVC2004's Wacom Intuos. The format states none.
COUNTS_PER_MM = 100
FULL_PRESSURE = 1023
COUNTS_PER_DEGREE = 10

_COLUMNS = ("x", "y", "t", "button", "azimuth", "altitude", "pressure")  # Task 1 has the first four
_BUTTON_STATES = range(8)  # a bit each for the tip and two barrel buttons
_WIDEST_MM = 300  # a signature with a greater span is in counts, even if they have decimals
_OPENING = re.compile(r'[\s",;|]*([0-9]{1,9})(?:[.,]0+)?[ \t",;|]*(?:\Z|[\r\n][\s",;|]*(?:\Z|([-+0-9].*)))')
_SPACED = re.compile(r'[0-9"]\s+["0-9-]')


def is_svc(text: str) -> bool:
    return _OPENING.match(text) is not None


def read_svc(text: str) -> Ink:
    values = _columns(text)
    x, y, button, pressure = values["x"], values["y"], values["button"], values.get("pressure")
    if not set(button.tolist()).issubset(_BUTTON_STATES):
        raise SignatureError("the fourth column is not SVC's button: name the columns, as in x,y,t,pressure")
    in_counts = not (x % 1 + y % 1).any() or max(np.ptp(x), np.ptp(y)) > _WIDEST_MM
    per_mm, per_degree = (COUNTS_PER_MM, COUNTS_PER_DEGREE) if in_counts else (1, 1)
    channels = {"t": inferred_seconds(values["t"]), "x": x / per_mm, "y": y / per_mm}
    if pressure is not None:
        fits_intuos = 1 < pressure.max() <= FULL_PRESSURE and not (pressure % 1).any()
        channels["pressure"] = scaled_pressure(pressure, FULL_PRESSURE if fits_intuos else None)
        channels |= {name: values[name] / per_degree for name in ("azimuth", "altitude")}
    if _records_hovering(button == 0, pressure):
        return assembled("svc", {**channels, "contact": button % 2})
    return assembled("svc", channels, starts_stroke=button % 2 == 0)


def _columns(text: str) -> dict[str, Floats]:
    opening = _OPENING.match(text)
    assert opening is not None
    declared, first_row = int(opening[1]), (opening[2] or "").partition("\r")[0].strip(' \t",;|')
    check_point_count(declared)
    # Commas separate the values only where nothing else does.
    separator = next((mark for mark in ";|" if mark in first_row), " " if _SPACED.search(first_row) else ",")
    _, *points = read_rows(text.replace("\t", " "), separator)
    rows = {line: _without_trailing(cells) for line, cells in points}
    # Some writers count the first line too, and some give the last point's index.
    if not rows or (len(rows) != declared and (abs(len(rows) - declared) > 1 or len(rows) == 1)):
        raise SignatureError(f"its first line announces {declared} points but {len(rows)} follow: {DAMAGED}")
    width = len(rows[min(rows)])
    for line, cells in rows.items():
        if len(cells) != width or width not in (4, 7):
            raise SignatureError(
                f"line {line} does not have SVC's 4 or 7 values: unless the file is cut off, "
                "replace its first line with the columns' names, as in x y t pressure"
            )
    return numbers(dict(zip(_COLUMNS, zip(*rows.values(), strict=True), strict=False)), list(rows), separator)


def _without_trailing(cells: list[str]) -> list[str]:
    while not cells[-1]:
        cells.pop()
    return cells


def _records_hovering(released: Flags, pressure: Floats | None) -> bool:
    """Whether button 0 is the pen in the air. In SVC2004 it is a stroke's first point: lone, and pressed."""
    airborne = released & (np.append(released[1:], False) | np.append(False, released[:-1]))
    if pressure is not None and pressure.any():
        airborne |= released & (pressure == 0)
    return bool(not released.all() and airborne.sum() > released.sum() * 2 / 3)
