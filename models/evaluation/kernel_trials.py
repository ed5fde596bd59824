"""One draw of Tatarchuk and others' experiment (section 4.4): train every writer in each way, then test.

All writers train on the same objects, five genuine signatures and five forgeries of each, and differ only in
their labels. Whatever is fitted here is fitted on those objects.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from penward.models.evaluation.dataset import DatasetWriter
from penward.models.evaluation.distances import Distances, pairs
from penward.models.evaluation.draws import Enrolment, Trial, generator, pick
from penward.models.evaluation.parallel import map_jobs
from penward.models.fusion import (
    DEFAULT_COST,
    SELECTIVITIES,
    Grams,
    Machine,
    classical_svm,
    cross_validate,
    plain_fusion,
    radial,
    selective_fusion,
)
from penward.models.signature import Flags, Floats

TRAINING = 5  # genuine signatures of each writer, and as many forgeries
SHARPNESS = 0.35  # gamma, times the mean squared distance between one writer's genuine signatures

PLAIN, SELECTIVE, UNINFORMED, SPARSEST = "plain", "selective", "uninformed", "sparsest"

_PRIOR_POWER = 3  # half the cross-validated loss gives a kernel eight times the prior
_SLOPE_RIDGE = 0.005  # keeps the logistic fit finite where cross-validation makes no error


Machines = dict[str, Machine]  # one writer's, by the way of training


class _Calibration(NamedTuple):
    threshold: float
    loss: float


@dataclass(frozen=True)
class Tested:
    """One writer in one draw. The dictionaries are keyed by the way of training."""

    enrolment: Enrolment
    machines: Machines
    decisions: dict[str, Floats]  # equation 9, for each trial
    thresholds: dict[str, float]


def split(writers: Sequence[DatasetWriter], seed: int, draw: int) -> tuple[list[int], list[Enrolment]]:
    """The training objects, writer by writer with the genuine first, and each writer's trials."""
    streams = [generator(seed, draw, writer) for writer in writers]
    training = [
        index
        for writer, rng in zip(writers, streams, strict=True)
        for pool in (writer.genuine, writer.forgeries)
        for index in pick(rng, pool, TRAINING)
    ]
    spare = [np.setdiff1d(writer.genuine, training).tolist() for writer in writers]
    enrolments = []
    for writer, rng, own in zip(writers, streams, spare, strict=True):
        trials = (
            *(Trial(index, "genuine") for index in own),
            *(Trial(index, "skilled") for index in writer.forgeries if index not in training),
            *(Trial(int(rng.choice(others)), "random") for others in spare if others is not own),
        )
        references = tuple(index for index in writer.genuine if index not in own)
        known = tuple(index for index in writer.forgeries if index in training)
        enrolments.append(Enrolment(writer.name, draw, references, trials, forgeries=known))
    return training, enrolments


def run_draw(
    distances: Distances,
    training: list[int],
    enrolments: Sequence[Enrolment],
    *,
    label: str | None = None,
    workers: int | None = None,
) -> list[Tested]:
    """Train and test on one result of `split`. `label` names the progress bars, and None hides them."""
    names = [kernel.name for kernel in distances.kernels]
    kernels = range(len(names))
    objects = np.array(training)
    labels = np.array([np.isin(objects, enrolment.references) for enrolment in enrolments])

    among = pairs(objects, objects)
    distances.measure([among] * len(names), progress=label and f"{label}: measuring", workers=workers)
    between = np.array([distances.of(kernel, among) for kernel in kernels])
    gamma = _gamma(between, labels)
    trained, thresholds = _train(Grams.of(radial(between, gamma)), labels, names, label, workers)

    tests = [pairs(objects, [trial.signature for trial in enrolment.trials]) for enrolment in enrolments]
    read = [_read_by(machines, between.shape[:2]) for machines in trained]
    wanted = [
        np.concatenate([test[rows[kernel]].ravel() for test, rows in zip(tests, read, strict=True)])
        for kernel in kernels
    ]
    distances.measure(wanted, progress=label and f"{label}: testing", workers=workers)
    tested = []
    for enrolment, machines, test, rows in zip(enrolments, trained, tests, read, strict=True):
        values = np.full((len(names), *test.shape), np.nan)
        for kernel in kernels:
            values[kernel, rows[kernel]] = radial(distances.of(kernel, test[rows[kernel]]), gamma[kernel])
        decisions = {way: machine.decide(values) for way, machine in machines.items()}
        tested.append(Tested(enrolment, machines, decisions, thresholds))
    return tested


