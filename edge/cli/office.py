"""`office` and its commands."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from penward.edge.cli.common import (
    current_settings,
    json_option,
    print_json,
    print_table,
    report,
    say,
    written_whole,
)
from penward.edge.protocol.errors import Denial, Mistake
from penward.edge.protocol.streams import Stream
from penward.edge.settings import Settings

if TYPE_CHECKING:
    from sqlalchemy import Engine

_COLUMNS = {
    "decision": ("time", "terminal", "id", "writer", "outcome", "score", "reason", "context"),
    "capture": ("time", "terminal", "id", "writer", "context"),
    "audit": ("time", "terminal", "action", "writer", "decision", "staff", "via", "detail"),
}
_TERMINAL_COLUMNS = (
    *("terminal", "trusted", "has_office_key", "version", "pad"),
    *("undelivered", "behind", "lost", "clock_ahead_s", "last_heard_s"),
)
_MARKS = {"reject": "#", "retry": "+"}
_BAR, _CONTEXT_SHOWN = 40, 40  # characters
_PAGE = 5000
_FILE = click.Path(dir_okay=False, path_type=Path)
_at_terminal = click.option("--terminal", help="The sale's terminal, if its id is in use at several.")


def _settings() -> Settings:
    settings = current_settings()
    if settings.office is None:
        advice = "add a line `[office]` to them, or give the office's with --config"
        raise Denial("office_off", "these settings are not an office's", advice)
    return settings


@contextmanager
def _database() -> Iterator[Engine]:
    from penward.edge.office import tables, writers_tables  # noqa: F401 (importing them declares them)
    from penward.edge.office.database import open_database

    engine = open_database(_settings())
    try:
        yield engine
    finally:
        engine.dispose()


@click.group()
def office() -> None:
    """Head office: gather and search what every terminal signs."""


@office.command()
@click.option("--page/--no-page", default=True, help="Serve the page, which one process to a machine can do.")
def run(page: bool) -> None:
    """Run an office process. Start several on one database to share the load."""
    import asyncio
    import logging

    from penward.edge.office import daemon

    logging.basicConfig(format="%(levelname)s %(message)s")
    logging.getLogger("penward").setLevel(logging.INFO)
    asyncio.run(daemon.run(_settings(), page))


@office.command()
@json_option
def key(as_json: bool) -> None:
    """Print the office's public key, for each terminal's `office_key`."""
    from penward.edge.office.trust import office_key

    with _database() as engine:
        public_key = office_key(engine).public_key().public_bytes_raw().hex()
    report({"public_key": public_key}, as_json, public_key)


@office.command()
@click.argument("terminal")
@click.argument("keys", metavar="KEY...", nargs=-1, required=True)
@json_option
def trust(terminal: str, keys: tuple[str, ...], as_json: bool) -> None:
    """Gather from a terminal, given what `penward key` prints there. This replaces its earlier keys."""
    from penward.edge.office import trust

    with _database() as engine:
        trust.trust(engine, terminal, keys)
    report({"terminal": terminal, "trusted": True}, as_json, f"The office trusts {terminal}.")


@office.command()
@click.argument("terminal")
@json_option
def distrust(terminal: str, as_json: bool) -> None:
    """Take nothing more from a terminal. What has been gathered stays."""
    from penward.edge.office import trust

    with _database() as engine:
        trust.distrust(engine, terminal)
    report({"terminal": terminal, "trusted": False}, as_json, f"The office no longer trusts {terminal}.")


@office.command()
@json_option
def page(as_json: bool) -> None:
    """Print the address of the office's page, with its token."""
    from penward.edge.office.front import address

    with _database() as engine:
        settings = _settings().office
        assert settings
        url = address(settings, engine)
    report({"url": url}, as_json, url)


