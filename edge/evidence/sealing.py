"""Ink sealed with age to a key whose private half is kept elsewhere, so that the terminal cannot read it.

Inside are gzipped lines of JSON: the canonical ink, the signed record, and then each reference.
"""

import zlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from penward.edge.protocol.errors import Fault, Mistake

if TYPE_CHECKING:  # the settings call `check_recipient`, and must not wait for numpy
    from pyrage import x25519

    from penward.edge.protocol.decisions import Capture, Decision
    from penward.models.signature import Signature

# A model's first three are always from its enrolment. More would outweigh the ink in every sale's evidence.
REFERENCES_SEALED = 3

_GZIP = 16 + zlib.MAX_WBITS
_COMPRESSION_LEVEL = 4  # higher levels save little on so few bytes
_MOST_OPENED_BYTES = 16 * 2**20  # four signatures of the greatest length take under 8 MB
_SECRET_PREFIX = "AGE-SECRET-KEY-1"


class Opened(NamedTuple):
    ink: bytes
    record: bytes
    references: list[bytes]


def new_key_pair() -> tuple[str, str]:
    """The public key, and the text of the private key's file as `age-keygen` writes it."""
    from pyrage import x25519

    identity = x25519.Identity.generate()
    return str(identity.to_public()), f"# public key: {identity.to_public()}\n{identity}\n"


def check_recipient(text: str) -> None:
    """Raises `Mistake` unless this is an age public key. It never repeats the text, which may be secret."""
    _recipient(text)


def seal(
    recipient: str, record: Decision | Capture, signature: Signature, references: Sequence[Signature]
) -> bytes:
    """An age file. It holds the signed record too, so that ink on hold outlives the erasure of its digest."""
    import pyrage

    from penward.edge.evidence.ink import canonical_ink

    lines = [canonical_ink(signature), msgspec.json.encode(record) + b"\n"]
    lines += map(canonical_ink, references[:REFERENCES_SEALED])
    packed = zlib.compress(b"".join(lines), _COMPRESSION_LEVEL, _GZIP)
    sealed: bytes = pyrage.encrypt(packed, [_recipient(recipient)])
    return sealed


def unseal(sealed: bytes, identity_file: str) -> Opened:
    """`identity_file` is the text of a private key's file, which may hold several."""
    import pyrage

    try:
        packed = pyrage.decrypt(sealed, _identities(identity_file))
    except pyrage.DecryptError:
        advice = "give the private half of the evidence key that the terminal had at the time"
        raise Mistake("wrong_key", "this private key does not open the sealed ink", advice) from None
    try:
        lines = zlib.decompressobj(_GZIP).decompress(packed, _MOST_OPENED_BYTES).splitlines(keepends=True)
        ink, record, *references = lines
    except zlib.error, ValueError:
        raise Fault("bad_proof", "what was sealed is not a terminal's ink", "do not rely on it") from None
    return Opened(ink, record, references[:REFERENCES_SEALED])


def _recipient(text: str) -> x25519.Recipient:
    import pyrage

    if _SECRET_PREFIX in text.upper():
        advice = "keep it away from the terminal, and give the public key, which begins with age1"
        raise Mistake("bad_settings", "the evidence key is the private half of the pair", advice)
    try:
        return pyrage.x25519.Recipient.from_str(text.strip())
    except pyrage.RecipientError:
        advice = "give the whole line beginning with age1 that `penward keygen` printed"
        raise Mistake("bad_settings", "the evidence key is not an age public key", advice) from None


def _identities(text: str) -> list[x25519.Identity]:
    import pyrage

    try:
        found = [
            pyrage.x25519.Identity.from_str(word) for word in text.split() if word.startswith(_SECRET_PREFIX)
        ]
    except pyrage.IdentityError:
        found = []
    if not found:
        advice = f"give the file that `penward keygen` wrote, with its whole line beginning {_SECRET_PREFIX}"
        raise Mistake("bad_file", "the identity file holds no readable private key", advice)
    return found
