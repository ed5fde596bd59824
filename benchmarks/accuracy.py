"""The figures of docs/accuracy.md. Each writer is scored by the weights of the fold that never saw them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec
import numpy as np
from tabulate import tabulate

from benchmarks.alterations import PADS, kept, thinned
from penward.models import Signature, UnlikeError, WriterModel, enrol
from penward.models.evaluation.draws import KINDS, Enrolment, FieldProtocol, draw_enrolments
from penward.models.evaluation.field import summarise
from penward.models.evaluation.folds import FOLDS, held_out, load_writers
from penward.models.evaluation.parallel import map_jobs
from penward.models.evaluation.plots import write_pictures
from penward.models.evaluation.profile import pad_profile
from penward.models.evaluation.report import DetCurves, Report
from penward.models.evaluation.scoring import Scored, score_enrolment
from penward.models.features import NAMES
from penward.models.synthesis.pads import rounded
from penward.models.verdict import LEVELS, Level
from penward.models.verifier.template import Template
from penward.models.verifier.weights import Weights

Result = TypeVar("Result")
Variants = dict[str, Scored]


class Study:
    def __init__(self, sources: Sequence[Path], folder: Path, draws: int) -> None:
        self.dataset, self.draws = load_writers(sources), draws
        self.padded = list(map(pad_profile, self.dataset.signatures))
        self.folds = [Weights.load(folder / f"{fold}.npz") for fold in range(FOLDS)]

    def each(
        self,
        work: Callable[[Enrolment, WriterModel, Weights], Result],
        protocol: FieldProtocol,
        count: int = 5,
    ) -> list[Result]:
        def job(enrolment: Enrolment, weights: Weights) -> Result:
            return work(enrolment, enrol(self.references(enrolment), weights=weights), weights)

        jobs = [
            (enrolment, weights)
            for fold, weights in enumerate(self.folds)
            for enrolment in draw_enrolments(
                held_out(self.dataset, fold), protocol, draws=self.draws, references=count
            )
        ]
        return map_jobs(lambda pair: job(*pair), jobs, progress=protocol)

    def references(self, enrolment: Enrolment) -> list[Signature]:
        return [self.padded[index] for index in enrolment.references]

    def scored(self, enrolment: Enrolment, model: WriterModel, queries: Sequence[Signature] = ()) -> Scored:
        outcome = score_enrolment(enrolment, queries or self.padded, lambda _: model)
        assert isinstance(outcome, Scored)
        return outcome

    def report(self, protocol: FieldProtocol, count: int = 5) -> Report:
        return summarise(
            protocol, self.each(lambda each, model, _: self.scored(each, model), protocol, count)
        )


def show(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n\n{tabulate(rows, headers, 'github', floatfmt='.2f')}", flush=True)


def with_interval(rate: Mapping[str, Any]) -> str:
    return "{:.2f} ({:.2f} to {:.2f})".format(rate["percent"], *rate["interval"])


def show_variants(title: str, results: Sequence[Variants]) -> None:
    rows = []
    for name in results[0]:
        data = summarise(name, [each[name] for each in results]).data
        errors = (rate["percent"] for rate in data["levels"]["standard"].values())
        rows.append((name, *data["eer_percent"].values(), *errors, data["mean_kernels"]))
    show(
        title,
        ("", "Skilled EER", "Random EER", "Refused", "Skilled accepted", "Random accepted", "Kernels"),
        rows,
    )


def protocols(study: Study, pictures: Path) -> None:
    reports = {name: study.report(name) for name in ("later-visit", "any-visit", "ageing")}
    rows = [(name, *map(with_interval, each.data["eer"].values())) for name, each in reports.items()]
    show("Equal error rates", ("Protocol", "Skilled", "Random"), rows)
    for name, each in reports.items():
        rows = [(level, *map(with_interval, rates.values())) for level, rates in each.data["levels"].items()]
        show(f"Levels, {name}", ("Level", "Refused", "Skilled accepted", "Random accepted"), rows)
        print(*each.notes, sep="\n")
    chosen = [each["kernels"] for each in reports["later-visit"].data["chosen"].values()]
    favourites = {frozenset(sorted(shares, key=shares.__getitem__)[-3:]) for shares in chosen}
    print(f"Different sets of three favourite kernels among {len(chosen)} writers: {len(favourites)}")
    curves = {name: each.pictures["det"].curves["skilled forgeries"] for name, each in reports.items()}  # type: ignore[union-attr]
    title = "Skilled forgeries, SVC2004, writers held out, pad profile"
    write_pictures(replace(reports["later-visit"], pictures={"det": DetCurves(title, curves)}), pictures)


def counts(study: Study, _: Path) -> None:
    rows = []
    for protocol, count in (*(("later-visit", count) for count in (3, 5, 8, 10)), ("any-visit", 12)):
        data = study.report(protocol, count).data
        accepted = (data["levels"][level]["skilled_accepted"]["percent"] for level in LEVELS)
        refused = data["levels"]["standard"]["genuine_refused"]["percent"]
        rows.append((f"{count}, {protocol}", data["eer_percent"]["skilled"], *accepted, refused))
    show("By number of references", ("References", "Skilled EER", *LEVELS, "Refused at standard"), rows)


def parts(study: Study, _: Path) -> None:
    full = list(map(rounded, study.dataset.signatures))

    def variants(enrolment: Enrolment, model: WriterModel, weights: Weights) -> Variants:
        def choosing(**choices: Any) -> WriterModel:
            recipe = Template.from_bytes(model.to_bytes())
            return WriterModel(msgspec.structs.replace(recipe, allowances={}, **choices), weights)

        def without(part: str) -> WriterModel:
            calibration = msgspec.structs.replace(weights.calibration, **{part: 0.0})
            changed = replace(weights, calibration=calibration)
            return WriterModel(
                msgspec.structs.replace(Template.from_bytes(model.to_bytes()), weights=changed.id), changed
            )

        plain = [kernel.name for kernel in weights.candidates(pruned=False) if not kernel.needs]
        best = sorted(plain, key=lambda name: -weights.scales[name].prior)
        papers = {name: weights.scales[name].prior for name in best if name.startswith("K")}
        models = {
            "as shipped": model,
            "unpruned": enrol(study.references(enrolment), prune=False, weights=weights),
            "the same three kernels for all": choosing(kernels=dict.fromkeys(best[:3], 1.0)),
            "the heaviest kernel alone": choosing(kernels={next(iter(model.kernels)): 1.0}),
            "no learned kernels": choosing(kernels=papers),
            "every feature": choosing(features=list(NAMES)),
            "no features": without("features"),
            "no slowness": without("slowness"),
            "no shape": without("shape"),
        }
        pressed = enrol([full[index] for index in enrolment.references], weights=weights)
        scored = {name: study.scored(enrolment, each) for name, each in models.items()}
        return scored | {"with pressure": study.scored(enrolment, pressed, full)}

    show_variants("What each part adds, later-visit", study.each(variants, "later-visit"))


def pads(study: Study, _: Path) -> None:
    rng, changes = np.random.default_rng(0), PADS | {"signature_pad's defaults": thinned}
    queries = {
        name: [change(each, rng) for each in study.dataset.signatures] for name, change in changes.items()
    }
    results = study.each(
        lambda enrolment, model, _: {
            name: study.scored(enrolment, model, each) for name, each in queries.items()
        },
        "later-visit",
    )
    show_variants("Enrolled on the plain pad and verified on another, later-visit", results)


def learning(study: Study, _: Path) -> None:
    def self_taught(enrolment: Enrolment, model: WriterModel, level: Level) -> Scored:
        scored = study.scored(enrolment, model)
        for turn, trial in enumerate(enrolment.trials):
            verdict = model.verify(study.padded[trial.signature], level)
            scored.scores[turn] = verdict.score
            if verdict.outcome == "accept":
                model = model.updated(study.padded[trial.signature])
        return scored

    def variants(enrolment: Enrolment, model: WriterModel, _: Weights) -> Variants:
        mistaken = next(trial for trial in enrolment.trials if trial.kind == "skilled")
        others = replace(enrolment, trials=tuple(trial for trial in enrolment.trials if trial != mistaken))
        poisoned = model
        with suppress(UnlikeError):
            poisoned = model.updated(study.padded[mistaken.signature])
        return {
            "learning nothing": study.scored(enrolment, model),
            "learning every accept": self_taught(enrolment, model, "standard"),
            "learning strict accepts": self_taught(enrolment, model, "strict"),
            "after confirming one forgery": study.scored(others, poisoned),
        }

    show_variants("Learning without a caller's word, later-visit", study.each(variants, "later-visit"))


def guards(study: Study, _: Path) -> None:
    def caught(enrolment: Enrolment, model: WriterModel, weights: Weights) -> list[float]:
        scores = study.scored(enrolment, model).scores
        kinds = np.array([trial.kind for trial in enrolment.trials])
        unlike = [float(np.mean(scores[kinds == kind] < weights.calibration.unlike)) for kind in KINDS]
        intruders = [next(t.signature for t in enrolment.trials if t.kind == kind) for kind in KINDS[1:]]
        mixed = ([*study.references(enrolment)[:4], study.padded[each]] for each in intruders)
        whole = [study.padded[trial.signature] for trial in enrolment.trials if trial.kind == "genuine"]
        passed = (
            np.mean(
                [
                    model.verify(kept(each, slice(int(share * len(each))))).outcome == "accept"
                    for each in whole
                ]
            )
            for share in (0.5, 0.75)
        )
        return [
            *passed,
            *unlike,
            bool(model.outliers),
            *(4 in enrol(each, weights=weights).outliers for each in mixed),
        ]

    shares = 100 * np.mean(study.each(caught, "later-visit"), axis=0)
    rows = [("refused as too unlike to learn", *shares[2:5]), ("named as an outlier", *shares[5:])]
    show("Guards, later-visit", ("", *KINDS), rows)
    print("Accepted: {:.2f}% of first halves, and {:.2f}% of first three quarters".format(*shares[:2]))


SECTIONS = {section.__name__: section for section in (protocols, counts, parts, pads, learning, guards)}


@click.command()
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--folds", "folder", required=True, type=click.Path(exists=True, path_type=Path), help="From make train."
)
@click.option("--draws", default=10)
@click.option("--only", multiple=True, type=click.Choice(list(SECTIONS)))
def main(sources: tuple[Path, ...], folder: Path, draws: int, only: tuple[str, ...]) -> None:
    study = Study(sources, folder, draws)
    for name in only or SECTIONS:
        SECTIONS[name](study, folder)


if __name__ == "__main__":
    main()
