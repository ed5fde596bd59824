"""The last thing that a USB pad said about its pen."""

from penward.drivers.events import PenSample
from penward.drivers.interfaces import Reading


class Pen:
    def __init__(self) -> None:
        self.last: PenSample | None = None

    @property
    def is_down(self) -> bool:
        return self.last is not None and self.last.contact

    def seen(self, sample: PenSample) -> list[Reading]:
        self.last = sample
        return [sample]

    def gone(self, t: float) -> list[Reading]:
        """Out of range, or turned over to erase. Its position means nothing, but it ends the stroke."""
        if self.last is None or not self.last.contact:
            return []
        pressure = None if self.last.pressure is None else 0.0
        return self.seen(self.last._replace(t=t, contact=False, pressure=pressure))
