"""Spread independent jobs over every core, with a progress bar on stderr."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

_inherited: Callable[[int], Any]

tqdm.monitor_interval = 0  # its monitor is a thread, and a process that forks should have none


def map_jobs[Job, Result](
    work: Callable[[Job], Result],
    jobs: Sequence[Job],
    *,
    progress: str | None = None,
    workers: int | None = None,
) -> list[Result]:
    """`work` of each job, in order, with one BLAS thread each. `progress` labels the bar, and None hides it.

    Workers are forked, so `work` may be a closure over large data: only its results are copied.
    """
    count = min(workers or usable_cores(), len(jobs) - 1)
    results = _results(lambda index: work(jobs[index]), len(jobs), count)
    with threadpool_limits(1):
        return list(tqdm(results, desc=progress, total=len(jobs), disable=progress is None, mininterval=0.5))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _results[Result](work: Callable[[int], Result], total: int, workers: int) -> Iterator[Result]:
    if workers < 2:
        yield from map(work, range(total))
        return
    # The first job runs here, so that what it imports and compiles is inherited and not repeated.
    yield work(0)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _inherit, (work,))
    try:
        yield from pool.map(_run, range(1, total))
    finally:
        pool.shutdown(cancel_futures=True)


def _inherit(work: Callable[[int], Any]) -> None:
    global _inherited
    _inherited = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threadpool_limits(1)  # again, for the libraries that the first job loaded
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A pool's workers would otherwise wait for ever after the parent is killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(index: int) -> Any:
    return _inherited(index)
