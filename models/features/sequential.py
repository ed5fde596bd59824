"""The searches that the paper sets its ranking against (section 4-1). A higher criterion is better."""

from collections.abc import Callable

import numpy as np

from penward.models.features.parametric import Indices

Criterion = Callable[[Indices], float]


def forward_selection(criterion: Criterion, total: int, size: int) -> Indices:
    """SFS, equation 6."""
    return combined_selection(criterion, total, size, add=1, delete=0)


def backward_selection(criterion: Criterion, total: int, size: int) -> Indices:
    """SBS, equation 7."""
    return combined_selection(criterion, total, size, add=0, delete=1)


def combined_selection(criterion: Criterion, total: int, size: int, add: int = 2, delete: int = 1) -> Indices:
    """`size` of `total` columns, by rounds that start from none if they add more, and otherwise from all."""
    if add == delete or min(add, delete) < 0 or not 1 <= size <= total:
        raise ValueError("a round must add or delete more than it undoes, and size must be from 1 to total")
    growing = add > delete
    chosen = np.full(total, not growing)

    def move(times: int, adding: bool) -> None:
        for _ in range(times):
            toggled = chosen ^ np.eye(total, dtype=np.bool_)[chosen != adding]
            chosen[:] = max(toggled, key=lambda candidate: criterion(np.flatnonzero(candidate)))

    while count_left := abs(size - (count := int(chosen.sum()))):
        # The last round is cut to land on `size`, and no round passes all the features or the last one.
        gain = min(abs(add - delete), count_left)
        undone = min(add, delete, (total - count if growing else count - 1) - gain)
        move(gain + undone, adding=growing)
        move(undone, adding=not growing)
    return np.flatnonzero(chosen)
