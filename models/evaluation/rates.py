"""Error rates at one threshold for all writers, with intervals from resampling writers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from penward.models.evaluation.draws import KINDS, Enrolment, Kind
from penward.models.signature import Flags, Floats

RESAMPLES = 1000
UNSCORED = -np.inf  # a retry: refused at every threshold


@dataclass(frozen=True)
class Rate:
    """A percentage with its 95% interval. One writer gives no interval. `errors` is None for an EER."""

    percent: float
    low: float | None
    high: float | None
    trials: int
    errors: int | None = None

    @property
    def interval(self) -> str:
        return "" if self.low is None else f"{self.low:.2f} to {self.high:.2f}"

    def to_json(self) -> dict[str, Any]:
        interval = None if self.low is None else [self.low, self.high]
        counts = {} if self.errors is None else {"errors": self.errors}
        return {"percent": self.percent, "interval": interval, "trials": self.trials, **counts}


@dataclass(frozen=True)
class Scores:
    """One row for each trial. A higher score is more like the writer."""

    writer: NDArray[np.str_]
    draw: NDArray[np.int64]
    kind: NDArray[np.str_]
    score: Floats

    @classmethod
    def of(cls, enrolments: Sequence[Enrolment], scores: Iterable[ArrayLike]) -> Scores:
        """From each enrolment's scores, in the order of its trials."""
        counts = [len(enrolment.trials) for enrolment in enrolments]
        return cls(
            np.repeat([enrolment.writer for enrolment in enrolments], counts),
            np.repeat([enrolment.draw for enrolment in enrolments], counts),
            np.array([trial.kind for enrolment in enrolments for trial in enrolment.trials]),
            np.concatenate([np.asarray(each, dtype=np.float64) for each in scores]),
        )

    @property
    def kinds(self) -> list[Kind]:
        """Those with a trial, genuine first."""
        return [kind for kind in KINDS if (self.kind == kind).any()]

    def of_kind(self, kind: Kind) -> Floats:
        return np.extract(self.kind == kind, self.score)

    def eer(self, against: Kind, resamples: int = RESAMPLES) -> Rate:
        """The mean over draws of the equal error rate, each draw with one threshold for all writers."""
        rows = (self.kind == "genuine") | (self.kind == against)
        writer, weights = _resampled(self.writer[rows], resamples)
        score, genuine, draw = self.score[rows], self.kind[rows] == "genuine", self.draw[rows]
        draws = [draw == each for each in np.unique(draw)]
        rates = np.array([_weighted_eers(score[at], genuine[at], writer[at], weights) for at in draws])
        counted = np.isfinite(rates)
        with np.errstate(invalid="ignore"):
            means = np.where(counted, rates, 0).sum(axis=0) / counted.sum(axis=0)
        return _rate(means, weights, len(score))

    def share(self, flagged: Flags, among: Kind) -> Rate:
        """How many trials of one kind are flagged."""
        rows = self.kind == among
        return error_rate(self.writer[rows], flagged[rows])


def error_rate(writer: ArrayLike, wrong: ArrayLike, resamples: int = RESAMPLES) -> Rate:
    """The share of trials that went wrong, given each trial's writer."""
    index, weights = _resampled(np.asarray(writer), resamples)
    errors = np.bincount(index, np.asarray(wrong, dtype=np.float64))
    return _rate((weights @ errors) / (weights @ np.bincount(index)), weights, len(index), int(errors.sum()))


def equal_error_rate(genuine: ArrayLike, forged: ArrayLike) -> float:
    """As a fraction, interpolated between the two thresholds on either side of the crossing."""
    accepted, refused = det_curve(genuine, forged)
    return float(_crossings(accepted[None], refused[None])[0])


def det_curve(genuine: ArrayLike, forged: ArrayLike) -> tuple[Floats, Floats]:
    """The fractions of forgeries accepted and of genuine refused, as the threshold rises."""
    scores = np.append(np.asarray(genuine, dtype=np.float64), forged)
    tallies = _tallies(scores, np.arange(len(scores)) < np.size(genuine), np.zeros(len(scores), np.intp), 1)
    accepted, refused = _curves(tallies, np.ones((1, 1)))
    return accepted[0], refused[0]


def _weighted_eers(scores: Floats, genuine: Flags, writer: NDArray[np.intp], weights: Floats) -> Floats:
    """One for each row of writers' weights; NaN where a row weights no genuine trial, or no forgery."""
    tallies = _tallies(scores, genuine, writer, weights.shape[1])
    # In blocks, so that memory does not grow with resamples × trials.
    blocks = np.array_split(weights, 1 + len(weights) * tallies[0].shape[1] // 1_000_000)
    return np.concatenate([_crossings(*_curves(tallies, block)) for block in blocks])


def _tallies(scores: Floats, genuine: Flags, writer: NDArray[np.intp], writers: int) -> list[csr_array]:
    """Each writer's forged and genuine trials in each step of the curve, lowest scores first.

    Equal scores pass a threshold together. So may a run of one kind, as the curve is straight along it.
    """
    rank = np.unique(scores, return_inverse=True)[1]
    share = np.bincount(rank, genuine) / np.bincount(rank)
    step = np.cumsum(np.append(False, (share[1:] != share[:-1]) | (share[1:] % 1 > 0)))[rank]
    shape = (writers, step.max() + 1)
    return [csr_array((kind.astype(np.float64), (writer, step)), shape) for kind in (~genuine, genuine)]


def _curves(tallies: list[csr_array], weights: Floats) -> tuple[Floats, Floats]:
    below = [np.pad(np.cumsum(weights @ tally, axis=1), ((0, 0), (1, 0))) for tally in tallies]
    with np.errstate(invalid="ignore"):
        forged, genuine = (counts / counts[:, -1:] for counts in below)
    return 1 - forged, genuine


def _crossings(accepted: Floats, refused: Floats) -> Floats:
    gap = accepted - refused
    rows, after = np.arange(len(gap)), np.argmax(gap <= 0, axis=1)
    part = gap[rows, after - 1] / (gap[rows, after - 1] - gap[rows, after])
    return np.asarray(refused[rows, after - 1] * (1 - part) + refused[rows, after] * part)


def _resampled(writer: NDArray[Any], resamples: int) -> tuple[NDArray[np.intp], Floats]:
    """Each trial's writer as a number, and how often each resample holds each writer. Row 0 is the data."""
    names, index = np.unique(writer, return_inverse=True)
    count = len(names)
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), resamples * (count > 1))
    return index, np.vstack([np.ones(count), drawn])


def _rate(fractions: Floats, weights: Floats, trials: int, errors: int | None = None) -> Rate:
    low, high = (
        np.nanpercentile(100 * fractions[1:], [2.5, 97.5]).tolist() if len(weights) > 1 else (None, None)
    )
    if high == 0:
        # Resampling cannot find an error where there was none, so this is the exact binomial bound.
        high = 100 * (1 - 0.025 ** (1 / trials))
    return Rate(100 * float(fractions[0]), low, high, trials, errors)
