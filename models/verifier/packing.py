"""References as bytes: the ink alone, rounded finer than any pad resolves, as compressed steps."""

import zlib

import numpy as np

from penward.models.signature import MAX_POINTS, Signature

# Counts for each second, millimetre and full scale. Tilt is not kept, as no score reads it.
_COUNTS = {"t": 10_000, "x": 200, "y": 200, "contact": 1, "pressure": 1023}
_STEP = np.dtype("<i4")
_MOST_BYTES = len(_COUNTS) * MAX_POINTS * _STEP.itemsize


def pack_ink(signature: Signature) -> bytes:
    """Position and starting time are dropped, and so is all but the first sample of each pen lift."""
    contact = signature.contact
    kept = contact | np.append(False, contact[:-1])
    channels = {name: signature.channels[name][kept] for name in _COUNTS if name in signature.channels}
    for name in ("t", "x", "y"):
        channels[name] = channels[name] - channels[name][0]
    counts = np.array([np.rint(values * _COUNTS[name]) for name, values in channels.items()])
    steps = np.diff(counts, prepend=0).astype(_STEP)
    # Byte planes: the high bytes of small steps are all alike, and compress to almost nothing.
    planes = steps.view(np.uint8).reshape(-1, _STEP.itemsize).T
    return bytes([len(channels)]) + zlib.compress(planes.tobytes())


def unpack_ink(packed: bytes) -> Signature:
    """Raises ValueError or zlib.error for anything that `pack_ink` did not write."""
    if not packed or packed[0] not in (len(_COUNTS) - 1, len(_COUNTS)):
        raise ValueError("unknown channels")
    planes = np.frombuffer(zlib.decompressobj().decompress(packed[1:], _MOST_BYTES), np.uint8)
    steps = planes.reshape(_STEP.itemsize, -1).T.copy().view(_STEP).reshape(packed[0], -1)
    counts = zip(_COUNTS.items(), steps.cumsum(axis=1), strict=False)
    return Signature(**{name: values / unit for (name, unit), values in counts})
