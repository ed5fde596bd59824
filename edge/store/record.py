"""All that is known of one name, and the one rule by which two accounts of it merge. No I/O.

A record is a conflict-free replicated data type: `merge` is commutative, associative and idempotent. A
change is itself a small record, to be merged. So a sale, a peer's message, a fleet file and a backup are
all taken in alike, and any order of them ends the same.

Stamps are a hybrid logical clock: the date in milliseconds, or one more than the record's last stamp if that
is later. A change therefore outranks all that its terminal knew, whatever the date says. The date settles
only what nothing else can: whether an enrolment that never heard of an erasure came before it.
"""

import hashlib
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import chain, combinations
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from penward.edge.store.lockout import FINAL_REJECTS
from penward.models.verdict import MOST_SELF_TAUGHT, MOST_UPDATES

Window = Literal["updates", "forgeries", "accepts", "rejects", "taught", "founding", "captures", "retired"]

# How many of the latest marks of each kind are kept, and how many of those keep their ink or sketch.
# An accept that has lost its sketch still knows an unchanged copy, by the sketch's fingerprint.
WINDOWS: dict[Window, tuple[int, int]] = {
    "updates": (MOST_UPDATES, MOST_UPDATES),  # that staff vouched for
    "forgeries": (10, 10),
    "accepts": (100, 40),
    "rejects": (FINAL_REJECTS + 20, 20),
    "taught": (MOST_SELF_TAUGHT, MOST_SELF_TAUGHT),  # updates that the model learned by itself
    "founding": (20, 20),  # updates gathered towards a model. None is added while one stands
    "captures": (100, 10),  # sketches of captures that named the writer
    "retired": (40, 40),  # sketches of the references and forgeries of replaced enrolments
}
SKETCHED: tuple[Window, ...] = ("accepts", "rejects", "captures", "retired")
# Template updates are read and revised as "updates", and kept in three windows so that no kind pushes out
# another. A mark never leaves a window for another: merging would then depend on its order.
LEARNED: tuple[Window, ...] = ("updates", "taught", "founding")
# The origin of a confirmed capture that no model has judged. It sorts before those that a model gives.
UNJUDGED = "captured"
_HOMES: dict[str, Window] = {"accepted": "taught", UNJUDGED: "founding"}
FIRST_DATED_STAMP = 10**10  # those made up for what release 0.1.0 stored are all lower
FINGERPRINT_BYTES = 8  # each need only differ from the few hundred others of its writer


def fingerprint(*content: object) -> bytes:
    return hashlib.sha256(msgspec.msgpack.encode(content)).digest()[:FINGERPRINT_BYTES]


class Mark(NamedTuple):
    """One signature that counts for or against a writer. Its first three fields never change."""

    stamp: int
    decision: bytes
    attachment: bytes  # the fingerprint of its ink or sketch, or empty
    revision: int = 0  # odd while it is withdrawn: an undone update or dispute, or a cleared reject
    origin: str = ""  # of a template update

    @property
    def stands(self) -> bool:
        return self.revision % 2 == 0

    def revised(self, stands: bool) -> Mark:
        return self._replace(revision=self.revision + (2 if stands == self.stands else 1))


class Basis(NamedTuple):
    """The model that an enrolment began with. Of two for one enrolment, the greater stands."""

    rank: tuple[int, ...]
    model: bytes  # an attachment's fingerprint, or empty while captures are still being gathered
    terminal: str
    stamp: int
    consent: str = ""
    captures: tuple[bytes, ...] = ()  # the inks that it was built from, if they were gathered
    confirmed: tuple[Mark, ...] = ()  # updates that release 0.1.0 put inside the model


class Version(Struct, frozen=True, array_like=True, omit_defaults=True):
    """One enrolment. Terminals that each made it from the same signatures hold twins, with one `id`."""

    id: bytes
    began: int  # the stamp of the first enrolment that it replaces, at any remove, or else its own
    basis: Basis
    updates: tuple[Mark, ...] = ()
    forgeries: tuple[Mark, ...] = ()
    accepts: tuple[Mark, ...] = ()
    rejects: tuple[Mark, ...] = ()
    taught: tuple[Mark, ...] = ()
    founding: tuple[Mark, ...] = ()
    captures: tuple[Mark, ...] = ()
    retired: tuple[Mark, ...] = ()

    @property
    def learned(self) -> Sequence[Mark]:
        """Every template update, in its latest revision."""
        return _revised(self.updates + self.taught + self.founding)

    def holds(self, window: Window, mark: Mark) -> bool:
        return any(held[:3] == mark[:3] for held in self.marks(window))

    def marks(self, window: Window) -> tuple[Mark, ...]:
        marks: tuple[Mark, ...] = getattr(self, window)
        return marks

    def with_only(self, marks: dict[Window, tuple[Mark, ...]]) -> Version:
        return Version(self.id, self.began, self.basis, *(marks.get(window, ()) for window in WINDOWS))


