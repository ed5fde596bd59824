"""What every kernel has: a view of a signature, the part of it that it compares, and a distance."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from penward.models.errors import SignatureError
from penward.models.signature import Floats, Signature

Description = NDArray[Any]  # float32, or bytes from a network


@dataclass(frozen=True, slots=True)
class Kernel:
    """`distance` takes two results of `describe`, and is symmetric, with zero between equals."""

    name: str
    subject: str
    view: Callable[[Signature], Description]
    rows: tuple[int, ...]  # of the view
    distance: Callable[[Description, Description], float]
    needs: tuple[str, ...] = ()  # optional channels of the signature
    network: Callable[[Description], Description] | None = None  # a learned kernel's, applied to the rows

    def suits(self, signature: Signature) -> bool:
        return all(getattr(signature, channel) is not None for channel in self.needs)

    def between(self, descriptions: Sequence[Description]) -> Floats:
        """The distance between each pair."""
        table = np.zeros((len(descriptions),) * 2)
        for row, description in enumerate(descriptions):
            table[row, :row] = [self.distance(description, other) for other in descriptions[:row]]
        return table + table.T


class Descriptions:
    """What each kernel compares of one signature. Each is computed when first wanted, and each view once."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature
        self._views: dict[Callable[[Signature], Description], Description] = {}
        self._known: dict[str, Description] = {}

    def has(self, kernel: Kernel) -> bool:
        return kernel.suits(self.signature)

    def __getitem__(self, kernel: Kernel) -> Description:
        if kernel.name not in self._known:
            if kernel.view not in self._views:
                self._views[kernel.view] = kernel.view(self.signature)
            rows = self._views[kernel.view].take(kernel.rows, axis=0)
            self._known[kernel.name] = kernel.network(rows) if kernel.network else rows
        return self._known[kernel.name]


def describe(signature: Signature, kernels: Collection[Kernel]) -> dict[str, Description]:
    """What each kernel compares, by its name."""
    if not signature.contact.any():
        raise SignatureError("the signature has no ink: the pen never touches the pad")
    for kernel in kernels:
        if not kernel.suits(signature):
            raise SignatureError(f"kernel {kernel.name} needs a signature with {', '.join(kernel.needs)}")
    described = Descriptions(signature)
    return {kernel.name: described[kernel] for kernel in kernels}
