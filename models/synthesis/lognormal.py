"""The sigma-lognormal model of the hand: overlapping movements along arcs, each with a lognormal speed.

Plamondon and Djioua, "A multi-level representation paradigm for handwriting stroke generation", 2006,
doi:10.1016/j.humov.2006.07.004.
"""

import numpy as np
from numpy.typing import NDArray

from penward.models.signature import Floats

Points = NDArray[np.complex128]  # x + iy

SAMPLE_PERIOD_S = 0.01


def progress(t: Floats, boundaries: Floats, overlap: Floats | float, sigma: float) -> Floats:
    """How much of each movement (rows) is done at each time (columns), from 0 to 1.

    Movement k is centred between boundaries k and k + 1. Its standard deviation in time is `overlap` times
    that interval, so a fluent hand (0.4) blends movements that a halting one (0.2) keeps apart. `sigma` is
    the model's log response time, which skews the speed.
    """
    durations = np.diff(boundaries)
    median_delay = (overlap * durations / sigma)[:, None]  # the model's exp(mu)
    onset = (boundaries[:-1] + durations / 2)[:, None] - median_delay
    z = np.log(np.maximum((t - onset) / median_delay, 1e-3)) / sigma
    # The normal distribution function, to 0.0002: numpy has no erf.
    done: Floats = 0.5 + 0.5 * np.tanh(z * (0.797885 + 0.035677 * z * z))
    return done


def trajectory(targets: Points, turns: Floats, done: Floats) -> Points:
    """Sum the movements between successive targets, each an arc that turns anticlockwise by `turns`."""
    turns = np.where(np.abs(turns) < 1e-3, 1e-3, turns)
    radii = np.diff(targets) / (np.exp(1j * turns) - 1)
    path: Points = targets[0] + (radii[:, None] * (np.exp(1j * turns[:, None] * done) - 1)).sum(axis=0)
    return path


def scatter(rng: np.random.Generator, count: int) -> Points:
    """Offsets with a standard deviation of 1 along each axis."""
    return rng.standard_normal(2 * count).view(np.complex128)


def posed(points: Points, width: float, height: float, slant: float, turn: float) -> Points:
    """Stretch, shear to the right, then turn (radians) about the origin."""
    y = points.imag * height
    moved: Points = (points.real * width + slant * y + 1j * y) * np.exp(1j * turn)
    return moved
