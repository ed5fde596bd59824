"""From distances to the positive semidefinite matrices that the dual problem needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from penward.models.signature import Floats


def radial(distances: ArrayLike, gamma: ArrayLike) -> Floats:
    """Equation 11. Give one gamma, or one for each kernel along the first axis of `distances`."""
    squares = np.square(distances, dtype=np.float64)
    values: Floats = np.exp(-(squares.T * np.asarray(gamma, dtype=np.float64)).T)
    return values


@dataclass(frozen=True, slots=True)
class Grams:
    """Each kernel between all training objects, shaped (kernels, objects, objects). Build with `Grams.of`.

    A warping distance is no metric, so its radial kernel has negative eigenvalues and the dual problem is
    not convex. Training uses `repaired`, the nearest semidefinite matrices. A new object meets the kernel
    as `measured`, and so do the objects that cross-validation holds out.

    `prior` is what is known of each kernel beforehand. It multiplies the prior variance r of the Relevance
    Kernel Machine, and is 1 throughout in the paper.
    """

    measured: Floats
    repaired: Floats
    prior: Floats

    @classmethod
    def of(cls, matrices: ArrayLike) -> Grams:
        measured = np.asarray(matrices, dtype=np.float64)
        if measured.ndim != 3 or measured.shape[1] != measured.shape[2] or not measured.size:
            raise ValueError(f"kernel matrices must be (kernels, objects, objects), not {measured.shape}")
        if not np.isfinite(measured).all():
            raise ValueError("kernel matrices must be finite")
        measured = (measured + measured.mT) / 2
        eigenvalues, vectors = np.linalg.eigh(measured)
        repaired = (vectors * np.maximum(eigenvalues, 0)[:, None, :]) @ vectors.mT
        return cls(measured, repaired, np.ones(len(measured)))

    def __len__(self) -> int:
        return len(self.measured)

    def only(self, kernels: Sequence[int]) -> Grams:
        chosen = list(kernels)
        return Grams(self.measured[chosen], self.repaired[chosen], self.prior[chosen])

    def favouring(self, prior: ArrayLike) -> Grams:
        """With this prior, scaled to a mean of 1 so that a selectivity keeps its meaning."""
        given = np.asarray(prior, dtype=np.float64)
        if given.shape != (len(self),) or not ((given > 0) & (given < np.inf)).all():
            raise ValueError(f"the prior must be {len(self)} positive, finite numbers: one for each kernel")
        return replace(self, prior=given / given.mean())
