"""Removes single-sample spikes, which resistive panels give as pressure dips and serial lines as noise."""

import math

from penward.drivers.events import PenSample
from penward.drivers.interfaces import Reading

# A hand cannot lengthen its step by this much from one sample to the next and be back by the one after.
LEAP_MM = 2.0
LONGEST_SPIKE_S = 0.05


class SpikeFilter:
    """Holds a sample back only if it leaps, and then only until the next. A pen lift is never held."""

    def __init__(self) -> None:
        self._last: PenSample | None = None
        self._last_step = 0.0
        self._suspect: PenSample | None = None

    def feed(self, readings: list[Reading]) -> list[Reading]:
        passed: list[Reading] = []
        for reading in readings:
            if not isinstance(reading, PenSample):
                passed += [*self.flush(), reading]
                continue
            if self._suspect and self._last:
                passed.append(self._accept(_mended(self._last, self._suspect, reading)))
            if reading.contact and self._step_to(reading) > LEAP_MM + 2 * self._last_step:
                self._suspect = reading
            else:
                passed.append(self._accept(reading))
        return passed

    def flush(self) -> list[Reading]:
        return [self._accept(self._suspect)] if self._suspect else []

    def _step_to(self, sample: PenSample) -> float:
        return _distance(self._last, sample) if self._last else 0.0

    def _accept(self, sample: PenSample) -> PenSample:
        in_one_stroke = self._last is not None and self._last.contact and sample.contact
        self._last_step = self._step_to(sample) if in_one_stroke else 0.0
        self._last, self._suspect = sample, None
        return sample


def _mended(before: PenSample, suspect: PenSample, after: PenSample) -> PenSample:
    detour = min(_distance(before, suspect), _distance(suspect, after))
    if after.t - suspect.t > LONGEST_SPIKE_S or detour < max(LEAP_MM, 2 * _distance(before, after)):
        return suspect
    return suspect._replace(
        x=(before.x + after.x) / 2, y=(before.y + after.y) / 2, contact=before.contact or after.contact
    )


def _distance(a: PenSample, b: PenSample) -> float:
    return math.hypot(a.x - b.x, a.y - b.y)
