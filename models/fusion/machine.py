"""A trained discriminant hyperplane in kernel form (equations 4 and 9), and its pruning."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from penward.models.signature import Floats

Indices = NDArray[np.intp]

# The machine leaves a redundant kernel a very small weight, never zero.
SUPPRESSED_SHARE = 0.05


@dataclass(frozen=True, slots=True)
class Machine:
    """`kernels` and `support` index the training matrices: objects that are not support objects are gone."""

    kernels: Indices
    weights: Floats  # r times the prior, for each of `kernels`
    support: Indices
    coefficients: Floats  # y times lambda, for each of `support`
    bias: float
    selectivity: float = 0.0  # mu
    criteria: tuple[float, ...] = ()  # criterion 7 after each step of training
    held_out: Floats | None = None  # each training object's cross-validated decision, from `selective_fusion`

    def decide(self, values: Floats) -> Floats:
        """Equation 9: zero or more for the positive class.

        `values` is (kernels, training objects, new objects). Only `kernels` and `support` are read.
        """
        needed = values[np.ix_(self.kernels, self.support)]
        decisions: Floats = self.weights @ (self.coefficients @ needed) + self.bias
        return decisions

    def pruned(self, share: float = SUPPRESSED_SHARE) -> Machine:
        """Without the kernels that weigh less than `share` of the heaviest."""
        kept = self.weights >= share * self.weights.max()
        return replace(self, kernels=self.kernels[kept], weights=self.weights[kept])

    def pruning_bound(self, share: float = SUPPRESSED_SHARE) -> float:
        """The most that `pruned` can move any decision, for kernels with values from 0 to 1.

        The coefficients sum to zero, so one kernel's term is at most half the sum of their sizes.
        """
        dropped = self.weights.sum() - self.pruned(share).weights.sum()
        return float(dropped * np.abs(self.coefficients).sum() / 2)
