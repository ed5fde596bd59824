"""How a signature is scored against one writer's references, from top to bottom."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from penward.models.features import MaximumLikelihood, log_features
from penward.models.features.parametric import columns_of
from penward.models.kernels import describe
from penward.models.preprocess.alignment import Aligner
from penward.models.preprocess.resampling import paced_duration_s
from penward.models.signature import Floats, Signature
from penward.models.verifier.template import Selection
from penward.models.verifier.weights import Weights

USUAL_REFERENCES = 5

# A loose hand or a long signature leaves genuine ones and forgeries alike further from the references.
SPREAD_POWER = 0.4
DURATION_POWER = 0.06

# Forgers are slower. Being much faster is no sign of the writer, so it earns little.
_FASTEST, _SLOWEST = -0.15, 0.5
_LEAST = 1e-3  # keeps the logarithm finite for a copy of a reference


class Evidence(NamedTuple):
    """Each part grows as the signature looks less like the writer's. `Calibration` weighs them."""

    kernels: float  # 0 for a usual genuine signature, and 1 for a usual skilled forgery
    features: float
    slowness: float
    shape: float
    references: float


class Scorer:
    """One writer's references, measured on that writer's kernels and features."""

    def __init__(
        self,
        references: Sequence[Signature],
        overridden: Sequence[int],
        selection: Selection,
        weights: Weights,
    ) -> None:
        self._selection, self._weights, self._overridden = selection, weights, overridden
        self._kernels = [weights.kernels[name] for name in selection.kernels]
        self._aligner = Aligner(references[0])
        aligned = [references[0], *map(self._aligner.aligned, references[1:])]
        self._count = len(aligned)
        self._usual_shape = median(map(self._aligner.shape_distance, aligned[1:]))
        self._duration_s = median(map(paced_duration_s, references))
        described = [describe(each, [k for k in self._kernels if k.suits(each)]) for each in aligned]
        # A reference confirmed on a pad without pressure takes no part in the kernels that need it.
        self._described = {
            k.name: [each[k.name] for each in described if k.name in each] for k in self._kernels
        }
        self._tables = {k.name: k.between(self._described[k.name]) for k in self._kernels}
        self._normalisers = {name: normaliser(each, self._duration_s) for name, each in self._tables.items()}
        population = weights.population.subset(columns_of(selection.features))
        self._classifier = MaximumLikelihood.fit(np.array(list(map(self._features, aligned))), population)

    def evidence(self, signature: Signature) -> Evidence:
        aligned = self._aligner.aligned(signature)
        kernels = [kernel for kernel in self._kernels if kernel.suits(aligned)]
        described = describe(aligned, kernels)
        normalised = {}
        for kernel in kernels:
            name, references = kernel.name, self._described[kernel.name]
            distances = [kernel.distance(described[name], reference) for reference in references]
            overridden = () if kernel.needs else self._overridden
            normalised[name] = log_distance(distances, overridden) - self._normalisers[name]
        slowness = math.log((paced_duration_s(signature) + 1e-3) / self._duration_s)
        return Evidence(
            self._fused(normalised),
            math.log(float(self._classifier.distance(self._features(aligned))) + 0.1),
            min(max(slowness, _FASTEST), _SLOWEST),
            math.log(self._aligner.shape_distance(aligned) / math.sqrt(self._usual_shape)),
            math.log(self._count / USUAL_REFERENCES),
        )

    def left_out(self) -> list[float]:
        """`Evidence.kernels` for each reference against the others."""

        def against_others(table: Floats, at: int) -> float:
            others = np.delete(np.arange(len(table)), at)
            among = table[np.ix_(others, others)]
            return log_distance(table[at, others].tolist()) - normaliser(among, self._duration_s)

        plain = [kernel.name for kernel in self._kernels if not kernel.needs]
        return [
            self._fused({name: against_others(self._tables[name], at) for name in plain})
            for at in range(self._count)
        ]

    def _features(self, aligned: Signature) -> Floats:
        return log_features(aligned, self._selection.features, normalised=True)

    def _fused(self, normalised: dict[str, float]) -> float:
        """Pressure may speak for a signature and never against it, or leaving it out would help a forger."""
        total = weight = plain_total = plain_weight = 0.0
        for name, value in normalised.items():
            share, scale = self._selection.kernels[name], self._weights.scales[name]
            term = share * (value - scale.centre) / scale.gap
            total, weight = total + term, weight + share
            if not self._weights.kernels[name].needs:
                plain_total, plain_weight = plain_total + term, plain_weight + share
        return min(total / weight, plain_total / plain_weight)


def log_distance(distances: Sequence[float], overridden: Sequence[int] = ()) -> float:
    """The logarithm of the mean plus the least distance to the references.

    An `overridden` reference counts only for half as the nearest, so that one mistake by staff is not enough.
    """
    least = min(distances)
    if overridden and distances.index(least) in overridden:
        least = (least + sorted(distances)[1]) / 2
    return math.log(sum(distances) / len(distances) + least + _LEAST)


def normaliser(table: Floats, duration_s: float) -> float:
    """Score normalisation: what is taken off each `log_distance`, from the distances between references."""
    spread = median(log_distance(row[:at] + row[at + 1 :]) for at, row in enumerate(table.tolist()))
    return SPREAD_POWER * spread + DURATION_POWER * math.log(duration_s)
