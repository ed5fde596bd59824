"""A copy of the whole store, taken or brought back while the terminal keeps serving."""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from penward.edge.protocol.errors import Mistake, Refusal
from penward.edge.store.damage import Salvage, check
from penward.edge.store.folder import remove_files, write_private
from penward.edge.store.merging import Fleet, merge
from penward.edge.store.store import DAMAGED_PREFIX, STORE_FILE, Store

_SCRATCH_PREFIX = "snapshot-"


class Snapshot(msgspec.Struct):
    """The key that opens a copy, and the copy's length in bytes."""

    key: bytes
    size: int


class Restoring(Snapshot):
    keep_models: bool = False


def write(store: Store, path: Path) -> None:
    """Safe on another thread."""
    with store.database.reader() as connection:
        connection.execute("VACUUM INTO ?", (str(path),))


async def restore(
    store: Store, fleet: Fleet, path: Path, key: bytes, keep_models: bool = False
) -> dict[str, int]:
    """`complete` is false if damaged records in the copy were left out."""
    await check(store)
    salvage = Salvage()
    try:
        with closing(Store(path, key)) as backup:
            for _ in merge(backup, store, fleet, salvage, keep_models):
                await asyncio.sleep(0.001)
    except Refusal as refusal:
        if refusal.code not in ("store_damaged", "store_key"):
            raise
        raise Mistake("bad_backup", "the store in this backup is damaged", "use an earlier backup") from None
    store.database.scrub()
    return {"writers": store.writers.count(), "complete": salvage.damage is None}


def set_aside(folder: Path) -> Path:
    """Move a damaged store out of the way. The caller holds the folder's lock."""
    aside = folder / f"{DAMAGED_PREFIX}{secrets.token_hex(4)}.db"
    for path in sorted(folder.glob(STORE_FILE + "*")):
        path.rename(folder / path.name.replace(STORE_FILE, aside.name))
    return aside


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """An empty private file for a copy."""
    path = folder / f"{_SCRATCH_PREFIX}{secrets.token_hex(8)}.db"
    try:
        write_private(path, b"")
        yield path
    finally:
        remove_files(folder, path.name)


def remove_leftovers(folder: Path) -> None:
    """A copy that a crash left behind would outlive every later erasure."""
    remove_files(folder, _SCRATCH_PREFIX)
