"""Fit the score and its thresholds to evidence from writers whom the networks have not seen."""

from typing import NamedTuple

import msgspec
import numpy as np
from scipy.optimize import minimize

from penward.models.evaluation.dataset import Dataset
from penward.models.evaluation.draws import FieldProtocol, draw_enrolments
from penward.models.signature import Floats
from penward.models.verdict import Level
from penward.models.verifier.enrolment import enrol
from penward.models.verifier.scoring import Evidence
from penward.models.verifier.weights import Calibration, Weights

SKILLED_ACCEPTED: dict[Level, float] = {"convenient": 0.10, "standard": 0.05, "strict": 0.01}

_LEARNABLE = 0.75  # of skilled forgeries. Any fewer, and genuine signatures would be refused too
# Every part keeps a say, for forgers unlike these. That of shape is what keeps strangers out.
_LEAST_SLOPES = {"kernels": 1.0, "features": 0.3, "slowness": 0.3, "shape": 3.0}
_SHAPE = Evidence._fields.index("shape")
_ORDINARY_SHAPES = 0.95  # of genuine signatures
_SEED = 1  # not that of an evaluation
# Protocol, references and draws. A first visit is too short for twelve.
_ENROLMENTS: tuple[tuple[FieldProtocol, int, int], ...] = (
    ("later-visit", 3, 2),
    ("later-visit", 5, 4),
    ("any-visit", 5, 2),
    ("later-visit", 8, 1),
    ("any-visit", 12, 1),
)


class Trials(NamedTuple):
    """A row of `Evidence` for each."""

    genuine: Floats
    skilled: Floats


def gather(dataset: Dataset, weights: Weights) -> Trials:
    rows: dict[str, list[tuple[float, ...]]] = {"genuine": [], "skilled": []}
    for protocol, count, draws in _ENROLMENTS:
        for each in draw_enrolments(dataset, protocol, draws=draws, seed=_SEED, references=count):
            model = enrol([dataset.signatures[index] for index in each.references], weights=weights)
            for signature, kind in each.trials:
                if kind in rows:
                    rows[kind].append(model.scorer.evidence(dataset.signatures[signature]))
    return Trials(np.array(rows["genuine"]), np.array(rows["skilled"]))


def calibrate(folds: list[Trials]) -> Calibration:
    """Logistic regression with the two classes equally likely."""
    genuine, skilled = (np.vstack(rows) for rows in zip(*folds, strict=True))

    ordinary_shape = float(np.quantile(genuine[:, _SHAPE], _ORDINARY_SHAPES))
    parts = [rows[:, :-1].copy() for rows in (genuine, skilled)]
    for rows in parts:
        rows[:, _SHAPE] = np.maximum(rows[:, _SHAPE] - ordinary_shape, 0)

    def loss(fitted: Floats) -> float:
        for_genuine, for_skilled = (fitted[0] - rows @ fitted[1:] for rows in parts)
        return float(np.logaddexp(0, -for_genuine).mean() + np.logaddexp(0, for_skilled).mean())

    bounds = [(None, None), *((least, None) for least in _LEAST_SLOPES.values())]
    bias, *slopes = minimize(loss, np.ones(len(bounds)), bounds=bounds).x.tolist()
    # The count of references is offset so that each count lets in the same share of forgeries.
    odds, counts = bias - parts[1] @ slopes, np.unique(skilled[:, -1])
    edges = [np.quantile(odds[skilled[:, -1] == count], 1 - SKILLED_ACCEPTED["standard"]) for count in counts]
    calibration = Calibration(
        bias,
        **dict(zip(_LEAST_SLOPES, slopes, strict=True)),
        references=float(np.polyfit(counts, edges, 1)[0]),
        ordinary_shape=ordinary_shape,
    )
    scores = [calibration.score(*row) for row in skilled.tolist()]
    return msgspec.structs.replace(
        calibration,
        thresholds={
            level: round(float(np.quantile(scores, 1 - share)), 3)
            for level, share in SKILLED_ACCEPTED.items()
        },
        unlike=float(np.quantile(scores, 1 - _LEARNABLE)),
    )
