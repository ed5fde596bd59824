"""From a few genuine signatures to a writer's model."""

from collections.abc import Sequence

from penward.models.errors import EnrolmentError
from penward.models.preprocess.alignment import most_typical, strays
from penward.models.preprocess.quality import capture_fault, too_simple
from penward.models.replay import is_copy, sketch
from penward.models.signature import Signature
from penward.models.verifier.model import FEWEST_REFERENCES, MOST_REFERENCES, WriterModel
from penward.models.verifier.packing import pack_ink
from penward.models.verifier.template import Recipe
from penward.models.verifier.weights import Weights, shipped

# A reference is named when it fits the others worse than a usual skilled forgery would.
_OUTLYING = 1.0


def enrol(
    references: Sequence[Signature], prune: bool = True, *, weights: Weights | None = None
) -> WriterModel:
    """A model of 3 to 12 genuine signatures. With `prune=False` it keeps every kernel and feature."""
    _check(references)
    weights = weights or shipped()
    template = most_typical(references)
    order = [template, *(index for index in range(len(references)) if index != template)]
    inks = [pack_ink(references[index]) for index in order]
    model = WriterModel(Recipe(weights.id, inks, len(inks), [], prune, {}, []), weights).rebuilt()
    misfits = sorted(zip(model.comparison.left_out(), order, strict=True), reverse=True)
    # Where no two agree, the allowance for a loose hand would excuse them all.
    alone = strays(references)
    model.outliers = [index for misfit, index in misfits if misfit > _OUTLYING or index in alone]
    return model


def _check(references: Sequence[Signature]) -> None:
    if not FEWEST_REFERENCES <= len(references) <= MOST_REFERENCES:
        raise EnrolmentError(
            f"enrolment needs {FEWEST_REFERENCES} to {MOST_REFERENCES} signatures, not {len(references)}"
        )
    sketches: list[bytes] = []
    for index, reference in enumerate(references):
        which = f"signature {index + 1}"
        if fault := capture_fault(reference):
            raise EnrolmentError(f"{which} is a poor capture ({fault}): sign it again", index)
        if too_simple(reference):
            raise EnrolmentError(f"{which} is too simple to protect: sign with a full name", index)
        sketches.append(sketch(reference))
        if is_copy(sketches[-1], sketches[:-1]):
            raise EnrolmentError(f"{which} is the same as an earlier one: sign each one afresh", index)
