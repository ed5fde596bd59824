"""Selective fusion: the Relevance Kernel Machine with its selectivity chosen by cross-validation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from penward.models.fusion.dual import Dual
from penward.models.fusion.grams import Grams
from penward.models.fusion.machine import Indices, Machine
from penward.models.fusion.rkm import DEFAULT_COST, gauss_seidel, positives, relevance_kernel_machine
from penward.models.signature import Flags, Floats

SELECTIVITIES = (1.0, 4.0, 8.0, 32.0)  # from keeping every kernel to keeping about one
FOLDS = 5  # one for each of the paper's five genuine signatures
_STANDARD_ERRORS = 2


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
            machine = gauss_seidel(dual, selectivity, grams.prior).pruned()
            row[held_out] = machine.decide(grams.measured)[held_out]
    return decisions


def selective_fusion(
    grams: Grams,
    labels: ArrayLike,
    selectivities: Sequence[float] = SELECTIVITIES,
    cost: float = DEFAULT_COST,
) -> Machine:
    """The machine, not yet pruned, at the selectivity that cross-validation favours. Give the least first."""
    decisions = cross_validate(grams, labels, selectivities, cost)
    best = _clearly_best(decisions, positives(labels))
    machine = relevance_kernel_machine(grams, labels, selectivities[best], cost)
    return replace(machine, held_out=decisions[best])


def _clearly_best(decisions: Floats, positive: Flags) -> int:
    """The row that surely gains most on the first, or the first if none does.

    With five positives a count of errors is nearly always a tie, so the loss is the squared hinge. Among
    many kernels one will suit those five by luck, so a gain counts only beyond two standard errors.
    """
    losses = np.square(np.maximum(1 - np.where(positive, decisions, -decisions), 0))
    gains = losses[0] - losses
    return int(np.argmax(gains.sum(axis=1) - _STANDARD_ERRORS * np.linalg.norm(gains, axis=1)))


def _deal(classes: Indices) -> Indices:
    sizes = np.bincount(classes, minlength=2)
    if sizes.min() < 2:
        raise ValueError("cross-validation needs at least two objects of each class")
    folds = np.empty_like(classes)
    folds[np.argsort(classes, kind="stable")] = np.arange(len(classes)) % min(FOLDS, int(sizes.min()))
    return folds
