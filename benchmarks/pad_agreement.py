"""Enrol through each simulated pad, verify through each other one, and compare with the files' outcomes.

python -m benchmarks.pad_agreement Task2.zip
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from tabulate import tabulate
from tqdm import tqdm

from benchmarks.alterations import on_pad
from penward.drivers.settings import DriverName
from penward.drivers.simulators.catalogue import SIMULATORS
from penward.models import Signature, enrol
from penward.models.evaluation.dataset import load_dataset
from penward.models.verdict import Verdict

MARGIN = 0.25  # of a file's score from the threshold, beyond which its outcome is clear


class Trial(NamedTuple):
    enrolled_on: DriverName
    verified_on: DriverName
    from_files: Verdict
    from_pads: Verdict

    @property
    def is_clear(self) -> bool:
        return abs(self.from_files.score - self.from_files.threshold) > MARGIN

    @property
    def agrees(self) -> bool:
        return self.from_files.outcome == self.from_pads.outcome


def trials(references: Sequence[Signature], queries: Sequence[Signature]) -> Iterator[Trial]:
    from_files = list(map(enrol(references).verify, queries))
    models = {pad: enrol([on_pad(pad, reference) for reference in references]) for pad in SIMULATORS}
    written = {pad: [on_pad(pad, query) for query in queries] for pad in SIMULATORS}
    for first, second in permutations(SIMULATORS, 2):
        for verdict, query in zip(from_files, written[second], strict=True):
            yield Trial(first, second, verdict, models[first].verify(query))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--writers", type=int, help="only the first so many")
    options = parser.parse_args()
    dataset = load_dataset(options.dataset)
    counts: Counter[tuple[DriverName, bool, bool]] = Counter()
    for writer in tqdm(dataset.writers[: options.writers], disable=None):
        references, queries = (
            [dataset.signatures[index] for index in group]
            for group in (writer.genuine[:5], writer.genuine[10:] + writer.forgeries[::2])
        )
        counts.update((each.verified_on, each.is_clear, each.agrees) for each in trials(references, queries))
    rows = [
        (pad, *(counts[pad, clear, agrees] for clear in (True, False) for agrees in (True, False)))
        for pad in SIMULATORS
    ]
    print(
        tabulate(rows, ("Verified on", "Clear: same", "other", "Near the threshold: same", "other"), "github")
    )


if __name__ == "__main__":
    main()
