"""What every reader returns, and the steps that they share."""

from typing import NamedTuple

import numpy as np

from penward.models.errors import SignatureError
from penward.models.formats.clock import check_clock, is_stopped
from penward.models.signature import MAX_POINTS, Flags, Floats, Signature

DAMAGED = "the file is cut off or damaged, so copy it again"


class Ink(NamedTuple):
    """A file's points. Where `timed` is false the file had no times, and `signature.t` is all zero."""

    signature: Signature
    format: str
    timed: bool = True


def check_point_count(count: int) -> None:
    """Refuse too many points before any time or memory is spent on them."""
    if count > MAX_POINTS:
        raise SignatureError(f"it holds more than {MAX_POINTS} points: give one signature to a file")


def assembled(format_name: str, channels: dict[str, Floats], starts_stroke: Flags | None = None) -> Ink:
    """Ink from channels in Penward's units. `starts_stroke` is for formats that record nothing in the air."""
    timed = "t" in channels and not is_stopped(channels["t"])
    if timed:
        check_clock(channels["t"], starts_stroke)
    else:
        channels = {**channels, "t": np.zeros(len(channels["x"]))}
    if starts_stroke is not None:
        channels = _with_pen_lifts(channels, starts_stroke)
    return Ink(Signature(**channels), format_name, timed)


def _with_pen_lifts(channels: dict[str, Floats], starts_stroke: Flags) -> dict[str, Floats]:
    """Put a sample without contact halfway between strokes."""
    contact = channels.get("contact", np.ones(len(starts_stroke)))
    lifts = np.flatnonzero(starts_stroke[1:] & (contact[1:] != 0) & (contact[:-1] != 0)) + 1
    filled = {}
    for name, values in {**channels, "contact": contact}.items():
        if name in ("contact", "pressure"):
            between = np.zeros(len(lifts))
        elif name == "azimuth":
            between = values[lifts - 1]  # a mean of angles is wrong across north
        else:
            between = values[lifts - 1] / 2 + values[lifts] / 2
        filled[name] = np.insert(values, lifts, between)
    return filled
