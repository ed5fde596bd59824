"""The experiment of Bae, Cho and Kim (section VI): all features, the universal set and customised sets."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from penward.models import features
from penward.models.errors import DatasetError
from penward.models.evaluation.bae_report import CURVE_SIZES, Attempt, Results, bae_report
from penward.models.evaluation.dataset import Dataset, DatasetWriter
from penward.models.evaluation.draws import FEWER_REFERENCES, Enrolment, Trial, generator, pick, with_enough
from penward.models.evaluation.parallel import map_jobs
from penward.models.evaluation.report import Report
from penward.models.features import NAMES, Gaussian, MaximumLikelihood, Population
from penward.models.features.discriminant import eigenvalue_analysis
from penward.models.features.divergence import divergence, divergence_maximising_transform
from penward.models.features.parametric import Indices
from penward.models.features.sequential import backward_selection, combined_selection, forward_selection
from penward.models.signature import Floats

MAX_OTHER_WRITERS = 63  # as the paper had; with no limit, the work grows as the square of the writers

_SCALES = {"plain": features.extract, "logarithmic": features.log_features}
_PRINCIPAL_AXES = 5  # as in the paper's Table 1


class _Case(NamedTuple):
    """An enrolment, and its second class: the references of each other writer."""

    enrolment: Enrolment
    others: list[tuple[int, ...]]


def evaluate_bae(
    dataset: Dataset,
    *,
    draws: int = 10,
    seed: int = 0,
    references: int = 10,
    baseline_draws: int = 3,
    progress: bool = False,
    workers: int | None = None,
) -> Report:
    """References are drawn from all of a writer's genuine signatures. Nothing is chosen on the rest.

    The baselines run in the first `baseline_draws` only, since their searches cost more than all the rest.
    """
    usable, notes = with_enough(dataset, "bae", references + 1, FEWER_REFERENCES)
    if len(usable.writers) < 2:
        raise DatasetError(
            f"bae needs other writers as its second class, and only {usable.writers[0].name} has more than "
            f"{references} genuine signatures",
            "add a writer",
        )
    tables = {scale: np.array(list(map(measure, dataset.signatures))) for scale, measure in _SCALES.items()}
    drawn = [_cases(usable.writers, draw, seed, references) for draw in range(draws)]
    cases = [case for draw in drawn for case in draw]
    universal = map_jobs(partial(_universal_sets, tables), drawn, workers=workers)
    attempts = map_jobs(
        lambda case: _attempts(case, tables, universal[case.enrolment.draw], baseline_draws),
        cases,
        progress="bae" if progress else None,
        workers=workers,
    )
    title = usable.title("bae", references=references, draws=draws, seed=seed)
    return bae_report(title, Results([case.enrolment for case in cases], attempts), notes)


def _cases(writers: Sequence[DatasetWriter], draw: int, seed: int, count: int) -> list[_Case]:
    streams = [generator(seed, draw, writer) for writer in writers]
    references = [pick(rng, writer.genuine, count) for rng, writer in zip(streams, writers, strict=True)]
    spare = [sorted({*writer.genuine} - {*used}) for writer, used in zip(writers, references, strict=True)]
    as_forgeries = [[Trial(index, "random") for index in indices] for indices in spare]
    cases = []
    for at, writer in enumerate(writers):
        others = pick(streams[at], [*range(at), *range(at + 1, len(writers))], MAX_OTHER_WRITERS)
        trials = (
            *(Trial(index, "genuine") for index in spare[at]),
            *(Trial(index, "skilled") for index in writer.forgeries),
            *(trial for other in others for trial in as_forgeries[other]),
        )
        enrolment = Enrolment(writer.name, draw, references[at], trials)
        cases.append(_Case(enrolment, [references[other] for other in others]))
    return cases


def _universal_sets(tables: dict[str, Floats], cases: list[_Case]) -> dict[str, tuple[Indices, Indices]]:
    """On each scale, the universal set and the whole ranking that it begins."""
    sets = {}
    for scale, table in tables.items():
        writers = [table[list(case.enrolment.references)] for case in cases]
        ranking = features.rank_features(*map(Gaussian.of, writers))
        sets[scale] = features.universal_set(writers, Population.of(writers)), ranking
    return sets


def _attempts(
    case: _Case, tables: dict[str, Floats], universal: dict[str, tuple[Indices, Indices]], baseline_draws: int
) -> dict[tuple[str, str], Attempt]:
    """Every method on one case, under its group in the report and its name."""
    attempts = {}
    for scale, table in tables.items():
        bench = _Bench(case, table)
        chosen, ranking = universal[scale]
        customised = features.customised_set(bench.references, bench.others, bench.population)
        for name, columns in (
            ("all", np.arange(len(NAMES))),
            ("universal", chosen),
            ("customised", customised),
        ):
            attempts[scale, name] = bench.attempt(columns)
        if scale == "plain":
            attempts["curve", "universal"] = bench.curve(ranking)
            attempts["curve", "customised"] = bench.curve(bench.ranking())
            if case.enrolment.draw < baseline_draws:
                for name, choose in bench.baselines(len(customised)).items():
                    started = time.process_time()
                    choice = choose()
                    attempts["baseline", name] = bench.attempt(choice, time.process_time() - started)
    return attempts


class _Bench:
    """One writer's classifier and tests, to try choices of features on."""

    def __init__(self, case: _Case, table: Floats) -> None:
        second_class = [table[list(references)] for references in case.others]
        self.references = table[list(case.enrolment.references)]
        self.others = np.vstack(second_class)
        self.population = Population.of(second_class)
        self._classifier = MaximumLikelihood.fit(self.references, self.population)
        self._tests = table[[trial.signature for trial in case.enrolment.trials]]

    def ranking(self) -> Indices:
        return features.rank_features(Gaussian.of(self.references), self.population.others)

    def attempt(self, choice: Indices | Floats, seconds: float = 0.0) -> Attempt:
        """`choice` lists columns, or is the matrix of a transform, which keeps no feature as it was."""
        columns = choice.astype(np.intp).tolist() if choice.ndim == 1 else []
        matrix = np.eye(len(NAMES))[columns] if columns else choice.astype(np.float64)
        scores = self._classifier.transformed(matrix).score(self._tests @ matrix.T)
        return Attempt(scores, len(matrix), [NAMES[column] for column in columns], seconds)

    def curve(self, ranking: Indices) -> Attempt:
        scores = self._classifier.subset(ranking).scores_by_size(self._tests[:, ranking])
        return Attempt(scores[:, CURVE_SIZES - 1], len(ranking))

    def baselines(self, size: int) -> dict[str, Callable[[], Indices | Floats]]:
        """Each way to come down to `size` dimensions. The searches maximise the divergence."""
        writer, others = self._classifier.writer, self._classifier.others

        def criterion(columns: Indices) -> float:
            return divergence(writer.subset(columns), others.subset(columns))

        return {
            "ranking": lambda: self.ranking()[:size],
            "eigenvalue": lambda: eigenvalue_analysis(self.population.others, _PRINCIPAL_AXES).ranking()[
                :size
            ],
            "forward": partial(forward_selection, criterion, len(NAMES), size),
            "backward": partial(backward_selection, criterion, len(NAMES), size),
            "combined": partial(combined_selection, criterion, len(NAMES), size),
            "transform": partial(divergence_maximising_transform, writer, others, size),
        }
