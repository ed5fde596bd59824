"""Universal and customised sets (section VI): ranked features, fed in until the classifier does best."""

from collections.abc import Callable, Sequence

import numpy as np

from penward.models.features.classifier import MaximumLikelihood, Population
from penward.models.features.discriminant import rank_features
from penward.models.features.gaussian import Gaussian
from penward.models.features.parametric import Indices
from penward.models.signature import Floats

# Smaller sets part a writer from other writers as well, but let more skilled forgeries through.
SMALLEST_SHARE = 1 / 3


def customised_set(references: Floats, others: Floats, population: Population) -> Indices:
    """One writer's columns, best first. `others` holds rows of the second class."""

    def ranking(rows: Floats) -> Indices:
        return rank_features(Gaussian.of(rows), population.others)

    return ranking(references)[: _best_size(_margins(references, others, population, ranking))]


def universal_set(writers: Sequence[Floats], population: Population) -> Indices:
    """One set of columns for all, best first, from each writer's references."""
    ranking = rank_features(*map(Gaussian.of, writers))
    margins = [
        _margins(rows, np.vstack([*writers[:at], *writers[at + 1 :]]), population, lambda _: ranking)
        for at, rows in enumerate(writers)
    ]
    return ranking[: _best_size(np.mean(margins, axis=0))]


def _margins(
    references: Floats, others: Floats, population: Population, ranking: Callable[[Floats], Indices]
) -> Floats:
    """For each set size, how far the worst reference, when left out, scores above the best of the others.

    An error count would not do: on so few signatures it is nought for most sizes.
    """

    def scores(training: Floats, tests: Floats) -> Floats:
        order = ranking(training)
        return MaximumLikelihood.fit(training, population).subset(order).scores_by_size(tests[..., order])

    left_out = [scores(np.delete(references, at, axis=0), row) for at, row in enumerate(references)]
    return np.asarray(np.min(left_out, axis=0) - scores(references, others).max(axis=0))


def _best_size(margins: Floats) -> int:
    smallest = max(1, round(SMALLEST_SHARE * len(margins)))
    return smallest + int(np.argmax(margins[smallest - 1 :]))
