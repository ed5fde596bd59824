"""A backup on disk: a snapshot of the store and its key, under a passphrase.

    "penward backup 1\\n", a 16-byte salt, then frames: a 4-byte big-endian length and that much AES-256-GCM

The key is scrypt of the passphrase. Each frame's nonce is its number, so none can be moved, and the first
frame, which is JSON, gives the snapshot's length, so none can be left off.
"""

import hashlib
import itertools
import os
import unicodedata
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from penward.edge.protocol.errors import Mistake

FRAME_BYTES = 2**20
_NAME, _MAGIC = b"penward backup ", b"penward backup 1\n"
_SALT_BYTES = 16
_TAG_BYTES = 16


def write_frames(file: BinaryIO, passphrase: str, frames: Iterable[bytes]) -> None:
    salt = os.urandom(_SALT_BYTES)
    cipher = _cipher(passphrase, salt)
    file.write(_MAGIC + salt)
    for number, frame in enumerate(frames):
        sealed = cipher.encrypt(number.to_bytes(12), frame, _MAGIC)
        file.write(len(sealed).to_bytes(4) + sealed)


def read_frames(file: BinaryIO, passphrase: str) -> Iterator[bytes]:
    """Frames for as long as the caller asks. Asking past the end means that the file was cut off."""
    magic = file.read(len(_MAGIC))
    if magic != _MAGIC:
        newer = magic.startswith(_NAME) and len(magic) == len(_MAGIC)
        problem = "is from a newer release: upgrade Penward" if newer else "is not a Penward backup"
        raise Mistake("bad_backup", f"{file.name} {problem}")
    cipher = _cipher(passphrase, file.read(_SALT_BYTES))
    for number in itertools.count():
        length = min(int.from_bytes(file.read(4)), FRAME_BYTES + _TAG_BYTES)
        try:
            yield cipher.decrypt(number.to_bytes(12), file.read(length), _MAGIC)
        except InvalidTag:
            cause = (
                "the file is damaged or cut off"
                if number
                else "the passphrase is wrong, or the file is damaged"
            )
            raise Mistake("bad_backup", f"{file.name}: {cause}. Nothing was restored") from None


def _cipher(passphrase: str, salt: bytes) -> AESGCM:
    typed = unicodedata.normalize("NFKC", passphrase).encode()
    # 64 MB: as hard as a 512 MB board can bear beside the daemon.
    return AESGCM(hashlib.scrypt(typed, salt=salt, n=2**16, r=8, p=2, maxmem=2**27, dklen=32))
