"""Measure which enrolments are refused as letting strangers in: no real writer, and all scribbles.

python -m benchmarks.weak_enrolments Task2.zip Sample.zip
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from tabulate import tabulate

from penward.models import EnrolmentError, Signature, enrol
from penward.models.evaluation.folds import load_writers
from penward.models.evaluation.profile import pad_profile
from penward.models.synthesis import SyntheticWriter
from penward.models.synthesis.scribbles import PATTERNS, pattern, scribble
from penward.models.verifier.strangers import check_against_strangers

References = list[Signature]


def is_refused(references: References) -> bool:
    try:
        enrol(references)
    except EnrolmentError:
        return True
    return False


def enrolments(writers: Sequence[References], rng: np.random.Generator) -> dict[str, Iterator[References]]:
    """One draw of each kind, with an enrolment for each writer."""

    def each(make: Callable[[References], References]) -> Iterator[References]:
        return map(make, writers)

    def drawn(count: int, own: References) -> References:
        return [own[index] for index in rng.choice(len(own), count, replace=False)]

    def synthetic(_: References) -> References:
        writer = SyntheticWriter(int(rng.integers(10**6)))
        return [writer.genuine(seed, int(rng.integers(3))) for seed in range(rng.choice([3, 5]))]

    def patterns(_: References) -> References:
        name, cycles, unsteadiness = (
            str(rng.choice(list(PATTERNS))),
            rng.uniform(4, 14),
            rng.uniform(0.02, 0.15),
        )
        return [pattern(name, cycles, rng, cycles / 4, unsteadiness=unsteadiness) for _ in range(5)]

    return {
        "real, 3 references, pad profile": each(lambda own: list(map(pad_profile, drawn(3, own)))),
        "real, 5 references, pad profile": each(lambda own: list(map(pad_profile, drawn(5, own)))),
        "real, 3 references, as recorded": each(partial(drawn, 3)),
        "real, 5 references, as recorded": each(partial(drawn, 5)),
        "real, 4 references and a scribble": each(lambda own: [scribble(rng), *drawn(4, own)]),
        "synthetic writers": each(synthetic),
        "5 unrelated scribbles": each(lambda _: [scribble(rng, rng.uniform(1.5, 3)) for _ in range(5)]),
        "5 different people's names": each(lambda _: drawn(5, [own[0] for own in writers])),
        "zigzags, waves, arches, loops and coils": each(patterns),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", type=Path)
    parser.add_argument("--draws", type=int, default=3)
    options = parser.parse_args()
    dataset, rng = load_writers(options.datasets), np.random.default_rng(0)
    writers = [[dataset.signatures[index] for index in writer.genuine] for writer in dataset.writers]
    refused: dict[str, list[bool]] = {}
    for _ in range(options.draws):
        for kind, tried in enrolments(writers, rng).items():
            refused.setdefault(kind, []).extend(map(is_refused, tried))
    rows = [(kind, len(answers), sum(answers)) for kind, answers in refused.items()]
    print(tabulate(rows, ("References", "Enrolments", "Refused"), "github"))

    models = [enrol(own[:5]) for own in writers]
    start = time.process_time()
    for model in models:
        check_against_strangers(model)
    print(f"\nMean processor time of the check: {1000 * (time.process_time() - start) / len(models):.1f} ms")


if __name__ == "__main__":
    main()
