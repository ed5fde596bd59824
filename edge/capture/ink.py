"""Turns a pad's samples into a `Signature` and back, and packs a signature as bytes."""

from collections.abc import Sequence

import msgspec
import numpy as np

from penward.drivers.events import PenSample
from penward.models.signature import OPTIONAL_CHANNELS, Signature


def from_samples(samples: Sequence[PenSample]) -> Signature:
    """A channel is kept if the pad reports it whenever the pen touches."""
    table = dict(zip(PenSample._fields, np.array(samples, dtype=np.float64).T, strict=True))
    touching = table["contact"] != 0
    for name in OPTIONAL_CHANNELS:
        channel = table.pop(name)
        if not np.isnan(channel[touching]).any():
            table[name] = np.nan_to_num(channel)
    table["t"] -= table["t"][0]
    return Signature(**table)


def to_samples(signature: Signature) -> list[PenSample]:
    channels = signature.to_json()
    absent = [None] * len(signature)
    return list(map(PenSample, *(channels.get(name, absent) for name in PenSample._fields), strict=True))


def pack(signature: Signature) -> bytes:
    channels = signature.channels.items()
    return msgspec.msgpack.encode({name: array.astype("<f8").tobytes() for name, array in channels})


def unpack(packed: bytes) -> Signature:
    channels = msgspec.msgpack.decode(packed, type=dict[str, bytes]).items()
    return Signature(**{name: np.frombuffer(data, "<f8") for name, data in channels})
