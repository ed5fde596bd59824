"""Fit the thresholds and offsets to the distances of writers whom the networks have not seen."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from penward.models.evaluation.dataset import Dataset
from penward.models.evaluation.draws import KINDS, FieldProtocol, draw_enrolments
from penward.models.preprocess.thinning import thinned
from penward.models.signature import Floats, Signature
from penward.models.verdict import LEAST_RATE, MOST_RATE, TemplateUpdate, false_accept_rate
from penward.models.verifier.enrolment import unchecked_model
from penward.models.verifier.model import WriterModel
from penward.models.verifier.template import FEWEST_REFERENCES, pack_ink
from penward.models.verifier.weights import USUAL_REFERENCES, Calibration, Weights

# By the kind of model and the kind of trial. All hold distances, but for "features" and "slowness".
Trials = dict[tuple[str, str], list[float]]

_RATES = (LEAST_RATE, 0.01, 0.02, 0.05, MOST_RATE)
_LEARNABLE = 0.75  # of skilled forgeries. Any fewer, and genuine signatures would be refused too
_DOUBTED = 0.01  # of genuine signatures have features that look like another writer's
_REFUSED_FROM = 0.95  # the quantile of genuine distances that lies about at the default threshold
_SEED = 1  # not that of an evaluation
_UPDATES = 2  # the later visit's first signatures
# The kind of model, its protocol, references and draws. Most customers enrol in one visit.
_ENROLMENTS: tuple[tuple[str, FieldProtocol, int, int], ...] = (
    ("one visit", "later-visit", USUAL_REFERENCES, 4),
    ("two visits", "any-visit", USUAL_REFERENCES, 2),
    ("few", "later-visit", FEWEST_REFERENCES, 4),
)


def gather(dataset: Dataset, weights: Weights) -> Trials:
    trials: Trials = defaultdict(list)

    def note(name: str, model: WriterModel, queries: Sequence[tuple[Signature, str]]) -> None:
        for signature, kind in queries:
            trials[name, kind].append(model.scorer.distance(signature))

    for name, protocol, count, draws in _ENROLMENTS:
        for each in draw_enrolments(dataset, protocol, draws=draws, seed=_SEED, references=count):
            model = unchecked_model(*each.signatures(dataset.signatures), True, weights)
            queries = [(dataset.signatures[at], kind) for at, kind in each.trials if kind != "random"]
            note(name, model, queries)
            if name == "one visit":
                genuine = [signature for signature, kind in queries if kind == "genuine"]
                trials["features", "genuine"] += map(
                    model.scorer.matcher(genuine[0]).likelihood_ratio, genuine
                )
                thin = [(thinned(ink), kind) for ink, kind in queries]
                note("thinned", model, thin)
                for ink, kind in thin:
                    trials["slowness", kind].append(model.scorer.matcher(ink).slowness(ink))
                updates = [TemplateUpdate(pack_ink(ink), "confirmed") for ink in genuine[:_UPDATES]]
                note("updated", model.with_updates(updates), [(ink, "genuine") for ink in genuine[_UPDATES:]])
    return dict(trials)


def calibrate(folds: Sequence[Trials]) -> Calibration:
    def pooled(kind: str, *names: str) -> Floats:
        return np.concatenate([fold[name, kind] for fold in folds for name in names])

    def shift(forged: Floats) -> float:
        """What lets another kind of model accept as many forgeries as the usual kind."""
        rate = false_accept_rate("standard")
        return float(np.quantile(pooled("skilled", "one visit"), rate) - np.quantile(forged, rate))

    genuine, skilled = (pooled(kind, "one visit", "two visits") for kind in KINDS[:2])
    bias, slope = _logistic(genuine[:, None], skilled[:, None])
    thin = [np.column_stack([pooled(kind, "thinned"), pooled(kind, "slowness")]) for kind in KINDS[:2]]
    _, of_distance, of_slowness = _logistic(*thin)
    slowness = of_slowness / of_distance
    limits = {rate: float(np.quantile(skilled, rate)) for rate in _RATES}
    later = pooled("genuine", "one visit")
    return Calibration(
        slope,
        bias / slope,
        limits,
        per_missing_reference=shift(pooled("skilled", "few")) / (USUAL_REFERENCES - FEWEST_REFERENCES),
        # Updates bring the refused signatures nearer. Half of that gain is spent on keeping forgers out.
        updated=float(
            np.quantile(later, _REFUSED_FROM) - np.quantile(pooled("genuine", "updated"), _REFUSED_FROM)
        )
        / 2,
        thinned=shift(thin[1] @ [1, slowness]),
        thinned_slowness=slowness,
        unlike=float(np.quantile(skilled, _LEARNABLE)),
        outlying=float(np.median(skilled)),
        stranger=float(np.quantile(pooled("genuine", "features"), _DOUBTED)),
    )


def _logistic(genuine: Floats, skilled: Floats) -> list[float]:
    """The log odds of a genuine signature are the first, less the rest times its columns."""

    def loss(line: Floats) -> float:
        of_genuine, of_skilled = (line[0] - rows @ line[1:] for rows in (genuine, skilled))
        return float(np.logaddexp(0, -of_genuine).mean() + np.logaddexp(0, of_skilled).mean())

    return list(map(float, minimize(loss, np.zeros(1 + genuine.shape[1])).x))
