"""JSON: Penward's object of arrays, and what signature_pad's `toData()` returns (versions 2 to 5)."""

import json
from typing import Any

import numpy as np

from penward.models.errors import SignatureError
from penward.models.formats.ink import Ink, assembled, check_point_count
from penward.models.formats.units import MM_PER_PIXEL
from penward.models.signature import (
    MAX_DURATION_S,
    MAX_POINTS,
    OPTIONAL_CHANNELS,
    REQUIRED_CHANNELS,
    Floats,
    Signature,
)

_CHANNELS = REQUIRED_CHANNELS + OPTIONAL_CHANNELS
_NUMBERS = {int, float}
_NUMBERS_AND_FLAGS = {int, float, bool}
_ERASING = ("destination-out", "clear")


def read_json(text: str) -> Ink:
    if text.count("{") + text.count("[") > 3 * MAX_POINTS:
        raise SignatureError(
            "the JSON holds far more arrays and objects than a signature: give one to a file"
        )
    if '"penward_recording"' in text:
        raise SignatureError("it is a pad's raw input: make a signature file of it with `penward convert`")
    try:
        decoded = json.loads(text)
    except RecursionError:
        raise SignatureError("the JSON is nested far deeper than a signature is") from None
    except ValueError as error:
        raise SignatureError(f"the JSON is broken or cut off: {error}") from None
    return ink_from_json(decoded)


def ink_from_json(decoded: object) -> Ink:
    if isinstance(decoded, dict):
        return _from_arrays(decoded)
    if isinstance(decoded, list):
        return _from_signature_pad(decoded)
    raise SignatureError(
        "a signature is an object of the arrays t, x, y and contact, or signature_pad's array of strokes"
    )


def write_json(signature: Signature) -> bytes:
    return json.dumps(signature.to_json(), separators=(",", ":")).encode() + b"\n"


def _numbers(name: str, values: object) -> Floats:
    if not isinstance(values, list):
        raise SignatureError(f"{name} must be an array with one number for each point")
    check_point_count(len(values))
    # numpy would turn "1.5" and true into numbers without a word.
    allowed = _NUMBERS_AND_FLAGS if name == "contact" else _NUMBERS
    if not allowed.issuperset(map(type, values)):
        point = next(index for index, value in enumerate(values, start=1) if type(value) not in allowed)
        raise SignatureError(f"{name} is not a number at point {point}: give plain numbers, with no quotes")
    try:
        return np.fromiter(values, np.float64, len(values))
    except OverflowError:
        raise SignatureError(f"{name} holds a number too large to use") from None


def _from_arrays(arrays: dict[Any, Any]) -> Ink:
    for key in arrays:
        if key not in _CHANNELS:
            raise SignatureError(f"unknown key {str(key)[:40]!r}: a signature has {', '.join(_CHANNELS)}")
    channels = {name: _numbers(name, values) for name, values in arrays.items() if values is not None}
    for name in ("x", "y", "contact"):
        if name not in channels:
            raise SignatureError(f"{name} is missing: a signature needs the arrays t, x, y and contact")
    return assembled("json", channels)


def _from_signature_pad(groups: list[Any]) -> Ink:
    check_point_count(len(groups))
    points: list[dict[str, Any]] = []
    starts = []
    for number, group in enumerate(groups, start=1):
        stroke = group.get("points") if isinstance(group, dict) else group
        if isinstance(stroke, list):
            check_point_count(len(points) + len(stroke))
        if not isinstance(stroke, list) or not all(isinstance(point, dict) for point in stroke):
            raise SignatureError(f"item {number} is not a stroke: give what signature_pad's toData() returns")
        if stroke and not (isinstance(group, dict) and group.get("compositeOperation") in _ERASING):
            starts.append(len(points))
            points += stroke
    if not points:
        raise SignatureError("the signature_pad data holds no ink: ask the customer to sign")

    def column(name: str) -> Floats:
        return _numbers(name, [point.get(name) for point in points])

    channels = {"x": column("x") * MM_PER_PIXEL, "y": column("y") * -MM_PER_PIXEL}
    if any("time" in point for point in points):
        channels["t"] = _seconds(column("time"))
    if all(point.get("pressure") is not None for point in points):
        pressure = column("pressure")
        # A mouse or a finger reports one value while it is down, and zero as it lifts.
        if len(set(pressure.tolist()) - {0}) > 1:
            channels["pressure"] = pressure
    starts_stroke = np.zeros(len(points), dtype=np.bool_)
    starts_stroke[starts] = True
    return assembled("signature_pad", channels, starts_stroke)


def _seconds(times: Floats) -> Floats:
    """signature_pad counts milliseconds since 1970, which a back end may have stored as seconds."""
    elapsed: Floats = times - times[0]
    return elapsed if 1e9 < times[0] < 1e10 and elapsed[-1] < MAX_DURATION_S else elapsed / 1000
