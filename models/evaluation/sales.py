"""The shop's view: visits by a forger and by the customer in turn, while the model learns from both."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from penward.models.errors import DatasetError, EnrolmentError, UnlikeError
from penward.models.evaluation.dataset import Dataset
from penward.models.evaluation.draws import FEWER_REFERENCES, Enrolment, draw_enrolments, with_enough
from penward.models.evaluation.parallel import map_jobs
from penward.models.evaluation.rates import error_rate
from penward.models.evaluation.report import Report, Table
from penward.models.evaluation.scoring import Refused, refusal_notes
from penward.models.signature import Signature
from penward.models.verdict import TemplateUpdate, worth_keeping
from penward.models.verifier.enrolment import enrol
from penward.models.verifier.model import WriterModel

FORGERS_TRIES, CUSTOMERS_TRIES = 4, 2

_FIGURES = {"referred": "Referred to staff", "forger_in": "Forger in", "signed_again": "Signed again"}


class SimulatedTill:
    """One writer at a terminal with default settings. It holds state; every rule is the model's."""

    def __init__(self, enrolled: WriterModel) -> None:
        self.model = enrolled
        self._updates: list[TemplateUpdate] = []

    def visit(self, tries: Sequence[Signature]) -> int | None:
        """The index of the try that was accepted, if one was."""
        earlier: list[float] = []
        for index, signature in enumerate(tries):
            verdict = self.model.verify(signature, earlier=earlier)
            if verdict.outcome == "accept":
                if verdict.update:
                    self.learn(verdict.update)
                return index
            if verdict.outcome == "reject":
                earlier.append(verdict.alone)
        return None

    def learn(self, update: TemplateUpdate) -> None:
        self._updates = worth_keeping([*self._updates, update])
        self.model = self.model.with_updates(self._updates)


class Visits(NamedTuple):
    """One writer in one draw: for each figure, whether it befell each visit."""

    writer: str
    referred: list[bool]
    forger_in: list[bool]
    signed_again: list[bool]


def run_sales(enrolment: Enrolment, signatures: Sequence[Signature], model: WriterModel) -> Visits:
    """Signatures are taken in the order signed, so a forger's tries are mostly one person's."""
    genuine, forged = (
        [signatures[at] for at in sorted(trial.signature for trial in enrolment.trials if trial.kind == kind)]
        for kind in ("genuine", "skilled")
    )
    till, visits = SimulatedTill(model), Visits(enrolment.writer, [], [], [])
    for turn, start in enumerate(range(0, len(genuine), CUSTOMERS_TRIES)):
        if tries := forged[FORGERS_TRIES * turn :][:FORGERS_TRIES]:
            visits.forger_in.append(till.visit(tries) is not None)
        tries = genuine[start:][:CUSTOMERS_TRIES]
        accepted = till.visit(tries)
        visits.signed_again.append(accepted != 0)
        visits.referred.append(accepted is None)
        if accepted is None:
            with suppress(UnlikeError):
                till.learn(till.model.update_from(tries[-1]))
    return visits


def evaluate_sales(
    dataset: Dataset,
    *,
    draws: int = 10,
    seed: int = 0,
    references: int = 5,
    forgeries: int = 0,
    progress: bool = False,
    workers: int | None = None,
) -> Report:
    usable, notes = with_enough(dataset, "sales", references + 1, FEWER_REFERENCES)
    enrolments = draw_enrolments(
        dataset, "later-visit", draws=draws, seed=seed, references=references, forgeries=forgeries
    )
    if not any(trial.kind == "skilled" for each in enrolments for trial in each.trials):
        problem = f"sales needs skilled forgeries to test, and {dataset.name} has none"
        raise DatasetError(problem, f"add {usable.writers[0].name}/forgeries/")

    def run(enrolment: Enrolment) -> Visits | Refused:
        genuine, known = enrolment.signatures(dataset.signatures)
        try:
            return run_sales(enrolment, dataset.signatures, enrol(genuine, forgeries=known))
        except EnrolmentError as error:
            return Refused(enrolment, str(error))

    outcomes = map_jobs(run, enrolments, progress="sales" if progress else None, workers=workers)
    report = summarise_sales(usable.title("sales", references=references, draws=draws, seed=seed), outcomes)
    return replace(report, data={"references": references, **report.data}, notes=[*notes, *report.notes])


def summarise_sales(title: str, outcomes: Sequence[Visits | Refused]) -> Report:
    """The report on visits already made, which may come from several folds."""
    made = [each for each in outcomes if isinstance(each, Visits)]
    refused = [each for each in outcomes if isinstance(each, Refused)]
    notes = refusal_notes(refused, len(outcomes))
    rates = {
        name: error_rate(*zip(*visits, strict=True))
        for name in _FIGURES
        if (visits := [(each.writer, befell) for each in made for befell in getattr(each, name)])
    }
    rows = [
        [_FIGURES[name], f"{rate.percent:.2f}", rate.interval, f"{rate.errors} of {rate.trials}"]
        for name, rate in rates.items()
    ]
    data = {
        "writers": len({each.writer for each in made}),
        "sales_percent": {name: rate.percent for name, rate in rates.items()},
        "sales": {name: rate.to_json() for name, rate in rates.items()},
        "enrolments": len(outcomes),
        "enrolments_refused": [each.to_json() for each in refused],
    }
    return Report(
        title, [Table("Visits, at the default level", ["", "%", "95% interval", "Count"], rows)], data, notes
    )
