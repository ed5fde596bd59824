"""What every command shares: its settings, `--json`, and the exit statuses."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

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


def print_json(report: object) -> None:
    click.echo(msgspec.json.encode(report))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from tabulate import tabulate

    click.echo(tabulate(rows, headers, disable_numparse=True))


def say(message: str) -> None:
    """Prompts and warnings go to standard error, leaving standard output to the report."""
    click.echo(message, err=True)
