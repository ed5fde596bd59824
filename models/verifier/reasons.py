"""The main way in which a rejected signature differs from a writer's references, in plain words.

This explains a verdict and never changes one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from penward.models.preprocess.outline import Figure
from penward.models.signature import Floats, Signature

# How far the logarithm of each trait strays in SVC2004's genuine signatures of a later visit.
_SPREADS = {
    "shape": 0.4,
    "rhythm": 0.3,
    "speed": 0.1,
    "pauses": 0.2,
    "stroke count": 0.2,
    "proportions": 0.15,
}
REASONS = tuple(_SPREADS)
_ANOTHER_SHAPE = 4.0  # spreads, past which the other traits are beside the point


@dataclass(frozen=True)
class Manner:
    """A writer's usual traits, and how far each strays."""

    figures: list[Figure]
    usual: Floats
    spread: Floats

    @classmethod
    def of(cls, references: Sequence[Signature]) -> Manner:
        """From two references or more."""
        figures = [Figure.of(reference) for reference in references]
        traits = np.array(
            [
                _traits(reference, figures[index], figures[:index] + figures[index + 1 :])
                for index, reference in enumerate(references)
            ]
        )
        # So few references say little of the spread, so that of other writers counts for as much.
        spread = np.sqrt((traits.var(axis=0, ddof=1) + np.square(list(_SPREADS.values()))) / 2)
        return cls(figures, traits.mean(axis=0), spread)


def main_difference(manner: Manner, signature: Signature) -> str:
    """One of `REASONS`."""
    deviations = (_traits(signature, Figure.of(signature), manner.figures) - manner.usual) / manner.spread
    # Shape and rhythm are distances, where less than usual is no fault.
    deviations[2:] = np.abs(deviations[2:])
    return "shape" if deviations[0] > _ANOTHER_SHAPE else REASONS[int(deviations.argmax())]


def _traits(signature: Signature, figure: Figure, references: Sequence[Figure]) -> Floats:
    """Logarithms, in the order of `REASONS`. The small terms keep a slight change from looking large."""
    line, reference = figure.outline, figure.closest(references)
    distance, pairs = figure.aligned(reference)
    own, theirs = _pace(line.seconds[pairs[::4, 0]]), _pace(reference.outline.seconds[pairs[::4, 1]])
    contact = signature.contact
    strokes = int(contact[0]) + np.count_nonzero(contact[1:] > contact[:-1])
    writing_s = line.seconds[-1] + 0.05
    lifted_s = max(signature.duration_s - writing_s, 0)
    # The root mean square of the points is 1, so that of y fixes that of x.
    height = float(line.points.imag @ line.points.imag) / len(line.points)
    traits = (
        distance + 0.1,
        np.abs(own - theirs).sum() + 0.01,
        writing_s,
        lifted_s / writing_s + 0.2,
        strokes + 2,
        math.sqrt((height + 0.01) / (1.01 - height)),
    )
    return np.array([math.log(trait) for trait in traits])


def _pace(seconds: Floats) -> Floats:
    """The share of the time that each stretch took."""
    shares: Floats = (seconds[1:] - seconds[:-1]) / (seconds[-1] - seconds[0] + 1e-9)
    return shares
