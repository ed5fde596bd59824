"""Dynamic time warping with a rigidity penalty (Tatarchuk and others, equation 12).

Each vector lane owns a band of the table's rows, and runs one column behind the lane before it, so the lanes
advance as an anti-diagonal and none waits for another. One load of the second series serves several rows.
A `Series` is channel-major, (channels, length), contiguous, and never empty.

A vector holds four times as many bytes as floats. A `ByteSeries` is always compared by absolute differences,
and one pair of its frames costs 255 at most.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from penward.models.errors import ModelsError
from penward.models.numeric import simd
from penward.models.numeric.jit import compiled, inlined

Series = NDArray[np.float32]
ByteSeries = NDArray[np.uint8]
AnySeries = Series | ByteSeries

_BLOCK = 4  # rows of a band whose costs are summed together, in registers
_CACHE_LINE = 64  # bytes


def dtw(a: ArrayLike, b: ArrayLike, penalty: float = 0.0) -> float:
    """The square root of the least sum of squared differences between (n, d) and (m, d) arrays.

    `penalty` is added to the sum for each non-diagonal step. Sums are kept in single precision.
    """
    first, second = _frames(a), _frames(b)
    if first.shape[1] != second.shape[1]:
        raise ModelsError(f"dtw needs equal numbers of channels, not {first.shape[1]} and {second.shape[1]}")
    if not 0 <= penalty < math.inf:
        raise ModelsError("dtw needs a finite penalty of zero or more")
    distance = _checked_distance(first, second, float(penalty))
    if not math.isfinite(distance):
        raise ModelsError("dtw needs finite numbers that differ by less than 1e18")
    return distance


def as_series(frames: ArrayLike) -> Series:
    """A (length, channels) array in the layout that `warp_cost` and `warp_path` take."""
    return np.ascontiguousarray(np.transpose(frames), dtype=np.float32)


def _frames(values: ArrayLike) -> NDArray[np.float64]:
    array = np.ascontiguousarray(values, dtype=np.float64)
    if array.ndim > 2 or not array.size:
        raise ModelsError(f"dtw needs (length, channels) arrays that are not empty, not {array.shape}")
    return array.reshape(len(array), -1)


@compiled
def _checked_distance(a: NDArray[np.float64], b: NDArray[np.float64], penalty: float) -> float:
    first = np.empty((a.shape[1], len(a)), np.float32)
    second = np.empty((b.shape[1], len(b)), np.float32)
    total = 0.0
    for frames, series in ((a, first), (b, second)):
        for channel in range(len(series)):
            # A shared origin keeps a large offset from using up single precision.
            origin = a[0, channel]
            for index in range(len(frames)):
                series[channel, index] = frames[index, channel] - origin
                total += frames[index, channel]
    if not math.isfinite(total):
        return math.nan
    return math.sqrt(warp_cost(first, second, penalty, False))


@compiled
def _band(a: AnySeries) -> int:
    """How many rows each lane owns."""
    return int(-(-a.shape[1] // (simd.lanes(a) * _BLOCK)) * _BLOCK)


@compiled
def _halvings(a: AnySeries, b: AnySeries) -> int:
    """How often the costs of byte series are halved, so that the table's 16 bits hold a long path's sum."""
    halvings = 0
    while a.itemsize == 1 and max(a.shape[1], b.shape[1]) >> halvings > 256:
        halvings += 1
    return halvings


@compiled
def _aligned(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Not cleared. A vector that straddles two cache lines takes twice as long to load."""
    memory = np.empty(size + _CACHE_LINE, dtype)
    start = -np.intp(memory.ctypes.data) % _CACHE_LINE // memory.itemsize
    return memory[start : start + size]


@compiled
def _end(a: AnySeries, b: AnySeries, kept: int) -> int:
    """Where `_fill` leaves the least cost of reaching both series' last frames."""
    lane, row = divmod(a.shape[1] - 1, _band(a))
    return int(((b.shape[1] + lane) % kept * _band(a) + row) * simd.lanes(a) + lane)


@inlined
def _costs(
    rows: AnySeries, row: int, columns: AnySeries, column: int, channels: int, stride: int, absolute: bool
) -> tuple[Any, Any, Any, Any]:
    """Of `_BLOCK` rows against one column, in each lane."""
    first = second = third = fourth = simd.splat(rows, 0)
    row_size = channels * simd.lanes(rows)
    for channel in range(channels):
        value, at = simd.load(columns, channel * stride + column), row + channel * simd.lanes(rows)
        first = simd.add_gap(first, simd.load(rows, at), value, absolute)
        second = simd.add_gap(second, simd.load(rows, at + row_size), value, absolute)
        third = simd.add_gap(third, simd.load(rows, at + 2 * row_size), value, absolute)
        fourth = simd.add_gap(fourth, simd.load(rows, at + 3 * row_size), value, absolute)
    return first, second, third, fourth


