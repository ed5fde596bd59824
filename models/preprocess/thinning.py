"""Ink that a browser has thinned: recognise it, and thin other ink to match.

signature_pad by default records a point every 16 ms at most, and none within 5 pixels of the last. That
removes the slow, small movements, so thinned ink and a pad's ink differ even when one hand wrote both.
"""

import math

import numpy as np
from numpy.typing import NDArray

from penward.models.numeric.jit import compiled
from penward.models.signature import Flags, Floats, Signature

USUAL_GAP_MM = 5 * 25.4 / 96  # 5 CSS pixels

_FRAME_S = 1 / 60
_LEAST_GAP_MM = 0.55  # over two steps of a 100 dpi pad, which may also keep silent while the pen rests
_STRAY_STEPS = (
    0.03  # the share that may be shorter than the gap, as some libraries always keep a stroke's end
)
_LATE = 1.6  # frames: a step that takes longer spans a dropped point, even on a clock that jitters
_SKIPPED_FRAMES = 0.05  # the least share of steps that span a dropped point; a steady clock has none


def thinning_gap(signature: Signature) -> float:
    """The distance in mm within which points were dropped, or 0 for ink that is not thinned."""
    return _gap(signature.t, signature.x, signature.y, signature.contact)


def thinned(signature: Signature, gap_mm: float = USUAL_GAP_MM) -> Signature:
    """As a browser would have recorded it. Ink that is thinned already is left as it is."""
    if thinning_gap(signature):
        return signature
    places, contact = _kept(signature.t, signature.x, signature.y, signature.contact, gap_mm)
    samples = np.arange(len(signature))
    channels = {name: np.interp(places, samples, values) for name, values in signature.channels.items()}
    return Signature(**{**channels, "contact": contact})


@compiled
def _gap(t: Floats, x: Floats, y: Floats, contact: Flags) -> float:
    steps, waits, count, short = np.empty(len(t)), np.empty(len(t)), 0, 0
    for at in range(1, len(t)):
        if contact[at] and contact[at - 1]:
            steps[count] = math.sqrt((x[at] - x[at - 1]) ** 2 + (y[at] - y[at - 1]) ** 2)
            waits[count] = t[at] - t[at - 1]
            short += steps[count] < _LEAST_GAP_MM
            count += 1
    stray = int(_STRAY_STEPS * count)
    if not count or short > stray:
        return 0.0
    frame = max(np.sort(waits[:count])[count // 4], _FRAME_S / 2)
    if (waits[:count] > _LATE * frame).sum() < _SKIPPED_FRAMES * count:
        return 0.0
    return float(np.sort(steps[:count])[stray])


@compiled
def _kept(t: Floats, x: Floats, y: Floats, contact: Flags, gap: float) -> tuple[Floats, NDArray[np.bool_]]:
    """Where the kept points lie, as fractional indices of the samples, and whether each has contact."""
    places = np.empty(len(t) + int((t[-1] - t[0]) / _FRAME_S) + 1)
    touches = np.ones(len(places), np.bool_)
    count, frame, last_x, last_y = 0, 0.0, 0.0, 0.0
    for at in range(len(t)):
        continuing = at > 0 and contact[at - 1]
        if contact[at] != continuing:  # a landing or a lift
            places[count], touches[count] = at, contact[at]
            count, frame, last_x, last_y = count + 1, t[at] + _FRAME_S, x[at], y[at]
        while contact[at] and continuing and frame < t[at]:
            back = (t[at] - frame) / (t[at] - t[at - 1])
            now_x, now_y = x[at] - back * (x[at] - x[at - 1]), y[at] - back * (y[at] - y[at - 1])
            if (now_x - last_x) ** 2 + (now_y - last_y) ** 2 > gap**2:
                places[count] = at - back
                count, last_x, last_y = count + 1, now_x, now_y
            frame += _FRAME_S
    return places[:count], touches[:count]
