"""What every simulator does: look at the pen at the pad's own rate, and report what it sees."""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from penward.drivers.decoding import Arrival
from penward.drivers.errors import PadError
from penward.drivers.events import PenSample
from penward.drivers.interfaces import Identity
from penward.drivers.surface import Surface

Point = tuple[int, int]


class Simulator(ABC):
    """A pad's side of its protocol, with no I/O."""

    identity: Identity
    surface: Surface
    rate_hz: float

    @abstractmethod
    def encode(self, sample: PenSample, at: Point) -> bytes:
        """The report for a pen at these counts. Empty if the pad would send none."""

    def answer(self, received: bytes) -> bytes:
        """Obey the host's commands, and give any reply."""
        return b""

    def reports(self, samples: Sequence[PenSample]) -> Iterator[Arrival]:
        """The signature, written in the middle of the pad from time 0, and a final lift."""
        for sample in _at_rate(_centred(samples, self.surface), self.rate_hz):
            if report := self.encode(sample, self.surface.counts(sample.x, sample.y)):
                yield Arrival(sample.t, [report])


def _centred(samples: Sequence[PenSample], surface: Surface) -> list[PenSample]:
    ink = [sample for sample in samples if sample.contact] or samples
    if not ink:
        return []
    xs, ys = [sample.x for sample in ink], [sample.y for sample in ink]
    width, height = surface.width_mm, surface.height_mm
    if max(xs) - min(xs) > width or max(ys) - min(ys) > height:
        raise PadError(f"the ink is larger than the pad's {width:.0f} × {height:.0f} mm", "scale it down")
    right, up = (width - max(xs) - min(xs)) / 2, (height - max(ys) - min(ys)) / 2
    return [
        sample._replace(
            t=sample.t - samples[0].t,
            x=min(max(sample.x + right, 0), width),
            y=min(max(sample.y + up, 0), height),
        )
        for sample in samples
    ]


def _at_rate(samples: list[PenSample], rate_hz: float) -> Iterator[PenSample]:
    """Interpolate positions. A lift too short for the rate still shows, so that strokes stay apart."""
    if not samples:
        return
    times = [sample.t for sample in samples]
    seen, was_touching = 0, False
    ticks = math.floor(times[-1] * rate_hz + 0.5) + 1
    for tick in range(ticks):
        t = tick / rate_hz
        index = _showing(samples, bisect_right(times, t + 1e-6) - 1, t, 0.5 / rate_hz - 1e-6)
        before, after = samples[index], samples[min(index + 1, len(samples) - 1)]
        moving = after.t > before.t and (after.contact or not before.contact)
        share = max(t - before.t, 0) / (after.t - before.t) if moving else 0.0
        lifted = was_touching and not all(sample.contact for sample in samples[seen + 1 : index])
        seen, was_touching = index, before.contact and not lifted
        x, y = before.x + share * (after.x - before.x), before.y + share * (after.y - before.y)
        yield before._replace(t=t, x=x, y=y, contact=was_touching)
    yield samples[-1]._replace(t=ticks / rate_hz, contact=False)


def _showing(samples: list[PenSample], index: int, t: float, half_tick_s: float) -> int:
    """A stroke covers the ticks nearest its ends, however far off the sample that marks the lift is."""
    before, after = samples[index], samples[min(index + 1, len(samples) - 1)]
    lifted = before.contact and not after.contact and t - before.t > half_tick_s
    landed = after.contact and not before.contact and after.t - t < half_tick_s
    return index + (lifted or landed)


def pressure_counts(sample: PenSample, full_scale: int) -> int:
    """A pad with a pressure sensor reads something under any touch: half scale, if the sample has none."""
    if not sample.contact:
        return 0
    return max(round((0.5 if sample.pressure is None else sample.pressure) * full_scale), 1)