def _filters(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        json_option,
        click.option("--csv", "as_csv", is_flag=True, help="Report as CSV, for a spreadsheet."),
        click.option("--limit", type=click.IntRange(min=1), help="Show only this many, the latest."),
        click.option("--until", metavar="DATE", help="Up to and including this date or time, in UTC."),
        click.option("--since", metavar="DATE", help="From this date or time, in UTC."),
        click.option("--sale", "--id", help="Only what concerns the sale with this id or context."),
        click.option("--writer", help="Only this writer's."),
        click.option("--terminal", help="Only this terminal's."),
    ):
        command = option(command)
    return command


@office.command()
@click.option("--outcome", type=click.Choice(["accept", "reject", "retry"], case_sensitive=False))
@_filters
def decisions(**options: Any) -> None:
    """List every terminal's decisions, oldest first."""
    _list("decision", **options)


@office.command()
@_filters
def captures(**options: Any) -> None:
    """List the signatures that were taken and not judged, oldest first."""
    _list("capture", **options)


@office.command()
@click.option("--action", "outcome", help="Only this action, such as erase.")
@_filters
def audit(**options: Any) -> None:
    """List who did what, oldest first."""
    _list("audit", **options)


@office.command("sale")
@click.argument("sale", metavar="ID")
@_at_terminal
@json_option
def show_sale(sale: str, terminal: str | None, as_json: bool) -> None:
    """Show one decision or capture, whether the office has its evidence, and who did what about it."""
    from penward.edge.office.search import open_sale

    with _database() as engine:
        found = open_sale(engine, sale, terminal)
    found["evidence"] = found["evidence"] is not None
    if as_json:
        print_json(found)
        return
    record, events = found.pop("record"), found.pop("events")
    fields = {name: value for name, value in (record | found).items() if not name.startswith("ed25519")}
    print_table((), ([name, _printable(value)] for name, value in fields.items() if value is not None))
    if events:
        click.echo()
        _print_rows(_COLUMNS["audit"], events)


@office.command()
@click.argument("sale", metavar="ID")
@click.option("--output", type=_FILE, required=True, help="The JSON file to write.")
@_at_terminal
@json_option
def evidence(sale: str, output: Path, terminal: str | None, as_json: bool) -> None:
    """Save a sale's evidence file, for `penward check`."""
    from penward.edge.office import search

    with _database() as engine:
        fields = search.open_sale(engine, sale, terminal)["evidence"]
    if fields is None:
        raise search.no_evidence(sale)
    with written_whole(output) as file:
        file.write(msgspec.json.format(msgspec.json.encode(fields)))
    report({"file": str(output)}, as_json, f"Saved {output}.")


@office.command()
@click.argument("sale", metavar="ID")
@click.option("--undo", is_flag=True, help="End the hold. An erased writer's evidence then goes.")
@_at_terminal
@json_option
def hold(sale: str, undo: bool, terminal: str | None, as_json: bool) -> None:
    """Keep a disputed sale's evidence even if its writer is erased."""
    from penward.edge.office import search

    with _database() as engine:
        search.hold(engine, sale, terminal, not undo)
    report({"sale": sale, "held": not undo}, as_json, "The hold is ended." if undo else "It is on hold.")


@office.command()
@click.argument("writer")
@json_option
def erase(writer: str, as_json: bool) -> None:
    """Take a name out of the office's records, for someone whom no terminal knows any more."""
    from penward.edge.office.erasure import erase_everywhere

    with _database() as engine:
        struck, held = erase_everywhere(engine, writer)
    if not struck:
        raise Mistake("unknown_writer", f"no record at the office names {writer!r}", "check the name")
    words = f"Records that lost the name: {struck}. Evidence files that stay on hold: {held}."
    report({"records": struck, "evidence_held": held}, as_json, words)
    say("If they are still enrolled, run `penward erase` on a terminal too.")


@office.command()
@json_option
def terminals(as_json: bool) -> None:
    """Show how each terminal is."""
    from penward.edge.office.overview import list_terminals

    with _database() as engine:
        rows = list_terminals(engine)
    if as_json:
        print_json(rows)
    else:
        _print_rows(_TERMINAL_COLUMNS, rows)


