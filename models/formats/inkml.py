"""W3C InkML. Elements are matched by their local names, since writers differ over the namespace."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from penward.models.errors import SignatureError
from penward.models.formats import units
from penward.models.formats.ink import DAMAGED, Ink, assembled, check_point_count
from penward.models.signature import Floats

# Each is several times what any real writer needs.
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
    default: float | None = None
    origin: str = ""  # the id of the timestamp from which T counts


_Format = tuple[_Channel, ...]
_DEFAULT_FORMAT = (_Channel("X"), _Channel("Y"))
# The parts of a context that bear on the points. Each is a child, or is named by an attribute ending in Ref.
_PARTS = ("traceFormat", "timestamp", "canvasTransform", "canvas")
_Context = dict[str, Element]
_Counts = dict[_Channel, Floats]
_PLAIN_BINDS = ("", "XY", "XYXY", "XXYY")  # those that leave X first and Y second


def read_inkml(root: Element) -> Ink:
    """`root` has had its tags cut down to their local names."""
    document = _Document(root)
    traces, strokes, origins, points = [], [], [], 0
    for trace, context in document.traces():
        if text := (trace.text or "").strip().rstrip(","):
            points += text.count(",") + 1
            check_point_count(points)
            traces.append(trace)
            strokes.append(document.stroke(text, context, trace.get("type") != "penUp"))
            origins.append(
                (document.seconds(context.get("timestamp")), _attribute(trace, "timeOffset") / 1000)
            )
    if not strokes:
        raise SignatureError("the InkML holds no trace of ink: export the signature again")
    shared = [name for name in strokes[0] if all(name in stroke for stroke in strokes)]
    joined = {name: np.concatenate([stroke[name] for stroke in strokes]) for name in shared}
    lengths = [len(stroke["x"]) for stroke in strokes]
    firsts = np.cumsum([0, *lengths[:-1]])
    if "t" in joined:
        joined["t"] += np.repeat(_missing_origins(joined["t"][firsts], np.array(origins).T), lengths)
        joined["t"] -= joined["t"][0]
    if (pressure := joined.pop("pressure", None)) is not None and pressure.any():
        joined["pressure"] = units.scaled_pressure(pressure)
    starts_stroke = np.zeros(points, dtype=np.bool_)
    starts_stroke[firsts] = [trace.get("continuation") not in ("middle", "end") for trace in traces]
    return assembled("inkml", joined, starts_stroke)


def _missing_origins(first_times: Floats, origins: Floats) -> Floats:
    """What to add to each trace's T, of its context's timestamp and its own timeOffset.

    T should count from both, but many writers let it run through the document. So an origin is added
    only if T, where that origin moves, is nearer to standing still than to moving with it.
    """
    total, steps = np.zeros(len(first_times)), np.diff(first_times)
    for origin in origins:
        moves = np.diff(origin)
        moved = moves != 0
        if np.abs(steps - moves)[moved].sum() > np.abs(steps)[moved].sum():
            total += origin - origin[0]
    return total


class _Document:
    """Finds the context that applies to each trace."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self._by_id = {
            name: element for element in root.iter() if (name := element.get(_ID, element.get("id")))
        }
        self._by_id.setdefault("DefaultCanvasTransform", Element("canvasTransform"))
        self._contexts: dict[Element, _Context] = {}
        # A format's resolutions are given beside it, in its parent.
        self._parents = {child: parent for parent in root.iter() for child in parent.iterfind("traceFormat")}
        # Thousands of traces may share each part, which is worked out once.
        self._format, self._affine = cache(self._read_format), cache(_affine)
        self.seconds = cache(self._read_seconds)

    def traces(self) -> Iterator[tuple[Element, _Context]]:
        # Many writers define one format and never refer to it.
        formats = [
            child for child, parent in self._parents.items() if parent.tag != "canvas"
        ] or self._parents
        return self._walk(self._root, {"traceFormat": next(iter(formats))} if len(formats) == 1 else {}, 0)

    def stroke(self, text: str, context: _Context, pen_down: bool) -> dict[str, Floats]:
        counts = _decoded(text, self._format(context.get("traceFormat")))
        if (matrix := self._affine(context.get("canvasTransform"))) is not None:
            canvas = self._context(context["canvas"], 0).get("traceFormat") if "canvas" in context else None
            counts = _transformed(counts, matrix, () if canvas is None else self._format(canvas))
        stroke = _in_our_units(counts, pen_down)
        for channel in counts:
            if channel.name == "T":
                stroke["t"] += self.seconds(self._named(channel.origin))
        return stroke

    def _read_seconds(self, timestamp: Element | None, depth: int = 0) -> float:
        _check_depth(depth)
        if timestamp is None:
            return 0.0
        if "time" in timestamp.attrib:
            base = _attribute(timestamp, "time") / 1000
        elif "timeString" in timestamp.attrib:
            base = _parsed_time(timestamp.attrib["timeString"])
        else:
            base = self.seconds(self._named(timestamp.get("timestampRef", "")), depth + 1)
        return base + _attribute(timestamp, "timeOffset") / 1000

    def _named(self, reference: str) -> Element | None:
        return self._by_id.get(reference.lstrip("#"))

    def _read_format(self, element: Element | None) -> _Format:
        return _DEFAULT_FORMAT if element is None else _channels(element, self._parents.get(element, element))

    def _walk(self, parent: Element, current: _Context, depth: int) -> Iterator[tuple[Element, _Context]]:
        _check_depth(depth)
        for child in parent:
            if child.tag == "context":
                current = self._within(current, child)
            elif child.tag in _PARTS:
                current = current | {child.tag: child}
            elif child.tag == "traceGroup":
                yield from self._walk(child, self._within(current, child), depth + 1)
            elif child.tag == "trace":
                yield child, self._within(current, child)

    def _within(self, current: _Context, element: Element) -> _Context:
        """A context that is named replaces the current one, though writers count on its format staying."""
        if self._named(element.get("contextRef", "")) is not None:
            current = {tag: part for tag, part in current.items() if tag == "traceFormat"}
        return current | self._context(element, 0)

    def _context(self, element: Element, depth: int) -> _Context:
        """The parts that an element holds or names, over those of its ink source and parent context."""
        _check_depth(depth)
        if element not in self._contexts:
            context: _Context = {}
            for tag in ("context", "inkSource", *_PARTS):
                child = None if tag == "context" else element.find(tag)
                if (
                    part := self._named(element.get(f"{tag}Ref", "")) if child is None else child
                ) is not None:
                    context |= {tag: part} if tag in _PARTS else self._context(part, depth + 1)
            self._contexts[element] = context
        return self._contexts[element]


