"""Sample times from a pad's own 16-bit time counter."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

from penward.drivers.timing.rate import LONGEST_BURST_S, WINDOW_S

WRAP = 65_536
# How far the counter may stray from the host's clock before it is set to it again.
SLACK_BETWEEN_STROKES_S, SLACK_IN_A_STROKE_S = 0.1, 0.5
UNIT_TOLERANCE = 0.2  # more than a busy host can mismeasure, and far less than any other unit would differ


class CounterClock:
    """The counter's unit has not been confirmed on a real pad, so it is checked against the host's clock."""

    def __init__(self, unit_s: float) -> None:
        self._unit_s = self._last_measured_s = unit_s
        self._count = 0
        self._t = self._arrived = self._stretch_start = -math.inf
        self._stretch_ticks = 0

    def times(self, counts: Sequence[int], now: float, *, in_a_stroke: bool) -> list[float]:
        """The times of the reports that were waiting at `now`."""
        if not counts:
            return []
        ticks = list(
            accumulate((later - earlier) % WRAP for earlier, later in pairwise([self._count, *counts]))
        )
        self._check_unit(ticks[-1], now)
        start, length = self._t, ticks[-1] * self._unit_s
        if abs(start + length - now) > (SLACK_IN_A_STROKE_S if in_a_stroke else SLACK_BETWEEN_STROKES_S):
            start = now - length
        times = [max(start + tick * self._unit_s, self._t) for tick in ticks]
        self._count, self._t = counts[-1], times[-1]
        return times

    def _check_unit(self, ticks: int, now: float) -> None:
        streaming = now - self._arrived < LONGEST_BURST_S
        self._arrived = now
        self._stretch_ticks += ticks
        if streaming and now - self._stretch_start < WINDOW_S:
            return
        if streaming and self._stretch_ticks:
            measured = (now - self._stretch_start) / self._stretch_ticks
            confirmed = math.isclose(measured, self._last_measured_s, rel_tol=UNIT_TOLERANCE / 2)
            if confirmed and not math.isclose(measured, self._unit_s, rel_tol=UNIT_TOLERANCE):
                self._unit_s = (measured + self._last_measured_s) / 2
            self._last_measured_s = measured
        self._stretch_start, self._stretch_ticks = now, 0
