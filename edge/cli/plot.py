"""`plot`."""

from pathlib import Path

import click

from penward.edge.cli.common import json_option, print_json, service


@click.command()
@click.argument("writer", nargs=-1, metavar="[WRITER]")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--writer", "named", metavar="WRITER", help="The same as naming the writer first.")
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="A .png, .svg or .pdf.  [default: FILE.png]"
)
@json_option
def plot(writer: tuple[str, ...], file: Path, named: str | None, output: Path | None, as_json: bool) -> None:
    """Draw a signature or recording, against a writer's references if one is named."""
    import base64

    from penward import models
    from penward.edge.cli.files import read_ink
    from penward.models.pictures.plot import plot_signature

    names = [*writer, *([named] if named else [])]
    if len(names) > 1:
        raise click.UsageError("give one writer and one file, and name the picture with --output")
    signature, references = read_ink(file), []
    if names:
        with service() as terminal:
            stored = base64.b64decode(terminal.ask("model", writer=names[0]))
        references = list(models.WriterModel.from_bytes(stored).references)
    picture = output or Path(file.name + ".png")
    plot_signature(signature, references, picture)
    if as_json:
        print_json({"picture": str(picture)})
    else:
        click.echo(f"Drew {picture}.")
