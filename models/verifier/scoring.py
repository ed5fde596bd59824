"""A signature against one writer's references, on that writer's kernels and features and no others."""

import math
from collections.abc import Sequence
from functools import cached_property
from statistics import median
from typing import NamedTuple

import msgspec
import numpy as np

from penward.models.features import MaximumLikelihood, log_features
from penward.models.features.parametric import columns_of
from penward.models.kernels import describe
from penward.models.preprocess.alignment import Template
from penward.models.preprocess.resampling import paced_duration_s
from penward.models.signature import Floats, Signature
from penward.models.verifier import misfit
from penward.models.verifier.template import Recipe
from penward.models.verifier.weights import Weights

USUAL_REFERENCES = 5

# Forgers are slower. Being much faster is no sign of the writer, so it earns little.
_FASTEST, _SLOWEST = -0.15, 0.5


class Evidence(NamedTuple):
    """Each part grows as the signature looks less like the writer's. `Calibration` weighs them."""

    kernels: float  # 0 for a usual genuine signature, and 1 for a usual skilled forgery
    features: float
    slowness: float
    shape: float
    references: float


class Comparison:
    def __init__(self, recipe: Recipe, references: Sequence[Signature], weights: Weights) -> None:
        """A recipe that lacks its measurements gains them, in `self.recipe`."""
        self.recipe, self._weights = recipe, weights
        self._kernels = [weights.kernels[name] for name in recipe.kernels]
        self._template = Template(references[0])
        posed = [references[0], *map(self._template.posed, references[1:])]
        self._usual_shape = median(map(self._template.misfit, posed[1:]))
        self._duration_s = median(map(paced_duration_s, references))
        described = [describe(each, [k for k in self._kernels if k.suits(each)]) for each in posed]
        # A reference confirmed on a pad without pressure takes no part in the kernels that need it.
        self._described = {
            k.name: [each[k.name] for each in described if k.name in each] for k in self._kernels
        }
        if not recipe.allowances:
            self.recipe = msgspec.structs.replace(
                recipe,
                allowances={
                    name: misfit.allowance(table, self._duration_s) for name, table in self._tables.items()
                },
                feature_rows=np.array([self._features(each) for each in posed], "<f4").tobytes(),
            )
        rows = np.frombuffer(self.recipe.feature_rows, "<f4").reshape(len(references), -1).astype(np.float64)
        population = weights.population.subset(columns_of(recipe.features))
        self._classifier = MaximumLikelihood.fit(rows, population)

    def evidence(self, signature: Signature) -> Evidence:
        posed = self._template.posed(signature)
        kernels = [kernel for kernel in self._kernels if kernel.suits(posed)]
        described = describe(posed, kernels)
        misfits = {}
        for kernel in kernels:
            name, references = kernel.name, self._described[kernel.name]
            distances = [kernel.distance(described[name], reference) for reference in references]
            doubted = () if kernel.needs else self.recipe.doubted
            misfits[name] = misfit.reach(distances, doubted) - self.recipe.allowances[name]
        slowness = math.log((paced_duration_s(signature) + 1e-3) / self._duration_s)
        return Evidence(
            self._fused(misfits),
            math.log(float(self._classifier.distance(self._features(posed))) + 0.1),
            min(max(slowness, _FASTEST), _SLOWEST),
            math.log(self._template.misfit(posed) / math.sqrt(self._usual_shape)),
            math.log(len(self.recipe.inks) / USUAL_REFERENCES),
        )

    def left_out(self) -> list[float]:
        """`Evidence.kernels` for each reference against the others."""

        def against_others(table: Floats, at: int) -> float:
            others = np.delete(np.arange(len(table)), at)
            allowance = misfit.allowance(table[np.ix_(others, others)], self._duration_s)
            return misfit.reach(table[at, others].tolist()) - allowance

        plain = [kernel.name for kernel in self._kernels if not kernel.needs]
        return [
            self._fused({name: against_others(self._tables[name], at) for name in plain})
            for at in range(len(self.recipe.inks))
        ]

    @cached_property
    def _tables(self) -> dict[str, Floats]:
        return {kernel.name: misfit.between(kernel, self._described[kernel.name]) for kernel in self._kernels}

    def _features(self, posed: Signature) -> Floats:
        return log_features(posed, self.recipe.features, normalised=True)

    def _fused(self, misfits: dict[str, float]) -> float:
        """Pressure may speak for a signature and never against it, or leaving it out would help a forger."""
        total = weight = plain_total = plain_weight = 0.0
        for name, value in misfits.items():
            share, gauge = self.recipe.kernels[name], self._weights.gauges[name]
            term = share * (value - gauge.centre) / gauge.gap
            total, weight = total + term, weight + share
            if not self._weights.kernels[name].needs:
                plain_total, plain_weight = plain_total + term, plain_weight + share
        return min(total / weight, plain_total / plain_weight)
