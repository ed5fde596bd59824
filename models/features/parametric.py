"""The 58 parametric features of the paper's section III, from x, y and contact alone.

The paper names them and defines few; docs/methods.md gives our reading of each. A segment, or stroke, is a
run of contact. Sections are thirds of the ink's box: X1 to X3 from the left, Y1 to Y3 from the bottom.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from penward.models.errors import SignatureError
from penward.models.numeric.jit import compiled
from penward.models.signature import Flags, Floats, Signature

Points = NDArray[np.complex128]
Indices = NDArray[np.intp]

# Each family is measured together. Its number is a small amount in its unit, added before a logarithm.
_FAMILIES = {
    "TimT": 0.2,
    "WidT WidF WidL": 4.0,
    "HigT HigF HigL": 4.0,
    "LenT": 10.0,
    "CVLT CVLX1 CVLX2 CVLX3": 10.0,
    "CCLT CCLX1 CCLX2 CCLX3": 10.0,
    "PDTT PDTF PDTL": 0.2,
    "PDLT PDLF PDLL": 10.0,
    "HtoW WtoHF WtoHL": 0.2,
    "LStoW SStoW LStoP": 0.2,
    "LtoB": 4.0,
    "NoCY1 NoCY2 NoCY3": 4.0,
    "SMVX1 SMVX2 SMVX3": 1000.0,
    "NoST NoSX1 NoSX2 NoSX3": 2.0,
    "NoJT NoJX1 NoJX2 NoJX3": 4.0,
    "NoPX1 NoPX2 NoPX3": 20.0,
    "HWH1 HWH2": 0.2,
    "VDY1 VDY2 VDY3": 0.2,
    "HDX1 HDX2 HDX3": 0.2,
    "FFT1 FFT2 FFT3 FFT4": 4.0,
}
NAMES: tuple[str, ...] = tuple(name for family in _FAMILIES for name in family.split())
_OFFSETS = np.array([offset for family, offset in _FAMILIES.items() for _ in family.split()])

# Where each family starts among the columns.
_STARTS = [NAMES.index(family.split()[0]) for family in _FAMILIES]
(_TIM, _WID, _HIG, _LEN, _CVL, _CCL, _PDT, _PDL, _HTOW, _LSTOW) = _STARTS[:10]
(_LTOB, _NOC, _SMV, _NOS, _NOJ, _NOP, _HWH, _VDY, _HDX, _FFT) = _STARTS[10:]
_COUNT = len(NAMES)

RATE_HZ = 100.0  # the paper's tablet; other rates are resampled to it
STANDARD_RADIUS_MM = 16.0
HISTOGRAM_BINS = 12
# Of the ink's diagonal. Less than this is tremor or rounding, and no ratio divides by less.
_GRAIN = 0.01
_TINY = 1e-9
_BLOCK = 16


def extract(signature: Signature, names: Sequence[str] = NAMES, *, normalised: bool = False) -> Floats:
    """The named features, in mm, seconds and counts. None depends on position or on the sample rate.

    With `normalised`, the ink is first scaled to a standard radius and turned so that the writing advances
    along x. Then none depends on size or rotation either.
    """
    columns, wanted = _columns(tuple(names))
    points, bounds, times = _resampled(signature.t, signature.x, signature.y, signature.contact)
    if not len(points):
        raise SignatureError("the pen never touched the pad, so there is nothing to measure")
    return _measure(_normalised(points) if normalised else points, bounds, times, wanted)[columns]


def log_features(signature: Signature, names: Sequence[str] = NAMES, *, normalised: bool = False) -> Floats:
    """The features on a logarithmic scale, where a writer's variation is nearer to a Gaussian."""
    offsets = _OFFSETS[columns_of(names)]
    return np.asarray(np.log(extract(signature, names, normalised=normalised) + offsets))


def columns_of(names: Sequence[str]) -> Indices:
    return _columns(tuple(names))[0]


