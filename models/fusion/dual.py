"""The dual quadratic programme (equations 5 and 8), solved by cvxopt on a working set.

About a tenth of the objects are support objects, so cvxopt sees only the likely ones, and any object that
the answer leaves inside the margin joins them. Once it is known which multipliers are zero, free or at the
bound, the free ones follow from one linear system. That makes cvxopt's zeros exact, and usually carries a
solution over to the next kernel weights with no new programme.
"""

import cvxopt
import cvxopt.solvers
import numpy as np

from penward.models.fusion.machine import Indices, Machine
from penward.models.signature import Flags, Floats

_BATCH = 24  # objects of each class in the first working set, and the fewest that may join at once
_TOLERANCE = 1e-7  # on a margin, whose unit is 1
_RIDGE = 1e-10  # keeps the linear system regular when two objects are alike
_EXCHANGES = 12  # of support objects, before a new programme is the cheaper way
_OPTIONS = {"show_progress": False, "abstol": 1e-9, "reltol": 1e-8, "feastol": 1e-9}


class Dual:
    """One training set, to be solved for any kernel weights. Each solution starts from the one before."""

    def __init__(self, grams: Floats, positive: Flags, cost: float, used: Flags | None = None) -> None:
        if positive.shape != grams.shape[1:2]:
            raise ValueError(f"{grams.shape[1]} training objects need as many labels, not {positive.size}")
        if not 0 < cost < np.inf:
            raise ValueError(f"the cost C must be positive and finite, not {cost}")
        self.used = np.ones_like(positive) if used is None else used
        if not (self.used & positive).any() or not (self.used & ~positive).any():
            raise ValueError("training needs at least one object of each class")
        self.cost = cost
        self._grams = grams
        self._labels = np.where(positive, 1.0, -1.0)
        self._working = _likely_support(grams, positive & self.used, ~positive & self.used)
        self._rows = grams[:, self._working]
        self._multipliers = np.zeros(len(self._working))
        self.slack = 0.0  # the sum of the deltas at the last solution
        self.norms = np.zeros(len(grams))  # K(a, a) for each kernel at the last solution

    def solve(self, weights: Floats) -> Machine:
        while True:
            labels = self._labels[self._working]
            rows = (weights @ self._rows.reshape(len(weights), -1)).reshape(len(labels), -1)
            quadratic = rows[:, self._working] * labels * labels[:, None]
            self._multipliers, bias = _solve(quadratic, labels, self.cost / 2, self._multipliers)
            coefficients = labels * self._multipliers
            shortfalls = (1 - self._labels * (coefficients @ rows + bias)) * self.used
            if not self._admit(shortfalls):
                break
        self.slack = float(np.maximum(shortfalls, 0).sum())
        self.norms = weights**2 * ((coefficients @ self._rows)[:, self._working] @ coefficients)
        support = coefficients != 0
        return Machine(np.arange(len(weights)), weights, self._working[support], coefficients[support], bias)

    def _admit(self, shortfalls: Floats) -> bool:
        """Add the objects that lie deepest inside the margin to the working set, if there are any."""
        inside = shortfalls > _TOLERANCE
        inside[self._working] = False
        if not inside.any():
            return False
        joining = _highest(shortfalls, inside, max(_BATCH, len(self._working) // 2))
        self._working = np.concatenate([self._working, joining])
        self._rows = np.concatenate([self._rows, self._grams[:, joining]], axis=1)
        self._multipliers = np.concatenate([self._multipliers, np.zeros(len(joining))])
        return True


def _likely_support(grams: Floats, first: Flags, second: Flags) -> Indices:
    """The objects of each class that are most like the other class."""
    few, many = sorted((first, second), key=np.count_nonzero)
    likeness = grams[:, few].sum(axis=0)
    from_few = np.flatnonzero(few)[np.argsort(-likeness[:, many].sum(axis=1), kind="stable")[:_BATCH]]
    return np.concatenate([from_few, _highest(likeness.sum(axis=0), many, _BATCH)])


def _highest(values: Floats, among: Flags, count: int) -> Indices:
    return np.flatnonzero(among)[np.argsort(-values[among], kind="stable")[:count]]


def _solve(quadratic: Floats, labels: Floats, bound: float, previous: Floats) -> tuple[Floats, float]:
    quadratic = quadratic + _RIDGE * quadratic.max() * np.eye(len(labels))
    if solution := _exact(quadratic, labels, bound, previous):
        return solution
    multipliers, bias = _interior_point(quadratic, labels, bound)
    return _exact(quadratic, labels, bound, multipliers) or (multipliers, bias)


def _interior_point(quadratic: Floats, labels: Floats, bound: float) -> tuple[Floats, float]:
    count = len(labels)
    identity = np.eye(count)
    programme = (
        quadratic,
        -np.ones(count),
        np.vstack([-identity, identity]),
        np.repeat([0.0, bound], count),
        labels[None, :],
        np.zeros(1),
    )
    answer = cvxopt.solvers.qp(*map(cvxopt.matrix, programme), options=_OPTIONS)
    multipliers = np.array(answer["x"]).ravel()
    # An interior point only nears its bounds: each is reached where its own multiplier outweighs the gap.
    below, above = np.array(answer["z"]).reshape(2, count) * multipliers.max()
    snapped = np.select([multipliers < below, bound - multipliers < above], [0.0, bound], multipliers)
    return snapped, float(answer["y"][0])


def _exact(quadratic: Floats, labels: Floats, bound: float, near: Floats) -> tuple[Floats, float] | None:
    """The solution, if a few exchanges from the support objects of `near` meet every optimality condition."""
    capped = near >= bound
    free = (near > 0) & ~capped
    for _ in range(_EXCHANGES):
        chosen = np.flatnonzero(free)
        if not len(chosen):
            return None
        multipliers = np.where(capped, bound, 0.0)
        system = np.zeros((len(chosen) + 1, len(chosen) + 1))
        rows = quadratic[chosen]
        system[:-1, :-1] = rows[:, chosen]
        system[-1, :-1] = system[:-1, -1] = labels[chosen]
        try:
            solved = np.linalg.solve(system, np.append(1 - rows @ multipliers, -labels @ multipliers))
        except np.linalg.LinAlgError:
            return None
        multipliers[chosen], bias = solved[:-1], float(solved[-1])
        excess = quadratic @ multipliers + bias * labels - 1
        leaving = (multipliers < 0) | (multipliers > bound)
        joining = ~free & (np.where(capped, excess, -excess) > _TOLERANCE)
        if not (leaving | joining).any():
            return multipliers, bias
        capped = (capped & ~joining) | (multipliers > bound)
        free = (free & ~leaving) | joining
    return None
