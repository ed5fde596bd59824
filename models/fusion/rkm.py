"""The three learners: one kernel, all kernels alike, and kernels weighted by their relevance."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from penward.models.fusion.dual import Dual
from penward.models.fusion.grams import Grams
from penward.models.fusion.machine import Machine
from penward.models.signature import Flags, Floats

DEFAULT_COST = 200.0  # the paper's C; multipliers are bounded by half of it
LEAST_WEIGHT = 1e-6  # the paper's epsilon
_MAX_STEPS = 40  # a bound on the work, should the weights not settle
_SETTLED = 1e-3  # of the heaviest weight


def positives(labels: ArrayLike) -> Flags:
    """Labels may be true and false, or 1 and -1."""
    return np.asarray(labels, dtype=np.float64) > 0


def classical_svm(grams: Grams, labels: ArrayLike, kernel: int = 0, cost: float = DEFAULT_COST) -> Machine:
    """Equations 3 to 5, on one of the kernels."""
    machine = Dual(grams.repaired[kernel, None], positives(labels), cost).solve(np.ones(1))
    return replace(machine, kernels=np.array([kernel]))


def plain_fusion(grams: Grams, labels: ArrayLike, cost: float = DEFAULT_COST) -> Machine:
    """The classical SVM on the mean of the kernels."""
    return Dual(grams.repaired, positives(labels), cost).solve(np.full(len(grams), 1 / len(grams)))


def relevance_kernel_machine(
    grams: Grams, labels: ArrayLike, selectivity: float, cost: float = DEFAULT_COST
) -> Machine:
    """Equations 7 to 10. A selectivity (mu) of 0 is the SVM on the sum of the kernels; more keeps fewer."""
    return gauss_seidel(Dual(grams.repaired, positives(labels), cost), selectivity, grams.prior)


def gauss_seidel(dual: Dual, selectivity: float, prior: Floats) -> Machine:
    """Minimise criterion 7 by turns: the hyperplane for fixed weights (8), then the weights for it (10)."""
    if not 0 <= selectivity < np.inf:
        raise ValueError(f"the selectivity must be zero or more, and finite, not {selectivity}")
    weights = np.ones(len(prior))
    if selectivity == 0:
        return dual.solve(prior)
    inverse = 1 / selectivity
    pull = inverse + 1 + selectivity
    criteria = []
    for _ in range(_MAX_STEPS):
        machine = dual.solve(weights * prior)
        norms = dual.norms / prior
        criteria.append(float(((norms + inverse) / weights + pull * np.log(weights)).sum()))
        criteria[-1] += dual.cost * dual.slack
        revised: Floats = np.maximum((norms + inverse) / pull, LEAST_WEIGHT)
        if np.abs(revised - weights).max() < _SETTLED * revised.max():
            break
        weights = revised
    return replace(machine, selectivity=selectivity, criteria=tuple(criteria))
