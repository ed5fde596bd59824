"""Giving back memory that a long-running process has finished with. Where the C library cannot, it stays."""

import ctypes
import mmap
import re
from pathlib import Path

_libc = ctypes.CDLL(None)

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
# Over all that a usual decision allocates, so that it never waits for fresh pages.
_OWN_MAPPING_BYTES, _SPARE_BYTES = 2**20, 4 * 2**20
# A part of LLVM's library that is as it is in the file. One with relocations has anonymous pages.
_UNCHANGED_COMPILER = re.compile(
    r"^(\w+)-(\w+) r-.p .*(?:libllvmlite|libLLVM).*\n(?:[A-Z].*\n)*?Anonymous: +(\d+) kB", re.MULTILINE
)


def return_large_blocks() -> None:
    """Left alone, glibc keeps freed blocks as large as the largest request, and a heap for each thread."""
    if mallopt := getattr(_libc, "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, _OWN_MAPPING_BYTES)
        mallopt(_M_TRIM_THRESHOLD, _SPARE_BYTES)
        mallopt(_M_ARENA_MAX, 1)


def release_compiler() -> None:
    """Unmap LLVM's code, which is idle once the kernels are loaded. If it is needed, it is read again."""
    for start, end, changed_kb in _UNCHANGED_COMPILER.findall(
        Path("/proc/self/smaps").read_text(errors="replace")
    ):
        if not int(changed_kb):
            address, size = int(start, 16), int(end, 16) - int(start, 16)
            _libc.madvise(ctypes.c_void_p(address), ctypes.c_size_t(size), mmap.MADV_DONTNEED)
    if trim := getattr(_libc, "malloc_trim", None):
        trim(0)
