"""The one path from raw input to clean samples, for live pads, recordings and simulators alike."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from penward.drivers.interfaces import QUIET_S, Identity, Reading, load_driver
from penward.drivers.serial_decoder import SerialDecoder
from penward.drivers.settings import PadSettings
from penward.drivers.spikes import SpikeFilter


class Arrival(NamedTuple):
    """The raw input that was waiting at time `t`."""

    t: float
    chunks: Sequence[bytes]


class CleanDecoder:
    """A pad's own decoder, then the spike filter."""

    def __init__(self, identity: Identity, settings: PadSettings) -> None:
        self._decoder = load_driver(identity.driver).make_decoder(identity, settings)
        self._spikes = SpikeFilter()
        self.surface = self._decoder.surface

    @property
    def reports(self) -> int:
        return self._decoder.reports

    def feed(self, chunks: Sequence[bytes], now: float) -> list[Reading]:
        return self._spikes.feed(self._decoder.feed(chunks, now))

    def fall_quiet(self) -> list[Reading]:
        return self._spikes.feed(self._decoder.fall_quiet()) + self._spikes.flush()

    def release(self) -> list[Reading]:
        """The samples that a serial decoder is holding back while it measures the pad's rate."""
        return self._spikes.feed(self._decoder.release()) if isinstance(self._decoder, SerialDecoder) else []

    def replay(self, arrivals: Iterable[Arrival]) -> Iterator[Reading]:
        """What a live reader would have made of these arrivals."""
        previous = None
        for now, chunks in arrivals:
            if previous is not None and now - previous > QUIET_S:
                yield from self.fall_quiet()
            yield from self.feed(chunks, now)
            previous = now
        yield from self.fall_quiet()
