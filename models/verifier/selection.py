"""One writer's kernels and features, and the hyperplanes that part them from their known forgeries.

This loads cvxopt, so only enrolment and rebuilding import it.
"""

from collections.abc import Sequence
from functools import cache
from statistics import median

import numpy as np

from penward.models.features import NAMES, customised_set, log_features
from penward.models.fusion import Grams, Machine, radial, relevance_kernel_machine
from penward.models.kernels import Descriptions, Kernel
from penward.models.preprocess.alignment import Aligner
from penward.models.preprocess.thinning import thinned, thinning_gap
from penward.models.signature import Floats, Signature
from penward.models.synthesis import SyntheticWriter, imitate
from penward.models.verifier.template import Hyperplane, Selection, unpack_ink
from penward.models.verifier.weights import Weights

_IMITATIONS = 10  # more give the same error, and the work grows with their square
_COHORT = range(1000, 1005)  # seeds that no demo or test signs with

# The paper's μ, and gamma times the mean squared distance among the references, as in docs/methods.md.
_SELECTIVITY, _SHARPNESS = 1.0, 0.35
# A kernel is kept if it weighs this share of the heaviest. Any share from 0.3 up errs alike, and fewer
# kernels are faster. A hyperplane keeps more, as its coefficients were solved with them all.
_KEPT_SHARE, _HYPERPLANE_KEPT_SHARE = 0.7, 0.2
_FEWEST_KERNELS = 3  # two err a little more, and one clearly more, whichever they are

_OPTIONAL_SHARE = 0.5  # of the weight goes to the kernels on pressure or tilt, where the references have them
# The better hyperplane decides, so that a missing channel never helps. Without a handicap the plain one
# would let through the forgeries that only pressure or tilt gives away.
_PLAIN_HANDICAP = 0.2


def select(enrolled: Sequence[bytes], weights: Weights, prune: bool) -> Selection:
    """Against synthetic imitations and strangers. A pruned model chooses among the learned kernels."""
    references = list(map(unpack_ink, enrolled))
    usable = [kernel for kernel in _usable(references, weights) if kernel.network or not prune]
    # Only x, y and contact have a say, so that a writer gets the same choice from any pad.
    plain = [each.replace(pressure=None, azimuth=None, altitude=None) for each in references]
    imitations = [imitate(plain[at % len(plain)], np.random.default_rng(at)) for at in range(_IMITATIONS)]
    objects = _described(plain, [*imitations, *_cohort()])

    candidates = [kernel for kernel in usable if not kernel.needs]
    machine, _ = _trained(candidates, objects, len(plain), weights)
    count = max(len(machine.pruned(_KEPT_SHARE).kernels), _FEWEST_KERNELS) if prune else None
    heaviest = np.argsort(-machine.weights, kind="stable")[:count]
    # Those that are kept count alike. The machine often gives one nearly all the weight, and that errs more.
    kernels = _scaled({candidates[at].name: 1 if prune else float(machine.weights[at]) for at in heaviest}, 1)
    if optional := {kernel.name: weights.scales[kernel.name].prior for kernel in usable if kernel.needs}:
        kernels = _scaled(kernels, 1 - _OPTIONAL_SHARE) | _scaled(optional, _OPTIONAL_SHARE)

    if not prune:
        return Selection(kernels, list(NAMES), prune)
    rows = np.array([log_features(each.signature, normalised=True) for each in objects])
    columns = customised_set(rows[: len(plain)], rows[-len(_COHORT) :], weights.population)
    return Selection(kernels, [NAMES[column] for column in columns], prune)


def hyperplanes(
    enrolled: Sequence[bytes], forgeries: Sequence[bytes], weights: Weights, prune: bool
) -> list[Hyperplane]:
    """Against real forgeries, on every kernel: one for x, y and contact, and one for every channel."""
    if not forgeries:
        return []
    references, forged = (list(map(unpack_ink, inks)) for inks in (enrolled, forgeries))
    usable, objects = _usable(references + forged, weights), _described(references, forged)

    def trained(kernels: Sequence[Kernel], handicap: float) -> Hyperplane:
        machine, gammas = _trained(kernels, objects, len(references), weights)
        machine = machine.pruned(_HYPERPLANE_KEPT_SHARE if prune else 0)
        kept = zip(machine.kernels, machine.weights.tolist(), strict=True)
        return Hyperplane(
            {kernels[at].name: (weight, float(gammas[at])) for at, weight in kept},
            dict(zip(machine.support.tolist(), machine.coefficients.tolist(), strict=True)),
            machine.bias - handicap,
        )

    plain = [kernel for kernel in usable if not kernel.needs]
    return [trained(plain, 0)] if plain == usable else [trained(plain, _PLAIN_HANDICAP), trained(usable, 0)]


def _usable(signatures: Sequence[Signature], weights: Weights) -> list[Kernel]:
    """Browsers report a steady pressure and tilt for a mouse or a finger, which say nothing."""

    def varies(name: str) -> bool:
        return sum(np.ptp(each.channels[name][each.contact]) > 0 for each in signatures) > len(signatures) / 2

    suited = (kernel for kernel in weights.kernels.values() if all(map(kernel.suits, signatures)))
    return [kernel for kernel in suited if all(map(varies, kernel.needs))]


def _described(references: Sequence[Signature], negatives: Sequence[Signature]) -> list[Descriptions]:
    """As scoring will see them: thinned if the references are, and aligned to the first."""
    objects = [*references, *negatives]
    if gaps := [gap for gap in map(thinning_gap, references) if gap]:
        objects = [thinned(each, median(gaps)) for each in objects]
    return list(map(Descriptions, map(Aligner(objects[0]).aligned, objects)))


def _trained(
    kernels: Sequence[Kernel], objects: Sequence[Descriptions], genuine: int, weights: Weights
) -> tuple[Machine, Floats]:
    """The Relevance Kernel Machine that parts the first `genuine` objects from the rest, and its gammas."""
    distances = np.array([kernel.between([each[kernel] for each in objects]) for kernel in kernels])
    among = np.square(distances[:, :genuine, :genuine]).sum(axis=(1, 2)) / (genuine * (genuine - 1))
    gammas = _SHARPNESS / (among + 1e-9)
    grams = Grams.of(radial(distances, gammas)).favouring([weights.scales[k.name].prior for k in kernels])
    return relevance_kernel_machine(grams, np.arange(len(objects)) < genuine, _SELECTIVITY), gammas


@cache
def _cohort() -> list[Signature]:
    return [SyntheticWriter(seed).genuine(0) for seed in _COHORT]


def _scaled(shares: dict[str, float], total: float) -> dict[str, float]:
    return {name: share * total / sum(shares.values()) for name, share in shares.items()}
