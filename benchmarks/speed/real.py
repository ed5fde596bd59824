"""Real signatures, and how work on them is timed against a peer's."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np

from penward.models.evaluation.dataset import load_dataset
from penward.models.signature import Floats, Signature

_ROUNDS = 7


@cache
def writers() -> list[list[Signature]]:
    """The genuine signatures of each writer in the data set that $SVC names."""
    dataset = load_dataset(os.environ["SVC"])
    return [[dataset.signatures[index] for index in writer.genuine] for writer in dataset.writers]


def seven_channels(signature: Signature) -> Floats:
    """Position, velocity, acceleration and speed of the pen-down samples, each standardised."""
    place = np.column_stack([signature.x, signature.y])[signature.contact]
    velocity = np.gradient(place, axis=0)
    channels = np.column_stack([place, velocity, np.gradient(velocity, axis=0), np.hypot(*velocity.T)])
    return np.ascontiguousarray((channels - channels.mean(axis=0)) / channels.std(axis=0))


def race(rivals: Mapping[str, Sequence[Callable[[], object]]]) -> dict[str, float]:
    """Each rival's mean processor seconds a call, in its best round. They take turns, to share any load."""
    rounds: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(_ROUNDS):
        for name, calls in rivals.items():
            started = time.process_time()
            for call in calls:
                call()
            rounds[name].append((time.process_time() - started) / len(calls))
    return {name: min(times) for name, times in rounds.items()}
