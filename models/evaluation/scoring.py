"""Enrol a writer and put each trial to the model, as a terminal would."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from penward.models.errors import DatasetError, EnrolmentError, UnlikeError
from penward.models.evaluation.draws import Enrolment
from penward.models.evaluation.rates import UNSCORED
from penward.models.signature import Floats, Signature
from penward.models.verdict import LEVELS, Level, Verdict


class Model(Protocol):
    """What an evaluation needs of a writer model."""

    @property
    def kernels(self) -> Mapping[str, float]: ...

    @property
    def features(self) -> Sequence[str]: ...

    def verify(self, signature: Signature, level: Level = ...) -> Verdict: ...

    def updated(self, signature: Signature) -> Self: ...


Enrol = Callable[..., Model]  # takes the references, and `forgeries` if any are known


@dataclass(frozen=True)
class Scored:
    """A score for each trial, UNSCORED for a retry, and what the model was when it was enrolled."""

    enrolment: Enrolment
    scores: Floats
    thresholds: dict[Level, float]
    kernels: dict[str, float]
    features: list[str]
    confirmations_refused: int


@dataclass(frozen=True)
class Refused:
    enrolment: Enrolment
    reason: str

    def to_json(self) -> dict[str, object]:
        return {"writer": self.enrolment.writer, "draw": self.enrolment.draw, "reason": self.reason}


def refusal_notes(refused: Sequence[Refused], enrolments: int) -> list[str]:
    """Raises DatasetError if no enrolment is left."""
    reasons = [f"{name}: {why}" for name, why in {e.enrolment.writer: e.reason for e in refused}.items()]
    if len(refused) == enrolments:
        raise DatasetError(f"every enrolment was refused; {reasons[0]}")
    left_out = " Their trials are in no rate above." if refused else ""
    count = f"Enrolments refused: {len(refused)} of {enrolments}.{left_out}"
    return [count, *(f"Refused, {reason}" for reason in reasons[:10])]


def score_enrolment(enrolment: Enrolment, signatures: Sequence[Signature], enrol: Enrol) -> Scored | Refused:
    references, forgeries = enrolment.signatures(signatures)
    try:
        model = enrolled = enrol(references, forgeries=forgeries) if forgeries else enrol(references)
    except EnrolmentError as error:
        return Refused(enrolment, str(error))
    scores = np.empty(len(enrolment.trials))
    unlike = 0
    for turn, trial in enumerate(enrolment.trials):
        signature = signatures[trial.signature]
        verdict = model.verify(signature)
        scores[turn] = UNSCORED if verdict.outcome == "retry" else verdict.score
        # A retry is no decision, so there is nothing to confirm.
        if enrolment.confirms and trial.kind == "genuine" and verdict.outcome != "retry":
            try:
                model = model.updated(signature)
            except UnlikeError:
                unlike += 1
    thresholds = {level: enrolled.verify(references[0], level=level).threshold for level in LEVELS}
    return Scored(enrolment, scores, thresholds, dict(enrolled.kernels), list(enrolled.features), unlike)
