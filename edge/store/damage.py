"""Finding damage in a store, and reading around it."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from penward.edge.protocol.errors import Refusal
from penward.edge.store.store import Store

# Rows that begin with their position, from after a position and up to a limit.
Row = TypeVar("Row", bound=tuple[int, *tuple[object, ...]])
Read = Callable[[int, int], Sequence[Row]]

_PAGE = 200
_LONGEST_HOLE = 10_000  # rows in a run that cannot be read, after which the rest of a table is given up


async def check(store: Store) -> None:
    """Refuse if a page or a lasting record is damaged. SQLite alone cannot see a flipped bit in a row."""
    await asyncio.to_thread(store.database.check)
    reading = Salvage()
    store.writers.erasures()
    for writers in reading.pages(store.writers.page):
        for listed in writers:
            if writer := store.writers.find(listed.name):  # they may have been erased since the last pause
                store.writers.enrolment(writer)
                store.traces.sketches(writer)
            await asyncio.sleep(0)
    for _ in reading.pages(store.decisions.page):
        await asyncio.sleep(0)
    if reading.damage:
        raise reading.damage


class Salvage:
    """Reads what can be read, and remembers the last damage that it passed over."""

    def __init__(self) -> None:
        self.damage: Refusal | None = None

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            if refusal.code != "store_damaged":
                raise
            self.damage = refusal

    def pages(self, read: Read[Row]) -> Iterator[Sequence[Row]]:
        after = hole = 0
        while hole < _LONGEST_HOLE:
            rows = self._page(read, after + hole)
            if rows is None:
                hole += 1
            elif rows:
                yield rows
                after, hole = rows[-1][0], 0
            else:
                return

    def _page(self, read: Read[Row], after: int) -> Sequence[Row] | None:
        for limit in (_PAGE, 1):
            with self.attempt():
                return read(after, limit)
        return None
