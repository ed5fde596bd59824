"""What a pad tells the terminal."""

from typing import NamedTuple

from penward.drivers.screen.views import Button, Prompt


class PenSample(NamedTuple):
    """The pen at one instant: seconds on `time.monotonic`'s scale, and millimetres with y up."""

    t: float
    x: float
    y: float
    contact: bool
    pressure: float | None = None  # 0 to 1
    azimuth: float | None = None  # degrees
    altitude: float | None = None  # degrees


class SamplesLost(NamedTuple):
    """Reports went missing just before `t`, so any ink around that moment has a hole in it."""

    t: float


class PadReady(NamedTuple):
    """The pad is open, set up and being read."""

    name: str


class PadAbsent(NamedTuple):
    """The pad cannot be read. `reason` says why, and what to do about it."""

    reason: str


class PadListening(NamedTuple):
    """The pad shows this prompt, if it has a screen, and reports the pen from now on."""

    prompt: Prompt


class ButtonPressed(NamedTuple):
    """The pen tapped a button on the pad's own screen."""

    button: Button


PadEvent = PenSample | SamplesLost | PadReady | PadAbsent | PadListening | ButtonPressed
