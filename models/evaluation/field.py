"""The protocols of a terminal in the field: a few genuine references, and one signature to each decision."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from penward.models.errors import DatasetError
from penward.models.evaluation.dataset import Dataset
from penward.models.evaluation.draws import (
    FEWER_REFERENCES,
    KINDS,
    FieldProtocol,
    Kind,
    draw_enrolments,
    with_enough,
)
from penward.models.evaluation.parallel import map_jobs
from penward.models.evaluation.rates import UNSCORED, Rate, Scores
from penward.models.evaluation.report import (
    Choices,
    DetCurves,
    Histograms,
    Picture,
    Report,
    Table,
    mean_shares,
)
from penward.models.evaluation.scoring import Enrol, Refused, Scored, refusal_notes, score_enrolment
from penward.models.verdict import LEVELS, Level

_ERRORS: dict[Kind, str] = {
    "genuine": "genuine_refused",
    "skilled": "skilled_accepted",
    "random": "random_accepted",
}


def evaluate_field(
    dataset: Dataset,
    protocol: FieldProtocol,
    enrol: Enrol,
    *,
    draws: int = 10,
    seed: int = 0,
    references: int = 5,
    forgeries: int = 0,
    progress: bool = False,
    workers: int | None = None,
) -> Report:
    """Run later-visit, any-visit or ageing on the signatures as they are given."""
    usable, notes = with_enough(dataset, protocol, references + 1, FEWER_REFERENCES)
    enrolments = draw_enrolments(
        dataset, protocol, draws=draws, seed=seed, references=references, forgeries=forgeries
    )
    if all(trial.kind == "genuine" for enrolment in enrolments for trial in enrolment.trials):
        raise DatasetError(
            f"{protocol} needs forgeries to test, and {dataset.name} has none",
            f"add {usable.writers[0].name}/forgeries/, or a second writer",
        )
    outcomes = map_jobs(
        lambda enrolment: score_enrolment(enrolment, dataset.signatures, enrol),
        enrolments,
        progress=protocol if progress else None,
        workers=workers,
    )
    report = summarise(usable.title(protocol, references=references, draws=draws, seed=seed), outcomes)
    return replace(report, data={"references": references, **report.data}, notes=[*notes, *report.notes])


def summarise(title: str, outcomes: Sequence[Scored | Refused]) -> Report:
    """The report on enrolments already scored, which may come from several folds."""
    scored = [outcome for outcome in outcomes if isinstance(outcome, Scored)]
    refused = [outcome for outcome in outcomes if isinstance(outcome, Refused)]
    refusals = refusal_notes(refused, len(outcomes))
    scores = Scores.of([each.enrolment for each in scored], [each.scores for each in scored])
    kinds = scores.kinds
    eers = {kind: scores.eer(kind) for kind in kinds[1:]}
    levels = {level: _errors_at(level, scored, scores, kinds) for level in LEVELS}
    kernels = mean_shares((each.enrolment.writer, _normalised(each.kernels)) for each in scored)
    features = mean_shares((each.enrolment.writer, dict.fromkeys(each.features, 1.0)) for each in scored)
    data: dict[str, Any] = {
        "writers": len({outcome.enrolment.writer for outcome in outcomes}),
        "eer_percent": {kind: eers[kind].percent if kind in eers else None for kind in KINDS[1:]},
        "eer": {kind: rate.to_json() for kind, rate in eers.items()},
        "levels": {
            level: {_ERRORS[kind]: rate.to_json() for kind, rate in rates.items()}
            for level, rates in levels.items()
        },
        "trials": {kind: len(scores.of_kind(kind)) for kind in KINDS},
        "retries": {kind: int((scores.of_kind(kind) == UNSCORED).sum()) for kind in KINDS},
        "enrolments": len(outcomes),
        "enrolments_refused": [each.to_json() for each in refused],
        "confirmations_refused": sum(each.confirmations_refused for each in scored),
        "mean_kernels": float(np.mean([len(each.kernels) for each in scored])),
        "mean_features": float(np.mean([len(each.features) for each in scored])),
        "chosen": {writer: {"kernels": kernels[writer], "features": features[writer]} for writer in kernels},
    }
    genuine = scores.of_kind("genuine")
    pictures: dict[str, Picture] = {
        "det": DetCurves(title, {f"{kind} forgeries": (genuine, scores.of_kind(kind)) for kind in eers}),
        "scores": Histograms(
            title,
            {kind: scores.of_kind(kind) for kind in kinds},
            {level: float(np.mean([each.thresholds[level] for each in scored])) for level in LEVELS},
        ),
        "kernels": Choices("Kernels chosen for each writer", kernels, "mean share of the weight"),
        "features": Choices("Features chosen for each writer", features, "share of the draws"),
    }
    tables = [_eer_table(eers, data["trials"]), _level_table(levels)]
    return Report(title, tables, data, _notes(data, scored[0].enrolment.confirms, refusals), pictures)


def _errors_at(level: Level, scored: list[Scored], scores: Scores, kinds: list[Kind]) -> dict[Kind, Rate]:
    accepted = np.concatenate([each.scores >= each.thresholds[level] for each in scored])
    return {kind: scores.share(~accepted if kind == "genuine" else accepted, kind) for kind in kinds}


def _normalised(weights: dict[str, float]) -> dict[str, float]:
    return {name: weight / (sum(weights.values()) or 1) for name, weight in weights.items()}


def _eer_table(eers: dict[Kind, Rate], trials: dict[Kind, int]) -> Table:
    rows = [
        [kind, f"{eers[kind].percent:.2f}", eers[kind].interval, trials["genuine"], trials[kind]]
        if kind in eers
        else [kind, "none to test", "", trials["genuine"], 0]
        for kind in KINDS[1:]
    ]
    headers = ["Forgeries", "EER %", "95% interval", "Genuine trials", "Forged trials"]
    return Table("Equal error rate, one threshold for all writers", headers, rows)


def _level_table(levels: dict[Level, dict[Kind, Rate]]) -> Table:
    rows = [
        [
            f"{level}: {_ERRORS[kind].replace('_', ' ')}",
            f"{rate.percent:.2f}",
            rate.interval,
            f"{rate.errors} of {rate.trials}",
        ]
        for level, rates in levels.items()
        for kind, rate in rates.items()
    ]
    return Table("Errors at each level", ["Level", "%", "95% interval", "Count"], rows)


def _notes(data: dict[str, Any], confirms: bool, refusals: list[str]) -> list[str]:
    retries = data["retries"]
    notes = [
        f"Retries, counted as rejections: {retries['genuine']} genuine, "
        f"{retries['skilled'] + retries['random']} forged. "
        f"The mean model holds {data['mean_kernels']:.1f} kernels and {data['mean_features']:.1f} features.",
        *refusals,
    ]
    if confirms:
        notes.append(f"Confirmations refused as too unlike the writer: {data['confirmations_refused']}.")
    return notes
