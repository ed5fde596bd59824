"""Error rates at one threshold for all writers, with intervals from resampling writers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from penward.models.evaluation.draws import Enrolment, Kind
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
    def of(cls, enrolments: Sequence[Enrolment], scores: Iterable[ArrayLike]) -> "Scores":
        """From each enrolment's scores, in the order of its trials."""
        counts = [len(enrolment.trials) for enrolment in enrolments]
        return cls(
            np.repeat([enrolment.writer for enrolment in enrolments], counts),
            np.repeat([enrolment.draw for enrolment in enrolments], counts),
            np.array([trial.kind for enrolment in enrolments for trial in enrolment.trials]),
            np.concatenate([np.asarray(each, dtype=np.float64) for each in scores]),
        )

    def of_kind(self, kind: Kind) -> Floats:
        return self.score[self.kind == kind]

    def eer(self, against: Kind, resamples: int = RESAMPLES) -> Rate:
        """The mean over draws of the equal error rate, each draw with one threshold for all writers."""
        rows = (self.kind == "genuine") | (self.kind == against)
        writer, weights = _resampled(self.writer[rows], resamples)
        score, genuine, draw = self.score[rows], self.kind[rows] == "genuine", self.draw[rows]
        draws = [draw == each for each in np.unique(draw)]
        # In blocks, so that memory does not grow with resamples × trials.
        blocks = np.array_split(weights, 1 + len(weights) * len(score) // len(draws) // 2_000_000)
        rates = np.array(
            [
                np.concatenate([_eers(score[at], genuine[at], block[:, writer[at]]) for block in blocks])
                for at in draws
            ]
        )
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
    scores, is_genuine = _joined(genuine, forged)
    return float(_eers(scores, is_genuine, np.ones((1, len(scores))))[0])


def det_curve(genuine: ArrayLike, forged: ArrayLike) -> tuple[Floats, Floats]:
    """The fractions of forgeries accepted and of genuine refused, as the threshold rises."""
    scores, is_genuine = _joined(genuine, forged)
    accepted, refused = _curves(scores, is_genuine, np.ones((1, len(scores))))
    return accepted[0], refused[0]


def _joined(genuine: ArrayLike, forged: ArrayLike) -> tuple[Floats, Flags]:
    scores = np.append(np.asarray(genuine, dtype=np.float64), forged)
    return scores, np.arange(len(scores)) < np.size(genuine)


def _curves(scores: Floats, genuine: Flags, weights: Floats) -> tuple[Floats, Floats]:
    """One curve for each row of trial weights. Equal scores pass a threshold together."""
    order = np.argsort(scores)
    ranked, weights = scores[order], weights[:, order]
    ends = np.append(ranked[1:] != ranked[:-1], True)

    def share_below(chosen: Flags) -> Floats:
        below = np.cumsum(weights * chosen[order], axis=1)[:, ends]
        with np.errstate(invalid="ignore"):
            return np.hstack([np.zeros((len(below), 1)), below]) / below[:, -1:]

    return 1 - share_below(~genuine), share_below(genuine)


def _eers(scores: Floats, genuine: Flags, weights: Floats) -> Floats:
    """NaN for a row that weights no genuine trial, or no forgery."""
    accepted, refused = _curves(scores, genuine, weights)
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
    return Rate(100 * float(fractions[0]), low, high, trials, errors)
