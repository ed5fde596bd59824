"""K13 to K16: the three distinction measures between ellipse trees, and their mixture (equation 13)."""

import math
from functools import partial

import numpy as np

from penward.models.kernels.ellipses import AXES, BRIGHTNESS, CENTRE, SPLITS, Tree, ellipse_tree
from penward.models.kernels.kernel import Kernel
from penward.models.kernels.picture import draw
from penward.models.numeric.jit import compiled
from penward.models.signature import Signature

# Brings the three measures to a like size, so that their uniform mixture is not ruled by one.
_UNITS = (1.0, 8.0, 3.0)
_MIXTURES = (
    ("positions of primitives", (1.0, 0.0, 0.0)),
    ("orientations and sizes of primitives", (0.0, 1.0, 0.0)),
    ("brightness of primitives", (0.0, 0.0, 1.0)),
    ("uniform mixture of the three", (1 / 3, 1 / 3, 1 / 3)),
)


def tree_of(signature: Signature) -> Tree:
    return ellipse_tree(draw(signature))


@compiled
def tree_distance(positions: float, axes: float, brightness: float, a: Tree, b: Tree) -> float:
    """Equation 13, given its three alphas: a sum over the nodes of both trees at which either ends."""
    shares = np.zeros(a.shape[1])  # 2 to the minus level, for the nodes that both trees have
    shares[1] = 1.0
    total = 0.0
    for node in range(1, len(shares)):
        if a[SPLITS, node] and b[SPLITS, node]:
            shares[2 * node] = shares[2 * node + 1] = shares[node] / 2
        elif shares[node]:
            total += shares[node] * (
                positions * _UNITS[0] * _gap(a, b, CENTRE, node)
                + axes * _UNITS[1] * _gap(a, b, AXES, node)
                + brightness * _UNITS[2] * _gap(a, b, BRIGHTNESS, node)
            )
    return total


@compiled
def _gap(a: Tree, b: Tree, rows: tuple[int, ...], node: int) -> float:
    squares = 0.0
    for row in rows:
        squares += (a[row, node] - b[row, node]) ** 2
    return math.sqrt(squares)


OFF_LINE = tuple(
    Kernel(
        f"K{number}", subject, tree_of, (SPLITS, *CENTRE, *AXES, *BRIGHTNESS), partial(tree_distance, *alphas)
    )
    for number, (subject, alphas) in enumerate(_MIXTURES, start=13)
)