@lru_cache(maxsize=1024)
def _columns(names: tuple[str, ...]) -> tuple[Indices, Flags]:
    if unknown := set(names) - set(NAMES):
        raise ValueError(f"no such feature: {', '.join(sorted(unknown))}")
    wanted = np.array([name in names for name in NAMES])
    return np.array([NAMES.index(name) for name in names], dtype=np.intp), wanted


@compiled
def _resampled(t: Floats, x: Floats, y: Floats, contact: Flags) -> tuple[Points, Indices, Floats]:
    """The ink at 100 Hz; where each segment starts in it, then its length; and each point's time."""
    room = int((t[-1] - t[0]) * RATE_HZ) + len(t) + 3
    points, times = np.empty(room, np.complex128), np.empty(room)
    bounds = np.zeros(len(t) + 1, np.intp)
    count = segments = first = 0
    for last in range(len(t)):
        if not contact[last]:
            first = last + 1
        elif last + 1 == len(t) or not contact[last + 1]:
            steps = max(1, round((t[last] - t[first]) * RATE_HZ))
            at = first
            for step in range(steps):
                now = t[first] + (t[last] - t[first]) * step / steps
                while step > 0 and at + 1 < last and t[at + 1] <= now:
                    at += 1
                after = min(at + 1, last)
                part = (now - t[at]) / max(t[after] - t[at], _TINY)
                points[count] = complex(x[at] + part * (x[after] - x[at]), y[at] + part * (y[after] - y[at]))
                times[count] = now
                count += 1
            points[count], times[count] = complex(x[last], y[last]), t[last]
            count += 1
            segments += 1
            bounds[segments] = count
    return points[:count], bounds[: segments + 1], times[:count]


@compiled
def _normalised(points: Points) -> Points:
    centre = 0j
    for point in points:
        centre += point / len(points)
    # Position regressed on time. Unlike the long axis of the ink, this has a sign and never flips.
    advance, spread = complex(_TINY, 0), _TINY
    for index, point in enumerate(points):
        advance += (point - centre) * index
        spread += _length(point - centre) ** 2 / len(points)
    factor = STANDARD_RADIUS_MM / np.sqrt(spread) * advance.conjugate() / max(_length(advance), _TINY)
    moved = np.empty_like(points)
    for index, point in enumerate(points):
        moved[index] = (point - centre) * factor
    return moved


@compiled
def _measure(points: Points, bounds: Indices, times: Floats, wanted: Flags) -> Floats:
    """All 58 columns. Those of a family that is not wanted may be left at nought."""
    out = np.zeros(_COUNT)
    corner, size = _box(points)
    grain = max(_GRAIN * _length(size), _TINY)
    # The ink in the unit square, which the sections divide.
    unit = np.empty_like(points)
    for index, point in enumerate(points):
        offset = point - corner
        unit[index] = complex(offset.real / max(size.real, grain), offset.imag / max(size.imag, grain))
    out[_TIM] = times[-1] - times[0]
    out[_WID], out[_HIG] = size.real, size.imag
    out[_HTOW] = size.imag / max(size.real, grain)
    out[_LTOB] = points[0].real - corner.real
    _segments(out, points, unit, bounds, times, grain)
    if _any(wanted, _CVL, 8):
        _convexity(out, points, unit, bounds, grain)
    if _any(wanted, _NOC, 3):
        _zero_crossings(out, points, unit, bounds, grain)
    if _any(wanted, _SMV, 3) or _any(wanted, _NOP, _FFT - _NOP):
        _densities(out, points, unit, bounds, times, grain)
    if _any(wanted, _NOJ, 4):
        _junctions(out, points, unit, bounds, grain)
    if _any(wanted, _FFT, 4):
        _fourier(out, points)
    return out


