"""Summagraphics MM and SummaSketch tablets, with binary or ASCII reports."""

import re
import time

from penward.drivers.interfaces import Identity
from penward.drivers.serial_decoder import FIVE_BYTE_PACKET, Counts, SerialDecoder
from penward.drivers.settings import PadSettings
from penward.drivers.surface import MM_PER_INCH, Axis, Surface
from penward.drivers.timing.rate import RateMeter
from penward.drivers.transports.link import Link, closed_on_error
from penward.drivers.transports.serial_port import SerialLink

BAUD = 9600
RATES_HZ = (100.0, 110.0)  # MM1201, SummaSketch III
LINE_LIMIT_HZ = 174.0  # five bytes of 11 bits at 9600 baud
LPI, POWER_ON_LPI = 100, 500
# Over 40 inches at 100 lpi. Beyond it a position is noise, and a size is in finer counts than were asked for.
MOST_COUNTS = 4095

AUTOBAUD_AND_RESET = b" " * 10 + b"\0"
# The tablet acknowledges nothing, so these waits follow those of other drivers.
RESET_S, COMMAND_S, REPLY_S = 0.4, 0.02, 0.2
PREPARE = (b"B", b"zb", b"F", b"c", b"d")  # point mode, binary, absolute, origin lower left, 100 lpi
ASK_SIZE = b"a"
START = (b"I ", b"Q", b"@")  # no movement threshold, top rate, stream

PACKET = FIVE_BYTE_PACKET + rb"|(\d{1,5}),(\d{1,5}),(\d{1,2})\r"
OUT_OF_RANGE, BOTH_POSITIVE, TIP = 0x40, 0x18, 0x01


def connect(path: str, settings: PadSettings) -> tuple[Link, Identity]:
    with closed_on_error(SerialLink(path, settings.baud or BAUD, parity="O")) as port:
        # Always reset: a modem probe's "AT" leaves a tablet in switch mode at two reports a second.
        port.write(AUTOBAUD_AND_RESET)
        time.sleep(RESET_S)
        _send(port, PREPARE)
        size = port.ask(ASK_SIZE, re.compile(PACKET), REPLY_S)
        _send(port, START)
    return port, Identity("summagraphics", "Summagraphics tablet", description=size)


def _send(port: SerialLink, commands: tuple[bytes, ...]) -> None:
    for command in commands:
        port.write(command)
        time.sleep(COMMAND_S)


def make_decoder(identity: Identity, settings: PadSettings) -> SummagraphicsDecoder:
    reply = re.fullmatch(PACKET, identity.description)
    size = _counts(reply)[:2] if reply else (0, 0)
    lpi = settings.lpi or (POWER_ON_LPI if max(size) > MOST_COUNTS else LPI)
    return SummagraphicsDecoder(size, lpi, settings)


class SummagraphicsDecoder(SerialDecoder):
    def __init__(self, size: tuple[int, int], lpi: float, settings: PadSettings) -> None:
        x, y = (Axis(0, counts or round(12 * lpi), lpi / MM_PER_INCH) for counts in size)
        surface = Surface(x, y, settings, y_down=False)
        super().__init__(PACKET, surface, RateMeter(RATES_HZ, LINE_LIMIT_HZ), settings)
        self._most_counts = MOST_COUNTS * lpi / LPI
        self._signs = BOTH_POSITIVE

    def parse(self, packet: re.Match[bytes]) -> Counts | None:
        # With no checksum, sign bits that change for one packet and a far-off position give noise away.
        if packet[1] is None:
            previous, self._signs = self._signs, packet[0][0] & BOTH_POSITIVE
            if self._signs not in (BOTH_POSITIVE, previous):
                return None
        counts = _counts(packet)
        return counts if max(counts.x, counts.y) <= self._most_counts else None


def _counts(packet: re.Match[bytes]) -> Counts:
    if packet[1] is not None:
        return Counts(int(packet[1]), int(packet[2]), bool(int(packet[3]) & TIP), in_range=True)
    flags, x_low, x_high, y_low, y_high = packet[0]
    return Counts(x_low | x_high << 7, y_low | y_high << 7, bool(flags & TIP), not flags & OUT_OF_RANGE)
