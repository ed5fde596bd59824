"""A synthetic writer: one motor plan, performed a little differently each time and at each visit."""

from typing import NamedTuple

import numpy as np

from penward.models.signature import Floats, Signature
from penward.models.synthesis.forger import imitate
from penward.models.synthesis.lognormal import SAMPLE_PERIOD_S, Points, posed, progress, scatter, trajectory
from penward.models.synthesis.script import invent_name

_HABITS, _VISIT, _GENUINE, _IMITATION = range(4)  # separate random streams


class _Plan(NamedTuple):
    """One more target than movements; the other arrays have an entry for each movement."""

    targets: Points
    turns: Floats
    durations: Floats
    overlaps: Floats
    pressures: Floats


class SyntheticWriter:
    """The same seeds (integers from 0) always give the same signatures: 100 Hz, with pressure and hover."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        rng = self._stream(_HABITS)
        aims = invent_name(rng)
        self._contact = np.array([aim.contact for aim in aims[1:]])
        self._sigma = rng.uniform(0.15, 0.35)
        self._looseness = rng.uniform(0.7, 1.2)
        count = len(self._contact)
        targets = np.array([aim.target for aim in aims]) + 0.08 * scatter(rng, count + 1)
        targets = posed(targets, 1, rng.uniform(0.9, 1.5), rng.normal(0.15, 0.17), rng.normal(0.05, 0.05))
        targets *= rng.uniform(45, 85) / np.ptp(targets.real)
        lengths = np.abs(np.diff(targets))
        # Isochrony: a movement ten times as long takes only about twice the time.
        durations = rng.uniform(0.075, 0.135) * (0.05 + lengths / lengths.mean()) ** 0.35
        durations *= rng.lognormal(0, 0.17, count) * np.where(self._contact, 1, 1.25)
        self._plan = _Plan(
            targets,
            np.array([aim.turn for aim in aims[1:]]) * rng.uniform(0.8, 1.15) + rng.normal(0, 0.15, count),
            durations,
            rng.uniform(0.25, 0.37) * rng.lognormal(0, 0.1, count),
            rng.uniform(0.4, 0.65) * rng.lognormal(0, 0.2, count),
        )

    def genuine(self, seed: int, visit: int = 0) -> Signature:
        """One signature. Those of one visit are more alike than those of different visits."""
        plan = _varied(self._plan, self._stream(_VISIT, visit), 0.8 * self._looseness)
        return self._performed(_varied(plan, self._stream(_GENUINE, visit, seed), self._looseness))

    def imitation(self, seed: int) -> Signature:
        """A skilled forgery, by someone who has watched this writer sign."""
        rng = self._stream(_IMITATION, seed)
        return imitate(self._performed(_varied(self._plan, rng, self._looseness)), rng)

    def _stream(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=key))

    def _performed(self, plan: _Plan) -> Signature:
        boundaries = np.concatenate([[0], np.cumsum(plan.durations)])
        t = np.arange(0, boundaries[-1], SAMPLE_PERIOD_S)
        path = trajectory(plan.targets, plan.turns, progress(t, boundaries, plan.overlaps, self._sigma))
        contact = self._contact[np.searchsorted(boundaries, t, side="right") - 1]
        force = np.interp(t, boundaries[1:] - plan.durations / 2, plan.pressures)
        landing = np.convolve(contact, np.ones(7) / 7, mode="same")
        return Signature(
            t=t,
            x=path.real - path.real.min(),
            y=path.imag - path.imag.min(),
            contact=contact,
            pressure=np.minimum(force * landing**2, 1) * contact,
        )


def _varied(plan: _Plan, rng: np.random.Generator, amount: float) -> _Plan:
    count = len(plan.turns)
    steps = np.diff(plan.targets)
    # Each movement errs by a share of its length, and the eye corrects only part of the drift.
    misses = amount * 0.035 * (np.abs(steps) + np.abs(steps).mean()) * scatter(rng, count)
    targets = plan.targets + np.concatenate([[0], np.convolve(misses, [1, 0.6, 0.3])[:count]])
    size, width, height = rng.lognormal(0, amount * 0.05, 3)
    slant, turn = rng.normal(0, amount * np.array([0.04, 0.025]))
    return _Plan(
        posed(targets, size * width, size * height, slant, turn),
        plan.turns + rng.normal(0, amount * 0.12, count),
        plan.durations * rng.lognormal(0, amount * 0.05) * rng.lognormal(0, amount * 0.09, count),
        plan.overlaps * rng.lognormal(0, amount * 0.06, count),
        plan.pressures * rng.lognormal(0, amount * 0.06) * rng.lognormal(0, amount * 0.06, count),
    )
