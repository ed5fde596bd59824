"""`enrol`, `verify` and `confirm`."""

from pathlib import Path
from typing import Any

import click

from penward.edge.api.local.client import connect
from penward.edge.cli.common import EXIT_STATUS, current_settings, json_option, print_json, say
from penward.edge.protocol.errors import Refusal
from penward.edge.protocol.requests import MAX_PAYLOAD_BYTES, File
from penward.models.verdict import LEVELS

_PROMPTS = {
    "waiting": "Sign on the pad.",
    "again": "That one will not do ({reason}).",
    "learning": "Building the model...",
}
_FILE = click.Path(path_type=Path)
_timeout_option = click.option(
    "--timeout",
    "timeout_s",
    default=30.0,
    show_default=True,
    help="Seconds to wait for a signature on the pad.",
)


@click.command()
@click.argument("writer")
@click.argument("files", nargs=-1, type=_FILE, metavar="[FILE]...")
@click.option("--replace", is_flag=True, help="Replace the model of a writer who is enrolled already.")
@click.option("--count", default=5, show_default=True, help="Signatures to take from the pad, 3 to 12.")
@_timeout_option
@json_option
def enrol(writer: str, files: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Enrol a writer from 3 to 12 files, or from the pad."""
    sent = [_read(file) for file in files] or None
    with connect(current_settings()) as service:
        try:
            enrolled = service.ask("enrol", None if files else _prompt, writer=writer, files=sent, **options)
        except Refusal as refusal:
            index = refusal.details.get("index")
            if files and index is not None:
                raise Refusal(refusal.code, f"{files[index]}: {refusal}", index=index) from None
            raise
    for index in enrolled["outliers"]:
        name = files[index] if files else f"signature {index + 1}"
        say(f"{name} is unlike the others: for fewer wrong rejects, sign it again and enrol with --replace.")
    if as_json:
        print_json(enrolled)
    else:
        kernels, features = ", ".join(enrolled["kernels"]), len(enrolled["features"])
        click.echo(
            f"Enrolled {writer} from {enrolled['references']} signatures: {kernels}; {features} features."
        )


@click.command()
@click.argument("writer")
@click.argument("file", required=False, type=_FILE)
@click.option("--level", type=click.Choice(LEVELS), help="A stricter level than the settings give.")
@click.option("--context", help="Your own text, such as a receipt's hash, to be signed with the decision.")
@click.option("--id", "request_id", help="The decision's id.  [default: a random one]")
@_timeout_option
@json_option
def verify(writer: str, file: Path | None, request_id: str | None, as_json: bool, **options: Any) -> None:
    """Verify a signature from a file, or from the pad."""
    options |= {"file": file and _read(file)} | ({"id": request_id} if request_id else {})
    with connect(current_settings()) as service:
        decision = service.ask("verify", _prompt, writer=writer, **options)
    if as_json:
        print_json(decision)
    else:
        click.echo(f"{describe_decision(decision)}  id {decision['id']}")
    click.get_current_context().exit(EXIT_STATUS[decision["outcome"]])


@click.command()
@click.argument("decision", metavar="ID")
@click.option("--undo", is_flag=True, help="Take back an earlier confirmation.")
@json_option
def confirm(decision: str, undo: bool, as_json: bool) -> None:
    """Vouch for a decision's signature, so that the model learns it."""
    with connect(current_settings()) as service:
        answer = service.ask("confirm", decision=decision, undo=undo)
    if as_json:
        print_json(answer)
    else:
        click.echo(
            f"The model has {'unlearned' if undo else 'learned'} the signature of decision {decision}."
        )


def describe_decision(decision: dict[str, Any]) -> str:
    outcome = decision["outcome"] + (f" ({decision['reason']})" if decision["reason"] else "")
    if decision["score"] is None:
        return str(outcome)
    return f"{outcome}  score {decision['score']:.3f}  threshold {decision['threshold']:.3f}"


def _read(path: Path) -> File:
    with path.open("rb") as file:
        return File(click.format_filename(path), file.read(MAX_PAYLOAD_BYTES))


def _prompt(progress: dict[str, Any]) -> None:
    if prompt := _PROMPTS.get(progress["stage"]):
        step = f"{progress['step']} of {progress['of']}: " if "step" in progress else ""
        say(step + prompt.format_map(progress))
