"""ISO/IEC 19794-7 records in the full format: the 2007 and 2014 editions are read, and 2007 is written."""

import base64
import math
import struct
from typing import NamedTuple

import numpy as np

from penward.models.errors import SignatureError
from penward.models.formats.ink import DAMAGED, Ink, assembled, check_point_count
from penward.models.formats.units import scaled_pressure
from penward.models.signature import Floats, Signature

MAGIC = b"SDI\0"
BASE64_MAGIC = "U0RJA"
MAX_VENDOR_HEADER_BYTES = 1024

_VERSION_2007, _VERSION_2014 = b" 10\0", b"020\0"
# In the order of the mask's bits, from the top.
_CHANNELS = ("X", "Y", "Z", "VX", "VY", "AX", "AY", "T", "DT", "F", "S", "TX", "TY", "A", "E", "R")
_SCALE, _MINIMUM, _MAXIMUM, _MEAN, _DEVIATION, _CONSTANT = 0x80, 0x40, 0x20, 0x10, 0x08, 0x04
_ZERO = 0x8000  # of a signed channel
_LARGEST = 0xFFFF
# Most writers give counts to the metre. Wacom's software and Penward 0.1.0 give counts to the millimetre,
# of which no pad has 1,000.
_LEAST_PER_METRE = 1000
_UNSCALED_PER_MM = 100  # as most pen tablets have
_JITTER_COUNTS = 4096  # a step back in T that is larger than this is a wrap at 16 bits
_ANGLES = {"A": "azimuth", "E": "altitude"}


class _Description(NamedTuple):
    scale: float | None
    minimum: int | None
    maximum: int | None
    constant: bool


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self.rest = memoryview(data)

    def take(self, count: int) -> bytes:
        if count > len(self.rest):
            raise SignatureError(f"the ISO 19794-7 record ends early: {DAMAGED}")
        taken, self.rest = self.rest[:count], self.rest[count:]
        return bytes(taken)

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "big")


def is_iso(data: bytes) -> bool:
    return MAGIC in data[: MAX_VENDOR_HEADER_BYTES + len(MAGIC)]


def read_base64_iso(text: str) -> Ink:
    try:
        data = base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise SignatureError(f"the Base64 of the ISO 19794-7 record is broken: {DAMAGED}") from None
    if not is_iso(data):
        raise SignatureError("the Base64 holds no ISO 19794-7 record: export it without encryption")
    return read_iso(data)


def read_iso(data: bytes) -> Ink:
    cursor = _Cursor(data.partition(MAGIC)[2])
    version = cursor.take(4)
    if version == _VERSION_2014:
        _skip_2014_headers(cursor)
    elif version != _VERSION_2007:
        raise SignatureError("this edition of ISO 19794-7 is not read: export the 2007 or 2014 full format")
    mask = cursor.number(2)
    described = {name: _description(cursor) for bit, name in enumerate(_CHANNELS) if mask & 0x8000 >> bit}
    if version == _VERSION_2007:
        cursor.take(2)  # a reserved byte, and whether extended data follows the points
    count = cursor.number(3)
    check_point_count(count)
    sampled = [name for name, description in described.items() if not description.constant]
    if "X" not in sampled or "Y" not in sampled or not count:
        raise SignatureError("the ISO 19794-7 record has no points with X and Y: export the signature again")
    edition = "2007" if version == _VERSION_2007 else "2014"
    return assembled(f"iso19794-7:{edition}", _channels(_samples(cursor, sampled, count), described))


def _skip_2014_headers(cursor: _Cursor) -> None:
    cursor.take(4)  # the record's length
    if (signatures := cursor.number(2)) != 1:
        raise SignatureError(f"the ISO 19794-7 record holds {signatures} signatures: give one to a file")
    cursor.take(1 + 4 + 9 + 5)  # certification; the representation's length, date and device
    cursor.take(5 * cursor.number(1))  # quality blocks


def _description(cursor: _Cursor) -> _Description:
    flags = cursor.number(1)
    scale, minimum, maximum, _, _ = (
        cursor.number(2) if flags & flag else None for flag in (_SCALE, _MINIMUM, _MAXIMUM, _MEAN, _DEVIATION)
    )
    decoded = None if scale is None else math.ldexp(1 + (scale & 0x7FF) / 2048, (scale >> 11) - 16)
    return _Description(decoded, minimum, maximum, bool(flags & _CONSTANT))


def _layout(names: list[str], switch: str = "u1") -> np.dtype[np.void]:
    return np.dtype([(name, switch if name == "S" else ">u2") for name in names])


