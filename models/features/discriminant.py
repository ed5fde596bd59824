"""Eigenvalue analysis and discriminant analysis: axes through the features, and a ranking from the axes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from penward.models.features.gaussian import Gaussian, pooled_covariance, pooling_weights, shrunk
from penward.models.features.parametric import Indices
from penward.models.signature import Floats

# Some features are sums of others, such as NoJT, so the pooled covariance is singular without this.
_RIDGE = 1e-6


class Axes(NamedTuple):
    """A row for each axis, strongest first. `correlations` holds each feature's with that axis."""

    eigenvalues: Floats
    vectors: Floats
    correlations: Floats

    def ranking(self) -> Indices:
        """Features, best first, by their squared correlations with the axes weighted by the eigenvalues."""
        return np.argsort(-(self.eigenvalues @ self.correlations**2), kind="stable")


def eigenvalue_analysis(patterns: Gaussian, count: int) -> Axes:
    """The leading principal axes of the correlation matrix (equations 12 to 16)."""
    deviations = np.sqrt(np.diag(patterns.covariance))
    correlation = patterns.covariance / np.outer(deviations, deviations)
    values, vectors = np.linalg.eigh(correlation)
    leading = vectors.T[::-1][:count]
    return Axes(values[::-1][:count], leading, _correlations(correlation, leading))


def discriminant_analysis(classes: Sequence[Gaussian]) -> Axes:
    """The canonical discriminant functions, with the pooled-within-groups correlations of equation 35.

    Two classes have one function, P⁻¹δ, which keeps the whole pooled divergence of equation 25.
    """
    means, counts = np.array([each.mean for each in classes]), np.array([each.count for each in classes])
    between = (means - np.average(means, axis=0, weights=counts)) * np.sqrt(counts / counts.sum())[:, None]
    root = np.linalg.cholesky(shrunk(pooled_covariance(classes), _RIDGE))
    _, singular, rotation = np.linalg.svd(np.linalg.solve(root, between.T).T, full_matrices=False)
    functions = np.linalg.solve(root.T, rotation[: len(classes) - 1].T).T
    within = [_correlations(each.covariance, functions) for each in classes]
    pooled = np.average(within, axis=0, weights=pooling_weights(classes))
    return Axes(singular[: len(functions)] ** 2, functions, pooled)


def rank_features(*classes: Gaussian) -> Indices:
    """The one-time ranking: customised from one writer and everyone else, universal from every writer."""
    return discriminant_analysis(classes).ranking()


def _correlations(covariance: Floats, axes: Floats) -> Floats:
    """Equation 16."""
    shared = axes @ covariance
    variances = np.maximum((shared * axes).sum(axis=1), np.finfo(np.float64).eps)
    return np.asarray(shared / np.sqrt(np.outer(variances, np.diag(covariance))))
