"""Ink as smooth strokes whose points are evenly spaced. Time is never read, so speed cannot show."""

import numpy as np
from numpy.typing import NDArray

from penward.models.signature import Flags, Floats

Points = NDArray[np.complex128]  # x + iy

_SPACING_MM = 0.3  # just over the step of a 100 dpi pad
_SMOOTHING_PASSES = 2  # a blur of one spacing, which hides that pad's staircase and keeps small loops open
_STEPS_ACROSS = 400  # for ink over 120 mm across, finer steps would be less than a printer's dot
_MOST_STEPS = 10_000  # three metres of line: a scribble longer than any signature gets coarser steps


def even_strokes(path: Points, contact: Flags) -> list[Points]:
    """The strokes of a path in millimetres. A dot is a stroke of two equal points."""
    if not contact.any():
        return []
    points, starts = path[contact], (contact & ~np.append(False, contact[:-1]))[contact]
    across = max(np.ptp(points.real), np.ptp(points.imag))
    spacing = max(_SPACING_MM, across / _STEPS_ACROSS, _chords(points, starts).sum() / _MOST_STEPS)
    points, starts = _respaced(points, starts, spacing)
    inner = np.flatnonzero(~starts[:-1] & ~starts[1:])
    for _ in range(_SMOOTHING_PASSES):
        points[inner] = (points[inner - 1] + 2 * points[inner] + points[inner + 1]) / 4
    # Smoothing draws points together where the line was shaky, which is where the pen was slow.
    points, starts = _respaced(points, starts, spacing)
    return np.split(points, np.flatnonzero(starts)[1:])


def svg_path(strokes: list[Points], width: float, colour: str) -> str:
    """A path element. Coordinates are rounded to whole numbers, so scale the strokes up first."""
    moves = "".join(
        "M{} {}L".format(*pairs[:2]) + " ".join(map(str, pairs[2:])) for pairs in map(whole, strokes)
    )
    return (
        f'<path fill="none" stroke="{colour}" stroke-width="{width:g}" stroke-linecap="round" '
        f'stroke-linejoin="round" d="{moves}"/>'
    )


def whole(stroke: Points) -> list[int]:
    """x, y, x, y and so on, rounded."""
    numbers: list[int] = np.rint(stroke.view(np.float64)).astype(np.int64).tolist()
    return numbers


def _chords(points: Points, starts: Flags) -> Floats:
    """Each point's distance from the one before in its stroke."""
    return np.where(starts, 0, np.abs(np.diff(points, prepend=0)))


def _respaced(points: Points, starts: Flags, spacing: float) -> tuple[Points, Flags]:
    """All strokes at once, along a cubic, since straight lines would show a fast pen's samples."""
    moved = starts | (_chords(points, starts) > 1e-6)
    points, starts = points[moved], starts[moved]
    before = _chords(points, starts)
    after = np.append(before[1:], 0)
    ahead = np.diff(points, append=0) * (after > 0)
    # The mean of the two headings at a point. It shrinks to nothing at a cusp, which so stays sharp.
    heading = ahead / np.where(after > 0, after, 1)
    tangents = (heading + np.roll(heading, 1)) / np.where((before > 0) & (after > 0), 2, 1)

    along = np.cumsum(before)
    first = np.flatnonzero(starts)
    last = np.append(first[1:], len(points)) - 1
    lengths = along[last] - along[first]
    steps = np.maximum(np.rint(lengths / spacing), 1).astype(np.intp)
    stroke = np.repeat(np.arange(len(first)), steps + 1)
    step = np.arange(len(stroke)) - (np.cumsum(steps + 1) - steps - 1)[stroke]
    places = along[first][stroke] + step * (lengths / steps)[stroke]

    index = np.clip(np.searchsorted(along, places, "right") - 1, first[stroke], last[stroke])
    chord, line = after[index], ahead[index]
    share = (places - along[index]) / np.where(chord > 0, chord, 1)
    leaving, arriving = chord * tangents[index] - line, chord * np.roll(tangents, -1)[index] - line
    bulge = share * (1 - share) * ((1 - share) * leaving - share * arriving)
    return points[index] + share * line + bulge, step == 0
