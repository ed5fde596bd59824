"""A copy of the whole store, taken or brought back while the terminal keeps serving."""

import asyncio
import shutil
from contextlib import closing
from pathlib import Path

import msgspec

from penward.edge.store.merging import Fleet, merge
from penward.edge.store.store import Store

SCRATCH_PREFIX = "snapshot-"


class Snapshot(msgspec.Struct):
    """The key that opens a copy, and the copy's length in bytes."""

    key: bytes
    size: int


def write(store: Store, path: Path) -> None:
    """Safe on another thread."""
    with store.database.reader() as connection:
        connection.execute("VACUUM INTO ?", (str(path),))


async def restore(store: Store, fleet: Fleet, path: Path, key: bytes) -> dict[str, int]:
    with closing(Store(path, key)) as backup:
        for _ in merge(backup, store, fleet):
            await asyncio.sleep(0.001)
    store.database.scrub()
    return {"writers": store.writers.count()}


def remove_leftovers(folder: Path) -> None:
    """A copy that a crash left behind would outlive every later erasure."""
    for scratch in folder.glob(SCRATCH_PREFIX + "*"):
        shutil.rmtree(scratch)