@compiled
def _segments(
    out: Floats, points: Points, unit: Points, bounds: Indices, times: Floats, grain: float
) -> None:
    count = len(bounds) - 1
    longest, shortest, previous = -1.0, np.inf, 0.0
    for segment in range(count):
        first, last = bounds[segment], bounds[segment + 1] - 1
        length, duration = 0.0, times[last] - times[first]
        for at in range(first, last):
            length += _length(points[at + 1] - points[at])
        out[_PDT] += duration
        out[_PDL] += length
        out[_LEN] += length + _length(points[first] - points[max(first - 1, 0)])
        if length > longest + _TINY:
            longest = length
            out[_LSTOW + 2] = length / max(previous, grain) if segment else 1.0
        shortest, previous = min(shortest, length), length
        start, reach = _box(unit[first : last + 1])
        for section in range(_bin(start.real, 3), _bin((start + reach).real, 3) + 1):
            out[_NOS + 1 + section] += 1
        for end, chosen in ((1, 0), (2, count - 1)):
            if segment == chosen:
                size = _box(points[first : last + 1])[1]
                out[_WID + end], out[_HIG + end] = size.real, size.imag
                out[_PDT + end], out[_PDL + end] = duration, length
                out[_HTOW + end] = size.real / max(size.imag, grain)
    out[_NOS] = count
    out[_LSTOW], out[_LSTOW + 1] = longest / max(out[_WID], grain), shortest / max(out[_WID], grain)


@compiled
def _convexity(out: Floats, points: Points, unit: Points, bounds: Indices, grain: float) -> None:
    """Clockwise is convex, as in an arch written from the left. Straight ink is neither."""
    for segment in range(len(bounds) - 1):
        first, last = bounds[segment], bounds[segment + 1] - 1
        for at in range(first, last):
            middle = (points[at] + points[at + 1]) * 0.5
            # Over five steps, since one step's turn is mostly the pad's rounding.
            turn = _cross(middle - points[max(at - 2, first)], points[min(at + 3, last)] - middle)
            if abs(turn) > _TINY * grain**2:
                family = _CVL if turn < 0 else _CCL
                length = _length(points[at + 1] - points[at])
                out[family] += length
                _spread(out, family + 1, 3, unit[at].real, unit[at + 1].real, length)


@compiled
def _zero_crossings(out: Floats, points: Points, unit: Points, bounds: Indices, grain: float) -> None:
    """Of the vertical velocity: the tops and bottoms within segments."""
    for segment in range(len(bounds) - 1):
        extreme, heading = bounds[segment], 0
        for at in range(extreme + 1, bounds[segment + 1]):
            rise = points[at].imag - points[extreme].imag
            if rise * heading > 0:
                extreme = at
            elif abs(rise) > grain:
                out[_NOC + _bin(unit[extreme].imag, 3)] += heading != 0
                extreme, heading = at, 1 if rise > 0 else -1


@compiled
def _densities(
    out: Floats, points: Points, unit: Points, bounds: Indices, times: Floats, grain: float
) -> None:
    histogram = np.zeros(HISTOGRAM_BINS)
    ink = max(out[_PDL], grain)
    for segment in range(len(bounds) - 1):
        for at in range(bounds[segment], bounds[segment + 1] - 1):
            length, start, stop = _length(points[at + 1] - points[at]), unit[at], unit[at + 1]
            _spread(histogram, 0, HISTOGRAM_BINS, start.real, stop.real, length)
            _spread(out, _NOP, 3, start.real, stop.real, (times[at + 1] - times[at]) * RATE_HZ)
            _spread(out, _VDY, 3, start.imag, stop.imag, length / ink)
    peak, left, half = grain, 0.0, out[_PDL] / 2
    for column, length in enumerate(histogram):
        section = 3 * column // HISTOGRAM_BINS
        out[_SMV + section] += length * RATE_HZ
        out[_HDX + section] += length / ink
        peak = max(peak, length)
        # The left half of the histogram ends where half of the ink is spent.
        left += min(max(half / max(length, _TINY), 0.0), 1.0) / HISTOGRAM_BINS
        half -= length
    out[_HWH], out[_HWH + 1] = out[_WID] * left / peak, out[_WID] * max(1 - left, 0.0) / peak


