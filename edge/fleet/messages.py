"""What terminals say to each other. It travels as MessagePack, sealed with a fleet key."""

from typing import Annotated

from msgspec import Meta, Struct

from penward.edge.fleet.membership import Revocation
from penward.edge.store.digests import Summary
from penward.edge.store.record import Record
from penward.edge.store.records import Change

PublicKey = Annotated[bytes, Meta(min_length=32, max_length=32)]


class _Body(Struct, frozen=True, array_like=True, tag=True):
    pass


class Hello(_Body, frozen=True):
    """The id of the sender's current key, and members that hold it. It goes out under former keys too."""

    key_id: str
    peers: dict[PublicKey, str]
    revocations: frozenset[Revocation]


class Retired(_Body, frozen=True):
    """The key that this is sealed with is retired. Those who may have the new one find it in `grants`."""

    giver: PublicKey
    grants: dict[bytes, bytes]


class Beacon(_Body, frozen=True):
    summary: Summary


class Changes(_Body, frozen=True):
    changes: list[Change]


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


class AskChanges(_Body, frozen=True):
    """The answer covers as many of these as fit, from the first."""

    held: list[tuple[bytes, Record, set[bytes]]]


Question = AskGroups | AskKeys | AskChanges
Answer = Groups | Keys | Changes
Body = Hello | Retired | Beacon | Question | Answer


class Envelope(Struct, frozen=True, array_like=True):
    """A body that is too long for one MQTT message goes in several envelopes, which share a `serial`."""

    terminal: str
    process: bytes  # tells the sender's own echo from another terminal that has the same name
    serial: int
    part: int
    parts: int
    number: bytes  # pairs an answer with its question
    content: bytes
