"""Put every kernel's misfit on one scale, and find what each is prior over all writers."""

import math
from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from penward.models.kernels import Kernel, describe
from penward.models.preprocess.resampling import paced_duration_s
from penward.models.synthesis.pads import rounded
from penward.models.training.writers import Hand
from penward.models.verifier.scoring import USUAL_REFERENCES, log_distance, normaliser
from penward.models.verifier.weights import KernelScale

# The prior is this power of how far a kernel parts the classes, relative to the best.
_PRIOR_POWER = 12
_AS_GOOD = 0.88  # so few writers cannot rank kernels that are closer than this


def gauge(kernels: Sequence[Kernel], hands: Sequence[Hand]) -> dict[str, KernelScale]:
    classes: dict[str, tuple[list[float], list[float]]] = {kernel.name: ([], []) for kernel in kernels}
    for hand in hands:
        for name, forged, value in _misfits(kernels, hand):
            classes[name][forged].append(value)
    gaps = {name: float(np.mean(forged) - np.mean(genuine)) for name, (genuine, forged) in classes.items()}
    partings = {name: gaps[name] / math.hypot(*map(np.std, pair)) for name, pair in classes.items()}
    best = _AS_GOOD * max(partings[kernel.name] for kernel in kernels if not kernel.needs)
    return {
        name: KernelScale(float(np.mean(genuine)), gaps[name], min(partings[name] / best, 1) ** _PRIOR_POWER)
        for name, (genuine, _) in classes.items()
    }


def _misfits(kernels: Sequence[Kernel], hand: Hand) -> Iterator[tuple[str, bool, float]]:
    """Each visit in turn supplies the references, and the other the genuine queries."""
    *visits, forgeries = (
        [describe(rounded(each), kernels) for each in pool] for pool in (*hand.visits, hand.forgeries)
    )
    for turn, enrolled in enumerate(hand.visits):
        duration_s = median(map(paced_duration_s, enrolled[:USUAL_REFERENCES]))
        for kernel in kernels:
            references = [each[kernel.name] for each in visits[turn][:USUAL_REFERENCES]]
            usual = normaliser(kernel.between(references), duration_s)
            for forged, queries in ((False, visits[1 - turn]), (True, forgeries[turn::2])):
                for query in queries:
                    distances = [kernel.distance(query[kernel.name], each) for each in references]
                    yield kernel.name, forged, log_distance(distances) - usual
