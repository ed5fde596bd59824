"""One writer's kernels and features, chosen against synthetic negatives. Only enrolment needs this."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from penward.models.features import NAMES, Gaussian, log_features, rank_features
from penward.models.fusion import Grams, radial, relevance_kernel_machine
from penward.models.kernels import Kernel, describe
from penward.models.preprocess.alignment import Aligner
from penward.models.signature import Signature
from penward.models.synthesis import SyntheticWriter, imitate
from penward.models.verifier.template import Selection
from penward.models.verifier.weights import Weights

MOST_KERNELS = 3
KEPT_FEATURES = 29

_IMITATIONS = 15
_COHORT = range(1000, 1005)  # seeds that no demo or test signs with
# More would leave one kernel with nearly all the weight, and three err less than one.
_SELECTIVITY = 1.0
_GAMMA = 1.2  # over the mean squared distance among the references
_PRESSURE_SHARE = 0.5  # of the score, where it helps


def select(references: Sequence[Signature], weights: Weights, prune: bool) -> Selection:
    """The first reference is the anchor."""
    # Pressure has no say, so that a writer gets the same choice from any pad.
    plain = [reference.replace(pressure=None) for reference in references]
    imitations = [
        imitate(plain[seed % len(plain)], np.random.default_rng(seed)) for seed in range(_IMITATIONS)
    ]
    aligned = list(map(Aligner(plain[0]).aligned, plain + imitations))
    usable = [k for k in weights.candidates(prune) if all(_offers(each, k) for each in references)]
    kernels = _relevances(
        [k for k in usable if not k.needs], [*aligned, *_cohort()], len(plain), weights, prune
    )
    if pressed := {k.name: weights.scales[k.name].prior for k in usable if k.needs}:
        kernels = _scaled(kernels, 1 - _PRESSURE_SHARE) | _scaled(pressed, _PRESSURE_SHARE)
    rows = np.array([log_features(each, normalised=True) for each in aligned])
    ranking = rank_features(Gaussian.of(rows[: len(plain)]), Gaussian.of(rows[len(plain) :]))
    return Selection(kernels, [NAMES[at] for at in ranking[: KEPT_FEATURES if prune else None]], prune)


def _offers(signature: Signature, kernel: Kernel) -> bool:
    """Browsers report a steady pressure for a mouse or a finger, which says nothing."""
    channels = signature.channels
    return kernel.suits(signature) and all(np.ptp(channels[name][signature.contact]) for name in kernel.needs)


@cache
def _cohort() -> list[Signature]:
    return [SyntheticWriter(seed).genuine(0).replace(pressure=None) for seed in _COHORT]


def _relevances(
    kernels: Sequence[Kernel], objects: Sequence[Signature], genuine: int, weights: Weights, prune: bool
) -> dict[str, float]:
    """The Relevance Kernel Machine's weights, when it parts the first `genuine` objects from the rest."""
    described = [describe(each, kernels) for each in objects]
    distances = np.array([k.between([each[k.name] for each in described]) for k in kernels])
    among = np.square(distances[:, :genuine, :genuine]).sum(axis=(1, 2)) / (genuine * (genuine - 1))
    grams = Grams.of(radial(distances, _GAMMA / (among + 1e-9)))
    grams = grams.favouring([weights.scales[kernel.name].prior for kernel in kernels])
    machine = relevance_kernel_machine(grams, np.arange(len(objects)) < genuine, _SELECTIVITY)
    if prune:
        machine = machine.pruned()
    kept = np.argsort(-machine.weights, kind="stable")[: MOST_KERNELS if prune else None]
    return _scaled({kernels[machine.kernels[at]].name: float(machine.weights[at]) for at in kept}, 1)


def _scaled(shares: dict[str, float], total: float) -> dict[str, float]:
    return {name: share * total / sum(shares.values()) for name, share in shares.items()}