@compiled
def _fill(a: AnySeries, b: AnySeries, penalty: float, absolute: bool, kept: int) -> NDArray[Any]:
    """The table of least costs, of which the last `kept` steps remain. `penalty` is in the table's units."""
    channels, n = a.shape
    m, band, lanes, halvings = b.shape[1], _band(a), simd.lanes(a), _halvings(a, b)
    # `rows` is shaped (band, channels, lanes). In `columns` b is reversed, so that each lane lags by one.
    rows, stride = _aligned(band * channels * lanes, a.dtype), m + 2 * lanes
    columns = np.zeros(channels * stride, a.dtype)
    for lane in range(lanes):
        for row in range(band):
            frame = np.uintp(min(lane * band + row, n - 1))
            for channel in range(channels):
                rows[np.uintp((row * channels + channel) * lanes + lane)] = a[channel, frame]
    for channel in range(channels):
        for j in range(m):
            columns[np.uintp(channel * stride + lanes + m - 1 - j)] = b[channel, j]

    size = band * lanes
    table = _aligned(kept * size, simd.total_type(a))
    never, step = simd.highest(table), simd.splat(table, penalty)
    for place in range(0, size, lanes):
        simd.store(table, place, never)
    above, corner = never, simd.shifted(never, simd.splat(table, 0))
    current = 0
    for column in range(m + (n - 1) // band):
        previous, current = current, current + size if current + size < len(table) else 0
        above = simd.shifted(above, never)
        diagonal, corner = corner, above
        for row in range(0, band, _BLOCK):
            block = rows, row * channels * lanes, columns, lanes + m - 1 - column, channels, stride
            # Each constant gets a loop of its own. Given a variable, arm64 works out both gaps and spills.
            first, second, third, fourth = _costs(*block, True) if absolute else _costs(*block, False)
            at = row * lanes
            for _ in range(_BLOCK):
                cost, beside = simd.widened(first, halvings), simd.load(table, previous + at)
                # `above` comes in last, as it alone has only just been worked out.
                settled = simd.add(cost, simd.minimum(diagonal, simd.add(beside, step)))
                above = simd.minimum(settled, simd.add(above, simd.add(cost, step)))
                simd.store(table, current + at, above)
                diagonal, first, second, third, at = beside, second, third, fourth, at + lanes
    return table


@compiled
def warp_cost(a: Series, b: Series, penalty: float, absolute: bool) -> float:
    """The least sum of squared (or absolute) differences, plus `penalty` for each non-diagonal step."""
    kept = int(np.intp(1))  # a bare 1 would compile `_fill` a second time
    return float(_fill(a, b, penalty, absolute, kept)[_end(a, b, kept)])


@compiled
def warp_path(a: AnySeries, b: AnySeries, penalty: float, absolute: bool) -> tuple[float, NDArray[np.int32]]:
    """`warp_cost`, and the (steps, 2) indices that it pairs. Memory grows with the product of lengths."""
    n, m, lanes, unit = a.shape[1], b.shape[1], simd.lanes(a), 1 << _halvings(a, b)
    band, kept = _band(a), m + lanes
    table = _fill(a, b, penalty / unit, absolute, kept)
    path, step = np.zeros((n + m - 1, 2), np.int32), table.dtype.type(penalty / unit)
    i, j, place = n - 1, m - 1, n + m - 2
    here, row, size = _end(a, b, kept), i % band, band * lanes
    cost = float(table[here]) * unit
    while i and j:
        path[np.uintp(place), 0], path[np.uintp(place), 1] = i, j
        up = here - lanes - (row == 0)
        above, beside = table[np.uintp(up)], table[np.uintp(here - size)]
        diagonal = table[np.uintp(up - size)] <= min(above, beside) + step
        # Arithmetic, as the processor could not foresee branches.
        rises, recedes = diagonal | (above <= beside), diagonal | (above > beside)
        here, row = here + rises * (up - here) - recedes * size, row + rises * ((row == 0) * band - 1)
        i, j, place = i - rises, j - recedes, place - 1
    while i or j:
        path[place, 0], path[place, 1] = i, j
        i, j, place = max(i - 1, 0), max(j - 1, 0), place - 1
    return cost, path[place:]


@compiled
def matched_pairs(a: AnySeries, b: AnySeries, penalty: float) -> tuple[float, NDArray[np.int32]]:
    """`warp_path` on absolute differences, with only the first pair and those reached by a diagonal step."""
    cost, path = warp_path(a, b, penalty, bool(np.bool_(True)))  # a bare True would compile it a second time
    count, reached = 1, 0
    for step in range(1, len(path)):
        i, j = path[step, 0], path[step, 1]
        path[count, 0], path[count, 1] = i, j
        count, reached = count + (i + j - reached == 2), i + j
    return cost, path[:count]


@compiled
def matched_cost(a: ByteSeries, b: ByteSeries, penalty: float, slack: float) -> float:
    """The mean difference over `matched_pairs`, but at least the whole path's cost per frame over `slack`.

    Non-diagonal steps, where one series pauses, are left out of the mean, since writers pause as freely as
    forgers. The lower bound counts every step, or half a signature would match the whole.
    """
    cost, pairs = matched_pairs(a, b, penalty)
    total = 0
    for step in range(len(pairs)):
        i, j = np.uintp(pairs[step, 0]), np.uintp(pairs[step, 1])
        for channel in range(len(a)):
            total += int(abs(np.intp(a[channel, i]) - np.intp(b[channel, j])))
    return max(total / len(pairs), 2 * cost / (a.shape[1] + b.shape[1]) / slack)
