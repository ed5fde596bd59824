"""The commands that take a signature, or pass judgement on one."""

from pathlib import Path
from typing import Any

import click

from penward.edge.cli.common import EXIT_STATUS, ask, json_option, report, say, staff_option
from penward.edge.protocol.errors import Refusal
from penward.edge.protocol.requests import FEWEST_REFERENCES, MAX_PAYLOAD_BYTES, File
from penward.models.verdict import LEAST_RATE, LEVELS, MOST_RATE, false_accept_rate

_PROMPTS = {
    "waiting": "Sign on the pad.",
    "again": "That one will not do ({reason}).",
    "learning": "Building the model...",
}
_NEXT = {
    "sign_again": "Ask them to sign again.",
    "call_staff": "Check other proof; if it holds, run `penward confirm`.",
}
_FILE = click.Path(path_type=Path)
_timeout_option = click.option(
    "--timeout",
    "timeout_s",
    default=30.0,
    show_default=True,
    help="Seconds to wait for a signature on the pad.",
)


def _level(_context: click.Context, _option: click.Parameter, text: str | None) -> str | float | None:
    if text is None or text in LEVELS:
        return text
    try:
        return false_accept_rate(round(float(text.removesuffix("%")) / (100 if text.endswith("%") else 1), 9))
    except ValueError:
        raise click.BadParameter(
            f"give {', '.join(LEVELS)}, or a rate from {LEAST_RATE:.1%} to {MOST_RATE:.0%}"
        ) from None


_id_option = click.option("--id", "request_id", help="Its id.  [default: a random one]")
_context_option = click.option(
    "--context", help="Your own text, such as a receipt's hash, to be signed with it."
)
_prompt_option = click.option(
    "--prompt", help="A short text, such as the amount, to show the customer and sign."
)
_consent_option = click.option(
    "--consent", help="A reference to the writer's consent, kept with their enrolment."
)


@click.command()
@click.argument("writer")
@click.argument("files", nargs=-1, type=_FILE, metavar="[FILE]...")
@click.option(
    "--forgery", "forgeries", multiple=True, type=_FILE, help="A known forgery. Give it once for each."
)
@click.option("--replace", is_flag=True, help="Replace the model of a writer who is enrolled already.")
@click.option("--partial", is_flag=True, help="Start from one or two files. Confirmed captures add the rest.")
@click.option("--count", default=5, show_default=True, help="Signatures to take from the pad, 3 to 12.")
@_consent_option
@_timeout_option
@staff_option
@json_option
def enrol(
    writer: str, files: tuple[Path, ...], forgeries: tuple[Path, ...], as_json: bool, **options: Any
) -> None:
    """Enrol a writer from 3 to 12 files, or from the pad."""
    options |= {"files": list(map(_read, files)) or None, "forgery_files": list(map(_read, forgeries))}
    try:
        enrolled = ask("enrol", None if files else _tell, writer=writer, **options)
    except Refusal as refusal:
        index = refusal.details.get("index")
        raise (refusal.about(files[index]) if files and index is not None else refusal) from None
    for index in enrolled["outliers"]:
        name = files[index] if files else f"signature {index + 1}"
        say(f"{name} is unlike the others, and was left out: sign it again and enrol with --replace.")
    kernels, features = ", ".join(enrolled["kernels"]), len(enrolled["features"])
    words = f"Enrolled {writer} from {enrolled['references']} signatures: {kernels}; {features} features."
    report(enrolled, as_json, words if kernels else f"{writer} has {_progress(enrolled)}")


@click.command()
@click.argument("writer")
@click.argument("file", required=False, type=_FILE)
@click.option(
    "--level",
    callback=_level,
    help=f"A stricter level than the settings give: {', '.join(LEVELS)}, or a false accept rate such as 2%.",
)
@_context_option
@_prompt_option
@_id_option
@_timeout_option
@json_option
def verify(as_json: bool, **options: Any) -> None:
    """Verify a signature from a file, or from the pad."""
    decision = _sign("verify", **options)
    report(decision, as_json, f"{describe_decision(decision)}  id {decision['id']}")
    if options["level"] and str(options["level"]) != decision["level"]:
        say(f"The settings allow no level laxer than {decision['level']}, so that was used.")
    if advice := _NEXT.get(decision["next"]):
        say(advice)
    click.get_current_context().exit(EXIT_STATUS[decision["outcome"]])


@click.command()
@click.argument("file", required=False, type=_FILE)
@click.option("--writer", help="Whose it is. `confirm` then makes it one of their references.")
@_context_option
@_prompt_option
@_id_option
@_timeout_option
@json_option
def capture(as_json: bool, **options: Any) -> None:
    """Take anyone's signature, from a file or the pad, and judge nothing."""
    captured = _sign("capture", **options)
    report(captured, as_json, f"captured  id {captured['id']}")


@click.command()
@click.argument("decision", metavar="ID")
@click.option("--undo", is_flag=True, help="Take back an earlier confirmation.")
@_consent_option
@staff_option
@json_option
def confirm(as_json: bool, **options: Any) -> None:
    """Vouch for the signature of a decision or capture, so that it becomes a reference."""
    answer = ask("confirm", **options)
    done = "learned" if answer["confirmed"] else "unlearned"
    words = f"The model has {done} the signature of {answer['decision']}."
    report(answer, as_json, words if answer["enrolled"] else f"The writer has {_progress(answer)}")


@click.command()
@click.argument("decision", metavar="ID")
@click.option("--undo", is_flag=True, help="Take back an earlier dispute.")
@staff_option
@json_option
def dispute(as_json: bool, **options: Any) -> None:
    """Report a signature as a fraud: unlearn it, keep it as a known forgery, and hold its evidence."""
    answer = ask("dispute", **options)
    words = [
        f"Decision {answer['decision']} is {'disputed' if answer['disputed'] else 'disputed no longer'}.",
        *["Its signature is now a known forgery."] * answer["known_forgery"],
        *["Its evidence is on hold."] * answer["evidence_held"],
        *filter(None, [answer.get("advice")]),
    ]
    report(answer, as_json, " ".join(words))


def _sign(action: str, file: Path | None, request_id: str | None, **options: Any) -> Any:
    return ask(
        action, _tell, file=file and _read(file), **options, **({"id": request_id} if request_id else {})
    )


def _progress(answer: dict[str, Any]) -> str:
    return f"{answer['references']} of the {FEWEST_REFERENCES} references that a model needs."


def describe_decision(decision: dict[str, Any]) -> str:
    outcome = decision["outcome"] + (f" ({decision['reason']})" if decision["reason"] else "")
    if decision["score"] is None:
        return str(outcome)
    return f"{outcome}  score {decision['score']:.3f}  threshold {decision['threshold']:.3f}"


def _read(path: Path) -> File:
    with path.open("rb") as file:
        return File(click.format_filename(path), file.read(MAX_PAYLOAD_BYTES))


def _tell(progress: dict[str, Any]) -> None:
    if prompt := _PROMPTS.get(progress["stage"]):
        step = f"{progress['step']} of {progress['of']}: " if "step" in progress else ""
        say(step + prompt.format_map(progress))
