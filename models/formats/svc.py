"""The text files of the SVC2004 competition: a point count, then a line for each point of ink."""

import re

import numpy as np

from penward.models.errors import SignatureError
from penward.models.formats.ink import DAMAGED, Ink, assembled, check_point_count

COUNTS_PER_MM = 100
FULL_PRESSURE = 1023
COUNTS_PER_DEGREE = 10

_OPENING = re.compile(r"\s*[0-9]{1,9}[ \t]*(?:[\r\n]\s*(?:-?[0-9]|\Z)|\Z)")


def is_svc(text: str) -> bool:
    return _OPENING.match(text) is not None


def read_svc(text: str) -> Ink:
    """Columns: x, y, milliseconds, button, and in Task 2 azimuth, altitude and pressure."""
    heading, *lines = text.strip().splitlines()
    declared = int(heading)
    check_point_count(declared)
    lines = [line for line in lines if line.strip()]
    if len(lines) != declared or not lines:
        raise SignatureError(f"its first line announces {declared} points but {len(lines)} follow: {DAMAGED}")
    rows = [line.split(maxsplit=7) for line in lines]
    width = len(rows[0])
    for number, row in enumerate(rows, start=1):
        if len(row) != width or width not in (4, 7):
            raise SignatureError(
                f"point {number} does not have the 4 or 7 values of each SVC line: {DAMAGED}"
            )
    try:
        columns = np.array(rows, dtype=np.int64).T.astype(np.float64)
    except (ValueError, OverflowError):
        raise SignatureError("an SVC file holds only whole numbers, and this holds something else") from None
    channels = {
        "t": (columns[2] - columns[2, 0]) / 1000,
        "x": columns[0] / COUNTS_PER_MM,
        "y": columns[1] / COUNTS_PER_MM,
    }
    if width == 7:
        channels["azimuth"] = columns[4] / COUNTS_PER_DEGREE
        channels["altitude"] = columns[5] / COUNTS_PER_DEGREE
        channels["pressure"] = columns[6] / FULL_PRESSURE
    return assembled("svc", channels, starts_stroke=columns[3] % 2 == 0)
