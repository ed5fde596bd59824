"""Time, memory and processor use, as Linux reports them."""

import os
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

_SYNCS = 200


def seconds(work: Callable[..., object], *arguments: object, **options: object) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def percentile_ms(times_s: list[float], percent: float) -> float:
    return 1000 * float(np.percentile(times_s, percent))


def disk_syncs_s(folder: Path) -> list[float]:
    """Each decision waits for one of these."""
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:

        def append() -> None:
            file.write(bytes(4096))
            os.fdatasync(file.fileno())

        return [seconds(append) for _ in range(_SYNCS)]


def memory_mb(pid: int, peak: bool = False) -> float:
    """Resident memory, shared libraries included."""
    field = "VmHWM" if peak else "VmRSS"
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def processor_s(pid: int) -> float:
    """So far, over all of the process's threads."""
    return time.clock_gettime(~pid << 3 | 2)  # clock_getcpuclockid, which Python lacks


def processor_percent(pid: int, during: Callable[[], object]) -> float:
    """Of one core."""
    before_s = processor_s(pid)
    elapsed = seconds(during)
    return 100 * (processor_s(pid) - before_s) / elapsed
