"""`fleet` and its commands."""

import base64
import sys
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import click

from penward.edge.cli.common import (
    ask,
    current_settings,
    json_option,
    print_json,
    report,
    say,
    service,
    staff_option,
    written_whole,
)
from penward.edge.fleet.transfer_file import read_batches, write_batches
from penward.edge.protocol.errors import Denial
from penward.edge.protocol.office import POLL_BATCH, REPORT_BATCH

_MAX_KEY_INPUT = 4096
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.group()
def fleet() -> None:
    """Share writers between terminals."""


@fleet.command()
@staff_option
@json_option
def create(as_json: bool) -> None:
    """Start a fleet with this terminal, and print its key once."""
    _show_key(ask("fleet/create"), as_json)


@fleet.command()
@staff_option
@json_option
def join(as_json: bool) -> None:
    """Join the fleet whose key is on standard input.

    This terminal's writers go to the fleet, and the fleet's come here.
    """
    if sys.stdin.isatty():
        key = click.prompt("Fleet key", hide_input=True, err=True)
    else:
        key = sys.stdin.read(_MAX_KEY_INPUT)
    joined = ask("fleet/join", key=key)
    report(joined, as_json, f"Joined fleet {joined['id']}.")


@fleet.command()
@staff_option
@json_option
def rekey(as_json: bool) -> None:
    """Change the key and give it to nobody. Each terminal that is to stay must join with it."""
    _show_key(ask("fleet/rekey"), as_json)


@fleet.command()
@click.argument("terminal")
@staff_option
@json_option
def revoke(terminal: str, as_json: bool) -> None:
    """Shut out a lost terminal. The other members get the new key by themselves."""
    revoked = ask("fleet/revoke", terminal=terminal)
    report(revoked, as_json, revoked["key"])
    say(f"Revoked {terminal}. These get the new key: {', '.join(revoked['members']) or 'no others'}.")
    say("If one of them is not yours, revoke it too. Keep this key in place of the old one.")


@fleet.command()
@staff_option
@json_option
def leave(as_json: bool) -> None:
    """Forget the key and stop sharing. The writers stay."""
    left = ask("fleet/leave")
    report(left, as_json, f"Left the fleet. Writers still on this terminal: {left['writers']}.")


@fleet.command()
@json_option
def status(as_json: bool) -> None:
    """Show the fleet as this terminal knows it, with any conflicts."""
    state = ask("fleet/status")
    if as_json:
        print_json(state)
        return
    conflicts = state.pop("conflicts")
    if state["id"] is None:
        click.echo("This terminal is in no fleet.")
    else:
        for name, value in state.items():
            click.echo(
                f"{name:<21}{', '.join(value) if name == 'members' else '-' if value is None else value}"
            )
    for conflict in conflicts:
        click.echo(f"conflict: {conflict['writer']} was enrolled on {' and '.join(conflict['terminals'])}")
    if conflicts:
        say("Settle each with `penward enrol --replace` or `penward erase`, on any terminal.")


@fleet.command()
@click.argument("file", type=_FILE)
@staff_option
@json_option
def export(file: Path, as_json: bool) -> None:
    """Save every writer, erasure and lockout, and what head office has not acknowledged. All is sealed."""
    records = reported = 0

    def reports() -> Iterator[bytes]:
        nonlocal reported
        page: dict[str, Any] = {"next": None}
        while page["next"] != []:
            page = terminal.ask("office/export", cursors=page["next"])
            reported += page["entries"]
            yield base64.b64decode(page["batch"])

    def writers() -> Iterator[bytes]:
        nonlocal records
        page: dict[str, Any] = {"next": None}
        while (page := terminal.ask("fleet/export", after=page["next"]))["next"] is not None:
            records += page["records"]
            yield from map(base64.b64decode, page["batches"])

    has_office = current_settings().office_key is not None
    with service() as terminal, written_whole(file) as output:
        alone = has_office and terminal.ask("status")["fleet"] is None
        # The reports come last, so that they hold this export's own audit event.
        write_batches(output, chain(() if alone else writers(), reports() if has_office else ()))
    saved = {"file": str(file), "records": records, "for_office": reported, "bytes": file.stat().st_size}
    for_office = f" Entries for head office: {reported}." * has_office
    report(saved, as_json, f"Saved {file}. Writers and erasures in it: {records}.{for_office}")


@fleet.command("import")
@click.argument("file", type=_FILE)
@staff_option
@json_option
def take_in(file: Path, as_json: bool) -> None:
    """Merge a file from `fleet export` or `office export`. An old file undoes nothing."""
    merged = {"changed": 0, "conflicts": 0}
    acknowledgements: list[dict[str, Any]] = []
    with file.open("rb") as saved:
        batches = read_batches(saved)
        batches = (batch for batch in batches if not batch.startswith(REPORT_BATCH))
        with service() as terminal:
            for batch, following in pairwise(chain(batches, [b""])):
                if batch.startswith(POLL_BATCH):
                    acknowledgements.append(terminal.ask("office/import", batch=batch))
                else:
                    answer = terminal.ask("fleet/import", batch=batch, last=not following)
                    merged = answer | {"changed": merged["changed"] + answer["changed"]}
    words = f"Imported. Writers changed: {merged['changed']}."
    if acknowledgements:
        if not any(each["taken"] for each in acknowledgements):
            advice = "give this terminal's `fleet export` to `penward office import` first"
            raise Denial("not_acknowledged", "the office's file holds nothing for this terminal", advice)
        merged["unacknowledged"] = acknowledgements[-1]["unacknowledged"]
        words = f"Imported. Entries that head office has yet to acknowledge: {merged['unacknowledged']}."
    report(merged, as_json, words)
    if merged["conflicts"]:
        say(f"Names in conflict: {merged['conflicts']}. Run `penward fleet status`.")


def _show_key(answer: dict[str, Any], as_json: bool) -> None:
    report(answer, as_json, answer["key"])
    say("Keep this key safe: it opens every writer's model, and it is not shown again.")
    say("Give it to `penward fleet join` on each other terminal.")
