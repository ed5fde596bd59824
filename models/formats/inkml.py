"""W3C InkML. Elements are matched by their local names, since writers differ over the namespace."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from penward.models.errors import SignatureError
from penward.models.formats import units
from penward.models.formats.ink import DAMAGED, Ink, assembled, check_point_count
from penward.models.signature import Floats

MAX_NESTING = 64
MAX_CHANNELS = 32
MAX_POINT_CHARACTERS = 2000

_VALUE = re.compile(
    r"""([!'"]?)\s*(#[0-9A-Fa-f]{1,16}|[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[TF*?]|\S)"""
)
_ID = "{http://www.w3.org/XML/1998/namespace}id"
_ANGLES = {"OA": "azimuth", "OE": "altitude"}


class _Channel(NamedTuple):
    name: str
    unit: str = ""
    resolution: float = 1  # counts to the unit
    maximum: float | None = None
    sign: int = 1
    intermittent: bool = False


_Format = tuple[_Channel, ...]
_DEFAULT_FORMAT = (_Channel("X"), _Channel("Y"))


def read_inkml(root: Element) -> Ink:
    """`root` has had its tags cut down to their local names."""
    traces, strokes, points = [], [], 0
    for trace, channels in _Document(root).traces():
        if text := (trace.text or "").strip().rstrip(","):
            points += text.count(",") + 1
            check_point_count(points)
            traces.append(trace)
            strokes.append(_in_our_units(_decoded(text, channels), channels, trace.get("type") != "penUp"))
    if not strokes:
        raise SignatureError("the InkML holds no trace of ink: export the signature again")
    shared = [name for name in strokes[0] if all(name in stroke for stroke in strokes)]
    # T may run through the document, or start again in each trace, which then states its own offset.
    if "t" in shared and len(strokes) > 1 and strokes[-1]["t"][0] < strokes[-2]["t"][-1]:
        for trace, stroke in zip(traces, strokes, strict=True):
            stroke["t"] += _attribute(trace, "timeOffset") / 1000
    joined = {name: np.concatenate([stroke[name] for stroke in strokes]) for name in shared}
    if "t" in joined:
        joined["t"] -= joined["t"][0]
    if "pressure" in joined:
        joined["pressure"] = units.scaled_pressure(joined["pressure"])
    starts_stroke = np.zeros(points, dtype=np.bool_)
    firsts = np.cumsum([0] + [len(stroke["x"]) for stroke in strokes[:-1]])
    starts_stroke[firsts] = [trace.get("continuation") not in ("middle", "end") for trace in traces]
    return assembled("inkml", joined, starts_stroke)


class _Document:
    """Finds the format that applies to each trace."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self._by_id = {
            name: element for element in root.iter() if (name := element.get(_ID, element.get("id")))
        }
        self._formats: dict[Element, _Format | None] = {}

    def traces(self) -> Iterator[tuple[Element, _Format]]:
        # Many writers define one format and never refer to it.
        sole = [parent for parent in self._root.iter() if parent.find("traceFormat") is not None]
        default = _channels(sole[0].findall("traceFormat")[0], sole[0]) if len(sole) == 1 else _DEFAULT_FORMAT
        return self._walk(self._root, default, 0)

    def _walk(self, parent: Element, current: _Format, depth: int) -> Iterator[tuple[Element, _Format]]:
        _check_depth(depth)
        for child in parent:
            if child.tag in ("context", "traceFormat"):
                current = self._format(child, 0) or current
            elif child.tag == "traceGroup":
                yield from self._walk(child, self._format(child, 0) or current, depth + 1)
            elif child.tag == "trace":
                yield child, self._format(child, 0) or current

    def _format(self, element: Element, depth: int) -> _Format | None:
        _check_depth(depth)
        if element not in self._formats:
            self._formats[element] = self._own_format(element) or self._inherited_format(element, depth + 1)
        return self._formats[element]

    def _own_format(self, element: Element) -> _Format | None:
        own = element if element.tag == "traceFormat" else element.find("traceFormat")
        return None if own is None else _channels(own, element)

    def _inherited_format(self, element: Element, depth: int) -> _Format | None:
        references = (element.get(key, "") for key in ("traceFormatRef", "inkSourceRef", "contextRef"))
        sources = [element.find("inkSource"), *(self._by_id.get(name.lstrip("#")) for name in references)]
        formats = (self._format(source, depth) for source in sources if source is not None)
        return next(filter(None, formats), None)


def _check_depth(depth: int) -> None:
    if depth > MAX_NESTING:
        raise SignatureError(
            f"the InkML is nested over {MAX_NESTING} deep, or refers to itself: export it again"
        )


def _attribute(element: Element, name: str) -> float:
    try:
        return float(element.get(name) or 0)
    except ValueError:
        raise SignatureError(f"the InkML attribute {name} is not a number: {DAMAGED}") from None


def _channels(trace_format: Element, source: Element) -> _Format:
    resolutions = {
        fact.get("channel"): fact
        for fact in source.iterfind("channelProperties/channelProperty[@name='resolution']")
        if _attribute(fact, "value") > 0
    }
    regular = trace_format.findall("channel") + trace_format.findall("regularChannels/channel")
    elements = regular + trace_format.findall("intermittentChannels/channel")
    if len(elements) > MAX_CHANNELS:
        raise SignatureError(f"the InkML has more than {MAX_CHANNELS} channels: export only the pen's")
    channels = []
    for element in elements:
        name, unit, resolution = element.get("name", ""), element.get("units", ""), 1.0
        if name in resolutions:
            resolution = _attribute(resolutions[name], "value")
            unit = resolutions[name].get("units", unit).removeprefix("1/")
        sign = -1 if element.get("orientation") == "-ve" else 1
        unit = "" if unit == "dev" else unit.lower()
        channels.append(
            _Channel(name.upper(), unit, resolution, _attribute(element, "max"), sign, element not in regular)
        )
    return tuple(channels)


def _decoded(text: str, channels: _Format) -> Floats:
    """A row for each point. A prefix makes a channel's values absolute, or first or second differences."""
    required = sum(not channel.intermittent for channel in channels)
    orders = ["!"] * len(channels)
    values, slopes = [0.0] * len(channels), [0.0] * len(channels)
    rows: list[list[float]] = []
    for point in text.split(","):
        tokens = _VALUE.findall(point.strip()) if len(point) <= MAX_POINT_CHARACTERS else []
        if not required <= len(tokens) <= len(channels):
            raise SignatureError(
                f"a point of the InkML does not have the {required} values of its channels: "
                "separate points with commas, and declare each channel in the traceFormat"
            )
        for index, (prefix, token) in enumerate(tokens):
            orders[index] = prefix or orders[index]
            if token in "*?":
                slopes[index] *= orders[index] != "!"
            elif orders[index] == "!":
                slopes[index], values[index] = (_number(token) - values[index]) * bool(rows), _number(token)
                continue
            else:
                slopes[index] = _number(token) + slopes[index] * (orders[index] == '"')
            values[index] += slopes[index]
        rows.append(values.copy())
    return np.array(rows)


def _number(token: str) -> float:
    if token in "TF":
        return token == "T"
    try:
        return int(token[1:], 16) if token.startswith("#") else float(token)
    except ValueError:
        raise SignatureError(
            f"a trace of the InkML holds {token!r}, which is not a number: {DAMAGED}"
        ) from None


def _in_our_units(rows: Floats, channels: _Format, pen_down: bool) -> dict[str, Floats]:
    stroke = {"contact": np.full(len(rows), float(pen_down))}
    for channel, counts in zip(channels, rows.T, strict=True):
        name, values = channel.name, channel.sign * counts / channel.resolution
        if name in ("X", "Y"):
            # InkML's y runs down the page.
            millimetres = units.factor(name, channel.unit or "px", units.MILLIMETRES_PER)
            stroke[name.lower()] = values * (millimetres if name == "X" else -millimetres)
        elif name == "T":
            stroke["t"] = values * units.factor(name, channel.unit or "ms", units.SECONDS_PER)
        elif name in _ANGLES:
            stroke[_ANGLES[name]] = values * units.factor(name, channel.unit or "deg", units.DEGREES_PER)
        elif name == "F":
            stroke["pressure"] = units.scaled_pressure(counts, channel.maximum) if channel.maximum else counts
        elif name == "S":
            stroke["contact"] *= counts != 0
    if "x" not in stroke or "y" not in stroke:
        raise SignatureError("the InkML's traceFormat lacks the channel X or Y: export the signature again")
    return stroke