@office.command()
@click.argument("terminal")
@json_option
def refusals(terminal: str, as_json: bool) -> None:
    """Plot the share of a terminal's decisions that were rejects or retries, day by day."""
    from penward.edge.office.overview import outcomes_by_day

    with _database() as engine:
        days = outcomes_by_day(engine, terminal)
    if as_json:
        print_json(days)
        return
    for day in days:
        total = day["accept"] + day["reject"] + day["retry"]
        marks = (mark * math.ceil(_BAR * day[name] / total) for name, mark in _MARKS.items() if total)
        day["refused"] = f"{1 - day['accept'] / total:.0%}" if total else None
        day["# rejects, + retries"] = "".join(marks)
    print_table(list(days[0]), (list(day.values()) for day in days))


@office.command()
@click.option("--limit", type=click.IntRange(1, 1000), default=50, help="Show this many, the latest.")
@json_option
def erasures(limit: int, as_json: bool) -> None:
    """List erasures, oldest first, with the terminals that have yet to hear of each."""
    from penward.edge.office.overview import list_erasures

    with _database() as engine:
        rows = list_erasures(engine, limit)["erasures"][::-1]
    if as_json:
        print_json(rows)
    else:
        cells = ([row["time"], len(row["heard"]), ", ".join(row["waiting"])] for row in rows)
        print_table(["time", "heard", "waiting"], cells)


@office.command("import")
@click.argument("file", type=_FILE)
@json_option
def take_in(file: Path, as_json: bool) -> None:
    """Gather from a file that `fleet export` made on a terminal with no network."""
    from penward.edge.office import files

    with _database() as engine, file.open("rb") as saved:
        taken = files.take_in(engine, saved)
    report(taken, as_json, f"Imported from {taken['terminal']}. Entries in it: {taken['entries']}.")
    if taken["refused"]:
        say(f"Entries refused: {taken['refused']}. Trust the terminal's earlier name or key too.")


@office.command()
@click.argument("file", type=_FILE)
@click.option("--terminal", "names", multiple=True, help="[default: each whose last report came by file]")
@json_option
def export(file: Path, names: tuple[str, ...], as_json: bool) -> None:
    """Save the office's acknowledgement, for `fleet import` on terminals with no network."""
    from penward.edge.office import files

    with _database() as engine, written_whole(file) as output:
        served = files.write_acknowledgements(engine, output, names)
    report({"file": str(file), "terminals": served}, as_json, f"Saved {file}, for {', '.join(served)}.")


def _list(stream: Stream, /, as_json: bool, as_csv: bool, limit: int | None, **filters: Any) -> None:
    from penward.edge.office.search import Search, search

    rows: list[dict[str, Any]] = []
    with _database() as engine:
        before = None
        while len(rows) != limit:
            size = min(_PAGE, limit - len(rows)) if limit else _PAGE
            found = search(engine, Search(stream=stream, before=before, limit=size, **filters))
            rows += found["records"]
            if not (before := found["next"]):
                break
    rows.reverse()
    columns = _COLUMNS[stream]
    if as_json:
        print_json(rows)
    elif as_csv:
        from penward.edge.protocol.spreadsheet import to_csv

        click.echo(to_csv(rows, None if rows else columns).encode("utf-8-sig"), nl=False)
    else:
        _print_rows(columns, rows)


def _print_rows(columns: Sequence[str], rows: list[dict[str, Any]]) -> None:
    print_table(columns, ([_cell(row, name) for name in columns] for row in rows))


def _cell(row: dict[str, Any], name: str) -> object:
    value = row[name]
    if name == "writer" and value is None and "outcome" in row:
        return "(erased)"
    return _printable(value[:_CONTEXT_SHOWN] if name == "context" and value else value)


def _printable(value: object) -> object:
    """A till's own text may hold characters that control a screen."""
    return "".join(filter(str.isprintable, value)) if isinstance(value, str) else value
