"""`backup`, `restore` and `init`."""

import base64
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import msgspec

from penward.edge.api.local.client import Connection, claim
from penward.edge.cli.common import (
    current_settings,
    json_option,
    report,
    say,
    service,
    staff_option,
    written_whole,
)
from penward.edge.protocol.errors import Denial, Fault, Mistake, Refusal

MIN_PASSPHRASE_LENGTH = 8
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("file", type=_FILE)
@staff_option
@json_option
def backup(file: Path, as_json: bool) -> None:
    """Save the store and its keys under a passphrase.

    The passphrase is $PENWARD_PASSPHRASE, or the first line of standard input, or is asked for.
    """
    from penward.edge.store.backup_file import write_frames

    passphrase = _passphrase(twice=True)
    if len(passphrase) < MIN_PASSPHRASE_LENGTH:
        raise Mistake("bad_input", f"the passphrase needs {MIN_PASSPHRASE_LENGTH} characters or more")
    with service() as terminal, written_whole(file) as output:
        if file.exists():
            _refuse_if_damaged(terminal, file)
        write_frames(output, passphrase, _snapshot(terminal))
    saved = {"file": str(file), "bytes": file.stat().st_size}
    report(saved, as_json, f"Saved {file}. Without the passphrase, nobody can restore it.")


@click.command()
@click.argument("file", type=_FILE)
@click.option(
    "--take-key", is_flag=True, help="Take over the history and signing key of the backup's terminal."
)
@staff_option
@json_option
def restore(file: Path, take_key: bool, as_json: bool) -> None:
    """Merge a backup into the store, mending the store first if it is damaged or gone.

    Whatever is newer stays, erasures too. The passphrase is given as for `backup`.
    """
    passphrase = _passphrase(twice=False)
    try:
        restored = _restore(file, passphrase, take_key)
    except Refusal as refusal:
        if refusal.code not in ("store_damaged", "store_missing") or not _mend(
            refusal.code == "store_missing"
        ):
            raise
        restored = _restore(file, passphrase, take_key)
    report(restored, as_json, f"Restored. Writers in the store: {restored['writers']}.")
    if not restored["complete"]:
        say("Some records in the backup were damaged, and are left out. An earlier backup may have them.")
    if not restored["signing_key"]:
        kept = "signing key" if restored["history"] else "signing key and history"
        whose = f"terminal {restored['terminal']}" if restored["terminal"] else "another store"
        say(f"The backup is of {whose}, and this terminal keeps its own {kept}.")
        say("If this terminal replaces that one, restore again with --take-key.")
    if restored["fleet_key"] == "unconfirmed":
        say("The backup's fleet key may have been retired since. This terminal takes in the fleet's changes,")
        say("and sends none until you give it the current key with `penward fleet join`.")


@click.command()
@json_option
def init(as_json: bool) -> None:
    """Start afresh, with no writers and a new signing key, where the store is gone."""
    from penward.edge.store.store import Store

    folder = current_settings().state_dir
    with claim(folder) as daemon:
        if daemon:
            raise Denial("already_running", f"a daemon is running on {folder}", "stop it first")
        Store.create(folder)
    report({"state_dir": str(folder)}, as_json, "Made an empty store. Tills must pin the new `penward key`.")


def _passphrase(twice: bool) -> str:
    if given := os.environ.get("PENWARD_PASSPHRASE"):
        return given
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=twice, err=True))


def _refuse_if_damaged(terminal: Connection, earlier: Path) -> None:
    try:
        terminal.ask("check")
    except Refusal as refusal:
        if refusal.code != "store_key":  # a lost key is the best of reasons for a backup
            problem = f"{refusal.problem}. {earlier} may hold what was lost, so it is not replaced"
            raise Fault(refusal.code, problem, refusal.advice) from None


def _snapshot(terminal: Connection) -> Iterator[bytes]:
    from penward.edge.store.backup_file import FRAME_BYTES

    described = terminal.ask("backup")
    yield msgspec.json.encode(described)
    for start in range(0, described["size"], FRAME_BYTES):
        yield base64.b64decode(terminal.ask("backup/read", start=start))


def _restore(file: Path, passphrase: str, take_key: bool) -> Any:
    from penward.edge.store.backup_file import FRAME_BYTES, read_frames

    with file.open("rb") as saved:
        frames = read_frames(saved, passphrase)
        described = msgspec.json.decode(next(frames))
        with service() as terminal:
            for _ in range(0, described["size"], FRAME_BYTES):
                terminal.ask("restore/write", data=next(frames))
            return terminal.ask("restore", key=described["key"], take_key=take_key)


def _mend(missing: bool) -> bool:
    """Give the folder a sound store, unless the daemon is using the old one."""
    from penward.edge.store.restore import rebuild
    from penward.edge.store.store import Store

    folder = current_settings().state_dir
    with claim(folder) as daemon:
        if daemon:
            return False
        if missing:
            Store.create(folder)
        else:
            say(f"The store was damaged. What was left is kept, and the old file is now {rebuild(folder)}.")
            say("The next erasure deletes that file.")
    return True