def _gamma(between: Floats, labels: Flags) -> Floats:
    """Makes a writer as like themselves in every kernel, or the noisiest would have the widest margin."""
    same_writer = (labels.T @ labels) & ~np.eye(labels.shape[1], dtype=bool)
    spread = np.square(between[:, same_writer]).mean(axis=1)
    gamma: Floats = SHARPNESS / np.where(spread > 0, spread, 1)
    return gamma


def _train(
    grams: Grams, labels: Flags, names: Sequence[str], label: str | None, workers: int | None
) -> tuple[list[Machines], dict[str, float]]:
    """Each writer's machines, and each way's threshold. How the kernels do alone gives their prior."""

    def for_each_writer(learn: Callable[[Flags], Machines], stage: str) -> list[Machines]:
        return map_jobs(learn, list(labels), progress=label and f"{label}: {stage}", workers=workers)

    alone = for_each_writer(partial(_single_kernels, grams, names), "single kernels")
    prior = [_calibration(alone, name, labels).loss ** -_PRIOR_POWER for name in names]
    fused = for_each_writer(partial(_fusions, grams, prior), "fusing")
    trained = [first | second for first, second in zip(alone, fused, strict=True)]
    return trained, {way: _calibration(trained, way, labels).threshold for way in trained[0]}


def _single_kernels(grams: Grams, names: Sequence[str], labels: Flags) -> Machines:
    return {
        name: replace(
            classical_svm(grams, labels, kernel),
            held_out=cross_validate(grams.only([kernel]), labels, [0])[0],
        )
        for kernel, name in enumerate(names)
    }


def _fusions(grams: Grams, prior: Sequence[float], labels: Flags) -> Machines:
    # A selectivity of 0 is the SVM on the sum of the kernels, which at this cost equals that on their mean.
    (plain,) = cross_validate(grams, labels, [0], DEFAULT_COST / len(grams))
    informed = grams.favouring(prior)
    return {
        PLAIN: replace(plain_fusion(grams, labels), held_out=plain),
        SELECTIVE: selective_fusion(informed, labels).pruned(),
        UNINFORMED: selective_fusion(grams, labels).pruned(),
        SPARSEST: selective_fusion(informed, labels, SELECTIVITIES[-1:]).pruned(),
    }


def _calibration(trained: Sequence[Machines], way: str, labels: Flags) -> _Calibration:
    """A logistic fit to all writers' held-out genuine signatures and skilled forgeries.

    Five positives against hundreds leave the hyperplane too near the writer. The shift falls as one over the
    number of positives, and a fold has one fewer than the machine that is tested.
    """
    held_out = np.array([machines[way].held_out for machines in trained])
    genuine, skilled = held_out[labels], held_out[np.roll(labels, TRAINING, axis=1)]

    def loss(line: Floats) -> float:
        slope, threshold = line
        margins = slope * np.concatenate([genuine - threshold, threshold - skilled])
        return float(np.logaddexp(0, -margins).sum() + _SLOPE_RIDGE * slope**2)

    fit = minimize(loss, [10, 0], bounds=[(1, None), (-1, 1)])
    return _Calibration(float(fit.x[1] * (TRAINING - 1) / TRAINING), float(fit.fun))


def _read_by(machines: Machines, shape: tuple[int, ...]) -> Flags:
    """For each kernel, the training objects that some machine compares a new signature with."""
    read = np.zeros(shape, dtype=bool)
    for machine in machines.values():
        read[np.ix_(machine.kernels, machine.support)] = True
    return read
