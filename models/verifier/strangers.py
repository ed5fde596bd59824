"""Refuse a new model that would let strangers in.

The model is shown ink that takes no knowledge of the name: a reference in mirror writing, one of its
movements repeated, random scribbles, and other people's names. A name looks nothing like these. A zigzag, a
row of loops or a set of unrelated scribbles does, whatever its size, pace and number of turns.

Only the model's verdicts and the references' bare shapes are read, so no constant here depends on the score.
benchmarks/weak_enrolments.py measures the rules.
"""

from collections.abc import Sequence
from functools import cache
from statistics import median
from typing import Protocol

import numpy as np

from penward.models.errors import EnrolmentError
from penward.models.preprocess.outline import Figure
from penward.models.signature import Signature
from penward.models.synthesis import SyntheticWriter
from penward.models.synthesis.scribbles import mirrored, repeated, scribble
from penward.models.verdict import LEVELS, Level, Verdict

# Shape distances are between figures of this many points. One writer's signatures lie about 2.4 apart, and
# two writers' about 20.
_FIGURE_POINTS = 48
_USUAL_SPREAD = 2.0
# Mirror writing lies over 3 times as far from a real writer's references as they lie from each other, and
# hardly further from unrelated scribbles. Only the spread beyond the usual counts.
_LEAST_CONTRAST = 2.5
# One repeated movement lies over 6 from any name, and within the references' own spread of a pattern.
_PATTERN_DISTANCE = 4.0
_PATTERN_CONTRAST = 1.5

# Each probe costs a verification, of about a millisecond.
_PROBED_REFERENCES = 2
_SCRIBBLES = 2
_STRANGER_SEEDS = (2000, 2001)  # no demo or test signs with these
_MOST_ACCEPTED = 1  # one probe may be luck

_UNRELATED = ("the signatures are too unlike each other to keep strangers out", "sign the same way each time")
_GENERIC = ("the signature is a plain pattern that a stranger could draw", "sign with a full name")


class Verifier(Protocol):
    @property
    def references(self) -> Sequence[Signature]: ...

    def verify(self, signature: Signature, level: Level) -> Verdict: ...


def check_against_strangers(model: Verifier) -> None:
    """Raise EnrolmentError, with advice, if strangers would get in. The same model gets the same answer.

    `enrol` calls this last, on the finished model, and lets the error through. Do not call it when a stored
    model is opened, rebuilt or updated: a writer who is already enrolled must keep working.
    """
    figures = [Figure.of(reference, _FIGURE_POINTS) for reference in model.references]
    nearest = [min(one.aligned(other)[0] for other in figures if other is not one) for one in figures]
    # Medians and the most typical references leave a botched one to be reported as an outlier.
    spread = median(nearest)
    typical = [model.references[index] for index in np.argsort(nearest, kind="stable")[:_PROBED_REFERENCES]]
    mirrors, repeats = list(map(mirrored, typical)), list(map(repeated, typical))

    if _distance(repeats, figures) < min(_PATTERN_DISTANCE, _PATTERN_CONTRAST * spread):
        raise EnrolmentError(*_GENERIC)
    if _distance(mirrors, figures) < _LEAST_CONTRAST * (spread - _USUAL_SPREAD):
        raise EnrolmentError(*_UNRELATED)

    rng, first = np.random.default_rng(0), typical[0]
    scribbles = [
        scribble(rng, first.duration_s, first.width_mm + 1j * first.height_mm) for _ in range(_SCRIBBLES)
    ]
    for probes, refusal in ((scribbles + _strangers(), _UNRELATED), (mirrors + repeats, _GENERIC)):
        if sum(model.verify(probe, LEVELS[0]).outcome == "accept" for probe in probes) > _MOST_ACCEPTED:
            raise EnrolmentError(*refusal)


def _distance(probes: Sequence[Signature], figures: Sequence[Figure]) -> float:
    """The usual shape distance from a probe to the reference nearest it."""
    drawn = (Figure.of(probe, _FIGURE_POINTS) for probe in probes)
    return median(min(probe.aligned(figure)[0] for figure in figures) for probe in drawn)


@cache
def _strangers() -> list[Signature]:
    return [SyntheticWriter(seed).genuine(0) for seed in _STRANGER_SEEDS]
