"""K1 to K12: dynamic time warping on six subsets of the signal, at two rigidities (equation 12)."""

import math
from functools import partial
from itertools import product

from penward.models.kernels.kernel import Kernel
from penward.models.kernels.signals import ACCELERATION, COORDINATES, PRESSURE, TILT, VELOCITY, signal
from penward.models.numeric.dtw import Series, warp_cost
from penward.models.numeric.jit import compiled
from penward.models.signature import OPTIONAL_CHANNELS

RIGIDITIES = (10, 20)  # the paper's beta
PENALTY_PER_RIGIDITY = 0.3  # for each non-diagonal step
_LEAST_LIVELINESS = 0.1

_SUBSETS = (
    ("coordinates", COORDINATES, ()),
    ("tilt", TILT, ("azimuth", "altitude")),
    ("pressure", PRESSURE, ("pressure",)),
    ("coordinates, velocity, acceleration", COORDINATES + VELOCITY + ACCELERATION, ()),
    ("coordinates, tilt, pressure", COORDINATES + TILT + PRESSURE, OPTIONAL_CHANNELS),
    ("all components", COORDINATES + TILT + PRESSURE + VELOCITY + ACCELERATION, OPTIONAL_CHANNELS),
)


def warped_distance(rigidity: float, a: Series, b: Series) -> float:
    """Equation 12, relative to how long and how lively the two are, so that one gamma suits all writers."""
    cost = warp_cost(a, b, PENALTY_PER_RIGIDITY * rigidity, False)
    return math.sqrt(cost / ((a.size + b.size) * math.sqrt(_liveliness(a) * _liveliness(b))))


@compiled
def _liveliness(series: Series) -> float:
    """The mean variance of the rows, on top of a floor for rows that hardly move."""
    total = 0.0
    for row in series:
        total += row.var()
    return _LEAST_LIVELINESS + total / len(series)


ON_LINE = tuple(
    Kernel(f"K{number}", f"{subject}; β = {beta}", signal, rows, partial(warped_distance, beta), needs)
    for number, ((subject, rows, needs), beta) in enumerate(product(_SUBSETS, RIGIDITIES), start=1)
)
