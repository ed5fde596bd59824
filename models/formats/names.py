"""Which channel a table's column or a JSON key holds, and in what unit."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from penward.models.errors import SignatureError
from penward.models.formats import units

# Where a file has several names for one channel, the earliest here is used.
_NAMES = {
    "t": "time t timestamp elapsed elapsedtime ts millis",
    "x": "x",
    "y": "y",
    "pressure": "pressure p force",
    "azimuth": "azimuth",
    "altitude": "altitude elevation",
    "contact": "contact pendown down isdown touch tip tipswitch pen penstate penstatus button buttonstatus",
    "lifted": "penup up hover",
    "action": "action phase",
    "state": "eventtype event state status type",  # these may be about anything
    "stroke": "stroke strokeid strokeindex strokeidx strokenumber strokenum strokeno segment idx index",
}
_CHANNELS = {name: channel for channel, names in _NAMES.items() for name in names.split()}
_RANKS = {name: rank for rank, name in enumerate(_CHANNELS)}
# These name a channel beside any other word, as in "X Value" or "SENSOR_X".
_KEYWORDS = {"x", "y", "time", "timestamp", "pressure", "force", "azimuth", "action"}
# But not beside these, which make it another quantity.
_DERIVED = re.compile(r"\b(?:tilt|vel|speed|acc|gyro|delta|diff|radius|size|min|max|d\b|v\b)")
_SCREEN = {*units.PIXELS, "screen", "client", "canvas"}  # as in clientX
_POSITION = re.compile(r"pos(?:ition)?|coord(?:inate)?")
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_WORD = re.compile(r"[^\W_]+|[%°]")
UNITS = {*units.MILLIMETRES_PER, *units.SECONDS_PER, *units.DEGREES_PER, "%"}


class Column(NamedTuple):
    rank: int  # the lower, the surer the name
    place: int
    unit: str


def columns_named(titles: Iterable[str]) -> dict[str, list[Column]]:
    """The titles that may name each channel, the likeliest first."""
    found: dict[str, list[Column]] = {}
    for place, (channel, rank, unit) in enumerate(map(_meaning, titles)):
        if channel:
            found.setdefault(channel, []).append(Column(rank, place, unit))
    return {channel: sorted(columns) for channel, columns in found.items()}


def chosen(found: dict[str, list[Column]], where: str) -> dict[str, Column]:
    for channel, (best, *others) in found.items():
        if others and others[0].rank == best.rank:
            raise SignatureError(f"{where} names {channel} in two columns: remove or rename one of them")
    return {channel: columns[0] for channel, columns in found.items()}


@lru_cache(maxsize=256)
def _meaning(title: str) -> tuple[str, int, str]:
    """The channel, rank and unit of a title such as "Time (ms)" or "x_mm". The channel may be empty."""
    name, unit, *_ = *_BRACKETED.split(title, maxsplit=1), ""
    words = _WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    if not unit and len(words) > 1 and words[-1] in UNITS:
        unit = words.pop()
    unit = unit.strip().casefold() or ("px" if _SCREEN.intersection(words) and {"x", "y"} & {*words} else "")
    whole = _POSITION.sub("", "".join(word for word in words if word != "in"))
    if whole in _CHANNELS:
        return _CHANNELS[whole], _RANKS[whole], unit
    named = {_CHANNELS[word] for word in _KEYWORDS.intersection(words)}
    if len(named) == 1 and not _DERIVED.search(" ".join(words)):
        return named.pop(), len(_RANKS) + len(words), unit
    return "", 0, ""
