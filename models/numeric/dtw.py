"""Dynamic time warping with a rigidity penalty (Tatarchuk and others, equation 12).

Each vector lane owns a band of the table's rows, and runs one column behind the lane before it, so the lanes
advance as an anti-diagonal and none waits for another. One load of the second series serves several rows.
A `Series` is channel-major, (channels, length), contiguous float32, and never empty.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from penward.models.errors import ModelsError
from penward.models.numeric import simd
from penward.models.numeric.jit import compiled
from penward.models.numeric.simd import WIDTH

Series = NDArray[np.float32]

_BLOCK = 4  # rows of a band whose costs are summed together, in registers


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
def _band(rows: int) -> int:
    """How many rows each lane owns."""
    return -(-rows // (WIDTH * _BLOCK)) * _BLOCK


@compiled
def _aligned(size: int) -> Series:
    """Not cleared. A vector that straddles two cache lines takes twice as long to load."""
    memory = np.empty(size + WIDTH, np.float32)
    start = -np.intp(memory.ctypes.data // memory.itemsize) % WIDTH
    return memory[start : start + size]


@compiled
def _place(i: int, j: int, band: int, kept: int) -> int:
    """Where `_fill` leaves the least cost of reaching (i, j)."""
    lane, row = divmod(i, band)
    return ((j + lane + 1) % kept * band + row) * WIDTH + lane


@compiled
def _fill(a: Series, b: Series, penalty: float, absolute: bool, kept: int) -> Series:
    """The table of least costs, of which the last `kept` steps remain."""
    channels, n = a.shape
    m, band = b.shape[1], _band(n)
    # `rows` is shaped (band, channels, lanes). In `columns` b is reversed, so that each lane lags by one.
    rows, stride = _aligned(band * channels * WIDTH), m + 2 * WIDTH
    columns = np.zeros(channels * stride, np.float32)
    for channel in range(channels):
        for lane in range(WIDTH):
            for row in range(band):
                rows[(row * channels + channel) * WIDTH + lane] = a[channel, min(lane * band + row, n - 1)]
        for j in range(m):
            columns[channel * stride + WIDTH + m - 1 - j] = b[channel, j]

    size, row_size = band * WIDTH, channels * WIDTH
    table = _aligned(kept * size)
    for place in range(size):
        table[place] = np.inf
    zero, never, step = simd.splat(0.0), simd.splat(np.inf), simd.splat(penalty)
    above, corner = never, simd.shifted(never, zero)
    current = 0
    for column in range(m + (n - 1) // band):
        previous, current = current, current + size if current + size < len(table) else 0
        above = simd.shifted(above, never)
        diagonal, corner = corner, above
        for row in range(0, band, _BLOCK):
            first = second = third = fourth = zero
            for channel in range(channels):
                value = simd.load(columns, channel * stride + WIDTH + m - 1 - column)
                at = row * row_size + channel * WIDTH
                first = simd.add_gap(first, simd.load(rows, at), value, absolute)
                second = simd.add_gap(second, simd.load(rows, at + row_size), value, absolute)
                third = simd.add_gap(third, simd.load(rows, at + 2 * row_size), value, absolute)
                fourth = simd.add_gap(fourth, simd.load(rows, at + 3 * row_size), value, absolute)
            at = row * WIDTH
            for _ in range(_BLOCK):
                beside = simd.load(table, previous + at)
                # `above` comes in last, as it alone has only just been worked out.
                settled = simd.add(first, simd.minimum(diagonal, simd.add(beside, step)))
                above = simd.minimum(settled, simd.add(above, simd.add(first, step)))
                simd.store(table, current + at, above)
                diagonal, first, second, third, at = beside, second, third, fourth, at + WIDTH
    return table


@compiled
def warp_cost(a: Series, b: Series, penalty: float, absolute: bool) -> float:
    """The least sum of squared (or absolute) differences, plus `penalty` for each non-diagonal step."""
    n, m, kept = a.shape[1], b.shape[1], int(np.intp(1))  # a bare 1 would compile `_fill` a second time
    return float(_fill(a, b, penalty, absolute, kept)[_place(n - 1, m - 1, _band(n), kept)])


@compiled
def warp_path(a: Series, b: Series, penalty: float, absolute: bool) -> tuple[float, NDArray[np.int32]]:
    """`warp_cost`, and the (steps, 2) indices that it pairs. Memory grows with the product of lengths."""
    n, m = a.shape[1], b.shape[1]
    band, kept = _band(n), m + WIDTH
    table = _fill(a, b, penalty, absolute, kept)
    path = np.zeros((n + m - 1, 2), np.int32)
    i, j, place = n - 1, m - 1, n + m - 2
    # `here` follows `_place` by steps, as its divisions would cost more than filling the table.
    here, row, size = _place(i, j, band, kept), i % band, band * WIDTH
    cost = float(table[here])
    while i or j:
        path[place, 0], path[place, 1] = i, j
        place -= 1
        if not (i and j):
            i, j = max(i - 1, 0), max(j - 1, 0)
            continue
        up = here - WIDTH - (row == 0)
        above, beside = table[np.uintp(up)], table[np.uintp(here - size)]
        diagonal = table[np.uintp(up - size)] <= min(above, beside) + penalty
        if diagonal or above <= beside:
            i, here, row = i - 1, up, (row or band) - 1
        if diagonal or above > beside:
            j, here = j - 1, here - size
    return cost, path[place:]


@compiled
def matched_pairs(a: Series, b: Series, penalty: float) -> tuple[float, NDArray[np.int32]]:
    """`warp_path` on absolute differences, with only the first pair and those reached by a diagonal step."""
    cost, path = warp_path(a, b, penalty, bool(np.bool_(True)))  # a bare True would compile it a second time
    count, reached = 1, 0
    for step in range(1, len(path)):
        i, j = path[step, 0], path[step, 1]
        path[count, 0], path[count, 1] = i, j
        count, reached = count + (i + j - reached == 2), i + j
    return cost, path[:count]


@compiled
def matched_cost(a: Series, b: Series, penalty: float, slack: float) -> float:
    """The mean difference over `matched_pairs`, but at least the whole path's cost per frame over `slack`.

    Non-diagonal steps, where one series pauses, are left out of the mean, since writers pause as freely as
    forgers. The lower bound counts every step, or half a signature would match the whole.
    """
    cost, pairs = matched_pairs(a, b, penalty)
    total = 0.0
    for channel in range(len(a)):
        for step in range(len(pairs)):
            total += abs(a[channel, np.uintp(pairs[step, 0])] - b[channel, np.uintp(pairs[step, 1])])
    return max(total / len(pairs), 2 * cost / (a.shape[1] + b.shape[1]) / slack)
