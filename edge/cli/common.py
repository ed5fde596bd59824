"""What every command shares: its settings, `--json`, and the exit statuses."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click
import msgspec

from penward.edge.settings import Settings, load_settings

EXIT_ERROR = 2
EXIT_STATUS = {"accept": 0, "reject": 1, "retry": 3}
JSON_WANTED = "penward.json"


def _note_json(context: click.Context, _option: click.Parameter, wanted: bool) -> bool:
    context.meta[JSON_WANTED] = wanted  # so that an error is reported as JSON too
    return wanted


json_option = click.option("--json", "as_json", is_flag=True, callback=_note_json, help="Report as JSON.")


def current_settings() -> Settings:
    path: Path | None = click.get_current_context().find_root().params["config"]
    return load_settings(path)


@contextmanager
def written_whole(file: Path) -> Iterator[BinaryIO]:
    """A private file, renamed into place at the end so that a failure leaves the old one as it was."""
    import tempfile

    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        draft = Path(scratch, file.name)
        draft.touch(0o600)
        with draft.open("wb") as output:
            yield output
            output.flush()
            os.fsync(output.fileno())
        draft.replace(file)


def print_json(report: object) -> None:
    click.echo(msgspec.json.encode(report))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from tabulate import tabulate

    click.echo(tabulate(rows, headers, disable_numparse=True))


def say(message: str) -> None:
    """Prompts and warnings go to standard error, leaving standard output to the report."""
    click.echo(message, err=True)
