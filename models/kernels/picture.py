"""The off-line form of a signature: a grey picture drawn from its signal (section 4.4)."""

import math

import numpy as np
from numpy.typing import NDArray

from penward.models.numeric.jit import compiled
from penward.models.signature import Flags, Floats, Signature

Picture = NDArray[np.uint8]

SIDE = 256
NIB_RADIUS = 1.5  # pixels
_MARGIN = 3


def draw(signature: Signature) -> Picture:
    """The ink, centred and enlarged to fit, on a ground of 0 with row 0 at the top.

    Brightness is pressure, from 1 to 255, and 255 throughout where the pad has none.
    """
    ink = signature.contact
    place = np.array([signature.x[ink], -signature.y[ink]])
    low, high = place.min(axis=1, keepdims=True), place.max(axis=1, keepdims=True)
    scale = (SIDE - 1 - 2 * _MARGIN) / max((high - low).max(), 1e-6)
    columns, rows = (place - (low + high) / 2) * scale + (SIDE - 1) / 2
    pressure = np.ones(len(rows)) if signature.pressure is None else signature.pressure[ink]
    joined = np.diff(np.flatnonzero(ink), prepend=-2) == 1
    return _inked(columns, rows, 1 + 254 * pressure, joined)


@compiled
def _inked(columns: Floats, rows: Floats, levels: Floats, joined: Flags) -> Picture:
    """Stamp the nib at least once a pixel, from each point back to the one that it is joined to."""
    picture = np.zeros((SIDE, SIDE), np.uint8)
    for end in range(len(rows)):
        start = end - 1 if joined[end] else end
        across, down = columns[start] - columns[end], rows[start] - rows[end]
        stamps = int(math.hypot(across, down)) + 1
        for stamp in range(stamps):
            part = stamp / stamps
            x, y = columns[end] + part * across, rows[end] + part * down
            level = round(levels[end] + part * (levels[start] - levels[end]))
            for row in range(math.ceil(y - NIB_RADIUS), int(y + NIB_RADIUS) + 1):
                for column in range(math.ceil(x - NIB_RADIUS), int(x + NIB_RADIUS) + 1):
                    if (column - x) ** 2 + (row - y) ** 2 <= NIB_RADIUS**2:
                        picture[row, column] = max(picture[row, column], level)
    return picture
