"""Measure the rules about ink on SVC2004: poor captures, the closing pause and reasons.

python -m benchmarks.ink_rules Task2.zip Sample.zip
"""

import argparse
import itertools
import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from tabulate import tabulate

from benchmarks import alterations
from penward.models.evaluation.dataset import load_dataset
from penward.models.evaluation.folds import FOLDS
from penward.models.evaluation.profile import pad_profile
from penward.models.formats import signature_from_json
from penward.models.preprocess import endpointing, quality
from penward.models.signature import Floats, Signature
from penward.models.verifier import reasons

DRAWS = 10
PATIENCES = [
    endpointing.Patience(*constants)
    for constants in itertools.product(
        (0.15, 0.25, 0.35), (1.0, 2.0), (1.25, 1.6), (0.6, 0.8), (0, 0.85, 0.95)
    )
]
TARGET_CUT_SHORT = 0.0025


class Writer(NamedTuple):
    genuine: list[Signature]  # ten from each of two visits
    forgeries: list[Signature]


def show(title: str, headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"\n{title}\n\n{tabulate(rows, headers, 'github', floatfmt='.3g')}")


def poor_captures(writers: list[Writer]) -> None:
    rng = np.random.default_rng(0)
    everything = [signature for writer in writers for signature in writer.genuine + writer.forgeries]
    rows = [
        (name, sum(quality.capture_fault(change(one, rng)) is not None for one in everything))
        for name, change in {**alterations.DEVICES, **alterations.HOLES}.items()
    ]
    show(f"Retries among {len(everything)} signatures", ("Ink", "Retries"), rows)
    fewest = min(quality.count_sweeps(one) for writer in writers for one in writer.genuine)
    print(f"\nFewest sweeps in a genuine signature: {fewest}. Enrolment needs {quality.MIN_SWEEPS}.")


def lifts(signature: Signature) -> list[tuple[Signature, float]]:
    """The ink at each lift long enough to matter, and the pause that followed. The last is endless."""
    strokes = signature.strokes
    landings = [float(signature.t[stroke.start]) for stroke in strokes[1:]] + [math.inf]
    pauses = [
        landing - signature.t[stroke.stop - 1] for stroke, landing in zip(strokes, landings, strict=True)
    ]
    least = min(patience.finished_s for patience in PATIENCES)
    return [
        (alterations.kept(signature, slice(stroke.stop)), pause)
        for stroke, pause in zip(strokes, pauses, strict=True)
        if pause >= least
    ]


def closing_trials(writer: Writer, patiences: list[endpointing.Patience], rng: np.random.Generator) -> Floats:
    """For each later-visit trial and each patience: the last wait, and whether an earlier one ran out."""
    genuine = list(map(pad_profile, writer.genuine))
    later = list(map(lifts, genuine[10:]))
    trials = []
    for _ in range(DRAWS):
        habit = endpointing.ClosingHabit.of([genuine[index] for index in rng.choice(10, 5, replace=False)])
        for moments in later:
            progresses = [habit.progress(ink) for ink, _ in moments]
            waits = np.array([[habit.wait(at, patience) for at in progresses] for patience in patiences])
            pauses = [pause for _, pause in moments]
            trials.append((waits[:, -1], (waits <= pauses)[:, :-1].any(axis=1)))
    return np.array(trials)


def closing_pauses(writers: list[Writer]) -> None:
    rng = np.random.default_rng(0)
    trials = np.array([closing_trials(writer, PATIENCES, rng) for writer in writers])
    held_out = []
    for fold in range(FOLDS):
        tested = np.arange(len(writers)) % FOLDS == fold
        wait, cut_short = trials[~tested].mean(axis=(0, 1))
        # The quickest constants that meet the target on the other writers.
        chosen = np.lexsort((wait, np.maximum(cut_short, TARGET_CUT_SHORT)))[0]
        held_out.append(trials[tested][..., chosen])
    results = {
        "chosen on the other folds": np.concatenate(held_out),
        "shipped, which saw every writer": trials[..., PATIENCES.index(endpointing.PATIENCE)],
    }
    rows = [
        (name, *np.percentile(result[..., 0], (50, 90, 99)), 100 * result[..., 1].mean())
        for name, result in results.items()
    ]
    show("Closing pause, later-visit", ("Constants", "Median s", "90% s", "99% s", "Cut short %"), rows)


def reasons_given(writers: list[Writer]) -> None:
    counts: dict[str, Counter[str]] = {"skilled forgeries": Counter(), "other writers": Counter()}
    for writer in writers:
        manner = reasons.Manner.of(writer.genuine[:5])
        strangers = [other.genuine[0] for other in writers if other is not writer]
        for counter, signatures in zip(counts.values(), (writer.forgeries, strangers), strict=True):
            counter.update(reasons.main_difference(manner, signature) for signature in signatures)
    rows = [
        (name, *(100 * counter[reason] / counter.total() for reason in reasons.REASONS))
        for name, counter in counts.items()
    ]
    show("Main difference, %", ("Ink", *reasons.REASONS), rows)


def timings(writers: list[Writer]) -> None:
    spent: Counter[str] = Counter()
    for writer in writers:
        for name, call in timed_calls(writer).items():
            call()
            start = time.process_time()
            for _ in range(20):
                call()
            spent[name] += round((time.process_time() - start) / 20 * 1e6)
    show(
        "Mean processor time",
        ("Call", "µs"),
        [(name, total // len(writers)) for name, total in spent.items()],
    )


def timed_calls(writer: Writer) -> dict[str, Callable[[], object]]:
    references, query = writer.genuine[:5], pad_profile(writer.genuine[19])
    habit, manner = endpointing.ClosingHabit.of(references), reasons.Manner.of(references)
    channels, decoded = query.channels, query.to_json()
    return {
        "Signature": lambda: Signature(**channels),
        "signature_from_json": lambda: signature_from_json(decoded),
        "capture_fault": lambda: quality.capture_fault(query),
        "closing_pause": lambda: endpointing.closing_pause(habit, query),
        "main_difference": lambda: reasons.main_difference(manner, query),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+")
    writers = [
        Writer(*([dataset.signatures[index] for index in group] for group in (one.genuine, one.forgeries)))
        for dataset in map(load_dataset, parser.parse_args().datasets)
        for one in dataset.writers
    ]
    for measure in (poor_captures, closing_pauses, reasons_given, timings):
        measure(writers)


if __name__ == "__main__":
    main()