class Record(Struct, frozen=True, array_like=True):
    """Every tuple is sorted, so that equal records have equal bytes."""

    clock: int = 0  # the latest stamp
    erased_at: int = 0  # ends every enrolment that began no later
    replaced: tuple[bytes, ...] = ()  # the ids of enrolments that others have replaced
    versions: tuple[Version, ...] = ()

    # What it says

    @property
    def current(self) -> list[Version]:
        """The enrolment in force and its twins, the one with the greatest basis first."""
        if len(self.versions) == 1:
            return list(self.versions)
        ranked = sorted(self.versions, key=lambda each: (bool(each.basis.model), each.basis), reverse=True)
        return [each for each in ranked if _same_hand(each, ranked[0])]

    @property
    def rivals(self) -> list[Version]:
        """In a conflict, the enrolments that were made apart under this name, which may be two people's."""
        modelled = [each for each in self.versions if each.basis.model]
        return [] if all(_same_hand(*pair) for pair in combinations(modelled, 2)) else modelled

    @property
    def model(self) -> bytes:
        """The fingerprint of the enrolment's model. Empty if none, or if it holds a withdrawn capture."""
        basis = self.current[0].basis
        return b"" if basis.captures and self.withdrawn.intersection(basis.captures) else basis.model

    @property
    def withdrawn(self) -> set[bytes]:
        """The inks that no model of this writer may hold."""
        undone = {mark.attachment for mark in self.marks("updates") if not mark.stands}
        return undone | {mark.attachment for mark in self.standing("forgeries")}

    @property
    def attachments(self) -> set[bytes]:
        """The models, inks and sketches that go with the record. A withdrawn ink is not kept."""
        needed = set()
        for version in self.versions:
            needed.add(version.basis.model)
            for window, (_, attached) in WINDOWS.items():
                marks = version.marks(window)[-attached:]
                needed |= {mark.attachment for mark in marks if mark.stands or window in SKETCHED}
        return needed - {b""}

    def marks(self, window: Window) -> list[Mark]:
        """Oldest first."""
        if window == "updates":
            return _revised(chain.from_iterable(version.learned for version in self.current))
        return sorted(chain.from_iterable(version.marks(window) for version in self.current))

    def standing(self, window: Window) -> list[Mark]:
        return [mark for mark in self.marks(window) if mark.stands]

    def erases(self, earlier: Record) -> bool:
        """Whether the person in the earlier record was erased, even if the name is in use again."""
        ended = [version.began <= self.erased_at for version in earlier.versions]
        return self.erased_at > earlier.erased_at and (any(ended) or not ended)

    def beyond(self, other: Record) -> Record:
        """The part that the other lacks: merging it into the other does what merging the whole would."""
        theirs = {(version.id, version.began): version for version in other.versions}
        versions = []
        for version in self.versions:
            held = theirs.get((version.id, version.began))
            if held is None:
                versions.append(version)
            elif held != version:
                new = {window: set(version.marks(window)) - set(held.marks(window)) for window in WINDOWS}
                versions.append(version.with_only({window: tuple(sorted(new[window])) for window in new}))
        replaced = tuple(sorted(set(self.replaced) - set(other.replaced)))
        return Record(self.clock, self.erased_at, replaced, tuple(versions))

    def owed_to(self, other: Record, it_lacks: Iterable[bytes]) -> set[bytes]:
        """The attachments that must go with `beyond`."""
        return merge(other, self).attachments - other.attachments.difference(it_lacks)

    # Changes to it, each a record to merge

    def stamp(self, date_ms: int) -> int:
        return max(date_ms, self.clock + 1)

    def enrolment(self, basis: Basis, content: object, retired: Iterable[bytes] = ()) -> Record:
        """`content` gives the id, so that the same enrolment made on two terminals is no conflict.

        It keeps the sketches of what it replaces, and those whose fingerprints are `retired`, to know a
        copy by. They are withdrawn and name no decision, so they count for nothing else.
        """
        replaced = _union(self.replaced, (version.id for version in self.versions))
        # Inherited, so that an erasure which this terminal has not heard of still ends it.
        began = min((version.began for version in self.versions), default=basis.stamp)
        carried = {
            window: [
                Mark(mark.stamp, b"", mark.attachment, 1)
                for version in self.versions
                for mark in version.marks(window)
                if mark.attachment
            ]
            for window in SKETCHED
        }
        carried["retired"] += [Mark(basis.stamp, b"", sketch, 1) for sketch in retired]
        version = Version(fingerprint(content, replaced, self.erased_at), began, basis).with_only(
            {window: _latest((), marks, window) for window, marks in carried.items()}
        )
        return Record(basis.stamp, self.erased_at, replaced, (version,))

    def rebasing(self, basis: Basis) -> Record:
        return Record(basis.stamp, versions=(replace(self.current[0].with_only({}), basis=basis),))

    def marking(self, stamp: int, marks: Iterable[tuple[Window, Mark]]) -> Record:
        """New marks, and revisions of those that are there."""
        current = self.current
        parts: dict[int, dict[Window, tuple[Mark, ...]]] = {}
        for window, mark in marks:
            kin = LEARNED if window in LEARNED else (window,)
            home = _HOMES.get(mark.origin, window) if window == "updates" else window
            twins = range(1, len(current))
            holder = next((at for at in twins if any(current[at].holds(each, mark) for each in kin)), 0)
            part = parts.setdefault(holder, {})
            for each in kin:
                if each == home or current[holder].holds(each, mark):
                    part[each] = _latest(part.get(each, ()), (mark,), each)
        versions = [current[holder].with_only(part) for holder, part in parts.items()]
        return Record(stamp, versions=tuple(sorted(versions, key=lambda each: (each.id, each.began))))


