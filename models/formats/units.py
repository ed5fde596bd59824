"""From the units that files use to millimetres, seconds, degrees and pressure from 0 to 1."""

import math

import numpy as np

from penward.models.errors import SignatureError
from penward.models.formats.clock import inferred_seconds
from penward.models.signature import Floats

MM_PER_PIXEL = 25.4 / 96  # a CSS pixel
PHONE_PRESSURE_LIMIT = 2  # phones call a normal touch 1, and report a firm one as a little more

PIXELS = ("px", "pixel", "pixels")
MILLIMETRES_PER = {
    **dict.fromkeys(("mm", "millimetres", "millimeters"), 1.0),
    **dict.fromkeys(("in", "inch", "inches"), 25.4),
    **dict.fromkeys(PIXELS, MM_PER_PIXEL),
    "cm": 10.0,
    "m": 1000.0,
    "pt": 25.4 / 72,
    "himetric": 0.01,
}
SECONDS_PER = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
}
DEGREES_PER = {
    **dict.fromkeys(("deg", "degrees", "°"), 1.0),
    **dict.fromkeys(("rad", "radians"), 180 / math.pi),
}


def factor(channel: str, unit: str, known: dict[str, float]) -> float:
    if unit not in known:
        raise SignatureError(f"{channel} has the unknown unit {unit[:20]!r}: use one of {', '.join(known)}")
    return known[unit]


def converted(channel: str, values: Floats, unit: str) -> Floats:
    """In Penward's units. With none stated they are taken to be so already, but for time's."""
    if not unit:
        return inferred_seconds(values) if channel == "t" else values
    known = SECONDS_PER if channel == "t" else MILLIMETRES_PER if channel in ("x", "y") else DEGREES_PER
    direction = -1 if channel == "y" and unit in PIXELS else 1  # pixels count down a screen
    return values * (direction * factor(channel, unit, known))


def scaled_pressure(values: Floats, full_scale: float | None = None) -> Floats:
    """With no full scale stated, counts are taken to come from the fewest bits that hold them."""
    if full_scale is None:
        peak = values.max()
        full_scale = max(peak, 1) if peak < PHONE_PRESSURE_LIMIT else 2 ** np.ceil(np.log2(peak + 1)) - 1
    return np.minimum(values / full_scale, 1)
