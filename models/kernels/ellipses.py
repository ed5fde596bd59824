"""A picture as a complete binary tree of elliptic primitives (section 4.3).

A primitive has the centre, second moments and mean brightness of its pixels, each pixel weighing as its
brightness. Its children are its halves, cut through the centre and across the long axis. All are expressed in
the root's frame and size, so that the tree does not change when the picture is moved, scaled or turned.
"""

import math

import numpy as np
from numpy.typing import NDArray

from penward.models.kernels.picture import Picture
from penward.models.numeric.jit import compiled
from penward.models.signature import Floats

# A column for each node: the root is 1, and the children of n are 2n and 2n + 1. Column 0 is unused.
Tree = NDArray[np.float32]

# The rows of a tree.
SPLITS = 0  # 1 for a node with children, 0 for an end node
CENTRE = (1, 2)
AXES = (3, 4, 5)  # the matrix whose eigenvectors are the half-axes, as xx, yy and √2 xy: it has no sign
BRIGHTNESS = (6,)

DEPTH = 5
_FEWEST_TO_SPLIT = 8  # pixels
_PIXEL_VARIANCE = 1 / 12


def ellipse_tree(picture: Picture, depth: int = DEPTH) -> Tree:
    """The tree of a picture that has some ink, with `depth` levels below the root."""
    rows, columns = np.divmod(np.flatnonzero(picture), picture.shape[1])
    return _grown(columns.astype(np.float64), -rows.astype(np.float64), picture[rows, columns] / 255, depth)


@compiled
def _moments(x: Floats, y: Floats, mass: Floats, blur: float) -> tuple[float, float, float, float, float]:
    """The centre, and the variances xx, yy and xy. `blur` is the variance within one pixel."""
    total = mass.sum()
    across, up = (mass * x).sum() / total, (mass * y).sum() / total
    xx = yy = xy = 0.0
    for pixel in range(len(mass)):
        xx += mass[pixel] * (x[pixel] - across) ** 2
        yy += mass[pixel] * (y[pixel] - up) ** 2
        xy += mass[pixel] * (x[pixel] - across) * (y[pixel] - up)
    return across, up, xx / total + blur, yy / total + blur, xy / total


@compiled
def _long_axis(xx: float, yy: float, xy: float) -> tuple[float, float]:
    """A unit vector from -45° to 135°.

    Its sign, which numbers the children, must flip somewhere. Handwriting seldom leans along that diagonal.
    """
    angle = math.atan2(2 * xy, xx - yy) / 2
    if angle < -math.pi / 4:
        angle += math.pi
    return math.cos(angle), math.sin(angle)


@compiled
def _grown(x: Floats, y: Floats, mass: Floats, depth: int) -> Tree:
    across, up, xx, yy, xy = _moments(x, y, mass, _PIXEL_VARIANCE)
    cosine, sine = _long_axis(xx, yy, xy)
    size = math.sqrt(xx + yy)
    x, y = (x - across) / size, (y - up) / size
    x, y = cosine * x + sine * y, cosine * y - sine * x

    tree = np.zeros((7, 2 << depth), np.float32)
    pending = [(1, np.arange(len(mass)))]
    while pending:
        node, pixels = pending.pop()
        own_x, own_y, own_mass = x[pixels], y[pixels], mass[pixels]
        across, up, xx, yy, xy = _moments(own_x, own_y, own_mass, _PIXEL_VARIANCE / size**2)
        # The square root of a 2 × 2 matrix, in closed form.
        shift = math.sqrt(xx * yy - xy**2)
        norm = math.sqrt(xx + yy + 2 * shift)
        axes = ((xx + shift) / norm, (yy + shift) / norm, math.sqrt(2) * xy / norm)
        for row, value in enumerate((across, up, *axes, own_mass.mean())):
            tree[SPLITS + 1 + row, node] = value
        if node < 1 << depth and len(pixels) >= _FEWEST_TO_SPLIT:
            cosine, sine = _long_axis(xx, yy, xy)
            ahead = cosine * (own_x - across) + sine * (own_y - up) > 0
            if 0 < ahead.sum() < len(pixels):
                tree[SPLITS, node] = 1
                pending.append((2 * node, pixels[~ahead]))
                pending.append((2 * node + 1, pixels[ahead]))
    return tree
