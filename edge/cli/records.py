"""The commands that look after writers, and the terminal's key and status."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import msgspec

from penward.edge.api.local.client import Connection
from penward.edge.cli.common import ask, json_option, print_json, report, service, staff_option, written_whole

_PAGE = 2000  # the daemon serves others between pages
_USUAL = {"enrolled": True, "locked": False, "retry_after_s": 0, "conflict": False}


@click.command()
@click.option("--details", is_flag=True, help="Add each writer's dates, references, kernels and features.")
@click.option("--search", metavar="TEXT", help="Only names that hold this, whatever their case and accents.")
@json_option
def writers(as_json: bool, **options: Any) -> None:
    """List the writers."""
    with service() as terminal:
        if options["details"] or options["search"] is not None:
            described = {entry["writer"]: entry for entry in all_writers(terminal, **options)}
            names = list(described)
        else:
            names, described = all_names(terminal)
    names.sort()
    if as_json:
        print_json([described.get(name) or {"writer": name, **_USUAL} for name in names])
    else:
        lines = [_describe_writer(described[name]) if name in described else name for name in names]
        click.echo("\n".join(lines) or "Nobody is enrolled.")


@click.command()
@click.argument("writer")
@staff_option
@json_option
def erase(writer: str, as_json: bool) -> None:
    """Remove a writer's name, model and ink for good."""
    report(ask("erase", writer=writer), as_json, "Erased. Backups made earlier still hold this writer.")


@click.command()
@click.argument("writer")
@staff_option
@json_option
def unlock(writer: str, as_json: bool) -> None:
    """Clear a writer's count of rejects, and any lockout."""
    report(ask("unlock", writer=writer), as_json, f"Unlocked {writer}.")


@click.command()
@click.argument("writer")
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="A .html page, or else JSON.")
@staff_option
@json_option
def export(writer: str, output: Path | None, as_json: bool) -> None:
    """Give all that is held on a person, their signatures too."""
    from penward.edge.cli.journal import search

    with service() as terminal:
        held = terminal.ask("export", writer=writer)
        held["decisions"] = search(terminal, "history", writer=writer)
        held["captures"] = search(terminal, "history", writer=writer, stream="capture")
        held["audit"] = search(terminal, "audit", writer=writer)
    if output and output.suffix.lower() in (".html", ".htm"):
        from penward.edge.cli.export_page import page

        content = page(held).encode()
    else:
        content = _readable_json(held).encode()
    if output is None:
        click.echo(msgspec.json.encode(held) if as_json else content)
        return
    with written_whole(output) as file:
        file.write(content)
    report({"file": str(output)}, as_json, f"Saved {output}. It holds their signatures, unencrypted.")


@click.command()
@click.option("--new", is_flag=True, help="Change the key first. The old one vouches for the new.")
@staff_option
@json_option
def key(new: bool, as_json: bool) -> None:
    """Print the public key that a till pins to check decisions."""
    state = ask("new_key" if new else "status")
    report({name: state[name] for name in ("public_key", "key_changes")}, as_json, state["public_key"])


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show the pad, the broker, the outbox and the counters."""
    with service() as terminal:
        state = {"daemon": "running" if terminal.to_daemon else "stopped", **terminal.ask("status")}
    lines = (f"{name:<19}{_in_a_line(value)}" for name, value in state.items() if name != "key_changes")
    report(state, as_json, "\n".join(lines))


def all_names(terminal: Connection) -> tuple[list[str], dict[str, dict[str, Any]]]:
    """Every name, and the standing of each writer for whom it may not be the usual one."""
    names, unusual, after = list[str](), dict[str, dict[str, Any]](), 0
    while after is not None:
        page = terminal.ask("names", after=after)
        names += page["names"]
        unusual |= {entry["writer"]: entry for entry in page["unusual"]}
        after = page["next"]
    return names, unusual


def all_writers(terminal: Connection, **options: Any) -> Iterator[dict[str, Any]]:
    after = 0
    while after is not None:
        page = terminal.ask("writers", after=after, limit=_PAGE, **options)
        yield from page["writers"]
        after = page["next"]


def _readable_json(held: dict[str, Any]) -> str:
    """Indented, but with each signature's thousands of numbers on one line, at the end."""
    rest = msgspec.json.format(msgspec.json.encode({**held, "signatures": None}).decode())
    return rest.replace(
        '\n  "signatures": null', '\n  "signatures": ' + msgspec.json.encode(held["signatures"]).decode()
    )


def _in_a_line(value: object) -> object:
    if isinstance(value, dict):
        return ", ".join(f"{part} {count}" for part, count in value.items())
    return "-" if value is None else value


def _describe_writer(entry: dict[str, Any]) -> str:
    parts = [entry["writer"]]
    if not entry["enrolled"]:
        parts.append("not enrolled yet")
    if entry["locked"]:
        parts.append(f"locked for {entry['retry_after_s']} s" if entry["retry_after_s"] else "locked")
    if entry["conflict"]:
        parts.append("in conflict: see `penward fleet status`")
    if "kernels" in entry:
        kernels = ", ".join(f"{name} {weight:.2f}" for name, weight in entry["kernels"].items())
        parts += [f"{entry['references']} references", kernels, " ".join(entry["features"])]
        parts += [f"enrolled {entry['enrolled_at'] or '-'}", f"last seen {entry['last_seen'] or '-'}"]
    return "\t".join(parts)
