"""`check` and `keygen`, which need no settings or store."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from penward.edge.cli.common import json_option, print_json, print_table, written_whole
from penward.edge.evidence.wording import UNPINNED, visible
from penward.edge.protocol.errors import Mistake, Refusal

if TYPE_CHECKING:
    from penward.edge.evidence.checking import Checked

_MOST_IDENTITY_BYTES = 2**20
_FILE = click.Path(path_type=Path, dir_okay=False)


def _public_keys(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    keys = [key.strip().lower() for key in given]
    if not all(re.fullmatch("[0-9a-f]{64}", key) for key in keys):
        raise click.BadParameter("give the 64 hex digits that `penward key` prints on the terminal")
    return keys


@click.command()
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True))
@click.option(
    "--key",
    "keys",
    multiple=True,
    metavar="HEX",
    callback=_public_keys,
    help="The terminal's public key, from `penward key`. Repeat it for several terminals.",
)
@click.option("--identity", type=_FILE, help="The evidence key's private half, to open and check the ink.")
@click.option("--report", type=_FILE, help="Write a one-page report to this .html file. Needs --identity.")
@json_option
def check(file: Path, keys: list[str], identity: Path | None, report: Path | None, as_json: bool) -> None:
    """Check the proofs of decisions, captures, audit events or an evidence file."""
    from penward.edge.evidence.checking import MAX_FILE_BYTES, check_file, count_missing

    if report and not identity:
        raise click.UsageError("--report needs --identity, as only the private key opens the ink")
    if report and report.suffix.lower() not in (".html", ".htm"):  # so a slip cannot overwrite the key
        raise click.UsageError("end the report's name in .html")
    private_keys = _read_identity(identity) if identity else None
    with click.open_file(file, "rb") as source:
        try:
            checked = check_file(source.read(MAX_FILE_BYTES + 1), keys, private_keys)
        except Refusal as refusal:
            raise refusal.about(file) from None
    if report:
        _write_report(checked, report)
    summary = {
        "key_pinned": bool(keys),
        "warning": None if keys else UNPINNED,
        "records": [{"kind": each.kind, "ink": each.ink_state, "record": each.record} for each in checked],
        "missing": count_missing(checked),
        "unsigned_fields": sorted({visible(name) for each in checked for name in each.unsigned_fields}),
        "report": report and str(report),
    }
    if as_json:
        print_json(summary)
    else:
        _print(checked, summary)


@click.command()
@click.argument("file", type=_FILE)
@json_option
def keygen(file: Path, as_json: bool) -> None:
    """Make an evidence key pair: write the private half to FILE, and print the public half."""
    from penward.edge.evidence.sealing import new_key_pair

    public_key, private_file = new_key_pair()
    try:
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        advice = "choose another name, as evidence sealed to a lost key can never be opened"
        raise Mistake("bad_file", f"{file} exists already", advice) from None
    with os.fdopen(descriptor, "w") as output:
        output.write(private_file)
        output.flush()
        os.fsync(descriptor)
    if as_json:
        print_json({"public_key": public_key, "identity": str(file)})
    else:
        click.echo(public_key)


def _read_identity(file: Path) -> str:
    with file.open("rb") as source:
        data = source.read(_MOST_IDENTITY_BYTES)
    return data.decode(json.detect_encoding(data), "replace")


def _write_report(checked: Sequence[Checked], report: Path) -> None:
    from penward.edge.evidence.report import write_report

    opened = [(each.evidence, each.ink) for each in checked if each.evidence and each.ink]
    if len(opened) != 1:
        raise Mistake("bad_file", "a report is of one signature", "give one evidence file at a time")
    if not report.parent.is_dir():
        raise Mistake("bad_file", f"there is no folder {report.parent}", "make it, or choose another")
    with written_whole(report) as output:
        output.write(write_report(*opened[0]).encode())


def _print(checked: Sequence[Checked], summary: dict[str, Any]) -> None:
    columns = ("kind", "terminal", "seq", "time", "id", "writer", "outcome", "action", "context")
    rows = [{"kind": each.kind, **msgspec.structs.asdict(each.record)} for each in checked]
    shown = [name for name in columns if any(row.get(name) is not None for row in rows)]
    print_table(
        shown, (["" if row.get(name) is None else visible(row[name]) for name in shown] for row in rows)
    )
    count = "1 record" if len(checked) == 1 else f"{len(checked)} records"
    click.echo("\n" + (summary["warning"] or f"Sound: {count}, signed under the pinned key and unaltered."))
    states = {each.ink_state for each in checked}
    notes = {
        "The ink matches the signed digest.": "matches" in states,
        "The ink is sealed, and was not opened: give --identity to check it.": "sealed" in states,
        f"Missing from the sequence between these records: {summary['missing']}.": summary["missing"],
        f"No proof covers these fields: {', '.join(summary['unsigned_fields'])}.": summary["unsigned_fields"],
        f"Wrote {summary['report']}.": summary["report"],
    }
    for note, applies in notes.items():
        if applies:
            click.echo(note)
