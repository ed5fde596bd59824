"""Put every kernel's log distance on one scale, and find its prior from how it does over all writers."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from penward.models.kernels import Descriptions, Kernel
from penward.models.synthesis.pads import rounded
from penward.models.training.writers import Hand
from penward.models.verifier.scoring import log_distance, normaliser
from penward.models.verifier.weights import USUAL_REFERENCES, KernelScale

# The prior is this power of how far a kernel parts the classes, relative to the best. Five references
# cannot tell a strong kernel from a lucky one, so it must be steep. From 6 to 12 do equally well.
_PRIOR_POWER = 6
_AS_GOOD = 0.88  # so few writers cannot rank kernels that are closer than this


def kernel_scales(kernels: Sequence[Kernel], hands: Sequence[Hand]) -> dict[str, KernelScale]:
    classes: dict[str, tuple[list[float], list[float]]] = {kernel.name: ([], []) for kernel in kernels}
    for hand in hands:
        for name, forged, value in _distances(kernels, hand):
            classes[name][forged].append(value)
    means = {name: [float(np.mean(each)) for each in pair] for name, pair in classes.items()}
    partings = {
        name: (forged - genuine) / math.hypot(*map(np.std, classes[name]))
        for name, (genuine, forged) in means.items()
    }
    best = _AS_GOOD * max(partings[kernel.name] for kernel in kernels if not kernel.needs)
    return {
        name: KernelScale(sum(means[name]) / 2, min(partings[name] / best, 1) ** _PRIOR_POWER)
        for name in classes
    }


def _distances(kernels: Sequence[Kernel], hand: Hand) -> Iterator[tuple[str, bool, float]]:
    """Each visit in turn supplies the references, and the other the genuine queries."""
    *visits, forgeries = (
        [Descriptions(rounded(one)) for one in pool] for pool in (*hand.visits, hand.forgeries)
    )
    for turn, enrolled in enumerate(visits):
        for kernel in kernels:
            references = [each[kernel] for each in enrolled[:USUAL_REFERENCES]]
            usual = normaliser(kernel.between(references).tolist(), range(len(references)))
            for forged, queries in ((False, visits[1 - turn][::2]), (True, forgeries[turn::4])):
                for query in queries:
                    distances = [kernel.distance(query[kernel], each) for each in references]
                    yield kernel.name, forged, log_distance(distances, range(len(references))) - usual
