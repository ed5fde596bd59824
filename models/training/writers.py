"""The real writers as training sees them, and new writers made from them."""

from typing import NamedTuple

import numpy as np

from penward.models.evaluation.dataset import Dataset, DatasetWriter
from penward.models.preprocess.alignment import Aligner, most_typical
from penward.models.signature import Signature
from penward.models.synthesis.lognormal import posed
from penward.models.synthesis.pads import resampled, rounded

_SLOW_PAD_SHARE = 0.15  # of the signatures are resampled, so that the networks also suit pads under 100 Hz


class Hand(NamedTuple):
    """One writer's signatures, all aligned to one anchor as a model would align them."""

    visits: tuple[list[Signature], list[Signature]]
    forgeries: list[Signature]

    @classmethod
    def of(cls, dataset: Dataset, writer: DatasetWriter) -> Hand:
        genuine = [dataset.signatures[index] for index in writer.genuine]
        aligner = Aligner(genuine[most_typical(genuine)])
        genuine = list(map(aligner.aligned, genuine))
        forgeries = [aligner.aligned(dataset.signatures[index]) for index in writer.forgeries]
        return cls((genuine[: writer.first_visit], genuine[writer.first_visit :]), forgeries)


def as_new_writer(signatures: list[Signature], rng: np.random.Generator) -> list[Signature]:
    """Mirror, stretch, turn and re-time them all alike. Then each strays a little, on a pad of its own."""
    width, height = rng.choice([-1, 1], 2) * rng.lognormal(0, 0.2, 2) * rng.lognormal(0, 0.2)
    slant, turn, tempo = rng.normal(0, 0.25), rng.normal(0, 0.35), rng.lognormal(0, 0.2)
    changed = []
    for signature in signatures:
        path = posed(
            signature.x + 1j * signature.y, *rng.lognormal(0, 0.03, 2), *rng.normal(0, [0.025, 0.04])
        )
        path = posed(path, width, height, slant, turn)
        moved = Signature(signature.t * tempo, path.real, path.imag, signature.contact, signature.pressure)
        if rng.random() < _SLOW_PAD_SHARE:
            moved = resampled(moved, rng.uniform(60, 100), rng)
        changed.append(rounded(moved))
    return changed
