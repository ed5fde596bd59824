"""`penward evaluate`: error rates on a folder or zip of signatures."""

from importlib.util import find_spec
from pathlib import Path

import click

from penward.edge.cli.common import json_option, print_json, say

MAX_DRAWS = 100


@click.command()
@click.argument("dataset", type=click.Path(path_type=Path))
@click.option(
    "--protocol",
    type=click.Choice(
        ["later-visit", "any-visit", "ageing", "sales", "tatarchuk", "bae"], case_sensitive=False
    ),
    default="later-visit",
    show_default=True,
    help="Which signatures enrol and which test. The last two rerun a paper's experiment.",
)
@click.option(
    "--draws", type=click.IntRange(1, MAX_DRAWS), help="Random draws to average.  [default: 10; tatarchuk 5]"
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Fixes the draws.")
@click.option(
    "--references", type=click.IntRange(3, 12), help="Signatures to enrol on.  [default: 5; bae 10]"
)
@click.option(
    "--forgeries", type=click.IntRange(0, 10), help="Skilled forgeries to enrol as known ones.  [default: 0]"
)
@click.option(
    "--profile",
    type=click.Choice(["pad", "full"]),
    help="pad: 100 dpi, 100 Hz, no pressure or tilt. full: as recorded.  [default: pad; tatarchuk full]",
)
@click.option("--workers", type=click.IntRange(1), help="Processes to use.  [default: one for each core]")
@click.option(
    "--pictures",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the pictures.  [default: penward-PROTOCOL]",
)
@click.option("--no-pictures", is_flag=True, help="Write no file.")
@json_option
def evaluate(
    dataset: Path,
    protocol: str,
    draws: int | None,
    seed: int,
    references: int | None,
    forgeries: int | None,
    profile: str | None,
    workers: int | None,
    pictures: Path | None,
    no_pictures: bool,
    as_json: bool,
) -> None:
    """Measure error rates on a set of signatures.

    DATASET is a folder or zip, of SVC2004's files or of WRITER/genuine/ and WRITER/forgeries/.
    """
    from penward.models.evaluation.dataset import load_dataset
    from penward.models.evaluation.protocols import run_protocol

    if pictures and no_pictures:
        raise click.UsageError("give --pictures or --no-pictures, not both")
    if references and protocol == "tatarchuk":
        raise click.UsageError(
            "tatarchuk trains on the paper's numbers of signatures: leave out --references"
        )
    if forgeries and protocol in ("tatarchuk", "bae"):
        raise click.UsageError(f"{protocol} uses forgeries as its paper does: leave out --forgeries")
    signatures = load_dataset(dataset)
    if pictures:
        # Pictures that were asked for fail now, and not after minutes of scoring.
        import penward.models.evaluation.plots  # noqa: F401

        pictures.mkdir(parents=True, exist_ok=True)
    report = run_protocol(
        signatures,
        protocol,
        draws=draws,
        seed=seed,
        references=references,
        forgeries=forgeries,
        profile=profile,
        progress=True,
        workers=workers,
    )
    if as_json:
        print_json(report.to_json())
    else:
        click.echo(report.text())
    if no_pictures or not report.pictures:
        return
    if not find_spec("matplotlib"):
        say("No pictures: they need matplotlib, which Penward's `plot` extra brings.")
        return
    from penward.models.evaluation.plots import write_pictures

    folder = pictures or Path(f"penward-{protocol}")
    try:
        say(f"Pictures: {', '.join(map(str, write_pictures(report, folder)))}")
    except OSError as error:
        if pictures:
            raise
        say(f"No pictures: cannot write {folder} ({error.strerror}). Name another folder with --pictures.")
