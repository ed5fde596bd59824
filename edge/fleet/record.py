"""What a fleet knows about one name, and how two accounts of it merge. No I/O, no clock, no chance.

`merge` is commutative, associative and idempotent, and each change gives a record that outranks the last.
So terminals that have heard the same changes agree, in whatever order and however often they heard them.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from penward.edge.store.lockout import Lockout

_ID_BYTES = 12


def fingerprint(*content: object) -> bytes:
    return hashlib.sha256(msgspec.msgpack.encode(content)).digest()[:_ID_BYTES]


class Version(Struct, frozen=True, order=True, array_like=True):
    """One enrolment, as far as it has aged. Of two with the same `id`, the greater stands."""

    id: bytes
    origins: tuple[bytes, ...]  # the first enrolments that it replaces, at any remove, or else its own id
    undos: int  # ranks above lessons, so that no run of confirmations keeps an undone signature alive
    lessons: int
    model: bytes  # the model's fingerprint, which settles a tie
    terminal: str  # where the writer enrolled


class Tally(Struct, frozen=True, array_like=True):
    """The rejects that one replica has ever given, and how many of them were cleared since."""

    replica: bytes
    given: int = 0
    cleared: int = 0


class Record(Struct, frozen=True, array_like=True):
    """Every tuple is sorted, so that equal records have equal bytes."""

    versions: tuple[Version, ...] = ()  # none if erased, and several in a conflict
    erased: tuple[bytes, ...] = ()  # origins
    replaced: tuple[bytes, ...] = ()  # ids
    tallies: tuple[Tally, ...] = ()
    age: int = 0  # never falls, so the terminal with the lower total is the one that should ask

    @property
    def rejects(self) -> int:
        return sum(tally.given - tally.cleared for tally in self.tallies)

    @property
    def models(self) -> set[bytes]:
        return {version.model for version in self.versions}

    @property
    def _origins(self) -> tuple[bytes, ...]:
        return _union(*(version.origins for version in self.versions))

    def after_enrol(self, references: Sequence[bytes], model: bytes, terminal: str) -> Self:
        # Not random: terminals that each hold a copy of one enrolment must not take them for rivals.
        new_id = fingerprint(references, self.versions, self.erased, self.replaced)
        version = Version(new_id, self._origins or (new_id,), 0, 0, model, terminal)
        replaced = _union(self.replaced, (version.id for version in self.versions))
        return replace(self.after_clear(), versions=(version,), replaced=replaced)

    def after_lesson(self, model: bytes, undone: bool) -> Self:
        [was] = self.versions
        version = replace(was, undos=was.undos + undone, lessons=was.lessons + 1, model=model)
        return replace(self, versions=(version,), age=self.age + 1)

    def after_erase(self) -> Self:
        return replace(self.after_clear(), versions=(), erased=_union(self.erased, self._origins))

    def after_rejects(self, replica: bytes, count: int = 1) -> Self:
        given = sum(tally.given for tally in self.tallies if tally.replica == replica) + count
        return replace(self, tallies=_highest([*self.tallies, Tally(replica, given)]), age=self.age + 1)

    def after_clear(self) -> Self:
        """Only the rejects known here are cleared: any given meanwhile elsewhere still count."""
        tallies = tuple(replace(tally, cleared=tally.given) for tally in self.tallies)
        return replace(self, tallies=tallies, age=self.age + 1)

    def erases(self, earlier: "Record") -> bool:
        """Whether someone in the earlier record was erased, even if the name is in use again."""
        return not self.versions or not set(self.erased).isdisjoint(earlier._origins)

    def continues(self, earlier: "Record") -> bool:
        """Whether nothing but confirmations has changed the model since the earlier record."""
        return [(v.id, v.undos) for v in self.versions] == [(v.id, v.undos) for v in earlier.versions]

    def lockout(self, earlier: "Record", lockout: Lockout, now: float) -> Lockout:
        """What becomes of the earlier record's lockout. A wait starts when this terminal hears of it."""
        fresh = Lockout(self.rejects - 1).after_reject(now)
        if sum(tally.given for tally in self.tallies) > sum(tally.given for tally in earlier.tallies):
            return fresh
        return Lockout(fresh.rejects, min(fresh.until, lockout.until))


def merge(ours: Record, theirs: Record) -> Record:
    erased, replaced = _union(ours.erased, theirs.erased), _union(ours.replaced, theirs.replaced)
    greatest = {version.id: version for version in sorted(ours.versions + theirs.versions)}
    versions = tuple(
        version
        for version in greatest.values()
        if version.id not in replaced and set(version.origins).isdisjoint(erased)
    )
    return Record(
        versions, erased, replaced, _highest(ours.tallies + theirs.tallies), max(ours.age, theirs.age)
    )


def _union(*groups: Iterable[bytes]) -> tuple[bytes, ...]:
    return tuple(sorted(set[bytes]().union(*groups)))


def _highest(tallies: Iterable[Tally]) -> tuple[Tally, ...]:
    highest: dict[bytes, Tally] = {}
    for tally in tallies:
        other = highest.get(tally.replica, tally)
        highest[tally.replica] = Tally(
            tally.replica, max(tally.given, other.given), max(tally.cleared, other.cleared)
        )
    return tuple(highest[replica] for replica in sorted(highest))
