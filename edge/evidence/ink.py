"""The canonical form of a signature, whose SHA-256 is signed. docs/evidence.md defines it."""

import hashlib
from functools import cache

import msgspec
import numpy as np

from penward.models.signature import REQUIRED_CHANNELS, Floats, Signature

# Counts for each second, millimetre, full scale and degree, in the form's order. All are finer than a pad.
_COUNTS = {
    "t": 10_000,
    "x": 1000,
    "y": 1000,
    "contact": 1,
    "pressure": 10_000,
    "azimuth": 100,
    "altitude": 100,
}
_MOST_UNITS = 1e10  # only a nonsensical angle passes this, and every count stays exact in a double


def canonical_ink(signature: Signature) -> bytes:
    """One line of JSON that holds whole numbers alone, so that every language writes it alike.

    Each channel is its first count and then the step to each next one, as small steps compress well.
    """
    channels = signature.channels
    table = np.array(list(channels.values()))
    table[0] -= signature.t[0]
    if len(channels) > len(REQUIRED_CHANNELS):
        table.clip(-_MOST_UNITS, _MOST_UNITS, out=table)
    table *= _scales(*channels)
    steps = np.rint(table, out=table).astype(np.int64)
    steps[:, 1:] = steps[:, 1:] - steps[:, :-1]
    return msgspec.json.encode(dict(zip(channels, steps.tolist(), strict=True))) + b"\n"


@cache
def _scales(*names: str) -> Floats:
    return np.array([[_COUNTS[name]] for name in names], np.float64)


def read_canonical_ink(line: bytes) -> Signature:
    steps = msgspec.json.decode(line, type=dict[str, list[float]])
    return Signature(**{name: np.cumsum(steps[name]) / _COUNTS[name] for name in _COUNTS if name in steps})


def ink_digest(signature: Signature) -> str:
    return hashlib.sha256(canonical_ink(signature)).hexdigest()
