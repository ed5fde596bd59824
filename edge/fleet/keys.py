"""The fleet key: as text, and what is sealed with it."""

import base64
import hashlib
import hmac
import os
import re
from typing import NamedTuple

from penward.edge.protocol.errors import Mistake
from penward.edge.store.vault import KEY_BYTES, Vault

SALT_BYTES = 16
_PREFIX = "pwfleet1-"
_TEXT = re.compile(_PREFIX + "([a-z2-7]{80})")
_CHECK_BYTES = 2
_SEED_BYTES = 16


class FleetKey(NamedTuple):
    salt: bytes  # files the records. It outlives a change of secret, so that erasures do too
    secret: bytes

    @classmethod
    def make(cls, salt: bytes | None = None) -> FleetKey:
        return cls(salt or os.urandom(SALT_BYTES), os.urandom(KEY_BYTES))

    @classmethod
    def parse(cls, text: str) -> FleetKey:
        """Find the key in text that may have been wrapped, quoted or put in capitals."""
        found = _TEXT.search("".join(text.lower().split()))
        if not found:
            advice = f"give the whole line that `penward fleet create` printed, which starts with {_PREFIX}"
            raise Mistake("bad_fleet_key", "that is not a fleet key", advice)
        content = base64.b32decode(found[1], casefold=True)
        key = cls(content[:SALT_BYTES], content[SALT_BYTES:-_CHECK_BYTES])
        if key.text != found[0]:
            raise Mistake("bad_fleet_key", "the fleet key has a wrong character in it", "copy it again")
        return key

    @property
    def text(self) -> str:
        content = self.salt + self.secret
        check = hashlib.sha256(content).digest()[:_CHECK_BYTES]
        return _PREFIX + base64.b32encode(content + check).decode().lower()

    @property
    def id(self) -> str:
        """A public name, which keeps fleets on one broker apart."""
        return hmac.digest(self.secret, b"fleet id", "sha256")[:8].hex()

    def seal(self, place: str, content: bytes) -> bytes:
        # A key for each message: a large fleet would soon use up the random nonces that one key can bear.
        seed = os.urandom(_SEED_BYTES)
        return seed + Vault(self.secret + seed).seal(place.encode(), content)

    def unseal(self, place: str, sealed: bytes) -> bytes | None:
        """None for anything that a member did not seal for this place."""
        return Vault(self.secret + sealed[:_SEED_BYTES]).salvage(place.encode(), sealed[_SEED_BYTES:])
