"""Skilled imitations of any signature: the same shape, nearly, drawn by another hand.

The reference is cut into movements at the minima of its speed. The forger misses each movement's target a
little, times it partly as the writer did and partly by their own habit, and travels it with their own
lognormal speed. The spreads follow SVC2004, whose forgers take a median of 1.3 times as long as the writer,
1.5 times as long over pen lifts, and are faster than the writer one time in ten.
"""

import numpy as np
from numpy.typing import NDArray

from penward.models.errors import SignatureError
from penward.models.signature import MAX_DURATION_S, Flags, Floats, Signature
from penward.models.synthesis.lognormal import SAMPLE_PERIOD_S, Points, posed, progress, scatter

_MOST_MOVEMENTS = 150  # bounds the work for minutes of scribble; real signatures have under 100
_SMOOTHING = np.array([1, 4, 6, 4, 1]) / 16


def imitate(reference: Signature, rng: np.random.Generator) -> Signature:
    """One forgery at 100 Hz, with the reference's channels. Each call draws a forger of different skill."""
    clock, path, contact = _evenly_sampled(reference)
    steps = np.abs(np.diff(path))
    # The small constant lets a resting pen make progress too, so that distance can be inverted.
    travelled = np.concatenate([[0], np.cumsum(steps + 0.02 * steps.mean() + 1e-9)])
    knots = _movement_boundaries(steps, contact)
    lengths = np.diff(travelled[knots])
    in_air = ~contact[knots[:-1]]
    clumsiness = rng.uniform(0.55, 1.45)

    boundaries = _forgers_timing(np.diff(clock[knots]), lengths, in_air, clumsiness, rng)
    t = np.arange(0, boundaries[-1] + SAMPLE_PERIOD_S / 2, SAMPLE_PERIOD_S)
    echo = np.interp(t, boundaries, clock[knots])  # the writer's matching moment
    overlaps = rng.uniform(0.19, 0.35) * rng.lognormal(0, 0.2, len(lengths))
    own_progress = (lengths[:, None] * progress(t, boundaries, overlaps, rng.uniform(0.15, 0.4))).sum(axis=0)
    own_share = min(0.6 * clumsiness, 1)
    distance = own_share * own_progress + (1 - own_share) * np.interp(echo, clock, travelled)

    misshapen = _misshapen(path, travelled, knots, in_air, clumsiness, rng)
    drawn = _smoothed(np.interp(distance, travelled, misshapen))
    size, width, height = rng.lognormal(0, [0.16, 0.11, 0.11])
    drawn = path.mean() + posed(drawn - path.mean(), size * width, size * height, *rng.normal(0, [0.1, 0.05]))

    movement = np.searchsorted(boundaries[1:-1], t, side="right")
    touching = _forgers_contact(in_air, lengths, clumsiness, rng)[movement]
    grip = _forgers_grip(reference, echo, touching, rng)
    return Signature(t=t, x=drawn.real, y=drawn.imag, contact=touching, **grip)


def _evenly_sampled(reference: Signature) -> tuple[Floats, Points, Flags]:
    """From the first touch to the last. The pen's path in the air is unseen, so it is taken as straight."""
    if reference.duration_s < 10 * SAMPLE_PERIOD_S:
        raise SignatureError("there is too little ink to imitate: give a whole signature")
    inked = np.flatnonzero(reference.contact)
    times = reference.t[inked]
    clock = np.arange(times[0], times[-1] + SAMPLE_PERIOD_S / 2, SAMPLE_PERIOD_S)
    path = np.interp(clock, times, reference.x[inked] + 1j * reference.y[inked])
    lifts_so_far = np.interp(clock, times, np.cumsum(np.diff(inked, prepend=inked[0]) > 1))
    contact = np.abs(lifts_so_far - np.round(lifts_so_far)) < 1e-6
    contact[0] = True
    return clock, path, contact


def _smoothed(values: Points) -> Points:
    """Over three samples, so that a coarse pad's steps do not show through in the forgery."""
    return np.concatenate([values[:1], (values[:-2] + 4 * values[1:-1] + values[2:]) / 6, values[-1:]])


