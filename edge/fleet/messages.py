"""What terminals say to each other. It travels as MessagePack, sealed with a fleet key."""

from typing import Annotated

from msgspec import Meta, Struct

from penward.edge.fleet.membership import Revocation
from penward.edge.fleet.replica import Held
from penward.edge.settings import FLEET_TOPICS
from penward.edge.store.digests import Summary
from penward.edge.store.records import Change

# Head office's address, which no terminal may take. Each of its processes is also OFFICE/something.
OFFICE, OFFICE_NAME = FLEET_TOPICS, "head office"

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

    held: list[Held]


class AskWriter(_Body, frozen=True):
    """For a writer's whole record. If nobody is enrolled so, one whose name looks the same comes too."""

    name: str


class AskNews(_Body, frozen=True):
    """The office numbers its changes. The asker has taken in all that concern it, up to `after`."""

    after: int | None
    erasures_only: bool


class News(_Body, frozen=True):
    """The records that changed, up to a number."""

    digests: dict[bytes, int]
    up_to: int
    latest: int
    resumed: bool  # false if the office does not know the asker's number, as after it was restored
    address: str  # of this process. A question in several parts must reach one process


class AskDigests(_Body, frozen=True):
    keys: list[bytes]


class AskHeld(_Body, frozen=True):
    keys: list[bytes]


class Holdings(_Body, frozen=True):
    held: list[Held]


class Take(_Body, frozen=True):
    """The answer has their digests, once they are committed."""

    changes: list[Change]


PeerQuestion = AskGroups | AskKeys | AskChanges
Question = PeerQuestion | AskWriter | AskNews | AskDigests | AskHeld | Take  # the rest are for the office
Answer = Groups | Keys | Changes | News | Holdings
Body = Hello | Retired | Beacon | Question | Answer


def name_at(address: str) -> str:
    return OFFICE_NAME if address.startswith(f"{OFFICE}/") else address


class Envelope(Struct, frozen=True, array_like=True):
    """A body that is too long for one MQTT message goes in several envelopes, which share a `serial`."""

    terminal: str
    process: bytes  # tells the sender's own echo from another terminal that has the same name
    serial: int
    part: int
    parts: int
    number: bytes  # pairs an answer with its question
    content: bytes
