"""Dynamic time warping with a rigidity penalty (Tatarchuk and others, equation 12).

The cells of one anti-diagonal do not depend on each other, so they are filled a vector at a time.
A `Series` is channel-major, (channels, length), contiguous float32, and never empty.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from penward.models import lanes
from penward.models.errors import ModelsError
from penward.models.jit import compiled
from penward.models.lanes import WIDTH

Series = NDArray[np.float32]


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
def _fill(a: Series, b: Series, penalty: float, absolute: bool, table: Series) -> float:
    """Put the least cost of reaching (i, j) in `table[(i + j + 2) % len(table), i + 1]`; give the last."""
    channels, n = a.shape
    m = b.shape[1]
    # With b reversed, both series run forwards along an anti-diagonal.
    stride = n + m + WIDTH
    both = np.zeros((channels, stride), np.float32)
    for channel in range(channels):
        for i in range(n):
            both[channel, i] = a[channel, i]
        for j in range(m):
            both[channel, n + j] = b[channel, m - 1 - j]

    rows, width = table.shape
    table[0, 0] = 0.0
    table[0, 1] = table[1, 0] = table[1, 1] = np.inf
    before, previous, current = 0, 0, 1
    step = lanes.splat(penalty)
    for diagonal in range(n + m - 1):
        before, previous, current = previous, current, current + 1 if current + 1 < rows else 0
        low, high = max(0, diagonal - m + 1), min(n, diagonal + 1)
        partner = n + m - 1 - diagonal
        for i in range(low, high, WIDTH):
            cost = lanes.splat(0.0)
            for channel in range(channels):
                left = lanes.load(both, channel * stride + i)
                right = lanes.load(both, channel * stride + i + partner)
                if absolute:
                    cost = lanes.add(cost, lanes.absolute_difference(left, right))
                else:
                    cost = lanes.add(cost, lanes.squared_difference(left, right))
            beside = previous * width + i
            straight = lanes.add(
                lanes.minimum(lanes.load(table, beside), lanes.load(table, beside + 1)), step
            )
            best = lanes.minimum(lanes.load(table, before * width + i), straight)
            lanes.store(table, current * width + i + 1, lanes.add(cost, best))
        # Fence off both ends, the second of which the last vector overran.
        table[current, low] = table[current, high + 1] = np.inf
    return float(table[current, n])


@compiled
def warp_cost(a: Series, b: Series, penalty: float, absolute: bool) -> float:
    """The least sum of squared (or absolute) differences, plus `penalty` for each non-diagonal step."""
    return _fill(a, b, penalty, absolute, np.zeros((3, a.shape[1] + WIDTH + 1), np.float32))


@compiled
def warp_path(a: Series, b: Series, penalty: float, absolute: bool) -> tuple[float, NDArray[np.int32]]:
    """`warp_cost`, and the (steps, 2) indices that it pairs. Memory grows with the product of lengths."""
    n, m = a.shape[1], b.shape[1]
    table = np.zeros((n + m + 1, n + WIDTH + 1), np.float32)
    cost = _fill(a, b, penalty, absolute, table)
    path = np.zeros((n + m - 1, 2), np.int32)
    i, j, place = n - 1, m - 1, n + m - 2
    while i or j:
        path[place, 0], path[place, 1] = i, j
        place -= 1
        above, beside = table[i + j + 1, i], table[i + j + 1, i + 1]
        if i and j and table[i + j, i] <= min(above, beside) + penalty:
            i, j = i - 1, j - 1
        elif i and (not j or above <= beside):
            i -= 1
        else:
            j -= 1
    return cost, path[place:]
