"""The bae protocol's results beside the paper's Table 2 and Figure 2."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from penward.models.evaluation.draws import KINDS, Enrolment, Kind
from penward.models.evaluation.rates import Rate, Scores
from penward.models.evaluation.report import (
    Choices,
    Curves,
    DetCurves,
    Histograms,
    Picture,
    Report,
    Table,
    mean_shares,
)
from penward.models.features import NAMES
from penward.models.signature import Floats

PAPER_FEATURES = {"all": 56, "universal": 46, "customised": 30}
PAPER_EER_PERCENT = {"all": 2.50, "universal": 2.385, "customised": 0.700}
CURVE_SIZES = np.arange(2, len(NAMES) + 1, 4)

_BASELINES = {
    "ranking": "one-time ranking",
    "eigenvalue": "eigenvalue analysis",
    "forward": "forward selection",
    "backward": "backward selection",
    "combined": "add 2, delete 1",
    "transform": "divergence transform",
}
_FORGERIES: tuple[Kind, ...] = ("random", "skilled")
_HEADERS = ["Features", "Random EER %", "95% interval", "Skilled EER %", "95% interval"]


class Attempt(NamedTuple):
    """One method on one enrolment: a score for each trial, or for a curve a row with one for each size."""

    scores: Floats
    size: int
    names: Sequence[str] = ()
    seconds: float = 0.0


@dataclass(frozen=True)
class Results:
    """For each enrolment, its attempts by group and name. The baselines cover only the first draws."""

    enrolments: Sequence[Enrolment]
    attempts: Sequence[dict[tuple[str, str], Attempt]]

    def covered(self, group: str, name: str) -> Sequence[Enrolment]:
        return self.enrolments[: sum((group, name) in each for each in self.attempts)]

    def of(self, group: str, name: str) -> tuple[list[Attempt], Scores]:
        attempts = [each[group, name] for each in self.attempts if (group, name) in each]
        return attempts, Scores.of(self.covered(group, name), [each.scores for each in attempts])


@dataclass(frozen=True)
class _Summary:
    size: float
    eers: dict[Kind, Rate]
    milliseconds: float

    @classmethod
    def of(cls, attempts: list[Attempt], scores: Scores) -> _Summary:
        return cls(
            float(np.mean([each.size for each in attempts])),
            {kind: scores.eer(kind) for kind in scores.kinds[1:]},
            1000 * float(np.mean([each.seconds for each in attempts])),
        )

    def cells(self) -> list[str]:
        cells = [f"{self.size:.1f}"]
        for rate in map(self.eers.get, _FORGERIES):
            cells += [f"{rate.percent:.2f}", rate.interval] if rate else ["none to test", ""]
        return cells


def bae_report(title: str, results: Results, notes: list[str]) -> Report:
    plain, logarithmic = (
        {name: _Summary.of(*results.of(scale, name)) for name in PAPER_FEATURES}
        for scale in ("plain", "logarithmic")
    )
    searched = len({each.draw for each in results.covered("baseline", "ranking")})
    baselines = {name: _Summary.of(*results.of("baseline", name)) for name in _BASELINES if searched}
    attempts, scores = results.of("plain", "customised")
    chosen = mean_shares(
        (enrolment.writer, dict.fromkeys(attempt.names, 1.0))
        for enrolment, attempt in zip(results.enrolments, attempts, strict=True)
    )
    trials = {kind: len(scores.of_kind(kind)) for kind in KINDS}
    data = {
        "writers": len(chosen),
        "references": len(results.enrolments[0].references),
        **_json(plain),
        "paper": {"eer_percent": PAPER_EER_PERCENT, "features": PAPER_FEATURES},
        "logarithmic": _json(logarithmic),
        "baselines": {
            "draws": searched,
            **_json(baselines),
            "milliseconds": {name: each.milliseconds for name, each in baselines.items()},
        },
        "trials": trials,
        "chosen": {writer: {"features": shares} for writer, shares in chosen.items()},
    }
    tables = [
        Table(
            "The paper's Table 2 beside ours, one threshold for all writers",
            ["Set", *_HEADERS, "Paper: features", "EER %"],
            [
                [name, *each.cells(), PAPER_FEATURES[name], f"{PAPER_EER_PERCENT[name]:.3f}"]
                for name, each in plain.items()
            ],
        ),
        Table(
            "The same on the features' logarithms, which the paper does not try",
            ["Set", *_HEADERS],
            [[name, *each.cells()] for name, each in logarithmic.items()],
        ),
        Table(
            f"Ways to choose as many features as the customised set has (draws: {searched})",
            ["Method", *_HEADERS, "CPU ms a writer"],
            [
                [_BASELINES[name], *each.cells(), f"{each.milliseconds:.1f}"]
                for name, each in baselines.items()
            ],
        ),
    ]
    notes = [
        *notes,
        f"Trials of each set: {', '.join(f'{count} {kind}' for kind, count in trials.items())}. The second "
        "class is the other writers' references, and their other signatures are the random forgeries.",
        "The paper's data is private and ours differs, so compare the order of the sets, not the figures.",
    ]
    return Report(
        title, [table for table in tables if table.rows], data, notes, _pictures(title, results, chosen)
    )


def _json(summaries: dict[str, _Summary]) -> dict[str, Any]:
    eers = {name: each.eers for name, each in summaries.items()}
    return {
        "features": {name: each.size for name, each in summaries.items()},
        "eer_percent": {name: rates["random"].percent for name, rates in eers.items()},
        "skilled_eer_percent": {
            name: rates["skilled"].percent if "skilled" in rates else None for name, rates in eers.items()
        },
        "eer": {name: {kind: rate.to_json() for kind, rate in rates.items()} for name, rates in eers.items()},
    }


def _pictures(title: str, results: Results, chosen: dict[str, dict[str, float]]) -> dict[str, Picture]:
    sets = {name: results.of("plain", name)[1] for name in PAPER_FEATURES}
    curves = {name: results.of("curve", name)[1] for name in ("universal", "customised")}
    kinds = sets["all"].kinds
    return {
        "det": DetCurves(
            title,
            {
                f"{name}, {kind} forgeries": (scores.of_kind("genuine"), scores.of_kind(kind))
                for kind in kinds[1:]
                for name, scores in sets.items()
            },
        ),
        "scores": Histograms(
            f"Customised sets. {title}",
            {kind: np.arcsinh(sets["customised"].of_kind(kind)) for kind in kinds},
            label="Log likelihood ratio per feature (inverse hyperbolic sine)",
        ),
        "features": Choices("Features chosen for each writer", chosen, "share of the draws", NAMES),
        "sizes": Curves(
            title,
            "Features, best first",
            CURVE_SIZES.tolist(),
            {
                f"{name} ranking, {kind} forgeries": [
                    replace(scores, score=column).eer(kind, resamples=0).percent for column in scores.score.T
                ]
                for kind in kinds[1:]
                for name, scores in curves.items()
            },
        ),
    }
