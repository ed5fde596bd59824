"""From a few genuine signatures to a writer's model: select, measure, construct."""

from collections.abc import Sequence
from functools import partial

from penward.models.errors import EnrolmentError
from penward.models.preprocess.alignment import most_typical, strays
from penward.models.preprocess.quality import capture_fault, too_simple
from penward.models.replay import is_copy, sketch
from penward.models.signature import Signature
from penward.models.verifier.model import WriterModel, check_forgery_count
from penward.models.verifier.references import Reference
from penward.models.verifier.scoring import Scorer
from penward.models.verifier.strangers import check_against_strangers
from penward.models.verifier.template import (
    FEWEST_REFERENCES,
    MOST_REFERENCES,
    Template,
    pack_ink,
)
from penward.models.verifier.weights import Weights, shipped


def enrol(
    references: Sequence[Signature],
    prune: bool = True,
    *,
    forgeries: Sequence[Signature] = (),
    weights: Weights | None = None,
) -> WriterModel:
    """A model of 3 to 12 genuine signatures, and of up to 10 known forgeries.

    With `prune=False` it keeps every feature, and every kernel whose channels the references have.
    """
    _check(references)
    _check_forgeries(forgeries, references)
    model = unchecked_model(references, forgeries, prune, weights or shipped())
    check_against_strangers(model)
    return model


def unchecked_model(
    references: Sequence[Signature], forgeries: Sequence[Signature], prune: bool, weights: Weights
) -> WriterModel:
    """Training calls this before there are thresholds to check a model with."""
    from penward.models.verifier.selection import hyperplanes, select  # loads cvxopt

    anchor = most_typical(references)
    order = [anchor, *(index for index in range(len(references)) if index != anchor)]
    pack = partial(pack_ink, tilt=bool(forgeries) or not prune)
    enrolled, forged = [pack(references[index]) for index in order], list(dict.fromkeys(map(pack, forgeries)))
    template = Template(
        enrolled,
        select(enrolled, weights, prune),
        weights.id,
        forgeries=forged,
        hyperplanes=hyperplanes(enrolled, forged, weights, prune),
    )

    measured = {ink: Reference(ink) for ink in enrolled}
    scorer = Scorer(template, dict.fromkeys(measured.values(), "enrolled"), weights)
    distances = scorer.matcher(references[anchor]).left_out()
    # Where no two references agree, score normalisation would excuse them all.
    alone = strays(references)
    outliers = [
        index
        for distance, index in sorted(zip(distances, order, strict=True), reverse=True)
        if distance > weights.calibration.outlying or index in alone
    ]
    return WriterModel(template, weights, outliers, measured)


def _check_forgeries(forgeries: Sequence[Signature], references: Sequence[Signature]) -> None:
    check_forgery_count(len(forgeries))
    for number, forgery in enumerate(forgeries, start=1):
        if fault := capture_fault(forgery):
            raise EnrolmentError(f"forgery {number} is a poor capture ({fault})", "leave it out")
        if is_copy(sketch(forgery), list(map(sketch, references))):
            raise EnrolmentError(f"forgery {number} is the same as a reference", "leave one of them out")


def _check(references: Sequence[Signature]) -> None:
    if not FEWEST_REFERENCES <= len(references) <= MOST_REFERENCES:
        raise EnrolmentError(
            f"enrolment needs {FEWEST_REFERENCES} to {MOST_REFERENCES} signatures, not {len(references)}"
        )
    sketches: list[bytes] = []
    for index, reference in enumerate(references):
        which = f"signature {index + 1}"
        if (fault := capture_fault(reference)) and fault != "too simple":
            raise EnrolmentError(f"{which} is a poor capture ({fault})", "sign it again", index)
        if fault or too_simple(reference):
            raise EnrolmentError(f"{which} is too simple to protect", "sign with a full name", index)
        sketches.append(sketch(reference))
        if is_copy(sketches[-1], sketches[:-1]):
            raise EnrolmentError(f"{which} is the same as an earlier one", "sign each one afresh", index)
