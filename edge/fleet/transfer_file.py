"""A fleet's records in a file, for terminals with no network.

    "penward fleet 2\\n", then batches: a 4-byte big-endian length, a CRC-32, and that many sealed bytes

A length of zero ends it. The seals keep a forged batch out; the checks find damage before any is taken in.
Head office's polls and a terminal's reports travel as batches too, before any of the fleet's own.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from penward.edge.protocol.errors import Mistake

MAX_BATCH_BYTES = 5 * 2**20  # so that it fits in one request
_NAME, _MAGIC = b"penward fleet ", b"penward fleet 2\n"
_RELEASED_MAGIC = b"penward fleet 1\n"  # the same framing, round the batches of release 0.1.0
_HEAD = struct.Struct(">II")


def write_batches(file: BinaryIO, batches: Iterable[bytes]) -> None:
    file.write(_MAGIC)
    for batch in chain(batches, [b""]):
        file.write(_HEAD.pack(len(batch), zlib.crc32(batch)) + batch)


def read_batches(file: BinaryIO) -> Iterator[bytes]:
    """The whole file is checked before the first batch comes."""
    for _ in _checked(file):
        pass
    file.seek(0)
    return _checked(file)


def _checked(file: BinaryIO) -> Iterator[bytes]:
    magic = file.read(len(_MAGIC))
    if magic not in (_MAGIC, _RELEASED_MAGIC):
        newer = magic.startswith(_NAME) and len(magic) == len(_MAGIC)
        problem = (
            "is from a newer release: upgrade Penward" if newer else "is not from `penward fleet export`"
        )
        raise Mistake("bad_fleet_file", f"{file.name} {problem}")
    while len(head := file.read(_HEAD.size)) == _HEAD.size:
        length, check = _HEAD.unpack(head)
        batch = file.read(min(length, MAX_BATCH_BYTES))
        if zlib.crc32(batch) != check:
            break
        if not length:
            if file.read(1):
                break
            return
        yield batch
    raise Mistake("bad_fleet_file", f"{file.name} is damaged or cut off", "copy or export it again")
