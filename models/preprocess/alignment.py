"""Undo how the pad lay and the writer sat: turn, slant, stretch and scale a signature onto a reference."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from penward.models.numeric.jit import compiled
from penward.models.preprocess.outline import Figure, Points
from penward.models.signature import Floats, Signature

_POINTS = 48  # enough to fit four numbers, and a small warping table
_ANOTHER_SIGNATURE = 10  # a shape distance. One writer's is about 3, and that of two writers about 20
_STIFFNESS = 0.02  # holds back slant and stretch where the ink is nearly a line


class Aligner:
    """Lays signatures onto one reference, the anchor."""

    def __init__(self, anchor: Signature) -> None:
        self._figure = Figure.of(anchor, _POINTS)

    def aligned(self, signature: Signature) -> Signature:
        """The signature under the linear map that lays it closest to the anchor."""
        figure = Figure.of(signature, _POINTS)
        _, pairs = figure.aligned(self._figure)
        own, target = figure.outline, self._figure.outline
        turn, skew = _fitted(own.points, target.points, pairs)
        size = target.radius / (own.radius or target.radius or 1)
        return signature.transformed(size * turn, size * skew)


def most_typical(references: Sequence[Signature]) -> int:
    """The reference whose shape is closest to the others', which makes the best anchor."""
    return int(_shape_distances(references).sum(axis=1).argmin())


def strays(references: Sequence[Signature]) -> list[int]:
    """The references that are another signature altogether than the largest group of like ones."""
    alike = _shape_distances(references) <= _ANOTHER_SIGNATURE
    linked = np.linalg.matrix_power(alike, len(references))
    group = linked[linked.sum(axis=1).argmax()]
    return [index for index, inside in enumerate(group) if not inside or group.sum() == 1]


def _shape_distances(references: Sequence[Signature]) -> Floats:
    figures = [Figure.of(reference, _POINTS) for reference in references]
    return np.array([[figure.aligned(other)[0] for other in figures] for figure in figures])


@compiled
def _fitted(own: Points, target: Points, pairs: NDArray[np.int32]) -> tuple[complex, complex]:
    """Least squares for target = turn * own + skew * conj(own), scaled to keep the size of `own`."""
    power, square, with_own, with_mirror = 1e-9, 0j, 0j, 0j
    for step in range(len(pairs)):
        point, goal = own[pairs[step, 0]], target[pairs[step, 1]]
        power += point.real**2 + point.imag**2
        square += point * point
        with_own += point.conjugate() * goal
        with_mirror += point * goal
    turn = (power + _STIFFNESS * len(pairs)) * with_own - square.conjugate() * with_mirror
    skew = power * with_mirror - square * with_own
    # Ink that fits only when flattened or mirrored is someone else's, and is left as it is.
    if abs(skew) >= abs(turn) / 2:
        return 1 + 0j, 0j
    gain = abs(turn) ** 2 + abs(skew) ** 2 + 2 * (turn * skew.conjugate() * square).real / power
    return turn * gain**-0.5, skew * gain**-0.5
