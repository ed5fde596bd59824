"""From a few genuine signatures to a writer's model."""

from collections.abc import Sequence

from penward.models.errors import EnrolmentError
from penward.models.packing import pack_ink
from penward.models.quality import capture_fault, too_simple
from penward.models.replay import is_copy, sketch
from penward.models.signature import Signature
from penward.models.writer import MOST_REFERENCES, WriterModel

FEWEST_REFERENCES = 3


def enrol(references: Sequence[Signature], prune: bool = True) -> WriterModel:
    _check(references)
    return WriterModel([pack_ink(reference) for reference in references])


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
