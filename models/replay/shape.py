"""Compare the bare line, which a copy keeps however it is re-timed.

A record holds each step of the signature's outline in three bytes: x, y, and whether it is in the air.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from penward.models.numeric.jit import compiled
from penward.models.preprocess.outline import Points, outline
from penward.models.signature import Flags, Floats, Signature

Steps = NDArray[np.int8]  # records as they are stored
Track = NDArray[np.float32]  # a record's running sums: rows of x, y and steps in the air

_POINTS = 160  # about three for each sweep of the busiest signatures
RECORD_BYTES = 3 * _POINTS

_SHORTLIST = 2  # a re-timed copy ranks its original first, and a jittered one nearly always
_MOST_SLIP = 22  # points that a copy may have lost from either end: about a seventh
_STRETCH = _POINTS // 2 - _MOST_SLIP  # two such stretches, and the slip at each end, fill the line
_LEAST_LIKENESS = 0.7  # a squared correlation that spares the fitting of another signature altogether
# After each round of fitting, a gap that no copy has. Most genuine pairs leave within three rounds.
_HOPELESS_GAPS = (0.2, 0.06, 0.045, 0.035, 0.03, 0.025, 0.025, 0.025, 0.025, 0.025)
_SLIDING_REACH = 7  # points to each side that slide together, so that single points cannot hunt for a match
# All flat lines lie close together for their length, so a line counts as no longer than this many heights.
_FLATTEST = 3


def record(signature: Signature) -> bytes:
    """`RECORD_BYTES` bytes. The format is stored, so it must not change."""
    line = outline(signature, _POINTS)
    return _packed(line.points, line.inked).tobytes()


def shortlist(own: bytes, others: Sequence[bytes]) -> list[int]:
    """The places of the few lines that correlate best with this one, point for point."""
    correlations = _correlations(_unpacked(own, others)).tolist()
    return sorted(range(len(others)), key=correlations.__getitem__, reverse=True)[:_SHORTLIST]


def least_distance(own: bytes, others: Sequence[bytes]) -> float:
    """How far the line lies from the closest of the others, in its own radii. Infinite if none is near."""
    return _least_distance(_unpacked(own, others))


def _unpacked(own: bytes, others: Sequence[bytes]) -> Steps:
    return np.ndarray((1 + len(others), 3, _POINTS), np.int8, b"".join([own, *others]))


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
def _running_sums(records: Steps) -> Track:
    tracks = np.empty(records.shape, np.float32)
    for number in range(len(records)):
        for row in range(3):
            total = 0
            for point in range(_POINTS):
                total += records[number, row, point]
                tracks[number, row, point] = total
    return tracks


@compiled
def _correlations(records: Steps) -> Floats:
    """The `_likeness` of each later record to the first."""
    tracks = _running_sums(records)
    x, y = tracks[0, 0] - tracks[0, 0].mean(), tracks[0, 1] - tracks[0, 1].mean()
    correlations = np.empty(len(tracks) - 1)
    for number in range(1, len(tracks)):
        correlations[number - 1] = _likeness(x, y, tracks[number, 0], tracks[number, 1])
    return correlations


@compiled
def _likeness(x: Track, y: Track, u: Track, v: Track) -> float:
    """The power of the centred line (x, y) that the start of (u, v) explains, at any size and angle."""
    along = across = sum_u = sum_v = squares = np.float32(0)
    for point in range(len(x)):
        along += x[point] * u[point] + y[point] * v[point]
        across += x[point] * v[point] - y[point] * u[point]
        sum_u += u[point]
        sum_v += v[point]
        squares += u[point] * u[point] + v[point] * v[point]
    spread = squares - (sum_u * sum_u + sum_v * sum_v) / len(x)
    return float((along * along + across * across) / (spread + 1))


@compiled
def _least_distance(records: Steps) -> float:
    tracks, least = _running_sums(records), math.inf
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
        likeness = _likeness(x, y, other[0, start + slip :], other[1, start + slip :]) / float(power + 1)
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
    """Move each point with its neighbours. Nearer ones count for more: equal weights would oscillate."""
    for point in range(_POINTS):
        force, resistance = 0.0, 1.0
        for near in range(max(point - _SLIDING_REACH, 0), min(point + _SLIDING_REACH + 1, _POINTS)):
            share = _SLIDING_REACH + 1 - abs(near - point)
            force += share * pull[near]
            resistance += share * stiffness[near]
        places[point] += force / resistance


@compiled
def _lay_over(own: Points, laid: Points, heading: Points, weights: Floats) -> float:
    """Centre `own`, move `laid` and `heading` by the closest affine map, and give the size of `own`."""
    count = weights.sum()
    own_centre = centre = 0j
    for point in range(_POINTS):
        own_centre += own[point] * (weights[point] / count)
        centre += laid[point] * (weights[point] / count)
    own_power = power = 1e-9
    straight = mirrored = lean = own_lean = 0j
    for point in range(_POINTS):
        own[point] -= own_centre
        laid[point] -= centre
        a, b = own[point] * weights[point], laid[point] * weights[point]
        own_power += a.real**2 + a.imag**2
        power += b.real**2 + b.imag**2
        straight += a * b.conjugate()
        mirrored += a * b
        lean += b * b
        own_lean += a * a
    inverse = 1 / (power**2 * (1 + 1e-9) - abs(lean) ** 2)
    turn = (straight * power - mirrored * lean.conjugate()) * inverse
    skew = (mirrored * power - straight * lean) * inverse
    for point in range(_POINTS):
        laid[point] = turn * laid[point] + skew * laid[point].conjugate()
        heading[point] = turn * heading[point] + skew * heading[point].conjugate()
    across = max(own_power - abs(own_lean), 1e-9) / 2  # the power across the long axis
    return math.sqrt(min(own_power, _FLATTEST**2 * across) / count)
