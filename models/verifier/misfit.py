"""From one kernel's distances to how badly a signature fits a writer. Training and verifying share this."""

import math
from collections.abc import Sequence
from statistics import median

import numpy as np

from penward.models.kernels import Description, Kernel
from penward.models.signature import Floats

# A loose hand or a long signature leaves genuine ones and forgeries alike further from the references.
SPREAD_POWER = 0.4
DURATION_POWER = 0.06

_LEAST = 1e-3  # keeps a copy of a reference from giving the logarithm of nought


def between(kernel: Kernel, descriptions: Sequence[Description]) -> Floats:
    """The distance between each pair."""
    table = np.zeros((len(descriptions),) * 2)
    for row, description in enumerate(descriptions):
        table[row, :row] = [kernel.distance(description, other) for other in descriptions[:row]]
    return table + table.T


def reach(distances: Sequence[float], doubted: Sequence[int] = ()) -> float:
    """The logarithm of the mean plus the least distance to the references.

    A `doubted` reference counts only for half as the nearest, so that one mistaken override is not enough.
    """
    least = min(distances)
    if doubted and distances.index(least) in doubted:
        least = (least + sorted(distances)[1]) / 2
    return math.log(sum(distances) / len(distances) + least + _LEAST)


def allowance(table: Floats, duration_s: float) -> float:
    """What is taken off each `reach` for this writer, from the distances `between` their references."""
    spread = median(reach(row[:at] + row[at + 1 :]) for at, row in enumerate(table.tolist()))
    return SPREAD_POWER * spread + DURATION_POWER * math.log(duration_s)
