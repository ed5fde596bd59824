"""The divergence between two classes, and the linear map to few dimensions that keeps the most of it."""

import numpy as np

from penward.models.features.gaussian import Gaussian, pooled_covariance
from penward.models.signature import Floats

_MAX_STEPS = 200
_TOLERANCE = 1e-6


def divergence(one: Gaussian, other: Gaussian) -> float:
    """Equation 24, as equation 30 writes it. The paper's print of 24 has the first term's sign wrong."""
    total = sum(np.trace(np.linalg.solve(own, cross)) for own, cross in _moments(one, other))
    return float(total / 2 - len(one.mean))


def pooled_divergence(one: Gaussian, other: Gaussian) -> float:
    """Equation 25: the divergence if both classes had the pooled covariance."""
    delta = one.mean - other.mean
    return float(delta @ np.linalg.solve(pooled_covariance([one, other]), delta))


def divergence_maximising_transform(one: Gaussian, other: Gaussian, dimensions: int) -> Floats:
    """The matrix A of equation 27, by the steepest ascent of equation 34. The maximum may be a local one."""
    # Ascent is slow in the features' own units, so it runs where both classes are uncorrelated.
    whitener = np.linalg.inv(np.linalg.cholesky(other.covariance))
    frame = np.linalg.eigh(one.transformed(whitener).covariance)[1].T @ whitener
    one, other = one.transformed(frame), other.transformed(frame)

    def kept(matrix: Floats) -> float:
        return divergence(one.transformed(matrix), other.transformed(matrix))

    # The start is the axes that hold most divergence alone: the exact answer if the means are equal.
    alone = sum(np.diag(cross) / np.diag(own) for own, cross in _moments(one, other))
    matrix = np.eye(len(frame))[np.argsort(-alone)[:dimensions]]
    best, theta = kept(matrix), 1.0
    for _ in range(_MAX_STEPS):
        gradient = _gradient(one, other, matrix)
        while (reached := kept(matrix + theta * gradient)) <= best and theta > _TOLERANCE**2:
            theta /= 2
        if reached - best <= _TOLERANCE * best:
            break
        matrix, best, theta = matrix + theta * gradient, reached, 2 * theta
    return np.asarray(matrix @ frame)


def _moments(one: Gaussian, other: Gaussian) -> list[tuple[Floats, Floats]]:
    """Each class's covariance, with the other class's second moment about its mean."""
    delta = one.mean - other.mean
    apart = np.outer(delta, delta)
    return [(one.covariance, other.covariance + apart), (other.covariance, one.covariance + apart)]


def _gradient(one: Gaussian, other: Gaussian, matrix: Floats) -> Floats:
    """G of equation 33, from the traces of equation 30 with no need for the eigenvectors of 32."""
    gradient = np.zeros_like(matrix)
    for own, cross in _moments(one, other):
        inverse = np.linalg.inv(matrix @ own @ matrix.T)
        gradient += inverse @ matrix @ (cross - cross @ matrix.T @ inverse @ matrix @ own)
    return gradient
