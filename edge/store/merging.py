"""Restoring: a backup's store is merged into the live one, which loses nothing and keeps its erasures."""

from collections.abc import Callable, Iterator
from typing import Protocol

from penward.edge.store.damage import Salvage
from penward.edge.store.lockout import Lockout
from penward.edge.store.store import FLEET_SECRET, Store
from penward.edge.store.writers import Writer, name_hash


class Fleet(Protocol):
    """A writer that a fleet shares is restored by its rules, which never go back to an older model."""

    def restoring(self, backup: Store, is_erased: Callable[[str], bool]) -> Iterator[None]: ...
    def knows(self, name: str) -> bool: ...
    def adopt(self, name: str) -> object: ...


def merge(backup: Store, live: Store, fleet: Fleet, salvage: Salvage, keep_models: bool) -> Iterator[None]:
    """Yields between commits, so that the terminal keeps serving. If cut off, it can be run again.

    A writer in both stores gets the backup's model, unless `keep_models` is set.
    """
    known_erasures: dict[bytes, bytes] = {}
    with salvage.attempt():
        known_erasures = backup.writers.erasures()

    def erased_since() -> set[bytes]:
        # An erasure that the backup knows of came before it, so that name has been enrolled again.
        return {name for key, name in live.writers.erasures().items() if key not in known_erasures}

    erased, erasure_count = erased_since(), -1
    with salvage.attempt():
        yield from fleet.restoring(backup, lambda name: name_hash(name) in erased)

    with live.transaction():
        for purpose, secret in backup.secrets().items():
            if purpose != FLEET_SECRET:
                live.put_secret(purpose, secret)
        live.decisions.begin_epoch(backup.decisions.epochs())
        for erasure_id, hashed_name in known_erasures.items():
            live.writers.add_erasure(erasure_id, hashed_name)
    live.load_signing_key()

    def batch_boundary() -> Iterator[None]:
        nonlocal erased, erasure_count
        yield
        if erasure_count != (erasure_count := live.writers.erasure_count()):
            erased = erased_since()

    for writers in salvage.pages(backup.writers.page):
        yield from batch_boundary()
        with live.transaction():
            for writer in writers:
                if name_hash(writer.name) in erased:
                    continue
                with salvage.attempt():
                    if not (fleet.knows(writer.name) or (keep_models and live.writers.find(writer.name))):
                        _merge_writer(writer, backup, live)
                        fleet.adopt(writer.name)
                    _merge_sketches(writer, backup, live)

    for entries in salvage.pages(backup.decisions.page):
        yield from batch_boundary()
        with live.transaction():
            for entry in entries:
                decision = entry.decision
                name = decision.writer
                owner = live.writers.find(name) if name and name_hash(name) not in erased else None
                kept = decision if owner else decision.unnamed(live.signing_key)
                live.decisions.add(kept, owner, entry.undelivered)

    for used in salvage.pages(backup.answers.used):
        yield
        with live.transaction():
            for _, key in used:
                live.answers.use(key)


def _merge_writer(saved: Writer, backup: Store, live: Store) -> None:
    writer = live.writers.put(saved.name, backup.writers.enrolment(saved))
    live.traces.drop_ink(writer)
    # The backup's clock is not ours, so a wait that it had begun starts again.
    if saved.lockout.rejects > writer.lockout.rejects:
        live.writers.set_lockout(writer, Lockout(saved.lockout.rejects - 1).after_reject(live.now()))


def _merge_sketches(saved: Writer, backup: Store, live: Store) -> None:
    writer = live.writers.find(saved.name)
    if writer and not live.traces.sketches(writer):
        for sketch, accepted in backup.traces.sketches(saved):
            live.traces.add_sketch(writer, sketch, accepted)
