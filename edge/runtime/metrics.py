"""Counters since the daemon started, and the latency of recent decisions."""

import time
from collections import Counter, deque
from typing import Any

RECENT_DECISIONS = 1000


class Metrics:
    def __init__(self) -> None:
        self.errors: Counter[str] = Counter()
        self._outcomes = Counter(accept=0, reject=0, retry=0)
        self._latencies_s: deque[float] = deque(maxlen=RECENT_DECISIONS)
        self._started = time.monotonic()

    def count_decision(self, outcome: str, latency_s: float) -> None:
        self._outcomes[outcome] += 1
        self._latencies_s.append(latency_s)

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