def _parsed_time(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise SignatureError(f"a timeString of the InkML is not a date and time: {DAMAGED}") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _affine(transform: Element | None) -> list[list[float]] | None:
    """Two rows of three, which give the canvas's X and Y. None where the ink is left as it is."""
    mapping = None if transform is None else transform.find("mapping")
    if mapping is None or mapping.get("type") == "identity":
        return None
    text = (mapping.findtext("affine") or mapping.findtext("matrix") or "")[:MAX_POINT_CHARACTERS]
    rows = [[_number(token) for token in row.split()] for row in text.split(",") if row.strip()]
    bound = "".join(bind.get("source", "") + bind.get("target", "") for bind in mapping.iterfind("bind"))
    if list(map(len, rows[:2])) != [3, 3] or rows[2:] not in ([], [[0, 0, 1]]) or bound not in _PLAIN_BINDS:
        raise SignatureError(
            "the InkML has a canvasTransform that is not an affine map of X and Y: export it without one"
        )
    return rows[:2]


def _transformed(counts: _Counts, matrix: list[list[float]], canvas: _Format) -> _Counts:
    """X and Y on the canvas, and in its units if it states any."""
    axes = {channel.name: channel for channel in counts if channel.name in ("X", "Y")}
    moved = {channel: values for channel, values in counts.items() if channel.name not in axes}
    for name, (by_x, by_y, shift) in zip("XY", matrix, strict=True):
        target = next((channel for channel in canvas if channel.name == name and channel.unit), axes[name])
        moved[target] = by_x * counts[axes["X"]] + by_y * counts[axes["Y"]] + shift
    return moved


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
        maximum, intermittent = _attribute(element, "max"), element not in regular
        stated = element.get("default", "").strip()
        default = _number({"true": "T", "false": "F"}.get(stated.lower(), stated)) if stated else None
        origin = element.get("respectTo", "")
        channels.append(
            _Channel(name.upper(), unit, resolution, maximum, sign, intermittent, default, origin)
        )
    return tuple(channels)


def _decoded(text: str, channels: _Format) -> _Counts:
    """The channels in use. A prefix makes a channel's values absolute, or first or second differences."""
    points = [point.strip() for point in text.split(",")]
    _check_widths({len(_tokens(point)) for point in points}, channels)
    orders, slopes = ["!"] * len(channels), [0.0] * len(channels)
    values = [channel.default or 0.0 for channel in channels]
    used = {index for index, channel in enumerate(channels) if channel.default is not None}
    rows: list[list[float]] = []
    for tokens in map(_tokens, points):
        used.update(index for index, (_, token) in enumerate(tokens) if token not in "*?")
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
    counts = {channels[index]: column for index, column in enumerate(np.array(rows).T) if index in used}
    if not {"X", "Y"} <= {channel.name for channel in counts}:
        raise SignatureError("the InkML's traceFormat lacks the channel X or Y: export the signature again")
    return counts


def _tokens(point: str) -> list[tuple[str, str]]:
    """Each value's prefix and digits."""
    return _VALUE.findall(point) if len(point) <= MAX_POINT_CHARACTERS else []


def _check_widths(widths: set[int], channels: _Format) -> None:
    """A trace may leave its last channels unused throughout, unless it is then unclear which value is T."""
    required = [channel.name for channel in channels if not channel.intermittent]
    given = min(widths)
    unused = len(widths) == 1 and (given == 2 or (given > 2 and "T" not in required[given:]))
    if max(widths) > len(channels) or (given < len(required) and not unused):
        raise SignatureError(
            f"a point of the InkML does not have the {len(required)} values of its channels: "
            "separate points with commas, and declare just the channels that each point has"
        )


def _number(token: str) -> float:
    if token in "TF":
        return token == "T"
    try:
        return int(token[1:], 16) if token.startswith("#") else float(token)
    except ValueError:
        raise SignatureError(
            f"a trace of the InkML holds {token!r}, which is not a number: {DAMAGED}"
        ) from None


def _in_our_units(columns: _Counts, pen_down: bool) -> dict[str, Floats]:
    stroke = {"contact": np.full(len(next(iter(columns.values()))), float(pen_down))}
    for channel, counts in columns.items():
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
    return stroke
