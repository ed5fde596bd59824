"""The commands that look after writers and decisions."""

from collections.abc import Iterator
from typing import Any

import click

from penward.edge.api.local.client import Connection, connect
from penward.edge.cli.common import current_settings, json_option, print_json, print_table

_PAGE = 2000  # the daemon serves others between pages


@click.command()
@click.option("--details", is_flag=True, help="Add each model's references, kernels and features.")
@json_option
def writers(details: bool, as_json: bool) -> None:
    """List the enrolled writers."""
    listed, after = [], 0
    with connect(current_settings()) as service:
        while after is not None:
            page = service.ask("writers", after=after, limit=_PAGE, details=details)
            listed += page["writers"]
            after = page["next"]
    listed.sort(key=lambda entry: entry["writer"])
    if as_json:
        print_json(listed)
    elif listed:
        click.echo("\n".join(map(_describe_writer, listed)))
    else:
        click.echo("Nobody is enrolled.")


@click.command()
@click.argument("writer")
@json_option
def erase(writer: str, as_json: bool) -> None:
    """Remove a writer's name, model and ink for good."""
    _do("erase", as_json, "Erased. Backups made earlier still hold this writer.", writer=writer)


@click.command()
@click.argument("writer")
@json_option
def unlock(writer: str, as_json: bool) -> None:
    """Clear a writer's count of rejects, and any lockout."""
    _do("unlock", as_json, f"Unlocked {writer}.", writer=writer)


@click.command()
@click.option("--limit", type=click.IntRange(min=1), help="Show only this many, the latest.")
@json_option
def history(limit: int | None, as_json: bool) -> None:
    """List the decisions, oldest first."""
    with connect(current_settings()) as service:
        decisions: list[dict[str, Any]] = []
        for epoch, last_seq in reversed(service.ask("history", limit=1)["epochs"].items()):
            after = max(0, last_seq - (limit - len(decisions))) if limit else 0
            decisions[:0] = _decisions(service, epoch, after, last_seq)
    if as_json:
        print_json(decisions)
        return
    columns = ("seq", "time", "id", "writer", "source", "outcome", "score", "reason")
    rows = (decision | {"writer": decision["writer"] or "(erased)"} for decision in decisions)
    print_table(columns, ([row[column] for column in columns] for row in rows))


@click.command()
@json_option
def key(as_json: bool) -> None:
    """Print the public key that a till pins to check decisions."""
    with connect(current_settings()) as service:
        public_key = service.ask("status")["public_key"]
    if as_json:
        print_json({"public_key": public_key})
    else:
        click.echo(public_key)


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show the pad, the broker, the outbox and the counters."""
    with connect(current_settings()) as service:
        state = {"daemon": "running" if service.to_daemon else "stopped", **service.ask("status")}
    if as_json:
        print_json(state)
        return
    for name, value in state.items():
        shown = (
            ", ".join(f"{part} {count}" for part, count in value.items())
            if isinstance(value, dict)
            else value
        )
        click.echo(f"{name:<14}{shown}")


def _do(action: str, as_json: bool, done: str, **fields: Any) -> None:
    with connect(current_settings()) as service:
        answer = service.ask(action, **fields)
    if as_json:
        print_json(answer)
    else:
        click.echo(done)


def _decisions(service: Connection, epoch: str, after: int, last_seq: int) -> Iterator[dict[str, Any]]:
    while after < last_seq:
        page = service.ask("history", epoch=epoch, after=after, limit=min(_PAGE, last_seq - after))
        yield from page["decisions"]
        after = page["decisions"][-1]["seq"] if page["more"] else last_seq


def _describe_writer(entry: dict[str, Any]) -> str:
    parts = [entry["writer"]]
    if entry["locked"]:
        parts.append(f"locked for {entry['retry_after_s']} s" if entry["retry_after_s"] else "locked")
    if entry["conflict"]:
        parts.append("in conflict: see `penward fleet status`")
    if "kernels" in entry:
        kernels = ", ".join(f"{name} {weight:.2f}" for name, weight in entry["kernels"].items())
        parts += [f"{entry['references']} references", kernels, " ".join(entry["features"])]
    return "\t".join(parts)
