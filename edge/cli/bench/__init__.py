"""`bench`."""

from pathlib import Path

import click

from penward.edge.cli.common import json_option, print_json, print_table, say


@click.command()
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="/var/tmp",
    show_default=True,
    help="Where the scratch store goes. Choose the disk that the real one is on.",
)
@click.option("--decisions", type=click.IntRange(1, 100_000), default=200, show_default=True)
@json_option
def bench(folder: Path, decisions: int, as_json: bool) -> None:
    """Measure this machine's speed. The settings and the store are left alone."""
    import tempfile

    from penward.edge.cli.bench import board

    say("Measuring a scratch daemon (the first run compiles, which can take minutes on a small board)...")
    with tempfile.TemporaryDirectory(prefix="penward-bench-", dir=folder) as scratch:
        rows = list(board.rows(Path(scratch), decisions))
    if as_json:
        print_json([{"what": row.what, "value": row.value, "unit": row.unit} for row in rows])
    else:
        print_table(["What", "Measured", ""], ([row.what, row.measured, row.beside] for row in rows))
