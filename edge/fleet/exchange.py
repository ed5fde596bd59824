"""Catching up: one terminal walks down another's tree of digests, and fetches the records that differ.

The asker sets the pace, so nothing piles up in a broker. The answerer remembers nothing between questions.
"""

import asyncio
import random
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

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
Expected = TypeVar("Expected", Groups, Keys, Changes)


class BadAnswerError(Exception):
    """A peer's answer does not fit its question."""


def answer(member: Member, question: Question) -> Answer:
    writers = member.store.writers
    match question:
        case AskGroups():
            return Groups(writers.digests.of_groups())
        case AskChanges(held):
            return Changes(member.offer(held))
        case AskKeys(group, after, theirs):
            digests: dict[bytes, int] = {}
            for bucket in _differing(writers.digests.of_buckets(group), theirs):
                if bucket > after:
                    for tag, digest in writers.digests.of_records(bucket).items():
                        if entry := writers.records.salvage(tag):
                            digests[entry.key] = digest
                    if len(digests) >= MAX_KEYS:
                        return Keys(digests, bucket)
            return Keys(digests, None)


class CatchUp:
    """Whatever stops one, all that it has fetched is kept, and the next goes on from there."""

    def __init__(self, member: Member, ask: Ask) -> None:
        self.changed = 0
        self._checkpointed = 0
        self._member = member
        self._digests = member.store.writers.digests
        self._ask_anything = ask
        self._turn = asyncio.Lock()

    async def run(self) -> None:
        groups = _differing((await self._ask(AskGroups(), Groups)).digests, self._digests.of_groups())
        random.shuffle(
            groups
        )  # so that a record which cannot be fetched does not always hide the same others
        waiting = iter(groups)
        async with asyncio.TaskGroup() as askers:
            for _ in range(OPEN_QUESTIONS):
                askers.create_task(self._walk(waiting))

    async def _ask(self, question: Question, expected: type[Expected]) -> Expected:
        if not isinstance(answered := await self._ask_anything(question), expected):
            raise BadAnswerError(f"{type(answered).__name__} is no answer to {type(question).__name__}")
        return answered

    async def _walk(self, groups: Iterator[int]) -> None:
        tag = self._member.store.vault.tag
        for group in groups:
            after: int | None = -1
            while after is not None:
                keys = await self._ask(AskKeys(group, after, self._digests.of_buckets(group)), Keys)
                if keys.more_after is not None and keys.more_after <= after:
                    raise BadAnswerError("the pages of keys do not move on")
                offered = keys.digests.items()
                await self._fetch(
                    [key for key, digest in offered if self._digests.of_record(key, tag(key)) != digest]
                )
                after = keys.more_after

    async def _fetch(self, keys: list[bytes]) -> None:
        count = BATCH_RECORDS
        while keys:
            batch = await self._ask(AskChanges(list(map(self._member.held, keys[:count]))), Changes)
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
                self._member.store.database.checkpoint()
            await asyncio.sleep(GAP_S)


def _differing(offered: dict[int, int], held: dict[int, int]) -> list[int]:
    return sorted(place for place, digest in offered.items() if held.get(place) != digest)
