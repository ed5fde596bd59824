"""How long to wait after a pen lift before taking the signature as finished.

The wait is short once the ink looks whole, and long while it looks like only the start of the references.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penward.models.numeric.dtw import Series, as_series, warp_cost
from penward.models.signature import Floats, Signature

LONGEST_WAIT_S = 4.0  # past this a customer thinks that the till has hung

_OPENINGS = (0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.9)  # shares of a reference that the ink may have reached
# These three bound the work, which is done at every pen lift.
_MOST_REFERENCES = 5
_STEP_S = 0.04
_MOST_STEPS = 120
_LIFT_S = 0.02  # what any lift counts for: their lengths vary too much to be compared
_RIGIDITY = 0.25  # stiff, or an opening could be stretched to fit the whole
_FINAL_TOUCH_S = 0.3  # a dot or an underline takes less ink than this
_PAUSE_MARGIN = 1.5  # times the references' longest pause, as a few references do not show the longest of all


class Patience(NamedTuple):
    """The constants of the rule. benchmarks/ink_rules.py checks them on writers held out."""

    finished_s: float = 0.15
    unfinished_s: float = 2.0
    sure_ratio: float = 1.25  # an opening that fits this much better than the whole leaves no doubt
    usual_share: float = 0.8  # of the references' ink, below which doubt starts
    whole_ratio: float = 0.85  # where the whole fits this much better, missing strokes were only joined


PATIENCE = Patience()


class Completeness(NamedTuple):
    """The ink so far against the references."""

    opening_ratio: float  # the distance of a whole reference over that of its best opening
    ink_share: float
    strokes_missing: bool


@dataclass(frozen=True)
class ClosingHabit:
    """What the wait needs to know of a writer."""

    openings: list[list[Series]]  # of each reference, ending with the whole of it
    ink_s: float
    fewest_strokes: int
    longest_pause_s: float
    final_pause_s: float  # the longest that came before a last small touch

    @classmethod
    def of(cls, references: Sequence[Signature]) -> ClosingHabit:
        inks = [_Ink.of(reference) for reference in references]
        pauses = np.concatenate([ink.pauses for ink in inks])
        remaining = np.concatenate([ink.clock[-1] - ink.clock[ink.landings] for ink in inks])
        spread = inks[:: -(-len(inks) // _MOST_REFERENCES)]
        return cls(
            openings=[[ink.movement(share) for share in (*_OPENINGS, 1)] for ink in spread],
            ink_s=max(median(float(ink.clock[-1]) for ink in inks), _STEP_S),
            fewest_strokes=min(len(ink.pauses) for ink in inks) + 1,
            longest_pause_s=float(pauses.max(initial=0)),
            final_pause_s=float(pauses[remaining < _FINAL_TOUCH_S].max(initial=0)),
        )

    def progress(self, ink_so_far: Signature) -> Completeness:
        ink = _Ink.of(ink_so_far)
        movement = ink.movement(1)
        ratios = []
        for openings in self.openings:
            *parts, whole = (_distance(movement, opening) for opening in openings)
            ratios.append(whole / min(parts))
        strokes = len(ink.pauses) + 1
        return Completeness(median(ratios), float(ink.clock[-1]) / self.ink_s, strokes < self.fewest_strokes)

    def wait(self, progress: Completeness, patience: Patience = PATIENCE) -> float:
        doubt = max(
            (progress.opening_ratio - 1) / (patience.sure_ratio - 1),
            2 * (1 - progress.ink_share / patience.usual_share),
            0.25 * (progress.strokes_missing and progress.opening_ratio > patience.whole_ratio),
        )
        least = max(patience.finished_s, _PAUSE_MARGIN * self.final_pause_s)
        most = max(patience.unfinished_s, _PAUSE_MARGIN * self.longest_pause_s)
        return min(least + min(doubt, 1) * (most - least), LONGEST_WAIT_S)


def closing_pause(habit: ClosingHabit, ink_so_far: Signature) -> float:
    """The seconds without ink, from this pen lift on, after which the signature is over."""
    return habit.wait(habit.progress(ink_so_far)) if ink_so_far.contact.any() else LONGEST_WAIT_S


class _Ink(NamedTuple):
    """The samples with contact, on a clock that all but stops while the pen is up."""

    clock: Floats
    path: NDArray[np.complex128]
    landings: NDArray[np.intp]  # where each stroke but the first starts
    pauses: Floats  # before each of them

    @classmethod
    def of(cls, signature: Signature) -> _Ink:
        inked = np.flatnonzero(signature.contact)
        steps = np.diff(signature.t[inked])
        lifts = np.flatnonzero(np.diff(inked) > 1)
        pauses = steps[lifts]
        steps[lifts] = _LIFT_S
        clock = np.concatenate([[0], np.cumsum(steps)])
        return cls(clock, signature.x[inked] + 1j * signature.y[inked], lifts + 1, pauses)

    def movement(self, share: float) -> Series:
        """The pen's velocity over an opening share of the ink, with its size flattened and scaled to 1."""
        end = share * self.clock[-1]
        steps = min(max(round(end / _STEP_S), 1), _MOST_STEPS)
        places = np.interp(np.arange(steps + 1) * (end / steps), self.clock, self.path)
        velocity = places[1:] - places[:-1]
        root = np.sqrt(np.abs(velocity) + 1e-9)
        velocity *= steps / (root * root.sum())
        return as_series(velocity.view(np.float64).reshape(-1, 2))


def _distance(a: Series, b: Series) -> float:
    return warp_cost(a, b, _RIGIDITY, True) / (len(a[0]) + len(b[0])) + 1e-9
