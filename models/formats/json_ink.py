"""JSON: Penward's object of arrays, and strokes of points, as signature_pad and its like give them."""

import json
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, repeat
from typing import Any

import numpy as np

from penward.models.errors import SignatureError
from penward.models.formats import clock, names, units
from penward.models.formats.foreign import refuse_foreign
from penward.models.formats.ink import Ink, assembled, check_point_count
from penward.models.signature import MAX_POINTS, OPTIONAL_CHANNELS, REQUIRED_CHANNELS, Floats, Signature

# Bounds on the search for the strokes, well past what any program's wrapping needs.
MAX_WRAPPERS = 6
MAX_KEYS = 64

_GIVE_STROKES = "give an array of strokes, each an array of points with x, y and time, as signature_pad does"
_CHANNELS = REQUIRED_CHANNELS + OPTIONAL_CHANNELS
_NUMBERS = {int, float}
_NUMBERS_AND_FLAGS = {int, float, bool}
_ERASING = ("destination-out", "clear")


def read_json(text: str) -> Ink:
    return ink_from_json(_decoded(text))


def ink_from_json(decoded: object) -> Ink:
    if isinstance(decoded, dict) and isinstance(decoded.get("x"), list):
        return _from_arrays(decoded)
    strings: list[str] = []
    found = list(islice(_signatures_in(decoded, 0, strings), 2))
    if len(found) > 1:
        raise SignatureError("the JSON holds more than one set of strokes: give just the signature's")
    for string in () if found else strings[:MAX_KEYS]:
        refuse_foreign(string.encode(errors="replace"))
    # Where none was found, the reader of the outermost value says what is wrong with it.
    ink = found[0] if found else decoded
    if isinstance(ink, list):
        return _from_strokes(ink)
    if isinstance(ink, dict) and not ink.keys().isdisjoint(_CHANNELS):
        return _from_arrays(ink)
    raise SignatureError(
        "the JSON holds no ink: give an object of the arrays t, x, y and contact, or an array of strokes"
    )


def _decoded(text: str) -> object:
    if text.count("{") + text.count("[") > 3 * MAX_POINTS:
        raise SignatureError(
            "the JSON holds far more arrays and objects than a signature: give one to a file"
        )
    try:
        return json.loads(text)
    except RecursionError:
        raise SignatureError("the JSON is nested far deeper than a signature is") from None
    except ValueError as error:
        raise SignatureError(f"the JSON is broken or cut off: {error}") from None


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
        return np.frombuffer(struct.pack(f"{len(values)}d", *values))  # faster than numpy's own conversion
    except struct.error:
        raise SignatureError(f"{name} holds a number too large to use") from None


def _from_arrays(arrays: dict[Any, Any]) -> Ink:
    for key in arrays:
        if key not in _CHANNELS:
            raise SignatureError(f"unknown key {str(key)[:40]!r}: a signature has {', '.join(_CHANNELS)}")
    channels = {name: _numbers(name, values) for name, values in arrays.items() if values is not None}
    for name in ("x", "y", "contact"):
        if name not in channels:
            raise SignatureError(f"{name} is missing: a signature needs the arrays t, x, y and contact")
    if "pressure" in channels and 1 < channels["pressure"].max(initial=0) < units.PHONE_PRESSURE_LIMIT:
        channels["pressure"] = units.scaled_pressure(channels["pressure"])
    return assembled("json", channels)


def _signatures_in(value: object, depth: int, strings: list[str]) -> Iterator[dict[Any, Any] | list[Any]]:
    """Those in `value`, through any objects and JSON strings around them. Other text goes to `strings`."""
    if depth > MAX_WRAPPERS:
        return
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{", '"'):
        with suppress(SignatureError):
            yield from _signatures_in(_decoded(value), depth + 1, strings)
    elif isinstance(value, str):
        strings.append(value)
    elif (isinstance(value, dict) and isinstance(value.get("x"), list)) or (
        isinstance(value, list) and any(map(_has_ink, value[:MAX_KEYS]))
    ):
        yield value
    elif isinstance(value, dict | list):
        for inner in islice(value.values() if isinstance(value, dict) else value, MAX_KEYS):
            yield from _signatures_in(inner, depth + 1, strings)


def _has_ink(item: object) -> bool:
    stroke = _stroke(item)
    return bool(stroke and "x" in names.columns_named(_keys(stroke[0])))


def _keys(point: dict[Any, Any]) -> list[str]:
    return [key for key in islice(point, MAX_KEYS) if isinstance(key, str) and len(key) <= MAX_KEYS]


def _stroke(item: object) -> list[dict[Any, Any]] | None:
    """The points of an array, bare or in an object, or of jSignature's object of arrays."""
    if isinstance(item, dict):
        if isinstance(item.get("x"), list) and "contact" not in item:
            return _points(item)
        arrays = [inner for inner in item.values() if isinstance(inner, list) and _has_ink(inner)]
        item = item.get("points", arrays[0] if len(arrays) == 1 else None)
    return item if isinstance(item, list) and all(map(isinstance, item, repeat(dict))) else None


def _from_strokes(items: list[Any]) -> Ink:
    check_point_count(len(items))
    points: list[dict[str, Any]] = []
    starts, format_name = [], "signature_pad"
    for number, item in enumerate(items, start=1):
        stroke = _stroke(item)
        if stroke is None:
            raise SignatureError(f"item {number} is not a stroke: {_GIVE_STROKES}")
        if isinstance(item, dict) and isinstance(item.get("x"), list):
            format_name = "jSignature"
        if stroke and not (isinstance(item, dict) and item.get("compositeOperation") in _ERASING):
            starts.append(len(points))
            points += stroke
            check_point_count(len(points))
    if not points:
        raise SignatureError("the signature_pad data holds no ink: ask the customer to sign")
    starts_stroke = np.zeros(len(points), dtype=np.bool_)
    starts_stroke[starts] = True
    return assembled(format_name, _channels(points), starts_stroke)


def _points(arrays: dict[Any, Any]) -> list[dict[Any, Any]]:
    columns = {key: arrays[key] for key in _keys(arrays) if isinstance(arrays[key], list)}
    check_point_count(max(map(len, columns.values()), default=0))
    if len(set(map(len, columns.values()))) > 1:
        raise SignatureError("the arrays of a stroke differ in length: give one value for each point")
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _channels(points: list[dict[str, Any]]) -> dict[str, Floats]:
    """Keys are named as a table's columns are, but lengths with no unit are a screen's pixels."""
    keys = _keys(points[0] | points[-1])
    columns = names.chosen(names.columns_named(keys), "a point")
    if not {"x", "y"} <= columns.keys():
        raise SignatureError(f"a point lacks x or y: {_GIVE_STROKES}")

    def given(name: str) -> list[Any]:
        key = keys[columns[name].place]
        return [point.get(key) for point in points]

    channels = {}
    for name in "xy":
        unit = columns[name].unit or "px"
        channels[name] = units.converted(name, _numbers(name, given(name)), unit)
    if "t" in columns:
        times, unit = given("t"), columns["t"].unit
        seconds = clock.clock_seconds(times) if all(map(isinstance, times, repeat(str))) else None
        channels["t"] = units.converted("t", _numbers("t", times), unit) if seconds is None else seconds
        channels["t"] = channels["t"] - channels["t"][0]
    if "pressure" in columns and None not in (forces := given("pressure")):
        pressure = _numbers("pressure", forces)
        # A mouse or a finger reports one value while it is down, and zero as it lifts.
        if len(set(forces) - {0}) > 1:
            channels["pressure"] = units.scaled_pressure(pressure)
    return channels
