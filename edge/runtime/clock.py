"""Two clocks: running time, which every rule uses, and the date, which is only ever reported."""

import math
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

SYNCHRONISED = Path("/run/systemd/timesync/synchronized")
MAX_DRIFT_S = 2.0
LONGEST_POLL_S = 2100  # systemd-timesyncd synchronises at least this often while it has a server


class RunningClock(NamedTuple):
    """Seconds that the machine has been on, summed over every boot since the store was made.

    It never runs back and never outruns real time, whatever is done to the date or the power.
    """

    boot: str
    at_boot: float

    @classmethod
    def resume(cls, boot: str, at_boot: float, last_seen: float) -> RunningClock:
        this_boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        clock = cls(boot, at_boot)
        return clock if this_boot == boot and clock.now() >= last_seen else cls(this_boot, last_seen)

    def now(self) -> float:
        return self.at_boot + time.clock_gettime(time.CLOCK_BOOTTIME)


class WallClock:
    """The date is trusted once the time service has set it in this boot, and until it jumps."""

    def __init__(self, flag: Path = SYNCHRONISED) -> None:
        self._flag = flag
        self._synchronised_at = 0.0
        self._offset = math.inf

    def stamp(self) -> str:
        return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def trusted(self) -> bool:
        try:
            synchronised_at = self._flag.stat().st_mtime
        except OSError:
            return False
        now = time.time()
        offset = now - time.clock_gettime(time.CLOCK_BOOTTIME)
        if synchronised_at != self._synchronised_at:
            # An older one was not watched from its start, so the date may have jumped since.
            fresh = -MAX_DRIFT_S <= now - synchronised_at <= LONGEST_POLL_S
            self._synchronised_at, self._offset = synchronised_at, offset if fresh else math.inf
        return abs(offset - self._offset) <= MAX_DRIFT_S
