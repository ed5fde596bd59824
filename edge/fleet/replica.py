"""A member's copy of the fleet's records, as the exchange sees it. A terminal's is in its store."""

import logging
from collections.abc import Iterable, Sequence
from typing import Protocol

from penward.edge.store.digests import Summary
from penward.edge.store.record import Record
from penward.edge.store.records import Change, Entry
from penward.edge.store.store import Store

log = logging.getLogger(__name__)

Held = tuple[bytes, Record, set[bytes]]  # a key, the record that a member has, and the attachments it lacks


class Tree(Protocol):
    def summary(self) -> Summary: ...

    def of_groups(self) -> dict[int, int]: ...

    def of_buckets(self, group: int) -> dict[int, int]: ...


class Replica(Protocol):
    @property
    def tree(self) -> Tree: ...

    def in_bucket(self, bucket: int) -> dict[bytes, int]:
        """Digests, by key."""

    def digests(self, keys: Iterable[bytes]) -> dict[bytes, int]:
        """Of those that it has."""

    def held(self, key: bytes) -> Held: ...

    def offer(self, theirs: Held) -> Change: ...

    def receive(self, changes: Sequence[Change], whole_only: bool) -> int:
        """Merge them, and count the records that changed."""

    def checkpoint(self) -> None: ...


class StoreReplica:
    def __init__(self, store: Store, keeps_all: bool) -> None:
        self.tree = store.writers.digests
        self._store, self._writers, self._tag = store, store.writers, store.vault.tag
        self._keeps_all = keeps_all

    def wants(self, key: bytes) -> bool:
        return self._keeps_all or self._writers.records.has(self._tag(key))

    def in_bucket(self, bucket: int) -> dict[bytes, int]:
        by_tag = self.tree.of_records(bucket).items()
        return {entry.key: digest for tag, digest in by_tag if (entry := self._writers.records.salvage(tag))}

    def digests(self, keys: Iterable[bytes]) -> dict[bytes, int]:
        return {key: digest for key in keys if (digest := self.tree.of_record(key, self._tag(key)))}

    def held(self, key: bytes) -> Held:
        record = self.entry(key).record
        return key, record, record.attachments - self._writers.records.held(self._tag(key))

    def offer(self, theirs: Held) -> Change:
        key, record, they_lack = theirs
        return self._writers.offer(self.entry(key), record, they_lack)

    def receive(self, changes: Sequence[Change], whole_only: bool) -> int:
        if not (wanted := [change for change in changes if self.wants(change.key)]):
            return 0
        conflicts = self._writers.roll.conflict_count()
        with self._store.transaction(durable=False):  # what a power cut takes is fetched again
            changed = sum(self._writers.merge(change, whole_only) for change in wanted)
        if changed and self._writers.roll.conflict_count() > conflicts:
            log.warning(
                "conflict: a name was enrolled separately on two terminals: run `penward fleet status`"
            )
        return changed

    def checkpoint(self) -> None:
        self._store.database.checkpoint()

    def entry(self, key: bytes) -> Entry:
        return self._writers.records.salvage(self._tag(key)) or Entry(key, None, Record())
