"""Folds that split by writer, so that nothing fitted on the rest has seen the writers under test."""

from collections.abc import Sequence
from pathlib import Path

from penward.models.evaluation.dataset import Dataset, load_dataset

FOLDS = 5


def load_writers(sources: Sequence[Path]) -> Dataset:
    """Several data sets as one."""
    writers = {
        writer.name: (
            [each.signatures[at] for at in writer.genuine],
            [each.signatures[at] for at in writer.forgeries],
        )
        for each in map(load_dataset, sources)
        for writer in each.writers
    }
    return Dataset.of(" and ".join(source.name for source in sources), writers)


def held_out(dataset: Dataset, fold: int) -> Dataset:
    return dataset.only(dataset.writers[fold::FOLDS])
