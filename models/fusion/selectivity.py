"""Selective fusion: the Relevance Kernel Machine with its selectivity chosen by cross-validation."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from penward.models.fusion.dual import Dual
from penward.models.fusion.grams import Grams
from penward.models.fusion.machine import Indices, Machine
from penward.models.fusion.rkm import DEFAULT_COST, gauss_seidel, positives, relevance_kernel_machine
from penward.models.signature import Floats

SELECTIVITIES = (0.0, 0.3, 1.0, 3.0, 10.0, 30.0)
FOLDS = 5


def cross_validate(
    grams: Grams,
    labels: ArrayLike,
    selectivities: Sequence[float] = SELECTIVITIES,
    cost: float = DEFAULT_COST,
) -> Floats:
    """Each object's decision value from a pruned machine that never saw it: (selectivities, objects).

    Each class is dealt to the folds in order, so neighbours, such as one writer's forgeries, are spread out.
    """
    positive = positives(labels)
    folds = _deal(positive.astype(np.intp))
    decisions = np.empty((len(selectivities), len(positive)))
    for fold in range(folds.max() + 1):
        held_out = folds == fold
        dual = Dual(grams.repaired, positive, cost, used=~held_out)
        for row, selectivity in zip(decisions, selectivities, strict=True):
            row[held_out] = gauss_seidel(dual, selectivity).pruned().decide(grams.measured)[held_out]
    return decisions


def selective_fusion(
    grams: Grams,
    labels: ArrayLike,
    selectivities: Sequence[float] = SELECTIVITIES,
    cost: float = DEFAULT_COST,
) -> Machine:
    """The machine, not yet pruned, at the selectivity with the least held-out loss."""
    losses = held_out_loss(cross_validate(grams, labels, selectivities, cost), labels)
    return relevance_kernel_machine(grams, labels, selectivities[int(np.argmin(losses))], cost)


def held_out_loss(decisions: Floats, labels: ArrayLike) -> Floats:
    """The squared hinge loss. With five positives, a count of errors is nearly always a tie at zero."""
    margins = np.where(positives(labels), decisions, -decisions)
    losses: Floats = np.square(np.maximum(1 - margins, 0)).sum(axis=-1)
    return losses


def _deal(classes: Indices) -> Indices:
    sizes = np.bincount(classes, minlength=2)
    if sizes.min() < 2:
        raise ValueError("cross-validation needs at least two objects of each class")
    folds = np.empty_like(classes)
    folds[np.argsort(classes, kind="stable")] = np.arange(len(classes)) % min(FOLDS, sizes.min())
    return folds
