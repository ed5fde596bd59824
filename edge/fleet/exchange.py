"""Catching up: one terminal walks down another's tree of digests, and fetches the records that differ.

The asker sets the pace, so nothing piles up in a broker. The answerer remembers nothing between questions.
"""

import asyncio
import random
from collections.abc import Awaitable, Callable, Iterator

from penward.edge.fleet.messages import (
    Answer,
    AskGroups,
    AskKeys,
    AskUpdates,
    Groups,
    Keys,
    Question,
    Updates,
)
from penward.edge.fleet.replica import BATCH_RECORDS, GAP_S, Replica

OPEN_QUESTIONS = 4  # enough to keep a distant link busy
MAX_KEYS = 1000  # in one answer, give or take a bucket
CHECKPOINT_EVERY = 64  # records; or the log would grow until one long checkpoint stalled a customer

Ask = Callable[[Question], Awaitable[Answer]]


def answer(replica: Replica, question: Question) -> Answer:
    match question:
        case AskGroups():
            return Groups(replica.table.group_digests())
        case AskUpdates(held):
            return Updates(replica.offer(held))
        case AskKeys(group, after, theirs):
            digests: dict[bytes, int] = {}
            for bucket in _differing(replica.table.bucket_digests(group), theirs):
                if bucket > after:
                    digests |= replica.table.record_digests(bucket)
                    if len(digests) >= MAX_KEYS:
                        return Keys(digests, bucket)
            return Keys(digests, None)


class CatchUp:
    """Whatever stops one, all that it has fetched is kept, and the next goes on from there."""

    def __init__(self, replica: Replica, ask: Ask) -> None:
        self.changed = 0
        self._checkpointed = 0
        self._replica = replica
        self._ask = ask
        self._turn = asyncio.Lock()

    async def run(self) -> None:
        theirs = await self._ask(AskGroups())
        assert isinstance(theirs, Groups)
        groups = _differing(theirs.digests, self._replica.table.group_digests())
        random.shuffle(
            groups
        )  # so that a record which cannot be fetched does not always hide the same others
        waiting = iter(groups)
        async with asyncio.TaskGroup() as askers:
            for _ in range(OPEN_QUESTIONS):
                askers.create_task(self._walk(waiting))

    async def _walk(self, groups: Iterator[int]) -> None:
        table = self._replica.table
        for group in groups:
            after: int | None = -1
            while after is not None:
                keys = await self._ask(AskKeys(group, after, table.bucket_digests(group)))
                assert isinstance(keys, Keys)
                await self._fetch(
                    [key for key, digest in keys.digests.items() if table.digest(key) != digest]
                )
                after = keys.more_after

    async def _fetch(self, keys: list[bytes]) -> None:
        count = BATCH_RECORDS
        while keys:
            held = [(key, self._replica.table.get(key).record) for key in keys[:count]]
            batch = await self._ask(AskUpdates(held))
            assert isinstance(batch, Updates)
            await self._store(batch)
            del keys[: len(batch.updates)]
            count = min(2 * len(batch.updates), BATCH_RECORDS)

    async def _store(self, batch: Updates) -> None:
        """One at a time with a gap after each, so that a customer waits behind one batch and not four."""
        async with self._turn:
            self.changed += self._replica.receive(batch.updates)
            if self.changed >= self._checkpointed + CHECKPOINT_EVERY:
                self._checkpointed = self.changed
                self._replica.store.database.checkpoint()
            await asyncio.sleep(GAP_S)


def _differing(offered: dict[int, int], held: dict[int, int]) -> list[int]:
    return sorted(place for place, digest in offered.items() if held.get(place) != digest)
