"""Topaz SigLite and SignatureGem pads on a serial or USB serial ("BSB") port. They need no set-up."""

import re

from penward.drivers.interfaces import Identity
from penward.drivers.serial_decoder import FIVE_BYTE_PACKET, Counts, SerialDecoder
from penward.drivers.settings import PadSettings
from penward.drivers.surface import MM_PER_INCH, Axis, Surface
from penward.drivers.timing.rate import RateMeter
from penward.drivers.transports.link import Link
from penward.drivers.transports.serial_port import SerialLink

BAUD = 19_200
BITS_A_PACKET = 55
LPI = 410
FULL_SCALE, FULL_PRESSURE = 4095, 1023

IN_RANGE, TIP = 0x40, 0x01
POSITION_TYPES, PRESSURE_TYPE = (0, 1, 4), 7
# Noise can pass for a pressure packet, which must not give a pad with no sensor one pressure for ever.
PRESSURE_LIFE = 100  # positions with the tip down


def connect(path: str, settings: PadSettings) -> tuple[Link, Identity]:
    return SerialLink(path, settings.baud or BAUD, parity="O"), Identity("topaz", "Topaz signature pad")


def make_decoder(identity: Identity, settings: PadSettings) -> "TopazDecoder":
    return TopazDecoder(settings)


class TopazDecoder(SerialDecoder):
    def __init__(self, settings: PadSettings) -> None:
        # Each model uses its own window of these counts, which only shifts the ink.
        axis = Axis(0, FULL_SCALE, (settings.lpi or LPI) / MM_PER_INCH)
        meter = RateMeter((), (settings.baud or BAUD) / BITS_A_PACKET)
        super().__init__(FIVE_BYTE_PACKET, Surface(axis, axis, settings), meter, settings)
        self._pressure: float | None = None
        self._pressure_age = 0

    def parse(self, packet: re.Match[bytes]) -> Counts | None:
        flags, x_low, x_high, y_low, y_high = packet[0]
        kind = flags >> 2 & 7
        if kind == PRESSURE_TYPE:
            self._pressure, self._pressure_age = (y_low | (y_high & 7) << 7) / FULL_PRESSURE, 0
        if kind not in POSITION_TYPES:
            return None
        x, y = x_low | (x_high & 0x1F) << 7, y_low | (y_high & 0x1F) << 7
        tip = bool(flags & TIP)
        self._pressure_age += tip
        if self._pressure_age > PRESSURE_LIFE:
            self._pressure = None
        if x == y == FULL_SCALE:  # the pad's mark for "no position"
            return None if tip else Counts(x, y, tip, in_range=False, pressure=self._pressure)
        return Counts(x, y, tip, tip or bool(flags & IN_RANGE), self._pressure)
