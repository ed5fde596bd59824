"""Ink that should not be scored, and signatures that should not be enrolled."""

import math

import numpy as np

from penward.models.numeric.jit import compiled
from penward.models.preprocess.outline import outline
from penward.models.signature import Flags, Floats, Signature

# The least of SVC2004's 1,800 signatures spans 21 mm, lasts 0.79 s and has 80 points.
MIN_EXTENT_MM = 3.0
MIN_DURATION_S = 0.25
MIN_INK_POINTS = 10
MAX_SILENCE_S = 0.1

_REST_DRIFT_MM = 1.0  # how far a resting pen creeps before a pad reports it
_TOUCH_SLOP_MM = 4.0  # a touch screen holds back a stroke's first movement until it is this long

MIN_SWEEPS = 9  # a line has 1, a tick 3 and a circle up to 8
_LEAST_SWEEP = 0.1  # of the ink's radius
_LEAST_SWEEP_MM = 0.7


def capture_fault(signature: Signature) -> str | None:
    """Why the customer should sign again: "no ink", "dot", "too short" or "lost samples". None if sound."""
    t, x, y, contact = signature.t, signature.x, signature.y, signature.contact
    points, extent, duration, has_hole = _survey(t, x, y, contact)
    if not points:
        return "no ink"
    if extent < MIN_EXTENT_MM:
        return "dot"
    if has_hole:
        return "lost samples"
    if points < MIN_INK_POINTS or duration < MIN_DURATION_S:
        return "too short"
    return None


def too_simple(signature: Signature) -> bool:
    """Whether anyone could draw it at first sight, as they could a line, a tick, a cross or a circle."""
    return count_sweeps(signature) < MIN_SWEEPS


def count_sweeps(signature: Signature) -> int:
    """How many times the pen sets off in a new direction, along the ink's long axis and across it."""
    line = outline(signature, 256)
    if not line.radius:
        return 0
    level = line.points * np.exp(-0.5j * np.angle((line.points**2).sum()))
    least = max(_LEAST_SWEEP, _LEAST_SWEEP_MM / line.radius)
    return _sweeps(level.real.tolist(), least) + _sweeps(level.imag.tolist(), least)


def _sweeps(values: list[float], least: float) -> int:
    count, heading = 0, 0
    low = high = values[0]
    for value in values:
        low, high = min(low, value), max(high, value)
        turned = (
            1 if heading != 1 and value - low > least else -1 if heading != -1 and high - value > least else 0
        )
        if turned:
            count, heading, low, high = count + 1, turned, value, value
    return count


@compiled
def _survey(t: Floats, x: Floats, y: Floats, contact: Flags) -> tuple[int, float, float, bool]:
    """The points of ink, the sum of the strokes' extents, the duration, and whether a stroke has a hole."""
    steps = np.zeros(len(t) + 1)  # from the sample before, within a stroke
    points, first, last, landing = 0, 0, 0, 0
    extent, reach, least_step = 0.0, 0.0, math.inf
    for index in range(len(t)):
        if not contact[index]:
            continue
        if points and last == index - 1:
            steps[index] = math.sqrt((x[index] - x[last]) ** 2 + (y[index] - y[last]) ** 2)
            least_step = min(least_step, steps[index])
            reach = max(reach, math.sqrt((x[index] - x[landing]) ** 2 + (y[index] - y[landing]) ** 2))
        else:
            extent, reach, landing = extent + reach, 0.0, index
        first, last, points = first if points else index, index, points + 1

    # Many devices say nothing of a resting pen, so silence is a hole only if the pen jumped during it.
    # Browsers also drop points close to the last one, which shows in the least step.
    has_hole = False
    for index in range(first + 1, last + 1):
        if t[index] - t[index - 1] > MAX_SILENCE_S:
            allowed = _REST_DRIFT_MM + 2 * least_step + max(steps[index - 1], steps[index + 1])
            if index == 1 or not contact[index - 2]:
                allowed += _TOUCH_SLOP_MM
            has_hole |= steps[index] > allowed
    return points, extent + reach, t[last] - t[first], has_hole
