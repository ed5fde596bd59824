"""Topaz SigLite and SignatureGem pads on a serial or USB serial ("BSB") port. They need no set-up."""

import re
from contextlib import suppress

from penward.drivers.interfaces import Identity
from penward.drivers.serial_decoder import FIVE_BYTE_PACKET, Counts, SerialDecoder
from penward.drivers.settings import PadSettings
from penward.drivers.surface import MM_PER_INCH, Axis, Surface
from penward.drivers.timing.rate import RateMeter
from penward.drivers.transports.link import Link
from penward.drivers.transports.serial_port import SerialLink

BAUD = 19_200
FRAMING_BITS = 3  # start, parity and stop
LPI = 410
FULL_SCALE, FULL_PRESSURE = 4095, 1023

# For the models with a screen. The first also has ink fade by itself, which the second stops.
WIPE, KEEP_INK = b"\x04", b"\x14"

# With 7 data bits, a coordinate's bytes use six, which leaves only bit 6 to set the first byte apart.
# No source says which way round it is, so either is taken.
SEVEN_BIT_PACKET = rb"[\x40-\x7f][\x00-\x3f]{4}|[\x00-\x3f][\x40-\x7f]{4}"
IN_RANGE, SEVEN_BIT_IN_RANGE, TIP = 0x40, 0x04, 0x01
POSITION_TYPES, PRESSURE_TYPE = (0, 1, 4), 7
# Noise can look like a pressure packet. A pressure expires, so that a pad with no sensor does not keep it.
PRESSURE_LIFE = 100  # positions with the tip down


def connect(path: str, settings: PadSettings) -> tuple[Link, Identity]:
    link = TopazLink(path, settings.baud or BAUD, parity="O", data_bits=settings.data_bits or 8)
    return link, Identity("topaz", "Topaz signature pad")


class TopazLink(SerialLink):
    _shows_a_capture = False

    def show_capture(self, capturing: bool) -> None:
        self._shows_a_capture = capturing
        self.write(WIPE + KEEP_INK if capturing else WIPE)

    def close(self) -> None:
        if self._shows_a_capture:
            with suppress(OSError):  # unplugged
                self.write(WIPE)
        super().close()


def make_decoder(identity: Identity, settings: PadSettings) -> TopazDecoder:
    return TopazDecoder(settings)


class TopazDecoder(SerialDecoder):
    def __init__(self, settings: PadSettings) -> None:
        # Each model uses its own window of these counts, which only shifts the ink.
        axis = Axis(0, FULL_SCALE, (settings.lpi or LPI) / MM_PER_INCH)
        data_bits = settings.data_bits or 8
        self._seven_bits = data_bits == 7
        meter = RateMeter((), (settings.baud or BAUD) / (5 * (data_bits + FRAMING_BITS)))
        super().__init__(
            SEVEN_BIT_PACKET if self._seven_bits else FIVE_BYTE_PACKET,
            Surface(axis, axis, settings),
            meter,
            settings,
        )
        self._pressure: float | None = None
        self._pressure_age = 0

    def parse(self, packet: re.Match[bytes]) -> Counts | None:
        flags, x_low, x_high, y_low, y_high = packet[0]
        kind = flags >> 2 & 7
        if kind == PRESSURE_TYPE:
            self._pressure, self._pressure_age = (y_low | (y_high & 7) << 7) / FULL_PRESSURE, 0
        if self._seven_bits:
            kind &= ~1  # that bit says "in range" here
            in_range = flags & SEVEN_BIT_IN_RANGE
            x, y = x_low & 0x3F | (x_high & 0x3F) << 6, y_low & 0x3F | (y_high & 0x3F) << 6
        else:
            in_range = flags & IN_RANGE
            x, y = x_low | (x_high & 0x1F) << 7, y_low | (y_high & 0x1F) << 7
        if kind not in POSITION_TYPES:
            return None
        tip = bool(flags & TIP)
        self._pressure_age += tip
        if self._pressure_age > PRESSURE_LIFE:
            self._pressure = None
        if x == y == FULL_SCALE:  # the pad's mark for "no position"
            return None if tip else Counts(x, y, tip, in_range=False, pressure=self._pressure)
        return Counts(x, y, tip, tip or bool(in_range), self._pressure)
