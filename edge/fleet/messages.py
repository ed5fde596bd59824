"""What terminals say to each other. It travels as MessagePack, sealed with the fleet key."""

from typing import TypeVar

import msgspec
from msgspec import Struct

from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.record import Record
from penward.edge.fleet.table import Summary
from penward.edge.store.writers import Enrolment


class Update(Struct, frozen=True, array_like=True):
    key: bytes
    name: str | None
    record: Record
    models: dict[bytes, Enrolment]  # by fingerprint; those that the receiver has are left out


class _Body(Struct, frozen=True, array_like=True, tag=True):
    pass


class Beacon(_Body, frozen=True):
    summary: Summary


class Updates(_Body, frozen=True):
    updates: list[Update]


class Accepted(_Body, frozen=True):
    """A signature that must not be accepted again at the next till."""

    key: bytes
    enrolment: bytes
    sketch: bytes


class AskGroups(_Body, frozen=True):
    pass


class Groups(_Body, frozen=True):
    digests: dict[int, int]


class AskKeys(_Body, frozen=True):
    """For the records in a group's buckets after the given one, where these differ from the asker's."""

    group: int
    after: int
    digests: dict[int, int]


class Keys(_Body, frozen=True):
    digests: dict[bytes, int]
    more_after: int | None


class AskUpdates(_Body, frozen=True):
    """The answer covers as many of these as fit, from the first."""

    held: list[tuple[bytes, Record]]


Question = AskGroups | AskKeys | AskUpdates
Answer = Groups | Keys | Updates
Body = Beacon | Accepted | Question | Answer


class Envelope(Struct, frozen=True, array_like=True):
    terminal: str
    process: bytes  # tells the sender's own echo from another terminal that has the same name
    number: bytes  # pairs an answer with its question
    body: Body


Sealed = TypeVar("Sealed", Envelope, Updates)


def seal(key: FleetKey, place: str, message: Envelope | Updates) -> bytes:
    return key.seal(place, msgspec.msgpack.encode(message))


def unseal(key: FleetKey, place: str, sealed: bytes, kind: type[Sealed]) -> Sealed | None:
    """None for what is forged or damaged, or is in a form that only a later release knows."""
    content = key.unseal(place, sealed)
    try:
        return None if content is None else msgspec.msgpack.decode(content, type=kind)
    except msgspec.DecodeError:
        return None
