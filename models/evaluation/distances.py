"""Kernel distances between the signatures of a data set, each measured once and only if it is wanted."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from penward.models.evaluation.parallel import map_jobs
from penward.models.kernels import Kernel, describe
from penward.models.signature import Floats, Signature

Pairs = NDArray[np.int64]  # each the lower index of two signatures above the higher, in one number

_INDEX_BITS = 32
_PAIRS_IN_A_JOB = 20_000


def pairs(rows: ArrayLike, columns: ArrayLike) -> Pairs:
    """Each of `rows` with each of `columns`, as a matrix."""
    first, second = np.asarray(rows, dtype=np.int64), np.asarray(columns, dtype=np.int64)
    joined: Pairs = np.minimum.outer(first, second) << _INDEX_BITS | np.maximum.outer(first, second)
    return joined


class Distances:
    """Memory grows with the pairs measured, not with the square of the signatures."""

    def __init__(self, signatures: Mapping[int, Signature], kernels: Sequence[Kernel]) -> None:
        self.kernels = kernels
        self._described = {index: describe(signature, kernels) for index, signature in signatures.items()}
        self._pairs = [np.empty(0, np.int64) for _ in kernels]  # sorted
        self._values = [np.empty(0, np.float32) for _ in kernels]

    def measure(self, wanted: Sequence[Pairs], *, progress: str | None, workers: int | None) -> None:
        """Measure those that are new among each kernel's wanted pairs."""
        new = [np.setdiff1d(asked, known) for asked, known in zip(wanted, self._pairs, strict=True)]
        jobs = [
            (kernel, fresh[start : start + _PAIRS_IN_A_JOB])
            for kernel, fresh in enumerate(new)
            for start in range(0, len(fresh), _PAIRS_IN_A_JOB)
        ]
        results = map_jobs(lambda job: self._measured(*job), jobs, progress=progress, workers=workers)
        for (kernel, fresh), values in zip(jobs, results, strict=True):
            places = np.searchsorted(self._pairs[kernel], fresh)
            self._pairs[kernel] = np.insert(self._pairs[kernel], places, fresh)
            self._values[kernel] = np.insert(self._values[kernel], places, values)

    def of(self, kernel: int, measured: Pairs) -> Floats:
        """The distances of pairs that `measure` was given, in their shape."""
        places = np.searchsorted(self._pairs[kernel], measured)
        if (self._pairs[kernel].take(places, mode="clip") != measured).any():
            raise LookupError("a distance was read before it was measured")
        return self._values[kernel][places].astype(np.float64)

    def _measured(self, kernel: int, fresh: Pairs) -> NDArray[np.float32]:
        name, distance = self.kernels[kernel].name, self.kernels[kernel].distance
        ends = np.transpose(np.divmod(fresh, 1 << _INDEX_BITS)).tolist()
        return np.array([distance(self._described[a][name], self._described[b][name]) for a, b in ends], "f4")
