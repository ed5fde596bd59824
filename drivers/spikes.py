"""Removes single-sample spikes, which resistive panels give as pressure dips and serial lines as noise."""

import math

from penward.drivers.events import PenSample
from penward.drivers.interfaces import Reading

# A hand cannot lengthen its step by this much from one sample to the next and be back by the one after.
LEAP_MM = 2.0
# A stroke's first and last samples have ink on one side only, so only a larger leap counts as a spike.
END_LEAP_MM = 10.0
LONGEST_SPIKE_S = 0.05  # between samples further apart in time, a hand can really travel that far


class SpikeFilter:
    """Holds a sample back only if it leaps, and then for two more at most. A pen lift is never held."""

    def __init__(self) -> None:
        self._last: PenSample | None = None
        self._last_step = 0.0
        self._held: list[PenSample] = []

    def feed(self, readings: list[Reading]) -> list[Reading]:
        passed: list[Reading] = []
        for reading in readings:
            if not isinstance(reading, PenSample):
                passed += [*self.flush(), reading]
                continue
            self._held.append(reading)
            while self._held and (sample := self._mended(*self._held)):
                del self._held[0]
                passed.append(self._accept(sample))
        return passed

    def flush(self) -> list[Reading]:
        held, self._held = self._held, []
        return list(map(self._accept, held))

    def _mended(
        self, sample: PenSample, after: PenSample | None = None, then: PenSample | None = None
    ) -> PenSample | None:
        """None until enough has followed the sample to tell."""
        before = self._last
        leap = _distance(before, sample) - 2 * self._last_step if before else math.inf
        if not sample.contact or leap <= LEAP_MM:
            return sample
        if after is None:
            return None
        if after.t - sample.t > LONGEST_SPIKE_S:
            return sample
        if before and _is_detour(before, sample, after):
            x, y = (before.x + after.x) / 2, (before.y + after.y) / 2
            return sample._replace(x=x, y=y, contact=before.contact or after.contact)
        if before and before.contact:
            strays = not after.contact and leap > END_LEAP_MM and sample.t - before.t <= LONGEST_SPIKE_S
            return _moved(sample, before) if strays else sample
        return _landing(sample, after, then)

    def _accept(self, sample: PenSample) -> PenSample:
        last, self._last = self._last, sample
        self._last_step = _distance(last, sample) if last and last.contact and sample.contact else 0.0
        return sample


def _is_detour(before: PenSample, sample: PenSample, after: PenSample) -> bool:
    detour = min(_distance(before, sample), _distance(sample, after))
    return detour >= max(LEAP_MM, 2 * _distance(before, after))


def _landing(first: PenSample, second: PenSample, third: PenSample | None) -> PenSample | None:
    """If the first two samples of a stroke lie far apart, the third says which of them is right."""
    leap = _distance(first, second)
    if not second.contact or leap <= END_LEAP_MM:
        return first
    if third is None:
        return None
    return _moved(first, second) if leap > END_LEAP_MM + 2 * _distance(second, third) else first


def _moved(sample: PenSample, to: PenSample) -> PenSample:
    return sample._replace(x=to.x, y=to.y)


def _distance(a: PenSample, b: PenSample) -> float:
    return math.hypot(a.x - b.x, a.y - b.y)
