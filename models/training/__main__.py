"""`make train`: rebuild the shipped weights, and keep each fold's for `make accuracy`."""

from pathlib import Path

import click
import torch

from penward.models.evaluation.folds import load_writers
from penward.models.training.folds import train_all
from penward.models.verifier.weights import SHIPPED


@click.command()
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--folds", "folder", required=True, type=click.Path(path_type=Path), help="Where their weights go."
)
def main(sources: tuple[Path, ...], folder: Path) -> None:
    """Train on SOURCES: data sets whose writers each have two visits of 10 signatures, and forgeries."""
    torch.set_num_threads(1)
    whole, folds = train_all(load_writers(sources))
    folder.mkdir(parents=True, exist_ok=True)
    for number, weights in enumerate(folds):
        weights.save(folder / f"{number}.npz")
    whole.save(SHIPPED)
    click.echo(f"weights {whole.id}, {SHIPPED.stat().st_size // 1000} KB: {whole.calibration}")


if __name__ == "__main__":
    main()
