"""Catching up: one terminal walks down another's tree of digests, and fetches the records that differ.

The asker sets the pace, so nothing piles up in a broker. The answerer remembers nothing between questions.
"""

import asyncio
import random
from collections.abc import Awaitable, Callable, Iterator

from penward.edge.fleet.member import BATCH_RECORDS, Member
from penward.edge.fleet.messages import (
    Answer,
    AskChanges,
    AskGroups,
    AskKeys,
    Changes,
    Groups,
    Keys,
    Question,
)

OPEN_QUESTIONS = 4  # enough to keep a distant link busy
MAX_KEYS = 1000  # in one answer, give or take a bucket
CHECKPOINT_EVERY = 64  # records; or the log would grow until one long checkpoint stalled a customer
GAP_S = 0.001  # between batches, to let a customer's request in

Ask = Callable[[Question], Awaitable[Answer]]


class BadAnswerError(Exception):
    """A peer's answer does not fit its question."""


def answer(member: Member, question: Question) -> Answer:
    replica = member.replica
    match question:
        case AskGroups():
            return Groups(replica.tree.of_groups())
        case AskChanges(held):
            return Changes(member.offer(held))
        case AskKeys(group, after, theirs):
            digests: dict[bytes, int] = {}
            for bucket in _differing(replica.tree.of_buckets(group), theirs):
                if bucket > after:
                    digests |= replica.in_bucket(bucket)
                    if len(digests) >= MAX_KEYS:
                        return Keys(digests, bucket)
            return Keys(digests, None)
    raise ValueError(f"{type(question).__name__} is for head office")


async def expecting[Expected: Answer](ask: Ask, question: Question, expected: type[Expected]) -> Expected:
    if not isinstance(answered := await ask(question), expected):
        raise BadAnswerError(f"{type(answered).__name__} is no answer to {type(question).__name__}")
    return answered


class CatchUp:
    """Whatever stops one, all that it has fetched is kept, and the next goes on from there."""

    def __init__(self, member: Member, ask: Ask) -> None:
        self.changed = 0
        self._checkpointed = 0
        self._member = member
        self._replica = member.replica
        self._ask = ask
        self._turn = asyncio.Lock()

    async def run(self) -> None:
        theirs = await expecting(self._ask, AskGroups(), Groups)
        groups = _differing(theirs.digests, self._replica.tree.of_groups())
        # So that a record which cannot be fetched does not always hide the same others.
        random.shuffle(groups)
        waiting = iter(groups)
        async with asyncio.TaskGroup() as askers:
            for _ in range(OPEN_QUESTIONS):
                askers.create_task(self._walk(waiting))

    async def _walk(self, groups: Iterator[int]) -> None:
        for group in groups:
            after: int | None = -1
            while after is not None:
                question = AskKeys(group, after, self._replica.tree.of_buckets(group))
                keys = await expecting(self._ask, question, Keys)
                if keys.more_after is not None and keys.more_after <= after:
                    raise BadAnswerError("the pages of keys do not move on")
                await self.fetch(keys.digests)
                after = keys.more_after

    async def fetch(self, offered: dict[bytes, int]) -> None:
        """Those of the records whose digests differ from this member's."""
        held, count = self._replica.digests(offered), BATCH_RECORDS
        keys = [key for key, digest in offered.items() if held.get(key) != digest]
        while keys:
            question = AskChanges(list(map(self._replica.held, keys[:count])))
            batch = await expecting(self._ask, question, Changes)
            if not batch.changes:
                raise BadAnswerError("a batch is empty")
            await self._store(batch)
            del keys[: len(batch.changes)]
            count = min(2 * len(batch.changes), BATCH_RECORDS)

    async def _store(self, batch: Changes) -> None:
        """One at a time with a gap after each, so that a customer waits behind one batch and not four."""
        async with self._turn:
            self.changed += self._member.receive(batch.changes)
            if self.changed >= self._checkpointed + CHECKPOINT_EVERY:
                self._checkpointed = self.changed
                self._replica.checkpoint()
            await asyncio.sleep(GAP_S)


def _differing(offered: dict[int, int], held: dict[int, int]) -> list[int]:
    return sorted(place for place, digest in offered.items() if digest and held.get(place) != digest)
