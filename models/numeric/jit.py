"""The one way that functions are compiled."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

# numba imports scipy's BLAS just to see whether it is there, which costs 20 MB and a fifth of the start.
# Told that it is not, it differs only in running its own `np.convolve` and `np.correlate` as plain loops.
_scipy = sys.modules.setdefault("scipy", None)  # type: ignore[arg-type]
try:
    import numba.np.arraymath
    from numba.core import event
finally:
    if not _scipy:
        del sys.modules["scipy"]

Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math flag but those that assume finite numbers: infinity marks the cells that no path may use.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}


def compiled(function: Function) -> Function:
    """Compile with numba, releasing the GIL, and cache on disk where there is somewhere to write.

    The cache is keyed on the defining file alone, so call only compiled functions of the same file.
    """
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        # A read-only install with no cache folder: slower to start, but it works.
        return cast(Function, numba.njit(**_OPTIONS)(function))


def runs_from_cache(work: Callable[[], object]) -> bool:
    """Do the work, unless it comes to a function that would have to be compiled."""

    class UncachedError(Exception):
        pass

    class Guard(event.Listener):  # type: ignore[misc]
        def on_start(self, _compilation: object) -> None:
            raise UncachedError

        def on_end(self, _compilation: object) -> None:
            pass

    with suppress(UncachedError), event.install_listener("numba:compile", Guard()):
        work()
        return True
    return False
