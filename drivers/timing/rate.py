"""Measures a serial pad's report rate from input that comes in clumps."""

from collections import deque
from statistics import median

# Long enough to tell 100 reports a second from 110 through the 16 ms clumps of a USB adapter.
WINDOW_S = 0.4
# With no documented rate to start from, a rough figure soon is better than none.
FIRST_WINDOW_S, LEAST_EVIDENCE_S = 0.2, 0.05
LONGEST_BURST_S = 0.15  # slow adapters hold bytes for 120 ms; a longer gap is the pad's own silence
# A measurement this much below the slowest, or above the fastest, documented rate is not that rate.
SLOWER, FASTER = 0.8, 1.1
UNKNOWN_RATE_HZ = 100.0
SLOWEST_HZ = 15.0  # under a Summagraphics tablet's slow mode of 20, which `doctor` should still measure


class RateMeter:
    """Times stretches of steady streaming, and settles on the documented rate that is nearest."""

    def __init__(self, documented_hz: tuple[float, ...], line_limit_hz: float) -> None:
        self.hz = documented_hz[0] if documented_hz else UNKNOWN_RATE_HZ
        self.is_a_guess = len(documented_hz) != 1
        self._documented = documented_hz
        self._limit = FASTER * max(documented_hz, default=line_limit_hz)
        self._window: list[tuple[float, int]] = []  # arrival, reports so far
        self._measured: deque[float] = deque(maxlen=15)
        self._scrap_reports, self._scrap_s = 0, 0.0

    def count(self, reports: int, now: float) -> None:
        """Add a burst that carries on the stretch."""
        if self._window and now - self._window[-1][0] > LONGEST_BURST_S:
            self.interrupt()
        total = reports + (self._window[-1][1] if self._window else 0)
        if self._window and now - self._window[-1][0] < 0.001:
            self._window.pop()  # one burst, read in two parts
        self._window.append((now, total))
        if now - self._window[0][0] >= (
            FIRST_WINDOW_S if self.is_a_guess and not self._documented else WINDOW_S
        ):
            if rate := self._window_rate():
                self._measured.append(rate)
                self.hz, self.is_a_guess = self._settled(median(self._measured)), False
            del self._window[:-1]

    def interrupt(self) -> None:
        """The pad may have been silent just now, so no stretch spans this moment."""
        if self.is_a_guess and self._window:
            self._guess_from(
                self._window[-1][1] - self._window[0][1], self._window[-1][0] - self._window[0][0]
            )
        self._window.clear()

    def _guess_from(self, reports: int, seconds: float) -> None:
        """A signature may open with strokes that are each too short to time, but together are not."""
        self._scrap_reports += reports
        self._scrap_s += seconds
        if self._scrap_s > (FIRST_WINDOW_S if self._documented else LEAST_EVIDENCE_S):
            rate = self._scrap_reports / self._scrap_s
            if self._is_possible(rate):
                self.hz = self._settled(rate)

    def is_backlog(self, reports: int) -> bool:
        """More than the pad can send in one burst, so their arrival says nothing of its rate."""
        return reports > self._limit * LONGEST_BURST_S

    def _is_possible(self, rate: float) -> bool:
        return SLOWEST_HZ <= rate <= self._limit

    def _window_rate(self) -> float | None:
        # A median of slopes, so that a few late arrivals count for nothing.
        pairs = zip(self._window, self._window[max(len(self._window) // 2, 1) :], strict=False)
        slopes = [(later - earlier) / (end - start) for (start, earlier), (end, later) in pairs]
        return rate if slopes and self._is_possible(rate := median(slopes)) else None

    def _settled(self, rate: float) -> float:
        if self._documented and rate >= SLOWER * min(self._documented):
            return min(self._documented, key=lambda documented: abs(documented - rate))
        return rate