def _samples(cursor: _Cursor, names: list[str], count: int) -> dict[str, Floats]:
    layout, wide = _layout(names), _layout(names, ">u2")
    # The tip switch takes one byte, or two from some writers. What is left of the record shows which.
    if not _adds_up(cursor.rest, count * layout.itemsize) and _adds_up(cursor.rest, count * wide.itemsize):
        layout = wide
    points = np.frombuffer(cursor.take(count * layout.itemsize), layout)
    if "S" in names and len(set(points["S"].tolist()) - {0}) > 1:
        raise SignatureError(f"the tip switch of the ISO 19794-7 record is neither on nor off: {DAMAGED}")
    return {name: points[name].astype(np.float64) for name in names}


def _adds_up(rest: memoryview, size: int) -> bool:
    """Whether points of this size are followed by nothing, or by just the extended data announced."""
    return len(rest) in (size, size + 2 + int.from_bytes(rest[size : size + 2], "big"))


def _channels(samples: dict[str, Floats], described: dict[str, _Description]) -> dict[str, Floats]:
    channels = {"contact": np.ones_like(samples["X"])}
    for name in "XY":
        scale = described[name].scale or _UNSCALED_PER_MM
        channels[name.lower()] = (samples[name] - _ZERO) / (
            scale / 1000 if scale >= _LEAST_PER_METRE else scale
        )
    if (times := _seconds(samples, described)) is not None:
        channels["t"] = times
    if "F" in samples and samples["F"].any():
        least, most = described["F"].minimum or 0, described["F"].maximum or 0
        force = np.maximum(samples["F"] - least, 0)
        channels["pressure"] = scaled_pressure(force, most - least if most > least else None)
        channels["contact"] = np.sign(samples["F"])
    if "S" in samples:
        channels["contact"] = np.sign(samples["S"])
    for name, channel in _ANGLES.items():
        if name in samples:
            channels[channel] = samples[name] / (described[name].scale or 1)
    return channels


def _seconds(samples: dict[str, Floats], described: dict[str, _Description]) -> Floats | None:
    if "T" in samples:
        steps = np.diff(samples["T"], prepend=samples["T"][0])
        name, ticks = "T", np.cumsum(np.where(steps < -_JITTER_COUNTS, steps + _LARGEST + 1, steps))
    elif "DT" in samples:
        name, ticks = "DT", np.cumsum(samples["DT"]) - samples["DT"][0]
    elif "DT" in described and described["DT"].scale:
        name, ticks = "DT", np.arange(len(samples["X"]), dtype=np.float64)
    else:
        return None
    per_second = described[name].scale or 1
    # Nothing samples a pen in whole seconds, so unscaled counts are milliseconds.
    seconds: Floats = ticks / (1000 if per_second == 1 else per_second)
    return seconds


def write_iso(signature: Signature) -> bytes:
    """Counts of 0.02 mm and 0.1 ms, or coarser ones where those would not fit in 16 bits.

    The 2007 edition's scale is counts to the metre, and cannot be more than 65,520.
    """
    x, y = signature.x - signature.x.min(), signature.y - signature.y.min()
    t = signature.t - signature.t[0]
    per_mm = next(scale for scale in (50, 10, 2) if max(x.max(), y.max()) * scale < _ZERO - 1)
    per_second = next(scale for scale in (10_000, 5000, 2000, 1000, 500) if t[-1] * scale < _LARGEST)
    columns = {
        "X": (_scaled_by(1000 * per_mm), x * per_mm + _ZERO),
        "Y": (_scaled_by(1000 * per_mm), y * per_mm + _ZERO),
        "T": (_scaled_by(per_second), t * per_second),
        "S": (b"\0", signature.contact.astype(np.float64)),
    }
    if signature.pressure is not None:
        columns["F"] = (struct.pack(">BHH", _MINIMUM | _MAXIMUM, 0, _LARGEST), signature.pressure * _LARGEST)
    for name, channel in _ANGLES.items():
        if channel in signature.channels:
            columns[name] = (_scaled_by(100), signature.channels[channel] % 360 * 100)
    names = [name for name in _CHANNELS if name in columns]
    points = np.zeros(len(signature), _layout(names))
    for name in names:
        points[name] = np.rint(columns[name][1])
    mask = sum(0x8000 >> _CHANNELS.index(name) for name in names)
    header = MAGIC + _VERSION_2007 + mask.to_bytes(2, "big") + b"".join(columns[name][0] for name in names)
    return header + bytes(2) + len(points).to_bytes(3, "big") + points.tobytes()


def _scaled_by(scale: int) -> bytes:
    fraction, exponent = math.frexp(scale)
    return struct.pack(">BH", _SCALE, (exponent + 15) << 11 | round((2 * fraction - 1) * 2048))
