"""The experiment of Tatarchuk and others, with its Table 2 beside the paper's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from penward.models.errors import DatasetError
from penward.models.evaluation.dataset import Dataset, DatasetWriter
from penward.models.evaluation.distances import Distances
from penward.models.evaluation.draws import KINDS
from penward.models.evaluation.kernel_trials import (
    PLAIN,
    SELECTIVE,
    SPARSEST,
    TRAINING,
    UNINFORMED,
    Tested,
    run_draw,
    split,
)
from penward.models.evaluation.parallel import map_jobs
from penward.models.evaluation.rates import UNSCORED, Rate, Scores, error_rate
from penward.models.evaluation.report import (
    Choices,
    DetCurves,
    Histograms,
    Picture,
    Report,
    Table,
    mean_shares,
)
from penward.models.evaluation.scoring import Enrol, Refused, Scored, score_enrolment
from penward.models.fusion import SELECTIVITIES
from penward.models.kernels import KERNELS
from penward.models.signature import OPTIONAL_CHANNELS, Flags, Floats

# Training takes the cube of the writers, so a larger set is run in groups of about the paper's size.
MAX_GROUP = 60
TERMINAL = "terminal"

# The paper's Table 2: the error in percent, and for how many of its 40 writers the kernel was relevant.
PAPER: dict[str, tuple[float, int | None]] = {
    "K1": (0.507, 5),
    "K2": (0.870, 10),
    "K3": (5.543, 0),
    "K4": (7.500, 0),
    "K5": (2.750, 0),
    "K6": (2.500, 4),
    "K7": (0.870, 2),
    "K8": (1.304, 1),
    "K9": (0.326, 4),
    "K10": (0.725, 2),
    "K11": (0.435, 1),
    "K12": (1.015, 0),
    "K13": (19.239, 0),
    "K14": (2.464, 0),
    "K15": (3.515, 0),
    "K16": (1.594, 11),
    PLAIN: (0.471, None),
    SELECTIVE: (0.254, None),
}
_FUSIONS = {
    PLAIN: "Plain fusion",
    SELECTIVE: "Selective fusion",
    UNINFORMED: "Selective, all kernels of equal prior",
    SPARSEST: f"Selective, μ fixed at {SELECTIVITIES[-1]:g}",
}
_LEGEND = (
    "Each way has one threshold for all writers, cross-validated on the training signatures; 'At zero' is "
    "the error with the bare hyperplane instead. Selective fusion starts from each kernel's cross-validated "
    "prior over all writers, where the paper starts all equal. Intervals come from resampling writers. "
    "Numbers of writers are means over the draws. The paper's figures are for one draw of SVC2004 Task 2."
)


def evaluate_tatarchuk(
    dataset: Dataset,
    *,
    enrol: Enrol | None = None,
    draws: int = 5,
    seed: int = 0,
    progress: bool = False,
    workers: int | None = None,
) -> Report:
    """Each kernel alone, plain fusion and selective fusion, on the channels that all the signatures have.

    With `enrol`, the model that it makes of the same genuine signatures and forgeries takes the same trials.
    """
    writers, notes = _with_enough(dataset)
    signatures = [dataset.signatures[index] for writer in writers for index in _all_of(writer)]
    lacking = dict.fromkeys(
        name for name in OPTIONAL_CHANNELS if any(name not in s.channels for s in signatures)
    )
    kernels = [kernel for kernel in KERNELS.values() if lacking.keys().isdisjoint(kernel.needs)]
    names = [kernel.name for kernel in kernels]
    if lacking:
        left_out = ", ".join(name for name in KERNELS if name not in names)
        notes.append(f"Kernels left out, as not every signature has {', '.join(lacking)}: {left_out}.")

    tested: list[Tested] = []
    groups = ceil(len(writers) / MAX_GROUP)
    if groups > 1:
        notes.append(
            f"The writers ran in {groups} groups, each with its own random forgeries and thresholds."
        )
    for group in (writers[start::groups] for start in range(groups)):
        own = {i: dataset.signatures[i].replace(**lacking) for writer in group for i in _all_of(writer)}
        distances = Distances(own, kernels)
        for draw in range(draws):
            label = f"draw {draw + 1} of {draws}" if progress else None
            tested += run_draw(distances, *split(group, seed, draw), label=label, workers=workers)
    title = dataset.only(writers).title("tatarchuk", draws=draws, seed=seed)
    report = _report(title, tested, names, draws, [_LEGEND, *notes])
    if not enrol:
        return report
    outcomes = map_jobs(
        lambda each: score_enrolment(each.enrolment, dataset.signatures, enrol),
        tested,
        progress="a terminal's model" if progress else None,
        workers=workers,
    )
    rate = terminal_error(outcomes)
    row = ["Pruned, at the default level", f"{rate.percent:.3f}", rate.interval, rate.errors]
    table = Table("The model that a terminal would store", ["", "Ours, %", "95% interval", "Errors"], [row])
    report.data["error_percent"][TERMINAL], report.data["rates"][TERMINAL] = rate.percent, rate.to_json()
    return replace(report, tables=[*report.tables, table])


def terminal_error(outcomes: Sequence[Scored | Refused]) -> Rate:
    """At the default level. Where the enrolment was refused, every genuine trial is an error."""
    margins = (
        each.scores - each.thresholds["standard"]
        if isinstance(each, Scored)
        else np.full(len(each.enrolment.trials), UNSCORED)
        for each in outcomes
    )
    return _error(Scores.of([each.enrolment for each in outcomes], margins))


def _all_of(writer: DatasetWriter) -> tuple[int, ...]:
    return writer.genuine + writer.forgeries


def _with_enough(dataset: Dataset) -> tuple[list[DatasetWriter], list[str]]:
    need = f"{TRAINING + 1} genuine signatures and {TRAINING + 1} forgeries"
    writers = [w for w in dataset.writers if min(len(w.genuine), len(w.forgeries)) > TRAINING]
    if len(writers) < 2:
        raise DatasetError(
            f"tatarchuk needs two writers with {need} each, and {dataset.name} has {len(writers)}",
            "add signatures to <writer>/genuine/ and <writer>/forgeries/, or use --protocol any-visit",
        )
    for writer in writers:
        if not all(dataset.signatures[index].contact.any() for index in _all_of(writer)):
            raise DatasetError(f"a signature of {writer.name} has no ink", "remove it")
    short = len(dataset.writers) - len(writers)
    return writers, [f"Writers left out for having fewer than {need}: {short}."] if short else []


def _report(title: str, tested: Sequence[Tested], names: list[str], draws: int, notes: list[str]) -> Report:
    enrolments = [each.enrolment for each in tested]
    ways = list(tested[0].machines)
    bare = {way: Scores.of(enrolments, (each.decisions[way] for each in tested)) for way in ways}
    scores = {
        way: Scores.of(enrolments, (each.decisions[way] - each.thresholds[way] for each in tested))
        for way in ways
    }
    errors = {way: _error(scores[way]) for way in ways}
    weights = [_weights(each, names) for each in tested]
    heaviest = Counter(max(own, key=own.__getitem__) for own in weights)
    kept = Counter(name for own in weights for name in own)
    selectivities = Counter(each.machines[SELECTIVE].selectivity for each in tested)
    selective = scores[SELECTIVE]
    wrong = _wrong(selective)
    data: dict[str, Any] = {
        "trials": len(wrong) // draws,
        "error_percent": {way: errors[way].percent for way in ways if way in PAPER},
        "paper_error_percent": {way: percent for way, (percent, _) in PAPER.items()},
        "error_at_zero_percent": {way: 100 * float(_wrong(bare[way]).mean()) for way in ways},
        "rates": {way: errors[way].to_json() for way in ways},
        "selective_errors_by_draw": np.bincount(selective.draw[wrong], minlength=draws).tolist(),
        "selective_errors_by_kind": {kind: int(wrong[selective.kind == kind].sum()) for kind in KINDS},
        "heaviest_for_writers": {name: heaviest[name] / draws for name in names},
        "kept_for_writers": {name: kept[name] / draws for name in names},
        "selectivity_for_writers": {f"{mu:g}": selectivities[mu] / draws for mu in SELECTIVITIES},
        "writers_with_one_kernel": sum(len(own) == 1 for own in weights) / draws,
    }
    shares = mean_shares(zip((enrolment.writer for enrolment in enrolments), weights, strict=True))
    tables = [_errors_table(errors, data), _choices_table(data)]
    return Report(title, tables, data, [_summary(data), *notes], _pictures(scores, shares, names))


def _wrong(scores: Scores) -> Flags:
    wrong: Flags = (scores.score >= 0) != (scores.kind == "genuine")
    return wrong


def _error(scores: Scores) -> Rate:
    return error_rate(scores.writer, _wrong(scores))


def _weights(tested: Tested, names: list[str]) -> dict[str, float]:
    """The kernels that selective fusion kept, each with its weight as a share of the heaviest."""
    machine = tested.machines[SELECTIVE]
    shares = machine.weights / machine.weights.max()
    return {names[kernel]: float(share) for kernel, share in zip(machine.kernels, shares, strict=True)}


def _errors_table(errors: dict[str, Rate], data: dict[str, Any]) -> Table:
    rows = [
        [
            _FUSIONS.get(way) or f"{way:<3} {KERNELS[way].subject}",
            f"{PAPER[way][0]:.3f}" if way in PAPER else "",
            f"{rate.percent:.3f}",
            rate.interval,
            rate.errors,
            f"{data['error_at_zero_percent'][way]:.3f}",
        ]
        for way, rate in errors.items()
    ]
    title = f"Table 2: errors in {errors[SELECTIVE].trials} trials, {data['trials']} a draw"
    return Table(title, ["Trained on", "Paper, %", "Ours, %", "95% interval", "Errors", "At zero, %"], rows)


def _choices_table(data: dict[str, Any]) -> Table:
    rows = [
        [name, PAPER[name][1], f"{writers:.1f}", f"{data['kept_for_writers'][name]:.1f}"]
        for name, writers in data["heaviest_for_writers"].items()
    ]
    headers = ["Kernel", "Paper: the only one", "Ours: the heaviest", "Ours: kept"]
    return Table("Table 2: writers for whom selective fusion chose each kernel", headers, rows)


def _summary(data: dict[str, Any]) -> str:
    by_draw = ", ".join(map(str, data["selective_errors_by_draw"]))
    by_kind = ", ".join(f"{kind} {count}" for kind, count in data["selective_errors_by_kind"].items())
    by_mu = ", ".join(f"μ = {mu}: {writers:.1f}" for mu, writers in data["selectivity_for_writers"].items())
    return (
        f"Errors of selective fusion by draw: {by_draw}; by kind: {by_kind}. Writers at {by_mu}. "
        f"Writers left with one kernel: {data['writers_with_one_kernel']:.1f} (in the paper, all)."
    )


def _pictures(
    scores: dict[str, Scores], shares: dict[str, dict[str, float]], names: list[str]
) -> dict[str, Picture]:
    curves = {
        label: (scores[way].of_kind("genuine"), scores[way].of_kind("skilled"))
        for way, label in _FUSIONS.items()
    }
    by_kind: dict[str, Floats] = {kind: scores[SELECTIVE].of_kind(kind) for kind in KINDS}
    return {
        "det": DetCurves("Kernel fusion against skilled forgeries", curves),
        "scores": Histograms(
            "Selective fusion", by_kind, {"threshold": 0}, "Decision value, less the threshold"
        ),
        "kernels": Choices(
            "Kernels that selective fusion chose for each writer",
            shares,
            "Weight as a share of the heaviest, mean over draws",
            names,
        ),
    }
