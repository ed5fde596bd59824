"""A signature as an even, smooth track that looks the same from any pad.

Only ink is read, as few pads see the pen in the air. A lift is crossed in its own time, on a curve that
leaves and lands as the pen did, so a join looks much the same whether or not it touched the pad.
"""

import numpy as np
from numpy.typing import NDArray

from penward.models.numeric.jit import compiled
from penward.models.signature import Flags, Floats, Signature

X, Y, CONTACT, PRESSURE = range(4)  # the rows of a track

RATE_HZ = 200  # two samples for each frame of the time functions, whose velocity is their difference
LONGEST_LIFT_S = 0.5  # a longer pause says nothing more of the hand
# Longer ink is sampled more thinly, which bounds the work.
MOST_SAMPLES = 3000

_LANDING_S = 0.009  # a pad's first report of a stroke often holds a stale position
_GLIDE_S = 0.12  # how long the pen's speed at one sample carries towards the next
_HEADING_S = 0.009  # the least time over which that speed is measured
_JITTER_S = 0.004  # the most that a stamp is moved: a quarter of a browser's frame
_STEADYING = 2  # stamps to each side
_RADIUS = 4  # samples to each side, of a Gaussian just wide enough to hide the steps of a 100 dpi pad
_BELL = np.exp(-0.5 * (np.arange(-_RADIUS, _RADIUS + 1) / 1.5) ** 2)
_SMOOTHING = _BELL / _BELL.sum()


def track(signature: Signature) -> Floats:
    """Four rows, of a length that four divides. Pressure is 0 throughout where the pad has none."""
    pressure = signature.t[:0] if signature.pressure is None else signature.pressure
    return _track(signature.t, signature.x, signature.y, signature.contact, pressure)


def paced_duration_s(signature: Signature) -> float:
    """From the first touch to the last, with no lift counting for more than `LONGEST_LIFT_S`."""
    return _paced_duration_s(signature.t, signature.contact)


@compiled
def _paced_duration_s(t: Floats, contact: Flags) -> float:
    return float(_ink(t, contact)[1][-1])


@compiled
def _ink(t: Floats, contact: Flags) -> tuple[NDArray[np.intp], Floats]:
    """The samples to read, and a clock for them."""
    samples, clock = np.zeros(len(t), np.intp), np.zeros(len(t))
    count = first = 0
    for last in range(len(t)):
        if not contact[last]:
            first = last + 1
        elif last + 1 == len(t) or not contact[last + 1]:
            landing = t[first]
            while (
                first < last and t[first] - landing < _LANDING_S and t[first + 1] - landing < 2.5 * _LANDING_S
            ):
                first += 1
            start = clock[count - 1] + min(t[first] - t[samples[count - 1]], LONGEST_LIFT_S) if count else 0.0
            # Stamps that repeat are spread out, or the pen would seem to leap.
            usual, elapsed = (t[last] - t[first]) / max(last - first, 1), 0.0
            for sample in range(first, last + 1):
                if sample > first:
                    step = t[sample] - t[sample - 1]
                    elapsed += step if step > usual / 4 else usual
                samples[count], clock[count] = sample, elapsed
                count += 1
            for index in range(count - 1 - (last - first), count):
                clock[index] = start + clock[index] * (t[last] - t[first]) / (elapsed + 1e-12)
            _steady(clock[count - 1 - (last - first) : count])
    return samples[: max(count, 1)], clock[: max(count, 1)]


@compiled
def _steady(clock: Floats) -> None:
    """A browser stamps each point up to some milliseconds late. A regular clock is left unchanged."""
    stamps = clock.copy()
    for index in range(1, len(clock) - 1):
        radius = min(index, len(clock) - 1 - index, _STEADYING)
        total = 0.0
        for near in range(index - radius, index + radius + 1):
            total += (radius + 1 - abs(near - index)) * stamps[near] / (radius + 1) ** 2
        clock[index] += min(max(total - stamps[index], -_JITTER_S), _JITTER_S)


@compiled
def _velocities(x: Floats, y: Floats, samples: NDArray[np.intp], clock: Floats) -> NDArray[np.complex128]:
    """At each sample, from its neighbours in the stroke. The nearer in time has more say."""
    velocities = np.empty(len(samples), np.complex128)
    for index, sample in enumerate(samples):
        total, weights = 0j, 1e-9
        for side in (-1, 1):
            other = index
            while abs(clock[other] - clock[index]) < _HEADING_S and 0 <= other + side < len(samples):
                if samples[other + side] != samples[other] + side or abs(other - index) > _RADIUS:
                    break
                other += side
            apart = max(abs(clock[other] - clock[index]), _HEADING_S)
            total += complex(x[samples[other]] - x[sample], y[samples[other]] - y[sample]) * (side / apart**2)
            weights += (other != index) / apart
        velocities[index] = total * (1 / weights)
    return velocities


@compiled
def _track(t: Floats, x: Floats, y: Floats, contact: Flags, pressure: Floats) -> Floats:
    samples, clock = _ink(t, contact)
    length = min(max(round(clock[-1] * RATE_HZ / 4), 2) * 4, MOST_SAMPLES)
    rough = np.zeros((4, length + 2 * _RADIUS))
    index, velocities = 0, _velocities(x, y, samples, clock)
    for tick in range(length + 2 * _RADIUS):
        now = clock[-1] * min(max(tick - _RADIUS, 0), length - 1) / (length - 1)
        while index + 2 < len(clock) and clock[index + 1] < now:
            index += 1
        following = min(index + 1, len(clock) - 1)
        before, after = samples[index], samples[following]
        share = min((now - clock[index]) / (clock[following] - clock[index] + 1e-9), 1.0)
        place = complex(x[before] - x[samples[0]], y[before] - y[samples[0]])
        step = complex(x[after] - x[before], y[after] - y[before])
        # A cubic, as a line would flatten the turns that a slow or sparse pad skips over.
        glide, rest = min(clock[following] - clock[index], _GLIDE_S), 1 - share
        place += step * share**2 * (1 + 2 * rest)
        place += glide * share * rest * (velocities[index] * rest - velocities[following] * share)
        if after == before + 1:
            rough[CONTACT, tick] = 1.0
            if len(pressure):
                rough[PRESSURE, tick] = pressure[before] + share * (pressure[after] - pressure[before])
        rough[X, tick], rough[Y, tick] = place.real, place.imag
    smooth = np.empty((4, length))
    for row in range(4):
        for tick in range(length):
            total = 0.0
            for tap in range(2 * _RADIUS + 1):
                total += _SMOOTHING[tap] * rough[row, tick + tap]
            smooth[row, tick] = total
    return smooth
