"""Times in files: their unit where none is stated, and the clocks that cannot serve."""

import re
from collections.abc import Sequence

import numpy as np

from penward.models.errors import SignatureError
from penward.models.signature import MAX_DURATION_S, Flags, Floats

_SLOWEST_STEP_S = 0.5  # pens report 2 to 2,000 points a second, a range in which only one unit can fit
_BUNCH_POINTS = 16  # a device's buffer may deliver this many points with almost the same time
_BUNCH_STEP_S = 0.0025  # and so close together
_LIFT_STEPS = 2.5  # one lost sample leaves a gap of 2 steps, and is no pen lift
_COARSE_STEP_S = 0.095  # a clock in tenths of a second gives a whole letter one time
_FEWEST_REPEATS = 8  # fewer repeated times may be a mere dot
_TIME_OF_DAY = re.compile(r"(?<![0-9])(?:([0-9]{1,2}):)?([0-9]{1,2}):([0-9]{2}(?:[.,][0-9]+)?)")
_HALF_DAY_S = 12 * 3600


def inferred_seconds(times: Floats) -> Floats:
    """Times of no stated unit, in the one that gives a pen's rate."""
    elapsed: Floats = times - times[0]
    if 1e12 < times[0] < 1e13 and elapsed[-1] < 1000 * MAX_DURATION_S:  # milliseconds since 1970
        return elapsed / 1000
    # Steps are averaged over a bunch, and the median of those ignores pauses.
    span = min(max(len(times) // 4, 1), _BUNCH_POINTS)
    step = _median(times[span:] - times[:-span]) / span or elapsed[-1] / len(times)
    if not step > 0:
        return times
    for per_second in (1, 1e3, 1e6, 1e9):
        if _SLOWEST_STEP_S / 1000 <= step / per_second < _SLOWEST_STEP_S:
            return times if per_second == 1 else elapsed / per_second
    raise SignatureError(f"t rises by {step:g} a point, in no clear unit: give seconds or milliseconds")


def clock_seconds(stamps: Sequence[str]) -> Floats | None:
    """From times of day, or None for other text. Dates are ignored, so their spelling does not matter."""
    if not _TIME_OF_DAY.search(stamps[0]):
        return None
    seconds = [
        3600 * int(at[1] or 0) + 60 * int(at[2]) + float(at[3].replace(",", ".")) if at else np.nan
        for at in map(_TIME_OF_DAY.search, stamps)
    ]
    return np.unwrap(seconds, period=_HALF_DAY_S)  # across midnight, or 12:59 to 1:00


def after_gaps(seconds: Floats) -> Flags:
    """The points that follow a silence long enough to be a pen lift."""
    steps = np.diff(seconds, prepend=seconds[0])
    # Steps inside a bunch are left out, unless nearly all are so short: then the pen is just fast.
    shortest = min(_BUNCH_STEP_S, np.sort(steps)[len(steps) * 19 // 20] / 2)
    return steps > _LIFT_STEPS * _median(steps[steps > shortest])


def is_stopped(seconds: Floats) -> bool:
    """Whether every point has the same time, as from a writer that fills an unused channel."""
    return len(seconds) > _FEWEST_REPEATS and seconds[0] == seconds[-1] and not np.ptp(seconds)


def check_clock(seconds: Floats, starts_stroke: Flags | None) -> None:
    """Refuse times that would have every genuine signature rejected."""
    repeats = np.count_nonzero(seconds[1:] == seconds[:-1])
    if repeats >= max(_FEWEST_REPEATS, len(seconds) / 2):
        steps = np.diff(seconds)
        if (tick := _median(steps[steps > 0])) > _COARSE_STEP_S:
            cut = "are cut to whole seconds" if tick == 1 else f"move in steps of {tick:.3g} s"
            raise SignatureError(
                f"the times {cut}, too coarse to show how the pen moved: export the time of each point "
                "to the millisecond. A spreadsheet may have rounded them"
            )
    if starts_stroke is not None:
        back = starts_stroke[1:] & (seconds[1:] == seconds[0]) & (seconds[:-1] > seconds[0] + _COARSE_STEP_S)
        if back.any():
            raise SignatureError("the times start again in each stroke: export them from one clock")


def _median(values: Floats) -> float:
    """Not `np.median`, which is slow to load."""
    return float(np.sort(values)[(len(values) - 1) // 2]) if len(values) else 0.0
