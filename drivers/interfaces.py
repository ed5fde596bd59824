"""What a driver is made of: a link that does the I/O, and a decoder that does none."""

from collections.abc import Sequence
from importlib import import_module
from typing import Protocol, cast

import msgspec

from penward.drivers.events import PenSample, SamplesLost
from penward.drivers.settings import DriverName, PadSettings
from penward.drivers.surface import Axis, Surface
from penward.drivers.transports.link import Link

Reading = PenSample | SamplesLost

# Twice the longest wait between two bursts from a USB serial adapter, and some more for a busy host.
QUIET_S = 0.3


class Identity(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that a pad said about itself when it was opened. With its raw input, this is a whole recording."""

    driver: DriverName
    name: str
    vendor: int = 0
    product: int = 0
    description: bytes = b""  # a HID report descriptor, or the pad's reply to a query
    axes: dict[int, Axis] = {}  # evdev, by axis code
    keys: tuple[int, ...] = ()  # evdev: those of `input_events.KEYS` that it declares


class Decoder(Protocol):
    surface: Surface
    reports: int  # how many it has understood so far

    def feed(self, chunks: Sequence[bytes], now: float) -> list[Reading]:
        """Decode everything that was waiting at `now`. On HID each chunk is one report."""

    def fall_quiet(self) -> list[Reading]:
        """Nothing has come for `QUIET_S`."""


class Driver(Protocol):
    """A module of `penward.drivers.pads`."""

    def connect(self, path: str, settings: PadSettings) -> tuple[Link, Identity]:
        """Open the pad and set it up."""

    def make_decoder(self, identity: Identity, settings: PadSettings) -> Decoder:
        """A decoder for the pad that gave `identity`."""


def load_driver(name: DriverName) -> Driver:
    return cast(Driver, import_module(f"penward.drivers.pads.{name.replace('-', '_')}"))