def _movement_boundaries(steps: Floats, contact: Flags) -> NDArray[np.intp]:
    speed = np.convolve(steps, _SMOOTHING, mode="same")
    is_knot = np.zeros(len(contact), dtype=np.bool_)
    is_knot[1:-2] = (speed[1:-1] < speed[:-2]) & (speed[1:-1] <= speed[2:])
    # A slow moment just after landing or just before lifting belongs to that event.
    is_knot &= np.convolve(contact, np.ones(7), mode="same") == 7
    is_knot[1:] |= contact[1:] != contact[:-1]
    is_knot[-1] = False
    knots = np.concatenate([[0], np.flatnonzero(is_knot)])
    return np.append(knots[:: 1 + len(knots) // _MOST_MOVEMENTS], len(contact) - 1)


def _forgers_timing(
    durations: Floats, lengths: Floats, in_air: Flags, clumsiness: float, rng: np.random.Generator
) -> Floats:
    habit = lengths**0.4
    habit *= durations.sum() / habit.sum()
    timed = durations * (habit / durations) ** (0.35 * clumsiness)
    timed *= rng.lognormal(0.17 * clumsiness, 0.17) * rng.lognormal(0, 0.2 * clumsiness, len(timed))
    timed[in_air] *= rng.lognormal(0.15 * clumsiness, 0.25) * rng.lognormal(0, 0.3 * clumsiness, in_air.sum())
    timed = np.maximum(timed, 1.5 * SAMPLE_PERIOD_S)
    timed *= min(1, 0.99 * MAX_DURATION_S / timed.sum())
    return np.concatenate([[0], np.cumsum(timed)])


def _misshapen(
    path: Points,
    travelled: Floats,
    knots: NDArray[np.intp],
    in_air: Flags,
    clumsiness: float,
    rng: np.random.Generator,
) -> Points:
    """Miss each movement's target, most of all when landing, and bow each movement to one side."""
    chords = np.diff(path[knots])
    reach = (np.abs(chords) + np.abs(chords).mean()) * np.where(in_air, 1.3, 1)
    misses = np.convolve(0.06 * clumsiness * reach * scatter(rng, len(chords)), [1, 0.6, 0.3])[: len(chords)]
    place = np.interp(travelled, travelled[knots], np.arange(len(knots)))
    movement = np.minimum(place.astype(np.intp), len(chords) - 1)
    share = place - movement
    bows = 1j * chords * rng.normal(0, 0.06 * clumsiness, len(chords))
    offsets = np.interp(
        movement + share * share * (3 - 2 * share), np.arange(len(knots)), np.append(0, misses)
    )
    bent: Points = path + offsets + bows[movement] * np.sin(np.pi * share) ** 2
    return bent


def _forgers_contact(in_air: Flags, lengths: Floats, clumsiness: float, rng: np.random.Generator) -> Flags:
    """Now and then a forger drags the pen over a short lift, or lifts it where the writer did not."""
    chance = clumsiness * np.where(in_air, 0.15, 0.02) * (lengths < 1.3 * lengths.mean())
    touching: Flags = in_air == (rng.random(len(in_air)) < chance)
    touching[[0, -1]] = True
    return touching


def _forgers_grip(
    reference: Signature, echo: Floats, touching: Flags, rng: np.random.Generator
) -> dict[str, Floats]:
    """Pressure and tilt cannot be seen in the ink, so they are mostly the forger's own."""

    def copied(values: Floats) -> Floats:
        return np.interp(echo, reference.t[reference.contact], values[reference.contact])

    def wander() -> Floats:
        anchors = rng.standard_normal(2 + len(echo) // 20)
        return np.interp(np.linspace(0, len(anchors) - 1, len(echo)), np.arange(len(anchors)), anchors)

    grip = {}
    if reference.pressure is not None:
        force = copied(reference.pressure) * np.exp(rng.normal(0, 0.3) + 0.25 * wander())
        grip["pressure"] = np.minimum(force, 1) * touching
    if reference.azimuth is not None:
        grip["azimuth"] = (copied(reference.azimuth) + rng.normal(0, 20) + 4 * wander()) % 360
    if reference.altitude is not None:
        grip["altitude"] = np.clip(copied(reference.altitude) + rng.normal(0, 8) + 2 * wander(), 0, 90)
    return grip
