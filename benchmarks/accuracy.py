"""The figures of docs/accuracy.md. Each writer is scored by the weights of the fold that never saw them."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import msgspec
import numpy as np
from tabulate import tabulate

from benchmarks.alterations import PADS, kept, thinned
from penward.models import EnrolmentError, Signature, TemplateUpdate, UnlikeError, WriterModel, enrol
from penward.models.evaluation.draws import KINDS, Enrolment, FieldProtocol, draw_enrolments
from penward.models.evaluation.field import summarise
from penward.models.evaluation.folds import FOLDS, held_out, load_writers
from penward.models.evaluation.kernel_trials import split
from penward.models.evaluation.parallel import map_jobs
from penward.models.evaluation.plots import write_pictures
from penward.models.evaluation.profile import pad_profile
from penward.models.evaluation.rates import error_rate
from penward.models.evaluation.report import DetCurves, Report
from penward.models.evaluation.sales import SimulatedTill, run_sales, summarise_sales
from penward.models.evaluation.scoring import Refused, Scored, score_enrolment
from penward.models.evaluation.tatarchuk import terminal_error
from penward.models.synthesis.pads import rounded
from penward.models.verdict import LEAST_RATE, LEVELS, MOST_RATE
from penward.models.verifier.template import Template, pack_ink
from penward.models.verifier.weights import UNBOUNDED, Weights

Variants = dict[str, Scored | Refused]

FEW_DRAWS = 3  # for the tables that compare many variants
TASK_2_WRITERS = 40


class Case(NamedTuple):
    enrolment: Enrolment
    weights: Weights
    template: Template

    def model(self, **calibration: Any) -> WriterModel:
        changed = msgspec.structs.replace(self.weights.calibration, **calibration)
        weights = replace(self.weights, calibration=changed) if calibration else self.weights
        return WriterModel(self.template, weights)

    def tried(self, kind: str, signatures: Sequence[Signature]) -> list[Signature]:
        return [signatures[trial.signature] for trial in self.enrolment.trials if trial.kind == kind]


class Study:
    def __init__(self, sources: Sequence[Path], folder: Path, draws: int) -> None:
        self.dataset, self.draws, self.folder = load_writers(sources), draws, folder
        self.padded = list(map(pad_profile, self.dataset.signatures))
        self.folds = [Weights.load(folder / f"{fold}.npz") for fold in range(FOLDS)]
        self._templates: dict[tuple[int, ...], Template | None] = {}

    def each[Result](
        self,
        work: Callable[[Case], Result],
        protocol: FieldProtocol = "later-visit",
        draws: int = FEW_DRAWS,
        count: int = 5,
    ) -> list[Result]:
        """`work` on each enrolment that is not refused. The same references are enrolled only once."""
        drawn = [
            (enrolment, weights)
            for fold, weights in enumerate(self.folds)
            for enrolment in draw_enrolments(
                held_out(self.dataset, fold), protocol, draws=draws, references=count
            )
        ]
        new = [pair for pair in drawn if pair[0].references not in self._templates]
        for (enrolment, _), template in zip(new, map_jobs(lambda pair: self._enrol(*pair), new), strict=True):
            self._templates[enrolment.references] = template
        cases = [
            Case(one, weights, made) for one, weights in drawn if (made := self._templates[one.references])
        ]
        if len(cases) < len(drawn):
            print(f"\nEnrolments refused, and in no rate below: {len(drawn) - len(cases)} of {len(drawn)}")
        return map_jobs(work, cases, progress=protocol)

    def scored(self, case: Case, model: WriterModel, queries: Sequence[Signature] = ()) -> Scored | Refused:
        return score_enrolment(case.enrolment, queries or self.padded, lambda _: model)

    def report(self, protocol: FieldProtocol, draws: int, count: int = 5) -> Report:
        return summarise(
            protocol, self.each(lambda case: self.scored(case, case.model()), protocol, draws, count)
        )

    def _enrol(self, enrolment: Enrolment, weights: Weights) -> Template | None:
        with suppress(EnrolmentError):
            return Template.from_bytes(
                enrol(enrolment.signatures(self.padded)[0], weights=weights).to_bytes()
            )
        return None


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
    headers = ("", "Skilled EER", "Random EER", "Refused", "Skilled accepted", "Random accepted", "Kernels")
    show(title, headers, rows)


def sales(study: Study) -> None:
    visits = study.each(lambda case: run_sales(case.enrolment, study.padded, case.model()), draws=study.draws)
    print("\n" + summarise_sales("sales", visits).text())


def protocols(study: Study) -> None:
    reports = {name: study.report(name, study.draws) for name in ("later-visit", "any-visit", "ageing")}
    rows = [(name, *map(with_interval, each.data["eer"].values())) for name, each in reports.items()]
    show("Equal error rates", ("Protocol", "Skilled", "Random"), rows)
    for name, each in reports.items():
        rows = [(level, *map(with_interval, rates.values())) for level, rates in each.data["levels"].items()]
        show(f"Levels, {name}", ("Level", "Refused", "Skilled accepted", "Random accepted"), rows)
        print(*each.notes, sep="\n")
    curves = {name: each.pictures["det"].curves["skilled forgeries"] for name, each in reports.items()}  # type: ignore[union-attr]
    title = "Skilled forgeries, SVC2004, writers held out, pad profile"
    write_pictures(replace(reports["later-visit"], pictures={"det": DetCurves(title, curves)}), study.folder)


def rates(study: Study) -> None:
    asked = (LEAST_RATE, 0.01, 0.02, 0.03, 0.05, MOST_RATE)

    def errors(case: Case) -> list[list[float]]:
        distance, limit = case.model().scorer.distance, case.weights.calibration.limit
        genuine, skilled = (
            np.array(list(map(distance, case.tried(kind, study.padded)))) for kind in KINDS[:2]
        )
        return [
            [100 * rate, 100 * np.mean(skilled <= limit(rate)), 100 * np.mean(genuine > limit(rate))]
            for rate in asked
        ]

    rows = np.mean(study.each(errors, draws=study.draws), axis=0)
    show("By the false accept rate asked for, later-visit", ("Asked", "Skilled accepted", "Refused"), rows)


def counts(study: Study) -> None:
    rows = []
    for count in (3, 5, 10):
        data = study.report("later-visit", FEW_DRAWS, count).data
        accepted = (data["levels"][level]["skilled_accepted"]["percent"] for level in LEVELS)
        refused = data["levels"]["standard"]["genuine_refused"]["percent"]
        rows.append((count, data["eer_percent"]["skilled"], *accepted, refused))
    show("By number of references", ("References", "Skilled EER", *LEVELS, "Refused at standard"), rows)


def parts(study: Study) -> None:
    full = [rounded(each).replace(azimuth=None, altitude=None) for each in study.dataset.signatures]

    def variants(case: Case) -> Variants:
        def choosing(*names: str) -> WriterModel:
            selection = msgspec.structs.replace(case.template.selection, kernels=dict.fromkeys(names, 1.0))
            return WriterModel(msgspec.structs.replace(case.template, selection=selection), case.weights)

        models = {
            "as shipped": case.model(),
            "no feature stage": case.model(stranger=-UNBOUNDED),
            "the first kernel alone": choosing(next(iter(case.model().kernels))),
            "L1 to L3 for every writer": choosing("L1", "L2", "L3"),
            "the paper's K7 and K8 alone": choosing("K7", "K8"),
        }
        scored = {name: study.scored(case, each) for name, each in models.items()}
        build = partial(enrol, weights=case.weights)
        return scored | {
            "unpruned": score_enrolment(case.enrolment, study.padded, partial(build, prune=False)),
            "with pressure": score_enrolment(case.enrolment, full, build),
        }

    def first_stage(case: Case) -> list[float]:
        """The share of each kind taken for strangers, and the microseconds of scoring with and without."""
        scorers = [case.model().scorer, case.model(stranger=-UNBOUNDED).scorer]
        row = []
        for inks in (case.tried(kind, study.padded) for kind in KINDS):
            row.append(100 * np.mean([len({each.distance(ink) for each in scorers}) > 1 for ink in inks]))
            for scorer in scorers:
                started = time.process_time()
                list(map(scorer.distance, inks))
                row.append(1e6 * (time.process_time() - started) / len(inks))
        return row

    show_variants("What each part adds, later-visit", study.each(variants))
    rows = zip(KINDS, *np.mean(study.each(first_stage), axis=0).reshape(len(KINDS), -1).T, strict=True)
    show("The feature stage", ("", "Told, %", "µs", "µs without"), rows)
    sizes = study.each(
        lambda case: (len(case.model().kernels), len(case.model().features)), draws=study.draws
    )
    kernels, features = np.transpose(sizes)
    print(f"Models with 0, 1, 2... kernels: {np.bincount(kernels)}")
    print(f"Features, least to most by quarters: {np.quantile(features, np.linspace(0, 1, 5))}")


def pads(study: Study) -> None:
    rng = np.random.default_rng(0)
    queries = {
        name: [change(each, rng) for each in study.dataset.signatures] for name, change in PADS.items()
    }
    results = study.each(
        lambda case: {name: study.scored(case, case.model(), each) for name, each in queries.items()}
    )
    show_variants("Enrolled on the plain pad and verified on another, later-visit", results)


def browsers(study: Study) -> None:
    rng = np.random.default_rng(0)
    thin = [thinned(each, rng) for each in study.dataset.signatures]

    def variants(case: Case) -> Variants:
        scored = {
            "pad, pad": study.scored(case, case.model()),
            "pad, browser": study.scored(case, case.model(), thin),
        }
        try:
            model = enrol(case.enrolment.signatures(thin)[0], weights=case.weights)
        except EnrolmentError as error:
            return scored | dict.fromkeys(
                ("browser, pad", "browser, browser"), Refused(case.enrolment, str(error))
            )
        return scored | {
            "browser, pad": study.scored(case, model),
            "browser, browser": study.scored(case, model, thin),
        }

    show_variants(
        "The references' source, then the signature's, later-visit", study.each(variants, draws=study.draws)
    )


def forgeries(study: Study) -> None:
    def variants(case: Case) -> Variants:
        def knowing(known: Sequence[int], untested: Sequence[int]) -> Scored | Refused:
            model = case.model().with_forgeries(pack_ink(study.padded[at]) for at in known)
            trials = tuple(trial for trial in case.enrolment.trials if trial.signature not in untested)
            return study.scored(case._replace(enrolment=replace(case.enrolment, trials=trials)), model)

        genuine, skilled = ([at for at, its in case.enrolment.trials if its == kind] for kind in KINDS[:2])
        # SVC2004 does not say who forged what, but each forger's attempts seem to be numbered together.
        block = sorted(skilled)[5 * (case.enrolment.draw % 4) :][:5]
        return {
            "none": knowing([], skilled[:5]),
            "one": knowing(skilled[:1], skilled[:5]),
            "five": knowing(skilled[:5], skilled[:5]),
            "five numbered together": knowing(block, block),
            "one that was in truth genuine": knowing(genuine[:1], [genuine[0], *skilled[:5]]),
        }

    show_variants("Known forgeries, later-visit", study.each(variants, draws=4))


def returns(study: Study) -> None:
    """A forger comes twenty times, and the customer never does."""

    def accepted(case: Case) -> dict[str, list[bool]]:
        fixed, default, eager = case.model(), SimulatedTill(case.model()), SimulatedTill(case.model())
        ways: dict[str, list[bool]] = {"nothing": [], "clear accepts, as shipped": [], "every accept": []}
        for ink in case.tried("skilled", study.padded):
            outcomes = [fixed.verify(ink).outcome == "accept", default.visit([ink]) is not None]
            outcomes.append(eager.model.verify(ink).outcome == "accept")
            if outcomes[-1]:
                eager.learn(TemplateUpdate(pack_ink(ink), "accepted"))
            for way, outcome in zip(ways.values(), outcomes, strict=True):
                way.append(outcome)
        return ways

    writers, results = zip(
        *study.each(lambda c: (c.enrolment.writer, accepted(c)), draws=study.draws), strict=True
    )
    rows = [
        [way]
        + [
            with_interval(error_rate(np.repeat(writers, 5), np.ravel(visits)).to_json())
            for visits in np.split(np.array([each[way] for each in results]), 4, axis=1)
        ]
        for way in results[0]
    ]
    show("A returning forger's visits that are accepted", ("Learning", "1-5", "6-10", "11-15", "16-20"), rows)


def guards(study: Study) -> None:
    def caught(case: Case) -> list[float]:
        model, (references, _) = case.model(), case.enrolment.signatures(study.padded)
        tried = [case.tried(kind, study.padded) for kind in KINDS]

        def refuses(ink: Signature) -> bool:
            with suppress(UnlikeError):
                return not model.update_from(ink)
            return True

        def names(inks: Sequence[Signature]) -> bool:
            with suppress(EnrolmentError):
                return len(inks) - 1 in enrol(inks, weights=case.weights).outliers
            return True

        cut = ([kept(ink, slice(int(share * len(ink)))) for ink in tried[0]] for share in (0.5, 0.75))
        return [
            *(np.mean([model.verify(ink).outcome == "accept" for ink in inks]) for inks in cut),
            *(np.mean(list(map(refuses, inks))) for inks in tried),
            *(names([*references[:4], last]) for last in (references[4], tried[1][0], tried[2][0])),
        ]

    shares = 100 * np.mean(study.each(caught), axis=0)
    rows = [("refused as too unlike to learn", *shares[2:5]), ("named as an outlier", *shares[5:])]
    show("Guards, later-visit", ("", *KINDS), rows)
    print("Accepted: {:.2f}% of first halves, and {:.2f}% of first three quarters".format(*shares[:2]))


def task2(study: Study) -> None:
    """The kernel paper's trials, as recorded. Task 2 must be the first source."""
    writers = study.dataset.writers[:TASK_2_WRITERS]
    jobs = [
        (enrolment, partial(enrol, weights=study.folds[at % FOLDS]))
        for draw in range(5)
        for at, enrolment in enumerate(split(writers, 0, draw)[1])
    ]
    outcomes = map_jobs(lambda job: score_enrolment(job[0], study.dataset.signatures, job[1]), jobs)
    rate = terminal_error(outcomes)
    print(
        f"\nTask 2, a terminal's model: {rate.percent:.3f}% ({rate.interval}), {rate.errors} of {rate.trials}"
    )
    show_variants("Task 2", [{"five known forgeries": each} for each in outcomes])


SECTIONS = {
    section.__name__: section
    for section in (sales, protocols, rates, counts, parts, pads, browsers, forgeries, returns, guards, task2)
}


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
        SECTIONS[name](study)


if __name__ == "__main__":
    main()
