"""Sample times for USB reports that carry none."""

import math

# The host polls every few milliseconds, so a pen that samples evenly arrives unevenly.
# Recordings show intervals of 1 to 9 ms on a pen that averages 5. A larger error than this is a real pause.
LARGEST_JITTER_S = 0.015
PULL_TO_ARRIVAL = 0.3  # averages the jitter of about three reports, with little lag
PERIOD_SMOOTHING = 0.05  # the period is the mean of about the last twenty intervals
LONGEST_PERIOD_S = 0.04  # no pen reports less often, so a longer interval is a pause
FIRST_PERIOD_S = 0.005  # the usual 200 reports a second, until one interval has been seen


class ArrivalClock:
    """Arrival times with the jitter smoothed out. Reports that queued up are spread back over their wait."""

    def __init__(self) -> None:
        self._period = FIRST_PERIOD_S
        self._intervals = 0
        self._arrived = self._t = -math.inf

    def times(self, reports: int, now: float) -> list[float]:
        if not reports:
            return []
        interval = max(now - self._arrived, 0.0) / reports
        self._arrived = now
        spacing = min(self._period, interval)
        if reports == 1 and interval < LONGEST_PERIOD_S:
            self._intervals += 1
            self._period += (interval - self._period) * max(1 / self._intervals, PERIOD_SMOOTHING)
        return [self._smoothed(now - waited * spacing) for waited in reversed(range(reports))]

    def _smoothed(self, arrival: float) -> float:
        error = arrival - self._t - self._period
        smooth = arrival - (1 - PULL_TO_ARRIVAL) * error if abs(error) < LARGEST_JITTER_S else arrival
        self._t = max(self._t, smooth)
        return self._t
