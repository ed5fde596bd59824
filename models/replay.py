"""Tell a copy of a signature from a new one: no hand draws the same line twice.

A sketch holds each step of the signature's outline in three bytes: x, y, and whether it is in the air.
It can be drawn, so keep it as secret as ink. Time plays no part, since a replay can change it at will.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from penward.models.numeric.jit import compiled
from penward.models.preprocess.outline import Points, outline
from penward.models.signature import Flags, Floats, Signature

Track = NDArray[np.float32]  # a sketch's running sums: rows of x, y and steps in the air

_POINTS = 160
SKETCH_BYTES = 3 * _POINTS

# Between what copies and what two genuine signatures measure in benchmarks/ink_rules.py.
COPY_DISTANCE = 0.010

_MOST_SLIP = 22  # points that a copy may have lost from either end
_STRETCH = _POINTS // 2 - _MOST_SLIP
_LEAST_LIKENESS = 0.7
_HOPELESS_GAPS = (
    0.2,
    0.06,
    0.045,
    0.035,
    0.03,
    0.025,
    0.025,
    0.025,
    0.025,
    0.025,
)  # after each round of fitting
_SLIDING_REACH = 7  # points to each side that slide together


def sketch(signature: Signature) -> bytes:
    """`SKETCH_BYTES` bytes by which `is_copy` knows the signature again."""
    line = outline(signature, _POINTS)
    return _packed(line.points, line.inked).tobytes()


def is_copy(sketch: bytes, others: Sequence[bytes]) -> bool:
    """Whether a sketch is one of the others, even if moved, scaled, turned, re-timed, trimmed or jittered."""
    return sketch in others or least_distance(sketch, others) < COPY_DISTANCE


def least_distance(sketch: bytes, others: Sequence[bytes]) -> float:
    """How far the line lies from the closest of the others, in its own radii. Infinite if none is near."""
    return _least_distance(np.frombuffer(b"".join([sketch, *others]), np.int8).reshape(-1, 3, _POINTS))


@compiled
def _packed(points: Points, inked: Flags) -> NDArray[np.int8]:
    steps = np.zeros((3, _POINTS), np.int8)
    longest = 1e-9
    for point in range(1, _POINTS):
        longest = max(longest, abs(points[point] - points[point - 1]))
    for point in range(1, _POINTS):
        # Positions are rounded, not steps, so that the errors do not add up.
        here, before = points[point] * (125 / longest), points[point - 1] * (125 / longest)
        steps[0, point] = round(here.real) - round(before.real)
        steps[1, point] = round(here.imag) - round(before.imag)
        steps[2, point] = not inked[point]
    return steps


@compiled
def _least_distance(sketches: NDArray[np.int8]) -> float:
    tracks = np.empty(sketches.shape, np.float32)
    for number in range(len(sketches)):
        for row in range(3):
            total = 0
            for point in range(_POINTS):
                total += sketches[number, row, point]
                tracks[number, row, point] = total

    least = math.inf
    places = np.empty(_POINTS)
    for number in range(1, len(tracks)):
        early, early_likeness = _slip(tracks[0], tracks[number], _MOST_SLIP)
        if early_likeness < _LEAST_LIKENESS:
            continue
        late, late_likeness = _slip(tracks[0], tracks[number], _MOST_SLIP + _STRETCH)
        if late_likeness < _LEAST_LIKENESS:
            continue
        for point in range(_POINTS):
            places[point] = point + early + (late - early) * ((point - _MOST_SLIP) / _STRETCH - 0.5)
        least = min(least, _distance(tracks[0], tracks[number], places))
    return least


@compiled
def _slip(track: Track, other: Track, start: int) -> tuple[int, float]:
    """The shift at which `other` best matches a stretch of `track`, and their squared correlation."""
    x, y = np.empty(_STRETCH, np.float32), np.empty(_STRETCH, np.float32)
    sum_x = sum_y = power = np.float32(0)
    for point in range(start, start + _STRETCH):
        sum_x += track[0, point]
        sum_y += track[1, point]
    for point in range(_STRETCH):
        x[point] = track[0, start + point] - sum_x / _STRETCH
        y[point] = track[1, start + point] - sum_y / _STRETCH
        power += x[point] * x[point] + y[point] * y[point]
    best, best_likeness = 0, 0.0
    for slip in range(-_MOST_SLIP, _MOST_SLIP + 1, 2):
        u, v = other[0, start + slip :], other[1, start + slip :]
        along = across = sum_u = sum_v = squares = np.float32(0)
        for point in range(_STRETCH):
            along += x[point] * u[point] + y[point] * v[point]
            across += x[point] * v[point] - y[point] * u[point]
            sum_u += u[point]
            sum_v += v[point]
            squares += u[point] * u[point] + v[point] * v[point]
        spread = squares - (sum_u * sum_u + sum_v * sum_v) / _STRETCH
        likeness = float((along * along + across * across) / (power * spread + 1))
        if likeness > best_likeness:
            best, best_likeness = slip, likeness
    return best, best_likeness


@compiled
def _distance(track: Track, other: Track, places: Floats) -> float:
    """Lay `other` over `track` and slide its points along it, in turns, and give the mean gap.

    `places` starts as a guess at where on `other` each point of `track` lies.
    """
    own, laid = np.empty(_POINTS, np.complex128), np.empty(_POINTS, np.complex128)
    heading, weights = np.empty(_POINTS, np.complex128), np.empty(_POINTS)
    pull, stiffness = np.empty(_POINTS), np.empty(_POINTS)
    gap = 0.0
    for hopeless in _HOPELESS_GAPS:
        for point in range(_POINTS):
            index = min(max(int(places[point]), 0), _POINTS - 2)
            share = places[point] - index
            here = complex(other[0, index], other[1, index])
            heading[point] = complex(other[0, index + 1], other[1, index + 1]) - here
            own[point] = complex(track[0, point], track[1, point])
            laid[point] = here + share * heading[point]
            # Pads differ most in where they see the pen land and lift, so only ink counts.
            inked = track[2, point] == track[2, max(point - 1, 0)]
            weights[point] = inked and 0 <= share <= 1 and other[2, index + 1] == other[2, max(index - 1, 0)]
        count = float(weights.sum())
        if count < _POINTS / 8:
            return math.inf
        radius = _lay_over(own, laid, heading, weights)
        gap = 0.0
        for point in range(_POINTS):
            miss = (own[point] - laid[point]) * heading[point].conjugate()
            length = heading[point].real ** 2 + heading[point].imag ** 2 + 1e-9
            gap += weights[point] * abs(miss.imag) / (math.sqrt(length) * radius * count)
            pull[point], stiffness[point] = miss.real, length
        if gap > hopeless:
            return math.inf
        _slide(places, pull, stiffness)
    return gap


@compiled
def _slide(places: Floats, pull: Floats, stiffness: Floats) -> None:
    """Each point moves with its neighbours. Were their shares equal, it would swing wider with each round."""
    for point in range(_POINTS):
        force, resistance = 0.0, 1.0
        for near in range(max(point - _SLIDING_REACH, 0), min(point + _SLIDING_REACH + 1, _POINTS)):
            share = _SLIDING_REACH + 1 - abs(near - point)
            force += share * pull[near]
            resistance += share * stiffness[near]
        places[point] += force / resistance


@compiled
def _lay_over(own: Points, laid: Points, heading: Points, weights: Floats) -> float:
    """Centre `own`, move `laid` and `heading` by the closest affine map, and give the radius of `own`."""
    count = weights.sum()
    own_centre = centre = 0j
    for point in range(_POINTS):
        own_centre += own[point] * (weights[point] / count)
        centre += laid[point] * (weights[point] / count)
    own_power = power = 1e-9
    straight = mirrored = lean = 0j
    for point in range(_POINTS):
        own[point] -= own_centre
        laid[point] -= centre
        a, b = own[point] * weights[point], laid[point] * weights[point]
        own_power += a.real**2 + a.imag**2
        power += b.real**2 + b.imag**2
        straight += a * b.conjugate()
        mirrored += a * b
        lean += b * b
    inverse = 1 / (power**2 * (1 + 1e-9) - abs(lean) ** 2)
    turn = (straight * power - mirrored * lean.conjugate()) * inverse
    skew = (mirrored * power - straight * lean) * inverse
    for point in range(_POINTS):
        laid[point] = turn * laid[point] + skew * laid[point].conjugate()
        heading[point] = turn * heading[point] + skew * heading[point].conjugate()
    return math.sqrt(own_power / count)