@compiled
def _junctions(out: Floats, points: Points, unit: Points, bounds: Indices, grain: float) -> None:
    """Places where ink crosses ink. A chord is tried only against the blocks of chords that lie near it."""
    starts, stops = _chords(points, bounds, grain)
    boxes = np.empty((len(starts) // _BLOCK + 1, 4))
    level = _TINY * grain**2
    for chord in range(len(starts)):
        a, b = points[starts[chord]], points[stops[chord]]
        # Left, bottom, and the negatives of right and top, so that a box grows by minima alone.
        own = (min(a.real, b.real), min(a.imag, b.imag), -max(a.real, b.real), -max(a.imag, b.imag))
        for side in range(4):
            grown = min(boxes[chord // _BLOCK, side], own[side]) if chord % _BLOCK else own[side]
            boxes[chord // _BLOCK, side] = grown
        for block in range(chord // _BLOCK + 1):
            across = max(own[0] + boxes[block, 2], own[2] + boxes[block, 0])
            if max(across, own[1] + boxes[block, 3], own[3] + boxes[block, 1]) > grain:
                continue
            for other in range(block * _BLOCK, min((block + 1) * _BLOCK, chord)):
                c, d = points[starts[other]], points[stops[other]]
                from_a, from_b = _cross(d - c, a - c), _cross(d - c, b - c)
                if (from_a > level) == (from_b > level) or stops[other] == starts[chord]:
                    continue
                if (_cross(b - a, c - a) > level) != (_cross(b - a, d - a) > level):
                    start, stop = unit[starts[chord]].real, unit[stops[chord]].real
                    out[_NOJ] += 1
                    out[_NOJ + 1 + _bin(start + (stop - start) * from_a / (from_a - from_b), 3)] += 1


@compiled
def _chords(points: Points, bounds: Indices, grain: float) -> tuple[Indices, Indices]:
    """The ink as chords longer than the grain, so that a resting pen's jitter crosses nothing."""
    starts, stops = np.empty(len(points), np.intp), np.empty(len(points), np.intp)
    count = 0
    for segment in range(len(bounds) - 1):
        start = bounds[segment]
        for at in range(start + 1, bounds[segment + 1]):
            if _length(points[at] - points[start]) > grain:
                starts[count], stops[count], start = start, at, at
                count += 1
    return starts[:count], stops[:count]


@compiled
def _fourier(out: Floats, points: Points) -> None:
    """The magnitudes of coefficients 1 to 4 of x + iy. Coefficient 0 is only the position."""
    for harmonic in range(4):
        angle = -2 * np.pi * (harmonic + 1) / len(points)
        turn, phase, total = complex(np.cos(angle), np.sin(angle)), 1 + 0j, 0j
        for point in points:
            total += (point - points[0]) * phase
            phase *= turn
        out[_FFT + harmonic] = _length(total) / len(points)


@compiled
def _spread(out: Floats, first: int, bins: int, start: float, stop: float, amount: float) -> None:
    """Share a step's amount among the bins of 0 to 1 that it passes through."""
    low, high = min(start, stop), max(start, stop)
    lowest, highest = _bin(low, bins), _bin(high, bins)
    for index in range(lowest, highest):
        edge = min((index + 1) / bins, high)
        part = amount * (edge - low) / (high - low) if high > low else 0.0
        out[first + index] += part
        amount, low = amount - part, edge
    out[first + highest] += amount


@compiled
def _bin(position: float, bins: int) -> int:
    """Ink on an edge goes to the higher bin, whichever way its last digit was rounded."""
    return min(max(int(position * bins + _TINY), 0), bins - 1)


@compiled
def _box(points: Points) -> tuple[complex, complex]:
    """The bottom left corner, and the width and height."""
    left = right = points[0].real
    bottom = top = points[0].imag
    for point in points:
        left, right = min(left, point.real), max(right, point.real)
        bottom, top = min(bottom, point.imag), max(top, point.imag)
    return complex(left, bottom), complex(right - left, top - bottom)


@compiled
def _any(wanted: Flags, first: int, count: int) -> bool:
    return bool(wanted[first : first + count].any())


@compiled
def _length(step: complex) -> float:
    return float(np.sqrt(step.real**2 + step.imag**2))


@compiled
def _cross(a: complex, b: complex) -> float:
    return a.real * b.imag - a.imag * b.real
