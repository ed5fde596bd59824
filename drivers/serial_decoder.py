"""What the serial protocols share: finding packets among noise, and pacing them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from penward.drivers.interfaces import QUIET_S, Reading
from penward.drivers.settings import PadSettings
from penward.drivers.surface import Surface
from penward.drivers.timing.pacing import Pacer, Packet
from penward.drivers.timing.rate import RateMeter

# Only the first byte of a packet has its top bit set.
FIVE_BYTE_PACKET = rb"[\x80-\xff][\x00-\x7f]{4}"
LONGEST_PACKET = 24  # bytes; a line of ASCII has at most 16
# Line ends and the longer packets of compatible tablets leave up to two bytes between matches.
LEAST_BURST = 3


class Counts(NamedTuple):
    """A packet's content, in the pad's own units."""

    x: int
    y: int
    tip: bool
    in_range: bool
    pressure: float | None = None


class SerialDecoder(ABC):
    """A protocol supplies the pattern of its packets and `parse`."""

    def __init__(self, pattern: bytes, surface: Surface, meter: RateMeter, settings: PadSettings) -> None:
        self.surface = surface
        self.reports = 0
        self._pattern = re.compile(pattern)
        self._pacer = Pacer(meter, settings.rate_hz)
        self._unmatched = b""
        self._noise = 0
        self._after_noise: Packet | None = None
        self._last_packet_at = 0.0

    @abstractmethod
    def parse(self, packet: re.Match[bytes]) -> Counts | None:
        """None for a packet that holds no position."""

    def feed(self, chunks: Sequence[bytes], now: float) -> list[Reading]:
        data = self._unmatched + b"".join(chunks)
        packets = []
        end = 0
        for match in self._pattern.finditer(data):
            self._noise += match.start() - end
            end = match.end()
            if counts := self.parse(match):
                x, y = self.surface.millimetres(counts.x, counts.y)
                contact = counts.tip and counts.in_range
                packets += self._trusted(Packet(x, y, contact, counts.in_range, counts.pressure, self._noise))
                self._noise = 0
        self._unmatched = data[end:][-LONGEST_PACKET:]
        self._noise += len(data) - end - len(self._unmatched)
        self.reports += len(packets)
        if packets:
            self._last_packet_at = now
        elif now - self._last_packet_at > QUIET_S and self._noise:
            return self.fall_quiet()  # endless noise must not keep the pen down
        return self._pacer.stamp(packets, now)

    def fall_quiet(self) -> list[Reading]:
        if self._after_noise:
            self._noise += self._after_noise.noise_before
            self._after_noise = None
        return self._pacer.fall_quiet(self._noise + len(self._unmatched))

    def release(self) -> list[Reading]:
        return self._pacer.release()

    def _trusted(self, packet: Packet) -> list[Packet]:
        """There is no checksum, and noise can look like a packet. One with noise on both sides is noise."""
        held, self._after_noise = self._after_noise, None
        if packet.noise_before < LEAST_BURST:
            return [held, packet] if held else [packet]
        self._after_noise = packet._replace(
            noise_before=packet.noise_before + (held.noise_before if held else 0)
        )
        return []
