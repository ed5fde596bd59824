"""The one way that functions are compiled."""

import hashlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast


@contextmanager
def _scipy_hidden_from_this_thread() -> Iterator[None]:
    thread = threading.get_ident()

    class Finder:
        def find_spec(self, name: str, *_: object) -> None:
            if name == "scipy" and threading.get_ident() == thread:
                raise ModuleNotFoundError(name=name)

    # New lists, as another thread may be part of the way through the old one.
    sys.meta_path = [Finder(), *sys.meta_path]
    try:
        yield
    finally:
        sys.meta_path = [finder for finder in sys.meta_path if not isinstance(finder, Finder)]


# numba imports scipy's BLAS just to see whether it is there, which costs 20 MB and a fifth of the start.
# Told that it is not, it differs only in running its own `np.convolve` and `np.correlate` as plain loops.
with _scipy_hidden_from_this_thread():
    import numba.np.arraymath
    from numba.core import caching, event


# Every fast-math flag but those that assume finite numbers: infinity marks the cells that no path may use.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz", "arcp"}}
_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).digest()


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """numba notices an edit only to the file that defines a function. This adds the files of this folder."""

    def _index_key(self, *parts: object) -> object:
        return super()._index_key(*parts), _SOURCES


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with numba, releasing the GIL, and cache on disk where there is somewhere to write.

    Call only compiled functions of the same file or of this folder, or the cache will outlive their edits.
    """
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # a read-only install with no cache folder: slower to start, but it works
        dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """For part of a hot loop, which only compiled functions call."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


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
