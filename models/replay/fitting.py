"""Lay one velocity over another, and measure what no disguise explains.

Velocities are complex, x + iy, scaled so that the usual speed is 1.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penward.models.numeric.jit import compiled
from penward.models.preprocess.outline import Points
from penward.models.signature import Floats

Singles = NDArray[np.float32]

# Stiffnesses of the clock that maps one record's steps to the other's, for steps of a second.
EVEN = 1e3  # a straight line
DRIFTING = 3e-4  # follows a pace that swings about once a second, and not single movements
_FREE = 3e-6  # follows single movements

_ROUNDS = 3  # a copy has settled by then, and more would only bring genuine pairs closer
_OUTLYING = 0.1  # a squared gap at which a step counts for half, so that a mark cannot pull the fit
_TONES = 2  # a ripple on each axis
_HIGHEST_HZ = 11.0  # the model rejects most copies with a faster ripple
_BINS_PER_CYCLE = 2.5  # fine enough for a parabola to find the peak between them
_BIN_RUN = 32  # bins that the compiler takes at once
_SLOWEST = 0.03  # a speed below which a pad's rounding hides any detail
_TINY = 1e-9


class Misfit(NamedTuple):
    """The first three are ratios, near 0 for a copy and near 1 for ink that has nothing in common."""

    velocity: float  # within strokes, once a ripple in time is taken away
    detail: float  # the same, for the velocity's second differences
    speed: float  # changes in the logarithm of the speed, which a ripple in space hardly alters
    off_clock_ms: float  # how early or late the movements come, by the fitted clock
    off_pace_ms: float  # the same, by a clock that was not altered at all


@compiled
def misfit(
    target: Points, source: Points, places: Floats, stiffness: float, step_s: float, pace: float
) -> Misfit:
    """`places` guesses where in `source` each step of `target` lies. `pace` is its slope if unaltered."""
    count = len(target)
    ripple = np.zeros(count, np.complex128)
    weights, pull, firmness, inked = np.ones(count), np.empty(count), np.empty(count), _inked(target)
    for step in range(count):
        firmness[step] = 0.1 * (_size(target[step]) + 0.01)  # the guess means little during a lift
        pull[step] = firmness[step] * places[step]

    # Gauss-Newton: each round asks where every step would match best, and smooths the answers into a clock.
    for done in range(_ROUNDS):
        places = _smoothed(pull, firmness, stiffness / step_s**3)
        laid, slopes = resampled(source, places)
        turn, skew = _linear_map(laid, target - ripple, weights)
        for step in range(count):
            laid[step] = turn * laid[step] + skew * laid[step].conjugate()
            slopes[step] = turn * slopes[step] + skew * slopes[step].conjugate()
        if done:
            inked = np.minimum(_inked(target), _inked(laid))
            ripple = _ripple(target - laid, inked, step_s)
        gaps = target - laid - ripple
        for step in range(count):
            gap, slope = gaps[step], slopes[step]
            weight = weights[step] = 1 / (1 + _power(gap) / _OUTLYING)
            if done:  # accelerations give the time more sharply, once it is roughly right
                before, after = max(step - 1, 0), min(step + 1, count - 1)
                gap, slope = gaps[after] - gaps[before], slopes[after] - slopes[before]
                weight /= 1 + _power(gap) / _OUTLYING
            firmness[step] = weight * _power(slope)
            pull[step] = weight * (gap * slope.conjugate()).real + firmness[step] * places[step]

    free = _smoothed(pull, firmness, _FREE / step_s**3)
    unaltered = np.arange(count).astype(np.float64) * pace
    unaltered += ((free - unaltered) * firmness).sum() / (firmness.sum() + _TINY)
    return Misfit(
        _velocity_misfit(gaps, target, inked),
        _detail_misfit(gaps, target),
        _speed_misfit(laid, target),
        _mean_gap(free, places, firmness) * step_s * 1000,
        _mean_gap(free, unaltered, firmness) * step_s * 1000,
    )


@compiled
def irregular_share(velocity: Points, step_s: float) -> float:
    """How much of the movement is left once a steady drift and a ripple are taken away."""
    inked = _inked(velocity)
    swing = velocity - inked * (velocity.sum() / (inked.sum() + _TINY))
    return _velocity_misfit(swing - _ripple(swing, inked, step_s), velocity, inked)


@compiled
def resampled(velocity: Points, places: Floats) -> tuple[Points, Points]:
    """The values and the slopes of a Catmull-Rom spline. The pen is at rest beyond both ends."""
    padded = np.zeros(len(velocity) + 7, np.complex128)
    padded[3:-4] = velocity
    values, slopes = np.empty(len(places), np.complex128), np.empty(len(places), np.complex128)
    for step in range(len(places)):
        place = min(max(places[step] + 3, 1.0), len(velocity) + 4.0) if math.isfinite(places[step]) else 1.0
        index = int(place)
        a, b, c, d = padded[index - 1], padded[index], padded[index + 1], padded[index + 2]
        x, x_slope = _spline(a.real, b.real, c.real, d.real, place - index)
        y, y_slope = _spline(a.imag, b.imag, c.imag, d.imag, place - index)
        values[step], slopes[step] = complex(x, y), complex(x_slope, y_slope)
    return values, slopes


@compiled
def _spline(a: float, b: float, c: float, d: float, share: float) -> tuple[float, float]:
    """One axis at a time, as numba multiplies a complex number by a real one as if both were complex."""
    first, second, third = (c - a) * 0.5, a - 2.5 * b + 2 * c - 0.5 * d, 1.5 * (b - c) + 0.5 * (d - a)
    value = b + share * (first + share * (second + share * third))
    return value, first + share * (2 * second + 3 * share * third)


@compiled
def _velocity_misfit(gaps: Points, whole: Points, inked: Floats) -> float:
    """Pads differ most in when they see the pen land and lift, so the ends of strokes count for little."""
    missed = total = _TINY
    for step in range(1, len(gaps) - 1):
        weight = 1.0 if inked[step - 1] == inked[step + 1] == 1 else 0.02
        missed, total = missed + weight * _size(gaps[step]), total + weight * _size(whole[step])
    return missed / total


@compiled
def _detail_misfit(gaps: Points, whole: Points) -> float:
    """Sums of square roots, so that a few sharp corners do not decide it."""
    missed = total = _TINY
    for step in range(1, len(gaps) - 1):
        missed += math.sqrt(_size(gaps[step - 1] - 2 * gaps[step] + gaps[step + 1]))
        total += math.sqrt(_size(whole[step - 1] - 2 * whole[step] + whole[step + 1]))
    return (missed / total) ** 2


@compiled
def _speed_misfit(laid: Points, target: Points) -> float:
    missed = total = _TINY
    for step in range(1, len(target)):
        change = math.log((_size(target[step]) + _SLOWEST) / (_size(target[step - 1]) + _SLOWEST))
        laid_change = math.log((_size(laid[step]) + _SLOWEST) / (_size(laid[step - 1]) + _SLOWEST))
        missed, total = missed + (change - laid_change) ** 2, total + change**2
    return math.sqrt(missed / total)


@compiled
def _mean_gap(places: Floats, others: Floats, firmness: Floats) -> float:
    missed = total = _TINY
    for step in range(len(places)):
        weight = math.sqrt(firmness[step])
        missed, total = missed + weight * abs(places[step] - others[step]), total + weight
    return missed / total


@compiled
def _inked(velocity: Points) -> Floats:
    """The share of each step with the pen on the pad. A record blurs each stroke two steps into a lift."""
    moving = np.zeros(len(velocity) + 4)
    for step in range(len(moving)):
        moving[step] = velocity[min(max(step - 2, 0), len(velocity) - 1)] != 0
    inked = np.empty(len(velocity))
    for step in range(len(inked)):
        inside = moving[step] and moving[step + 4]
        inked[step] = moving[step + 1] * moving[step + 3] * (1.0 if inside else 0.6)
    return inked


@compiled
def _ripple(gaps: Points, inked: Floats, step_s: float) -> Points:
    """The few sine waves that best explain `gaps`, found one at a time. They move the pen only on the pad."""
    count = len(gaps)
    pitch = 2 * math.pi / (_BINS_PER_CYCLE * count)
    bins = int(2 * math.pi * min(_HIGHEST_HZ * step_s, 1 / 3) / pitch) + 3  # three steps a cycle at least
    ripple = np.zeros(count, np.complex128)
    factors, wave = np.zeros(-(-bins // _BIN_RUN) * _BIN_RUN, np.float32), np.empty(count, np.complex128)
    left, rest = np.zeros((2, count + -count % 4), np.float32), -count % 4  # leading zeros change no power
    for at in range(bins):
        factors[at] = 2 * math.cos(pitch * at)
    for _ in range(_TONES):
        for step in range(count):
            gap = gaps[step] - ripple[step]
            left[0, rest + step], left[1, rest + step] = gap.real * inked[step], gap.imag * inked[step]
        powers = _spectrum(left, factors)
        peak = int(powers[1 : bins - 1].argmax()) + 1
        low, top, high = powers[peak - 1], powers[peak], powers[peak + 1]
        angle = pitch * (peak + min(max(0.5 * (high - low) / (2 * top - low - high + _TINY), -0.5), 0.5))
        turn, phase = complex(math.cos(angle), math.sin(angle)), 1 + 0j
        for step in range(count):
            wave[step], phase = phase * inked[step], phase * turn
        forward, backward = _linear_map(wave, gaps - ripple, np.ones(count))
        for step in range(count):
            ripple[step] += forward * wave[step] + backward * wave[step].conjugate()
    return ripple


@compiled
def _spectrum(axes: Singles, factors: Singles) -> Floats:
    """Goertzel's recurrence, four steps to a pass. `factors` are twice the cosines of the bins' angles."""
    powers = np.zeros(len(factors))
    for axis in range(len(axes)):
        older, newer = np.zeros_like(factors), np.zeros_like(factors)
        for step in range(0, axes.shape[1], 4):
            p, q, r, s = axes[axis, step], axes[axis, step + 1], axes[axis, step + 2], axes[axis, step + 3]
            for at in range(len(factors)):
                first = p + factors[at] * newer[at] - older[at]
                second = q + factors[at] * first - newer[at]
                older[at] = third = r + factors[at] * second - first
                newer[at] = s + factors[at] * third - second
        for at in range(len(factors)):
            a, b = float(older[at]), float(newer[at])
            powers[at] += a * a + b * b - factors[at] * a * b
    return powers


@compiled
def _linear_map(source: Points, target: Points, weights: Floats) -> tuple[complex, complex]:
    """Weighted least squares for target = turn * source + skew * conj(source)."""
    power, straight, mirrored, lean = _TINY, 0j, 0j, 0j
    for step in range(len(source)):
        weighted = source[step] * weights[step]
        power += (weighted * source[step].conjugate()).real
        straight += target[step] * weighted.conjugate()
        mirrored += target[step] * weighted
        lean += weighted * source[step]
    inverse = 1 / (power**2 * (1 + 1e-6) - _power(lean))
    return (straight * power - mirrored * lean.conjugate()) * inverse, (
        mirrored * power - straight * lean
    ) * inverse


@compiled
def _smoothed(weighted: Floats, weights: Floats, stiffness: float) -> Floats:
    """Whittaker's smoother: least squares, with `stiffness` times the squared second differences added."""
    count = len(weights)
    # The five-diagonal system is factored as L D Lt: `near` and `far` are the diagonals of L.
    pivots, near, far = np.zeros(count + 2), np.zeros(count + 2), np.zeros(count + 2)
    curve = np.zeros(count + 4)
    for at in range(count):
        ahead, behind = stiffness * (at < count - 2), stiffness * (at > 1)
        around = stiffness * (0 < at < count - 1)
        pivot = weights[at] + 1e-6 + ahead + 4 * around + behind
        pivots[at + 2] = pivot = pivot - near[at + 1] ** 2 * pivots[at + 1] - far[at] ** 2 * pivots[at]
        near[at + 2] = (-2 * (ahead + around) - near[at + 1] * far[at + 1] * pivots[at + 1]) / pivot
        far[at + 2] = ahead / pivot
        curve[at + 2] = weighted[at] - near[at + 1] * curve[at + 1] - far[at] * curve[at]
    for at in range(count + 1, 1, -1):
        curve[at] = curve[at] / pivots[at] - near[at] * curve[at + 1] - far[at] * curve[at + 2]
    return curve[2 : count + 2]


@compiled
def _power(point: complex) -> float:
    return point.real**2 + point.imag**2


@compiled
def _size(point: complex) -> float:
    """`abs` guards against overflow, and takes several times as long."""
    return math.sqrt(_power(point))