def erasure(stamp: int) -> Record:
    return Record(stamp, erased_at=stamp)


def merge(ours: Record, theirs: Record) -> Record:
    erased_at, replaced = max(ours.erased_at, theirs.erased_at), _union(ours.replaced, theirs.replaced)
    versions: dict[tuple[bytes, int], Version] = {}
    for version in ours.versions + theirs.versions:
        if version.began > erased_at and version.id not in replaced:
            held = versions.get(identity := (version.id, version.began))
            versions[identity] = _merged(held, version) if held else version
    return Record(
        max(ours.clock, theirs.clock), erased_at, replaced, tuple(versions[key] for key in sorted(versions))
    )


def _merged(ours: Version, theirs: Version) -> Version:
    marks = (_latest(ours.marks(window), theirs.marks(window), window) for window in WINDOWS)
    return Version(ours.id, ours.began, max(ours.basis, theirs.basis), *marks)


def _latest(ours: tuple[Mark, ...], theirs: Sequence[Mark], window: Window) -> tuple[Mark, ...]:
    """A withdrawn mark keeps its place until newer ones push it out, so no old copy can bring it back."""
    if not theirs:
        return ours
    settled = bisect_left(ours, min(theirs)[:3])  # nearly always all of ours
    marks = (*ours[:settled], *_revised((*ours[settled:], *theirs)))
    size, _ = WINDOWS[window]
    # An update of release 0.1.0 is inside the enrolment's model, so its withdrawal must last as long.
    lasting = (mark for mark in marks[:-size] if window == "updates" and mark.stamp < FIRST_DATED_STAMP)
    return (*lasting, *marks[-size:])


def _revised(marks: Iterable[Mark]) -> list[Mark]:
    return list({mark[:3]: mark for mark in sorted(marks)}.values())


def _same_hand(one: Version, other: Version) -> bool:
    ours, theirs = one.basis, other.basis
    if ours.model == theirs.model:
        return True
    # All that gather captures under one name have one id, so only a shared capture shows one person.
    gathered_apart = ours.captures and theirs.captures and set(ours.captures).isdisjoint(theirs.captures)
    return one.id == other.id and not gathered_apart


def _union(ours: Iterable[bytes], theirs: Iterable[bytes]) -> tuple[bytes, ...]:
    return tuple(sorted({*ours, *theirs}))
