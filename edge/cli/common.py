"""What every command shares: its settings, `--json`, and the exit statuses."""

import os
import pwd
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click
import msgspec

from penward.edge.api.local.client import Connection
from penward.edge.cli.connection import connect
from penward.edge.settings import Settings, load_settings

EXIT_ERROR = 2
EXIT_STATUS = {"accept": 0, "reject": 1, "retry": 3}
JSON_WANTED, _STAFF = "penward.json", "penward.staff"


def _note_json(context: click.Context, _option: click.Parameter, wanted: bool) -> bool:
    context.meta[JSON_WANTED] = wanted  # so that an error is reported as JSON too
    return wanted


json_option = click.option("--json", "as_json", is_flag=True, callback=_note_json, help="Report as JSON.")


def _note_staff(context: click.Context, _option: click.Parameter, staff: str | None) -> None:
    context.meta[_STAFF] = staff


staff_option = click.option(
    "--staff",
    envvar="PENWARD_STAFF",
    expose_value=False,
    callback=_note_staff,
    metavar="NAME",
    help="Who is doing this, for the audit trail.  [default: the user's login name]",
)


def service() -> AbstractContextManager[Connection]:
    staff = click.get_current_context().meta.get(_STAFF) or os.environ.get("SUDO_USER") or _login_name()
    return connect(current_settings(), staff)


def ask(action: str, on_progress: Callable[[dict[str, Any]], None] | None = None, /, **fields: Any) -> Any:
    with service() as terminal:
        return terminal.ask(action, on_progress, **fields)


def _login_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"


def current_settings() -> Settings:
    path: Path | None = click.get_current_context().find_root().params["config"]
    return load_settings(path)


@contextmanager
def written_whole(file: Path) -> Iterator[BinaryIO]:
    """A private file, renamed into place at the end so that a failure leaves the old one as it was."""
    import tempfile

    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        draft = Path(scratch, file.name)
        draft.touch(0o600)
        with draft.open("wb") as output:
            yield output
            output.flush()
            os.fsync(output.fileno())
        draft.replace(file)


def report(answer: object, as_json: bool, words: str) -> None:
    if as_json:
        print_json(answer)
    else:
        click.echo(words)


def print_json(answer: object) -> None:
    click.echo(msgspec.json.encode(answer))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from tabulate import tabulate

    click.echo(tabulate(rows, headers, disable_numparse=True))


def say(message: str) -> None:
    """Prompts and warnings go to standard error, leaving standard output to the report."""
    click.echo(message, err=True)
