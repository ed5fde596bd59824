"""Ink that should not be scored, and signatures that should not be enrolled."""

import cmath
import math

import numpy as np

from penward.models.numeric.jit import compiled
from penward.models.preprocess.outline import Points, outline
from penward.models.signature import Flags, Floats, Signature

# Each is a third or less of the smallest of SVC2004's 1,800 signatures: 21 mm, 0.79 s and 80 points.
MIN_EXTENT_MM = 3.0
MIN_DURATION_S = 0.25
MIN_INK_POINTS = 10
MAX_SILENCE_S = 0.1  # about one movement of the hand, which interpolation cannot restore

_REST_DRIFT_MM = 1.0  # how far a resting pen creeps before a pad reports it
_TOUCH_SLOP_MM = 4.0  # a touch screen holds back a stroke's first movement until it is this long

# A sweep is a run of the pen in one direction, along the ink's long axis or across it.
MIN_SWEEPS = 9  # a line has 1, a tick 3, a circle up to 8, and SVC2004's plainest signature 12
_LEAST_SWEEP_MM = 0.7  # more than a hand's tremor and a pad's rounding
# Shares of the ink's radius. Verifying counts smaller sweeps than enrolment does, so that a flat signature
# that only just enrolled is not sent back on a day when it is flatter.
_LEAST_ENROLLED_SWEEP = 0.1
_LEAST_VERIFIED_SWEEP = 0.04
_OUTLINE_POINTS = 256  # about four for each sweep of the busiest signatures


def capture_fault(signature: Signature) -> str | None:
    """Why the customer should sign again, or None if the ink can be scored.

    The reasons are "no ink", "dot", "lost samples", "too short" and "too simple".
    """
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
    if count_sweeps(signature, _LEAST_VERIFIED_SWEEP) < MIN_SWEEPS:
        return "too simple"
    return None


def too_simple(signature: Signature) -> bool:
    """Whether it is too plain to enrol: anyone could draw it, like a line, a tick, a cross or a circle."""
    return count_sweeps(signature) < MIN_SWEEPS


def count_sweeps(signature: Signature, least_share: float = _LEAST_ENROLLED_SWEEP) -> int:
    """How many times the pen sets off in a new direction, for at least this share of the ink's radius."""
    line = outline(signature, _OUTLINE_POINTS)
    return _sweeps(line.points, max(least_share, _LEAST_SWEEP_MM / line.radius)) if line.radius else 0


@compiled
def _sweeps(points: Points, least: float) -> int:
    moment = (points * points).sum()
    long_axis = cmath.exp(0.5j * cmath.phase(moment))
    count = 0
    for axis in (long_axis, 1j * long_axis):
        heading = 0
        low = high = (points[0] * axis.conjugate()).real
        for point in points:
            value = (point * axis.conjugate()).real
            low, high = min(low, value), max(high, value)
            if heading != 1 and value - low > least:
                count, heading, low, high = count + 1, 1, value, value
            elif heading != -1 and high - value > least:
                count, heading, low, high = count + 1, -1, value, value
    return count


@compiled
def _survey(t: Floats, x: Floats, y: Floats, contact: Flags) -> tuple[int, float, float, bool]:
    """The points of ink, the sum of the strokes' extents, the duration, and whether a stroke has a hole."""
    steps = np.zeros(len(t) + 1)  # from the sample before, within a stroke
    points, first, last, landing = 0, 0, 0, 0
    extent, span, least_step = 0.0, 0.0, math.inf
    for index in range(len(t)):
        if not contact[index]:
            continue
        if points and last == index - 1:
            steps[index] = math.sqrt((x[index] - x[last]) ** 2 + (y[index] - y[last]) ** 2)
            least_step = min(least_step, steps[index])
            span = max(span, math.sqrt((x[index] - x[landing]) ** 2 + (y[index] - y[landing]) ** 2))
        else:
            extent, span, landing = extent + span, 0.0, index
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
    return points, extent + span, t[last] - t[first], has_hole
