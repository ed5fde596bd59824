"""From a few genuine signatures to a writer's model: select, measure, construct."""

from collections.abc import Sequence

from penward.models.errors import EnrolmentError
from penward.models.preprocess.alignment import most_typical, strays
from penward.models.preprocess.quality import capture_fault, too_simple
from penward.models.replay import is_copy, sketch
from penward.models.signature import Signature
from penward.models.verifier.model import WriterModel
from penward.models.verifier.scoring import Scorer
from penward.models.verifier.template import (
    FEWEST_REFERENCES,
    MOST_REFERENCES,
    Template,
    pack_ink,
    unpack_ink,
)
from penward.models.verifier.weights import Weights, shipped

# A reference is named when it fits the others worse than a usual skilled forgery would.
_OUTLYING = 1.0


def enrol(
    references: Sequence[Signature], prune: bool = True, *, weights: Weights | None = None
) -> WriterModel:
    """A model of 3 to 12 genuine signatures. With `prune=False` it keeps every kernel and feature."""
    _check(references)
    weights = weights or shipped()
    anchor = most_typical(references)
    order = [anchor, *(index for index in range(len(references)) if index != anchor)]
    inks = [pack_ink(references[index]) for index in order]
    stored = list(map(unpack_ink, inks))  # as a rebuild will see them

    from penward.models.verifier.selection import select  # loads cvxopt

    selection = select(stored, weights, prune)
    worst_first = sorted(zip(Scorer(stored, (), selection, weights).left_out(), order, strict=True))[::-1]
    # Where no two references agree, score normalisation would excuse them all.
    alone = strays(references)
    outliers = [index for distance, index in worst_first if distance > _OUTLYING or index in alone]
    return WriterModel(Template(inks, selection, weights.id), weights, outliers)


def _check(references: Sequence[Signature]) -> None:
    if not FEWEST_REFERENCES <= len(references) <= MOST_REFERENCES:
        raise EnrolmentError(
            f"enrolment needs {FEWEST_REFERENCES} to {MOST_REFERENCES} signatures, not {len(references)}"
        )
    sketches: list[bytes] = []
    for index, reference in enumerate(references):
        which = f"signature {index + 1}"
        if fault := capture_fault(reference):
            raise EnrolmentError(f"{which} is a poor capture ({fault})", "sign it again", index)
        if too_simple(reference):
            raise EnrolmentError(f"{which} is too simple to protect", "sign with a full name", index)
        sketches.append(sketch(reference))
        if is_copy(sketches[-1], sketches[:-1]):
            raise EnrolmentError(f"{which} is the same as an earlier one", "sign each one afresh", index)
