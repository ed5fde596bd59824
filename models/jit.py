"""The one way that functions are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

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
