"""A signature as an even, smooth track that looks the same from any pad.

Only ink is read, as few pads see the pen in the air. A lift is crossed in its own time, on a curve that
leaves and lands as the pen did, so a join looks much the same whether or not it touched the pad.
"""

import numpy as np
from numpy.typing import NDArray

from penward.models.jit import compiled
from penward.models.signature import Flags, Floats, Signature

X, Y, CONTACT, PRESSURE = range(4)  # the rows of a track

RATE_HZ = 200
LONGEST_LIFT_S = 0.5
# Longer ink is sampled more thinly, which bounds the work.
MOST_SAMPLES = 3000

_LANDING_S = 0.009  # a pad's first report of a stroke often holds a stale position
_GLIDE_S = 0.12  # how long the pen's speed at a lift or a landing carries into the air
_HEADING_S = 0.009  # the least time over which that speed is measured
_REACH = 4
_BELL = np.exp(-0.5 * (np.arange(-_REACH, _REACH + 1) / 1.5) ** 2)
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
            while first < last and t[first] - landing < _LANDING_S:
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
    return samples[: max(count, 1)], clock[: max(count, 1)]


@compiled
def _velocity(
    x: Floats, y: Floats, samples: NDArray[np.intp], clock: Floats, end: int, inward: int
) -> complex:
    """At one end of a stroke."""
    other = end
    while abs(clock[other] - clock[end]) < _HEADING_S and 0 <= other + inward < len(samples):
        if samples[other + inward] != samples[other] + inward:
            break
        other += inward
    moved = complex(x[samples[other]] - x[samples[end]], y[samples[other]] - y[samples[end]])
    return moved * (inward / max(abs(clock[other] - clock[end]), _HEADING_S))


@compiled
def _track(t: Floats, x: Floats, y: Floats, contact: Flags, pressure: Floats) -> Floats:
    samples, clock = _ink(t, contact)
    length = min(max(round(clock[-1] * RATE_HZ / 4), 2) * 4, MOST_SAMPLES)
    rough = np.zeros((4, length + 2 * _REACH))
    index, back = 0, int(np.intp(-1))  # a bare -1 would compile `_velocity` a second time
    for tick in range(length + 2 * _REACH):
        now = clock[-1] * min(max(tick - _REACH, 0), length - 1) / (length - 1)
        while index + 2 < len(clock) and clock[index + 1] < now:
            index += 1
        following = min(index + 1, len(clock) - 1)
        before, after = samples[index], samples[following]
        share = min((now - clock[index]) / (clock[following] - clock[index] + 1e-9), 1.0)
        place = complex(x[before] - x[samples[0]], y[before] - y[samples[0]])
        step = complex(x[after] - x[before], y[after] - y[before])
        if after > before + 1:
            glide, rest = min(clock[following] - clock[index], _GLIDE_S), 1 - share
            leaving = _velocity(x, y, samples, clock, index, back)
            landing = _velocity(x, y, samples, clock, following, -back)
            place += step * share**2 * (1 + 2 * rest) + glide * share * rest * (
                leaving * rest - landing * share
            )
        else:
            place += step * share
            rough[CONTACT, tick] = 1.0
            if len(pressure):
                rough[PRESSURE, tick] = pressure[before] + share * (pressure[after] - pressure[before])
        rough[X, tick], rough[Y, tick] = place.real, place.imag
    smooth = np.empty((4, length))
    for row in range(4):
        for tick in range(length):
            total = 0.0
            for tap in range(2 * _REACH + 1):
                total += _SMOOTHING[tap] * rough[row, tick + tap]
            smooth[row, tick] = total
    return smooth
