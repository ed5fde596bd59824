"""Counters since the daemon started, and the latency of recent decisions."""

import math
import time
from bisect import bisect_left
from collections import Counter, deque
from itertools import accumulate
from typing import Any

RECENT_DECISIONS = 1000
# From a desktop's usual decision to the longest signature on a small board.
LATENCY_BOUNDS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, math.inf)


class Metrics:
    def __init__(self) -> None:
        self.errors: Counter[str] = Counter()
        self.total_latency_s = 0.0
        self._in_bucket = [0] * len(LATENCY_BOUNDS_S)
        self._outcomes = Counter(accept=0, reject=0, retry=0)
        self._latencies_s: deque[float] = deque(maxlen=RECENT_DECISIONS)
        self._started = time.monotonic()

    def count_decision(self, outcome: str, latency_s: float) -> None:
        self._outcomes[outcome] += 1
        self._latencies_s.append(latency_s)
        self._in_bucket[bisect_left(LATENCY_BOUNDS_S, latency_s)] += 1
        self.total_latency_s += latency_s

    def decisions_within(self) -> list[tuple[float, int]]:
        """Each bound, and how many decisions took no longer than it."""
        return list(zip(LATENCY_BOUNDS_S, accumulate(self._in_bucket), strict=True))

    def describe(self) -> dict[str, Any]:
        ordered = sorted(self._latencies_s)
        return {
            "uptime_s": round(time.monotonic() - self._started),
            "decisions": dict(self._outcomes),
            "errors": dict(self.errors),
            "latency_ms": {
                f"p{percent}": round(1000 * ordered[len(ordered) * percent // 100], 2) if ordered else None
                for percent in (50, 95, 99)
            },
        }
