"""A class of signatures as a Gaussian over their features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from penward.models.features.parametric import Indices
from penward.models.signature import Floats

# Keeps a feature that never varies from dividing by nought.
VARIANCE_FLOOR = 1e-9


@dataclass(frozen=True, eq=False)
class Gaussian:
    """`count` is the number of signatures that it was estimated from."""

    mean: Floats
    covariance: Floats
    count: int

    @classmethod
    def of(cls, rows: Floats) -> Gaussian:
        """From one row of features for each signature (equations 9 to 11, unbiased as 26 assumes)."""
        mean = rows.mean(axis=0)
        scatter = (rows - mean).T @ (rows - mean)
        return cls(mean, scatter / max(len(rows) - 1, 1) + VARIANCE_FLOOR * np.eye(len(mean)), len(rows))

    def subset(self, columns: Indices) -> Gaussian:
        return Gaussian(self.mean[columns], self.covariance[columns][:, columns], self.count)

    def transformed(self, matrix: Floats) -> Gaussian:
        """The class of y = Ax (equations 27 to 29)."""
        return Gaussian(matrix @ self.mean, matrix @ self.covariance @ matrix.T, self.count)

    def squared_distances(self, rows: Floats) -> Floats:
        """Mahalanobis's, on the first feature, the first two, and so on: the last column uses them all."""
        return np.cumsum(((rows - self.mean) @ self._whitener.T) ** 2, axis=-1)

    def log_densities(self, rows: Floats) -> Floats:
        """The logarithm of equation 17, in the same columns as `squared_distances`."""
        return self._log_peaks - self.squared_distances(rows) / 2

    @cached_property
    def _whitener(self) -> Floats:
        # Triangular, so its leading block whitens the leading features: one product serves every set size.
        return np.linalg.inv(np.linalg.cholesky(self.covariance))

    @cached_property
    def _log_peaks(self) -> Floats:
        return np.cumsum(np.log(np.diag(self._whitener) / np.sqrt(2 * np.pi)))


def pooled_covariance(classes: Sequence[Gaussian]) -> Floats:
    """Equation 26, for any number of classes."""
    return np.average([each.covariance for each in classes], axis=0, weights=pooling_weights(classes))


def pooling_weights(classes: Sequence[Gaussian]) -> list[int]:
    weights = [each.count - 1 for each in classes]
    if not any(weights):
        raise ValueError("pooling needs a class of two signatures or more")
    return weights


def shrunk(covariance: Floats, share: float) -> Floats:
    """Every correlation weakened by a share, which makes the matrix invertible."""
    return (1 - share) * covariance + share * np.diag(np.diag(covariance))
