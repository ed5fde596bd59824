"""Which fleet a terminal is in, whom it knows there, and how a new key reaches them. No I/O.

Each member has an X25519 key pair, and makes the public half known. After a revocation, any member that
has the new fleet key hands it to any other that it knows and that was not revoked, sealed for that one alone.
"""

import os
import time
from typing import NamedTuple, Self

import msgspec
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from msgspec import Struct
from msgspec.structs import replace

from penward.edge.fleet.keys import FleetKey
from penward.edge.store.vault import KEY_BYTES, Vault

FORMER_KEYS = 16  # listened to, so a terminal may miss this many changes of key and still be told


class Revocation(NamedTuple):
    name: str
    identities: tuple[bytes, ...]  # the public keys that the revoker knew it by
    at_ms: int


class Handover(Struct, frozen=True, array_like=True):
    secret: bytes
    former: tuple[bytes, ...]
    revocations: frozenset[Revocation]


class Membership(Struct, frozen=True):
    """A terminal that has left keeps its salt and its records, so that it is merely late if it rejoins."""

    salt: bytes
    secret: bytes | None
    identity: bytes = b""  # the private X25519 key
    peers: dict[bytes, str] = {}  # names, by public key
    met_at_ms: dict[bytes, int] = {}  # when this terminal first heard of each
    former: tuple[bytes, ...] = ()  # secrets that were retired, oldest first
    revocations: frozenset[Revocation] = frozenset()
    retired: bool = False  # the fleet has a newer key, and has not given it to this terminal
    unconfirmed: bool = False  # the key came from a backup, so it may have been retired since

    @classmethod
    def by_hand(cls, key: FleetKey, earlier: Membership | None) -> Membership:
        """A key that a person brought. Nobody is known, since nobody else is sure to have been given it."""
        same_fleet = earlier if earlier and earlier.salt == key.salt else cls(key.salt, None)
        if same_fleet.secret == key.secret and not same_fleet.unconfirmed:
            return same_fleet
        former = _retiring(key.secret, *same_fleet.former, same_fleet.secret)
        return cls(
            key.salt, key.secret, os.urandom(KEY_BYTES), former=former, revocations=same_fleet.revocations
        )

    @property
    def key(self) -> FleetKey | None:
        return FleetKey(self.salt, self.secret) if self.secret else None

    @property
    def standing(self) -> tuple[object, ...]:
        """Its keys, and what it may do with them."""
        return self.salt, self.secret, self.identity, self.former, self.retired, self.unconfirmed

    @property
    def former_keys(self) -> list[FleetKey]:
        return [FleetKey(self.salt, secret) for secret in self.former]

    @property
    def public_key(self) -> bytes:
        return X25519PrivateKey.from_private_bytes(self.identity).public_key().public_bytes_raw()

    def knowing(self, peers: dict[bytes, str], revocations: frozenset[Revocation]) -> Self:
        """With what was said under the current key. A key keeps the first name that it was known by."""
        new = peers.keys() - self.peers.keys() - {self.public_key}
        return replace(
            self,
            peers=self.peers | {public: peers[public] for public in new},
            met_at_ms=self.met_at_ms | dict.fromkeys(new, _now_ms()),
            revocations=self.revocations | revocations,
        )

    def revoking(self, name: str) -> Self:
        identities = tuple(public for public, known in self.peers.items() if known == name)
        revocation = Revocation(name, identities, max([_now_ms(), *self.met_at_ms.values()]))
        return self._succeeded_by(Handover(os.urandom(KEY_BYTES), (), frozenset({revocation})))

    def grants(self, name: str | None = None) -> dict[bytes, bytes]:
        """The current key, sealed for each known member or for those with this name."""
        handover = msgspec.msgpack.encode(Handover(self.secret or b"", self.former, self.revocations))
        return {
            public: self._shared_with(public).seal(public, handover)
            for public, known in self.peers.items()
            if name in (None, known)
        }

    def told_of_retirement(self, under: FleetKey, giver: bytes, grants: dict[bytes, bytes]) -> Self:
        """What follows from hearing, under some key, that the giver has moved on from it."""
        is_current = under.secret == self.secret
        if not (is_current or giver in self.peers):  # a revoked terminal still holds the former keys
            return self
        granted = self._shared_with(giver).salvage(self.public_key, grants.get(self.public_key, b""))
        if granted is None:
            return replace(self, retired=True) if is_current else self
        theirs = msgspec.msgpack.decode(granted, type=Handover)
        if theirs.secret in (self.secret, *self.former):
            return self
        if self.secret in theirs.former:
            return self._succeeded_by(theirs)
        # Two members revoked at once. A key will do only if it was kept from all whom either revoked.
        revoked = self.revocations | theirs.revocations
        ours = Handover(self.secret or b"", self.former, self.revocations)
        sound = [each.secret for each in (ours, theirs) if each.revocations == revoked]
        winner = max(sound, default=os.urandom(KEY_BYTES))
        return self._succeeded_by(Handover(winner, (*theirs.former, theirs.secret), revoked))

    def _succeeded_by(self, handover: Handover) -> Self:
        """A lost terminal may have come to this one under a new name or identity, while this one was behind.

        So whoever was first met after the revocation is forgotten too, until they speak under the new key.
        """
        revoked = handover.revocations - self.revocations
        peers = {
            public: name
            for public, name in self.peers.items()
            if not any(
                name == each.name or public in each.identities or self.met_at_ms[public] > each.at_ms
                for each in revoked
            )
        }
        return replace(
            self,
            secret=handover.secret,
            peers=peers,
            met_at_ms={public: self.met_at_ms[public] for public in peers},
            former=_retiring(handover.secret, *self.former, *handover.former, self.secret),
            revocations=self.revocations | handover.revocations,
            retired=False,
        )

    def _shared_with(self, public: bytes) -> Vault:
        """Only the two members can seal or open with it, so a grant also proves who gave it."""
        ours = X25519PrivateKey.from_private_bytes(self.identity)
        return Vault(ours.exchange(X25519PublicKey.from_public_bytes(public)))


def _now_ms() -> int:
    return time.time_ns() // 10**6


def _retiring(current: bytes, *secrets: bytes | None) -> tuple[bytes, ...]:
    return tuple(secret for secret in dict.fromkeys(secrets) if secret and secret != current)[-FORMER_KEYS:]
