"""The maximum-likelihood classifier between one writer and everyone else."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from penward.models.features.gaussian import Gaussian, pooled_covariance, shrunk
from penward.models.features.parametric import Indices
from penward.models.signature import Floats

# Five references cannot fix the covariance of 58 features. How writers vary in general counts as this many
# more, and every correlation is weakened by this share.
PRIOR_REFERENCES = 10
SHRINKAGE = 0.3
# No writer is taken to be steadier than this share of the variance over everyone.
_STEADIEST = 1e-3
# One more pen lift can throw the features of the first or last stroke far out, which no Gaussian allows for.
_MOST_DEVIATIONS = 4


@dataclass(frozen=True, eq=False)
class Population:
    """The second class, and the covariance `within` a typical writer. It holds no one's signature."""

    others: Gaussian
    within: Floats

    @classmethod
    def of(cls, writers: Sequence[Floats]) -> Population:
        """From each writer's rows of features."""
        others = Gaussian.of(np.vstack(writers))
        within = pooled_covariance([Gaussian.of(rows) for rows in writers])
        return cls(others, within + _STEADIEST * np.diag(np.diag(others.covariance)))

    def subset(self, columns: Indices) -> Population:
        return Population(self.others.subset(columns), self.within[columns][:, columns])


@dataclass(frozen=True, eq=False)
class MaximumLikelihood:
    writer: Gaussian
    others: Gaussian

    @classmethod
    def fit(cls, references: Floats, population: Population) -> MaximumLikelihood:
        own, others = Gaussian.of(references), population.others
        trust = (own.count - 1) / (own.count - 1 + PRIOR_REFERENCES)
        covariance = trust * own.covariance + (1 - trust) * population.within
        return cls(
            Gaussian(own.mean, shrunk(covariance, SHRINKAGE), own.count),
            Gaussian(others.mean, shrunk(others.covariance, SHRINKAGE), others.count),
        )

    def subset(self, columns: Indices) -> MaximumLikelihood:
        """The classifier on some of its features, in the order given."""
        return MaximumLikelihood(self.writer.subset(columns), self.others.subset(columns))

    def transformed(self, matrix: Floats) -> MaximumLikelihood:
        return MaximumLikelihood(self.writer.transformed(matrix), self.others.transformed(matrix))

    def score(self, rows: Floats) -> Floats:
        """The log likelihood ratio (equation 20) per feature, so that sets of any size share a threshold."""
        return self.scores_by_size(rows)[..., -1]

    def scores_by_size(self, rows: Floats) -> Floats:
        """`score` on the first feature, on the first two, and so on."""
        ratios = self.writer.log_densities(rows) - self.others.log_densities(rows)
        return ratios / np.arange(1, ratios.shape[-1] + 1)

    def robust_score(self, rows: Floats) -> Floats:
        """`score`, with no feature further from the writer's mean than `_MOST_DEVIATIONS`."""
        return self.score(rows.clip(*self._bounds))

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats]:
        reach = _MOST_DEVIATIONS * np.sqrt(np.diag(self.writer.covariance))
        return self.writer.mean - reach, self.writer.mean + reach
