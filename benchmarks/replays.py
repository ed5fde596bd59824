"""Measure the replay check on SVC2004, with cut-offs that are chosen on other writers.

python -m benchmarks.replays Task2.zip Sample.zip
"""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks import alterations
from benchmarks.ink_rules import show
from penward.models import enrol, replay
from penward.models.evaluation.folds import FOLDS, load_writers
from penward.models.evaluation.profile import pad_profile
from penward.models.signature import Flags, Floats, Signature
from penward.models.synthesis import SyntheticWriter
from penward.models.synthesis.pads import rounded

Writers = Sequence[Sequence[Signature]]

SYNTHETIC_WRITERS = 200
COPIED = (0, 3, 6, 9, 12, 15)  # two references, two more of the first visit, and two of the second
# A cut-off lies this many standard deviations below the usual writer's closest genuine pair, on a log scale,
# and this share of the closest pair of all at most.
DEVIATIONS = 3.5
SHARE = 0.75
DEVICES: dict[str, Callable[[Signature], Signature]] = {
    "as recorded": lambda ink: ink,
    "pad profile": pad_profile,
    "half size, 100 dpi": lambda ink: rounded(alterations.posed(ink, 0.5)),
    "a tenth of the height": lambda ink: rounded(ink.replace(y=ink.y / 10)),
}


def closest_pairs(writers: Writers) -> Floats:
    """For each writer and each measure. Pairs are taken one by one, so that no shortlist hides any."""

    def closest(sketches: list[bytes]) -> Floats:
        pairs = [(one, other) for one in sketches for other in sketches if other is not one]
        return np.array([replay.least_distances(one, [other]) for one, other in pairs]).min(axis=0)

    return np.array([closest(list(map(replay.sketch, own))) for own in writers])


def cut_offs(real: Floats, synthetic: Floats) -> Floats:
    logs = np.ma.masked_invalid(np.log(real))
    usual = np.exp(logs.mean(axis=0) - DEVIATIONS * logs.std(axis=0)).filled(np.inf)
    chosen: Floats = np.minimum(usual, SHARE * np.vstack([real, synthetic]).min(axis=0))
    return chosen


def copy_trials(writers: Writers, changes: dict[str, alterations.Change]) -> dict[str, tuple[Floats, Flags]]:
    """For each writer and copy: its distances from the writer's sketches, and whether the model accepts it.

    Half of the copies are rounded to 100 dpi again, as a pad would round them.
    """
    rng = np.random.default_rng(1)
    distances = np.empty((len(changes), len(writers), len(COPIED), len(replay.CUT_OFFS)))
    accepted = np.empty(distances.shape[:-1], np.bool_)
    for number, own in enumerate(writers):
        model, sketches = enrol(own[:5]), list(map(replay.sketch, own))
        for kind, change in enumerate(changes.values()):
            for trial, index in enumerate(COPIED):
                copy = rounded(change(own[index], rng)) if trial % 2 else change(own[index], rng)
                distances[kind, number, trial] = replay.least_distances(replay.sketch(copy), sketches)
                accepted[kind, number, trial] = model.verify(copy).outcome == "accept"
    return dict(zip(changes, zip(distances, accepted, strict=True), strict=True))


def under(distances: Floats, limits: Floats) -> NDArray[np.bool_]:
    return np.asarray((distances < limits).any(axis=-1))


def timings(writers: Writers) -> None:
    spent = np.zeros(3)
    for own in writers:
        query, *others = map(replay.sketch, own)
        stored = (others * 4)[:72]
        old = [each[: replay.shape.RECORD_BYTES] for each in stored]
        for call, (work, *arguments) in enumerate(
            [(replay.sketch, own[0]), (replay.is_copy, query, stored), (replay.is_copy, query, old)]
        ):
            start = time.process_time()
            for _ in range(10):
                work(*arguments)
            spent[call] += (time.process_time() - start) / 10 / len(writers) * 1e6
    names = ("sketch", "is_copy against 72", "is_copy against 72 of release 0.1.0")
    show("Mean processor time", ("Call", "µs"), list(zip(names, spent.round().astype(int), strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", type=Path)
    dataset = load_writers(parser.parse_args().datasets)
    writers = [[dataset.signatures[index] for index in writer.genuine] for writer in dataset.writers]

    closest = {name: closest_pairs([list(map(on, own)) for own in writers]) for name, on in DEVICES.items()}
    real = np.min(list(closest.values()), axis=0)
    made_up = map(SyntheticWriter, range(SYNTHETIC_WRITERS))
    synthetic = closest_pairs([[writer.genuine(seed) for seed in range(10)] for writer in made_up])
    folds = np.arange(len(writers)) % FOLDS
    held_out = np.array([cut_offs(real[folds != fold], synthetic) for fold in folds])
    rows = [(name, *table.min(axis=0), under(table, held_out).sum()) for name, table in closest.items()]
    rows += [
        ("synthetic writers", *synthetic.min(axis=0), ""),
        ("cut-offs from every writer", *cut_offs(real, synthetic), ""),
        ("shipped cut-offs", *replay.CUT_OFFS.values(), ""),
    ]
    show("Closest genuine pair", ("Ink", *replay.CUT_OFFS, "Writers with a false copy, held out"), rows)

    on_pads = [list(map(pad_profile, own)) for own in writers]
    caught = []
    changes = alterations.COPIES | alterations.DISGUISES | alterations.COMBINED
    trials = copy_trials(on_pads, changes)
    pooled = zip(*(trials[name] for name in alterations.DISGUISES), strict=True)
    distances, accepted = (np.concatenate(parts, axis=1) for parts in pooled)
    trials["all single ripples, cuts and marks"] = distances, accepted
    for name, (distances, accepted) in trials.items():
        found = under(distances, held_out[:, None])
        caught.append(
            (name, f"{found.mean():.1%}", f"{accepted.mean():.1%}", f"{(accepted & ~found).mean():.1%}")
        )
    show("Copies, held out", ("Copy", "Caught", "The score alone accepts", "Gets in"), caught)
    timings(on_pads)


if __name__ == "__main__":
    main()
