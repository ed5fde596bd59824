"""The serial pads."""

import re

from penward.drivers.events import PenSample
from penward.drivers.interfaces import Identity
from penward.drivers.settings import PadSettings
from penward.drivers.simulators.simulator import Point, Simulator, pressure_counts
from penward.drivers.surface import MM_PER_INCH, Axis, Surface


def _packet(flags: int, x: int, y: int) -> bytes:
    return bytes((0x80 | flags, x & 0x7F, x >> 7, y & 0x7F, y >> 7))


class SummagraphicsSimulator(Simulator):
    """A 12 inch tablet. It streams only once told to, and in the resolution and origin that it was given."""

    INCHES = 12
    COMMAND = re.compile(rb"[zIG].|r.{4}|[^zIGr]", re.DOTALL)

    def __init__(
        self,
        rate_hz: float = 100,
        *,
        ascii_only: bool = False,
        answers_queries: bool = True,
        silent_when_lifted: bool = False,
    ) -> None:
        self.identity = Identity("summagraphics", "Simulated Summagraphics tablet")
        self.rate_hz = rate_hz
        self._ascii_only = ascii_only
        self._answers_queries = answers_queries
        self._silent_when_lifted = silent_when_lifted
        self._unread = b""
        self._was_touching = False
        self._configure(100, y_down=False)
        self._streaming = True

    def answer(self, received: bytes) -> bytes:
        self._unread += received
        reply = b""
        while command := self.COMMAND.match(self._unread):
            self._unread = self._unread[command.end() :]
            reply += self._obey(command[0])
        return reply

    def encode(self, sample: PenSample, at: Point) -> bytes:
        away = self._silent_when_lifted and not sample.contact and not self._was_touching
        self._was_touching = sample.contact
        return self._report(at, sample.contact) if self._streaming and not away else b""

    def _obey(self, command: bytes) -> bytes:
        match command:
            case b"\0":
                self._configure(500, y_down=False)
                self._streaming = False
            case b"@" | b"A" | b"B" | b"D":
                self._streaming = command == b"@"
            case b"b" | b"c":
                self._configure(self._lpi, y_down=command == b"b")
            case b"d" | b"e" | b"g" | b"h" | b"j":
                self._configure((100, 200, 400, 500, 1000)[b"deghj".index(command)], y_down=self._y_down)
            case b"a" if self._answers_queries:
                return self._report((self.INCHES * self._lpi,) * 2, tip=False)
        return b""

    def _configure(self, lpi: int, *, y_down: bool) -> None:
        self._lpi, self._y_down = lpi, y_down
        axis = Axis(0, self.INCHES * lpi, lpi / MM_PER_INCH)
        self.surface = Surface(axis, axis, PadSettings(), y_down=y_down)

    def _report(self, at: Point, tip: bool) -> bytes:
        return b"%04d,%04d,%d\r\n" % (*at, tip) if self._ascii_only else _packet(0x18 | tip, *at)


class TopazSimulator(Simulator):
    """A pad with a screen, which uses the whole range of counts. With 8 data bits it passes pressure on."""

    def __init__(self, rate_hz: float = 150, data_bits: int = 8) -> None:
        self.identity = Identity("topaz", "Simulated Topaz pad")
        self.rate_hz = rate_hz
        axis = Axis(1, 4094, 410 / MM_PER_INCH)
        self.surface = Surface(axis, axis, PadSettings())
        self.shows_ink = self.keeps_ink = False
        self._data_bits = data_bits

    def answer(self, received: bytes) -> bytes:
        for command in received:
            if command == 0x04:
                self.shows_ink = self.keeps_ink = False
            self.keeps_ink |= command == 0x14
        return b""

    def encode(self, sample: PenSample, at: Point) -> bytes:
        self.shows_ink |= sample.contact
        if self._data_bits == 7:
            return bytes((0x44 | sample.contact, at[0] & 0x3F, at[0] >> 6, at[1] & 0x3F, at[1] >> 6))
        position = _packet(0x40 | sample.contact, *at)
        if sample.pressure is None:
            return position
        return _packet(0x40 | 7 << 2, 0, pressure_counts(sample, 1023)) + position
