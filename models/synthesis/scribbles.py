"""Ink that is nobody's signature: scribbles, plain patterns, and a signature with its name taken out."""

from collections.abc import Callable

import numpy as np

from penward.models.signature import Floats, Signature
from penward.models.synthesis.lognormal import SAMPLE_PERIOD_S, Points, scatter

# Where the pen is after so many cycles: x in cycles, and y from 0 to 1.
PATTERNS: dict[str, Callable[[Floats], Points]] = {
    "zigzag": lambda cycles: cycles + 2j * np.abs(cycles - np.round(cycles)),
    "sawtooth": lambda cycles: cycles + (0.7 + 1j) * np.sin(np.pi * cycles) ** 2,
    "wave": lambda cycles: cycles + 1j * np.sin(np.pi * cycles) ** 2,
    "arches": lambda cycles: cycles + 1j * np.abs(np.sin(np.pi * cycles)),
    "loops": lambda cycles: cycles + 0.5j * (1 - np.exp(2j * np.pi * cycles)),
    "coil": lambda cycles: 0.1 * cycles + 0.5j * (1 - np.exp(-2j * np.pi * cycles)),
}
_MOVEMENTS_PER_S = 7  # about the pace of handwriting
_REPEATED_SAMPLES = 400  # a dozen for each tooth of a zigzag of thirty
_FEWEST_REPEATS = 2.5  # a name may well have two halves that are alike


def scribble(rng: np.random.Generator, duration_s: float = 2.0, size_mm: complex = 60 + 25j) -> Signature:
    """One stroke that wanders at random as it drifts to the right. `size_mm` is width + i height."""
    along = _shares(duration_s)
    path = _wander(along, round(duration_s * _MOVEMENTS_PER_S), rng) + rng.uniform(3, 12) * along
    return _stroke(path, size_mm)


def pattern(
    name: str,
    cycles: float,
    rng: np.random.Generator,
    duration_s: float = 2.0,
    size_mm: complex = 60 + 15j,
    unsteadiness: float = 0.05,
) -> Signature:
    """One of `PATTERNS`. Its pace and its place stray by about `unsteadiness` of a cycle."""
    along = _shares(duration_s * rng.lognormal(0, unsteadiness))
    pace, place = (unsteadiness * _wander(along, round(2 * cycles), rng) for _ in range(2))
    return _stroke(PATTERNS[name](cycles * along + pace.real / 2) + place, size_mm)


def mirrored(signature: Signature) -> Signature:
    """Flipped left to right and drawn from the end, so that it still runs the way it did."""
    return Signature(-signature.t[::-1], -signature.x[::-1], signature.y[::-1], signature.contact[::-1])


def repeated(signature: Signature) -> Signature:
    """The movement in the middle, repeated for the whole duration, at the period that fits the ink best."""
    ink, count = signature.contact, _REPEATED_SAMPLES
    t = np.linspace(signature.t[ink][0], signature.t[ink][-1], count)
    steps = np.diff(np.interp(t, signature.t[ink], (signature.x + 1j * signature.y)[ink]))
    power = np.abs(np.fft.fft(steps - steps.mean(), 2 * count)) ** 2
    autocorrelation = np.fft.ifft(power).real[: round(count / _FEWEST_REPEATS)]
    # Short lags correlate only because the pen moves smoothly, so look past the first that does not.
    shortest = max(int(np.argmax(autocorrelation < 0)), 1)
    period = shortest + int(autocorrelation[shortest:].argmax())
    start = (count - period) // 2
    source = start + (np.arange(count) - start) % period
    path = np.cumsum(steps[source] - steps[source].mean() + steps.mean())
    return Signature(t, path.real, path.imag, np.interp(t[source], signature.t, ink) > 0.5)


def _shares(duration_s: float) -> Floats:
    return np.linspace(0, 1, 2 + round(duration_s / SAMPLE_PERIOD_S))


def _wander(along: Floats, turns: int, rng: np.random.Generator) -> Points:
    """A smooth curve near so many random places in turn."""
    nearness = np.exp(-2 * (along[:, None] * (turns + 1) - np.arange(turns + 2)) ** 2)
    path: Points = (nearness * scatter(rng, turns + 2)).sum(axis=1)
    return path


def _stroke(path: Points, size_mm: complex) -> Signature:
    x, y = path.real * size_mm.real / np.ptp(path.real), path.imag * size_mm.imag / np.ptp(path.imag)
    return Signature(np.arange(len(path)) * SAMPLE_PERIOD_S, x, y, np.ones(len(path)))
