"""Ed25519 proofs: how a record is signed and checked, and how trust passes from one key to the next."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar, Self

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from penward.edge.protocol.errors import Fault

SCORE_DECIMALS = 6
_KEYS_CACHED = 10_000  # a head office's terminals, at a few hundred bytes each

Message = bytes | str | Mapping[str, Any]


class Signable(msgspec.Struct, frozen=True, kw_only=True):
    """A record whose last field is a proof, in hex, of `DOMAIN` and all the fields before it.

    Each kind has its own domain, so that the proof of one kind cannot pass for another's.
    """

    DOMAIN: ClassVar[str]
    NOUN: ClassVar[str]
    PERSONAL: ClassVar[tuple[str, ...]] = ()

    def signed(self, key: Ed25519PrivateKey) -> Self:
        covered = netstrings(self.DOMAIN, *msgspec.structs.astuple(self)[:-1])
        return msgspec.structs.replace(self, **{self.__struct_fields__[-1]: key.sign(covered).hex()})

    def unnamed(self, key: Ed25519PrivateKey) -> Self:
        """The record without what concerns a person. It is signed anew, as the old proof covered that."""
        return msgspec.structs.replace(self, **dict.fromkeys(self.PERSONAL)).signed(key)

    def is_signed_by(self, public_key: str) -> bool:
        try:
            proof, covered = self._proof()
            _parsed_key(public_key).verify(bytes.fromhex(proof), covered)
        except InvalidSignature, ValueError:
            return False
        return True

    def _proof(self) -> tuple[str, bytes]:
        """The proof that covers every field, and the bytes that it must have signed."""
        *fields, proof = msgspec.structs.astuple(self)
        return proof or "", netstrings(self.DOMAIN, *fields)


class KeyChange(Signable, frozen=True, kw_only=True):
    """A terminal's old key vouches for its new one. Sign it with the old key."""

    DOMAIN = "penward key change 1"
    NOUN = "key change"

    terminal: str
    old_key: str
    new_key: str
    time: str
    ed25519: str = ""


def check_signed[Kind: Signable](message: Message, kind: type[Kind], public_keys: Sequence[str]) -> Kind:
    """The record in a message, if one of the keys signed it as it stands. Raises `Refusal` otherwise.

    Give the keys oldest first, as `follow_keys` does: the last is tried first.
    """
    try:
        if isinstance(message, bytes | str):
            record = msgspec.json.decode(message, type=kind)
        else:
            record = msgspec.convert(message, kind)
        if any(map(record.is_signed_by, reversed(public_keys))):
            return record
    except ValueError, msgspec.DecodeError, RecursionError:
        pass
    raise Fault(
        "bad_proof", f"this {kind.NOUN} was altered, or not signed by the pinned key", "do not act on it"
    )


def follow_keys(pinned: str, changes: Iterable[KeyChange]) -> list[str]:
    """The pinned key, then every key that it vouches for, directly or through others."""
    by_old_key: dict[str, list[KeyChange]] = {}
    for change in changes:
        by_old_key.setdefault(change.old_key, []).append(change)
    keys = [pinned.strip().lower()]
    for key in keys:  # the list grows as it is read
        for change in by_old_key.get(key, ()):
            if change.new_key not in keys and change.is_signed_by(key):
                keys.append(change.new_key)
    return keys


def netstrings(*values: object) -> bytes:
    """What is signed. Any language can rebuild it, while no two JSON writers agree on numbers and escapes."""
    return b"".join(map(_netstring, values))


def _netstring(value: object) -> bytes:
    if value is None:
        return b"-,"
    if isinstance(value, bool):
        value = "true" if value else "false"
    elif isinstance(value, float):
        value = f"{value:.{SCORE_DECIMALS}f}"
    encoded = str(value).encode()
    return b"%d:%b," % (len(encoded), encoded)


@lru_cache(_KEYS_CACHED)
def _parsed_key(public_key: str) -> Ed25519PublicKey:
    return Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
