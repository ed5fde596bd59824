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
    json_option,
    print_json,
    report,
    say,
    service,
    staff_option,
    written_whole,
)
from penward.edge.fleet.transfer_file import read_batches, write_batches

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
    """Save every writer, erasure and lockout, sealed with the fleet key."""
    records = 0

    def batches() -> Iterator[bytes]:
        nonlocal records
        page: dict[str, Any] = {"next": None}
        while (page := terminal.ask("fleet/export", after=page["next"]))["next"] is not None:
            records += page["records"]
            yield from map(base64.b64decode, page["batches"])

    with service() as terminal, written_whole(file) as output:
        write_batches(output, batches())
    saved = {"file": str(file), "records": records, "bytes": file.stat().st_size}
    report(saved, as_json, f"Saved {file}. Writers and erasures in it: {records}.")


@fleet.command("import")
@click.argument("file", type=_FILE)
@staff_option
@json_option
def take_in(file: Path, as_json: bool) -> None:
    """Merge a file from `fleet export`. An old file, or the same one again, undoes nothing."""
    merged = {"changed": 0, "conflicts": 0}
    with file.open("rb") as saved:
        batches = read_batches(saved)
        with service() as terminal:
            for batch, following in pairwise(chain(batches, [None])):
                answer = terminal.ask("fleet/import", batch=batch, last=following is None)
                merged = answer | {"changed": merged["changed"] + answer["changed"]}
    report(merged, as_json, f"Imported. Writers changed: {merged['changed']}.")
    if merged["conflicts"]:
        say(f"Names in conflict: {merged['conflicts']}. Run `penward fleet status`.")


def _show_key(answer: dict[str, Any], as_json: bool) -> None:
    report(answer, as_json, answer["key"])
    say("Keep this key safe: it opens every writer's model, and it is not shown again.")
    say("Give it to `penward fleet join` on each other terminal.")
