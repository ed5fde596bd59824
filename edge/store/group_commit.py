"""Decisions that are ready in the same turn of the event loop share one transaction, and one disk sync.

Nothing is written until the whole group is, so no reader can see a decision before it is durable.
"""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

from penward.edge.store.database import Database

MOST_IN_A_GROUP = 16  # the first waits while the rest are scored, and by now the sync's share is small


class _Waiting(NamedTuple):
    tag: bytes
    write: Callable[[], Any]
    committed: asyncio.Future[Any]


class GroupCommit:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: list[_Waiting] = []

    async def commit[Result](self, tag: bytes, write: Callable[[], Result], at_once: bool = False) -> Result:
        """What `write` gives, once it is durable. It may be rolled back and called again."""
        loop = asyncio.get_running_loop()
        committed: asyncio.Future[Result] = loop.create_future()
        self._waiting.append(_Waiting(tag, write, committed))
        if at_once or len(self._waiting) >= MOST_IN_A_GROUP:
            self._flush()
        elif len(self._waiting) == 1:
            loop.call_soon(self._flush)
        return await committed

    def settle(self, tag: bytes) -> None:
        """Commit now if anything about this writer waits, so that the caller reads their latest record."""
        if any(each.tag == tag for each in self._waiting):
            self._flush()

    def _flush(self) -> None:
        group, self._waiting = [each for each in self._waiting if not each.committed.cancelled()], []
        if group:
            self._commit(group)

    def _commit(self, group: list[_Waiting]) -> None:
        results: list[Any] = []
        try:
            with self._database.transaction():
                results.extend(each.write() for each in group)
        except Exception as error:
            # One that cannot be written must not fail the rest. A commit that failed is never tried again.
            separately = len(results) < len(group) > 1
            for each in group:
                if separately:
                    self._commit([each])
                else:
                    each.committed.set_exception(error)
        else:
            for each, result in zip(group, results, strict=True):
                each.committed.set_result(result)
