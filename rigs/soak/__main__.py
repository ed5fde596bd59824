"""Runs the trials and prints their figures. A broken promise ends the run, and leaves its files behind."""

import random
import shutil
from pathlib import Path

import click
from tabulate import tabulate

from rigs.soak import abuse, kills, offline

TRIALS = {"kills": kills.run, "offline": offline.run, "abuse": abuse.run}
FOLDER = Path("build/soak").absolute()  # not /tmp, which is often memory, where a sync costs nothing


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(TRIALS))
@click.option("--scale", default=1.0, show_default=True, help="Multiplies every count.")
@click.option("--seed", default=0, show_default=True)
def main(names: tuple[str, ...], scale: float, seed: int) -> None:
    for name in names or TRIALS:
        folder = FOLDER / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        click.echo(f"{name}, in {folder}")
        click.echo(tabulate(TRIALS[name](folder, scale, random.Random(seed)).items()) + "\n")
        shutil.rmtree(folder)


main()
