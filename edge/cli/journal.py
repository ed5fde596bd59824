"""`history`, `audit`, `receipt` and `evidence`: what the terminal has signed, and the ink behind it."""

import base64
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec

from penward.edge.api.local.client import Connection
from penward.edge.cli.common import (
    ask,
    json_option,
    print_json,
    print_table,
    report,
    say,
    service,
    staff_option,
    written_whole,
)

COLUMNS = {
    "decision": ("seq", "time", "id", "writer", "source", "outcome", "score", "reason", "staff"),
    "capture": ("seq", "time", "id", "writer", "source", "staff"),
    "audit": ("seq", "time", "action", "writer", "decision", "staff", "via", "detail"),
}
_PAGE = 2000  # the daemon serves others between pages
_OUTPUT = click.Path(dir_okay=False, path_type=Path)


def _filters(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        json_option,
        click.option("--csv", "as_csv", is_flag=True, help="Report as CSV, for a spreadsheet."),
        click.option("--until", metavar="DATE", help="Up to and including this date or time, in UTC."),
        click.option("--since", metavar="DATE", help="From this date or time, in UTC."),
        click.option("--id", "decision", help="Only what concerns the decision or capture with this id."),
        click.option("--writer", help="Only this writer's."),
        click.option("--limit", type=click.IntRange(min=1), help="Show only this many, the latest."),
    ):
        command = option(command)
    return command


@click.command()
@click.option("--captures", is_flag=True, help="List the captures, and not the decisions.")
@click.option("--outcome", type=click.Choice(["accept", "reject", "retry"], case_sensitive=False))
@_filters
def history(captures: bool, **options: Any) -> None:
    """List the decisions, oldest first."""
    _list("history", stream="capture" if captures else "decision", **options)


@click.command()
@click.option("--action", help="Only this action, such as erase.")
@_filters
def audit(**options: Any) -> None:
    """List who did what, oldest first."""
    _list("audit", **options)


@click.command()
@click.argument("decision", metavar="ID")
@click.option("--output", type=_OUTPUT, required=True, help="A .png or .svg file.")
@click.option("--width", "picture_width", type=int, help="In the printer's dots.  [default: 384]")
@staff_option
@json_option
def receipt(output: Path, as_json: bool, **options: Any) -> None:
    """Draw the signature of a decision or capture, while its ink is held."""
    kind = output.suffix.lower().removeprefix(".")
    if kind not in ("png", "svg"):
        raise click.BadParameter("end its name with .png or .svg", param_hint="--output")
    picture = ask("receipt", picture=kind, **options)["picture"]
    with written_whole(output) as file:
        file.write(picture.encode() if kind == "svg" else base64.b64decode(picture))
    report({"file": str(output)}, as_json, f"Saved {output}.")


@click.command()
@click.argument("decision", metavar="ID")
@click.option("--output", type=_OUTPUT, required=True, help="The JSON file to write.")
@staff_option
@json_option
def evidence(decision: str, output: Path, as_json: bool) -> None:
    """Save a decision or capture with its sealed ink, for `penward check`."""
    fields = ask("evidence", decision=decision)
    with written_whole(output) as file:
        file.write(msgspec.json.format(msgspec.json.encode(fields)))
    report({"file": str(output), "sealed_ink": bool(fields["sealed_ink"])}, as_json, f"Saved {output}.")
    if not fields["sealed_ink"]:
        say("It holds no ink: `evidence_key` was not set at the time, or the writer has been erased.")


def search(
    terminal: Connection, asked: str, /, limit: int | None = None, **filters: Any
) -> list[dict[str, Any]]:
    """The latest that match, oldest first."""
    noun = "events" if asked == "audit" else filters.get("stream", "decision") + "s"
    found: list[dict[str, Any]] = []
    before = 0
    while before is not None and len(found) != limit:
        page = terminal.ask(
            asked, before=before, limit=min(_PAGE, limit - len(found)) if limit else _PAGE, **filters
        )
        found += page[noun]
        before = page["next"]
    # A restore adds old entries after newer ones, so the journal's own order will not do.
    ranks = {epoch: rank for rank, epoch in enumerate(page["epochs"])}
    return sorted(found, key=lambda row: (ranks.get(row["epoch"], -1), row["seq"]))


def _list(asked: str, /, as_json: bool, as_csv: bool, **filters: Any) -> None:
    with service() as terminal:
        rows = search(terminal, asked, **filters)
    if as_json:
        print_json(rows)
        return
    for row in rows:
        overrides = [(name, row.pop(name)) for name in ("confirmed", "disputed") if name in row]
        row.setdefault("staff", "; ".join(f"{name} by {by['staff'] or by['via']}" for name, by in overrides))
    columns = COLUMNS[filters.get("stream", "audit")]
    if as_csv:
        from penward.edge.protocol.spreadsheet import to_csv

        click.echo(to_csv(rows, None if rows else columns).encode("utf-8-sig"), nl=False)
    else:
        unnamed = {"writer": "(erased)"} if "outcome" in columns else {}
        print_table(
            columns,
            ([unnamed.get(name) if row[name] is None else row[name] for name in columns] for row in rows),
        )
