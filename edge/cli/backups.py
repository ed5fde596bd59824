"""`backup` and `restore`."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import msgspec

from penward.edge.api.local.client import Connection, claim, connect
from penward.edge.cli.common import current_settings, json_option, print_json, say, written_whole
from penward.edge.protocol.errors import Fault, Mistake, Refusal
from penward.edge.settings import Settings

MIN_PASSPHRASE_LENGTH = 8


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def backup(file: Path, as_json: bool) -> None:
    """Save the store and its keys under a passphrase.

    The passphrase is $PENWARD_PASSPHRASE, or the first line of standard input, or is asked for.
    """
    from penward.edge.store.backup_file import write_frames

    passphrase = _passphrase(twice=True)
    if len(passphrase) < MIN_PASSPHRASE_LENGTH:
        raise Mistake("bad_input", f"the passphrase needs {MIN_PASSPHRASE_LENGTH} characters or more")
    with connect(current_settings()) as service, written_whole(file) as output:
        if file.exists():
            _refuse_if_damaged(service, file)
        write_frames(output, passphrase, _snapshot(service))
    if as_json:
        print_json({"file": str(file), "bytes": file.stat().st_size})
    else:
        click.echo(f"Saved {file}. Without the passphrase, nobody can restore it.")


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def restore(file: Path, as_json: bool) -> None:
    """Bring back a backup's writers, history and keys.

    Newer writers and decisions stay, and so do erasures. The passphrase is given as for `backup`.
    """
    settings, passphrase = current_settings(), _passphrase(twice=False)
    try:
        restored = _restore(settings, file, passphrase)
    except Refusal as refusal:
        if refusal.code != "store_damaged" or not _salvage_store(settings):
            raise
        # What was salvaged is newer: an enrolment that was replaced since the backup must not come back.
        restored = _restore(settings, file, passphrase, keep_models=True)
    if as_json:
        print_json(restored)
    else:
        click.echo(f"Restored. Writers in the store: {restored['writers']}.")
    if not restored["complete"]:
        say("Some records in the backup were damaged, and are left out. An earlier backup may have them.")


def _passphrase(twice: bool) -> str:
    if given := os.environ.get("PENWARD_PASSPHRASE"):
        return given
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=twice, err=True))


def _refuse_if_damaged(service: Connection, earlier: Path) -> None:
    try:
        service.ask("check")
    except Refusal as refusal:
        kept = f"{earlier} may hold what was lost, so it is not replaced"
        raise Refusal(refusal.code, f"{refusal}. {kept}") from None


def _snapshot(service: Connection) -> Iterator[bytes]:
    from penward.edge.store.backup_file import FRAME_BYTES

    described = service.ask("backup")
    yield msgspec.json.encode(described)
    for start in range(0, described["size"], FRAME_BYTES):
        length = min(FRAME_BYTES, described["size"] - start)
        frame = service.stream.read(length)
        if len(frame) < length:
            raise Fault("interrupted", "the daemon stopped during the backup", "run it again")
        yield frame


def _restore(settings: Settings, file: Path, passphrase: str, keep_models: bool = False) -> Any:
    from penward.edge.store.backup_file import FRAME_BYTES, read_frames

    with file.open("rb") as saved:
        frames = read_frames(saved, passphrase)
        described = msgspec.json.decode(next(frames))
        with connect(settings) as service:
            try:
                service.send("restore", described | {"keep_models": keep_models})
                for _ in range(0, described["size"], FRAME_BYTES):
                    service.link.sendall(next(frames))
            except ConnectionError:
                pass  # the service gave up, and its response says why
            return service.receive()


def _salvage_store(settings: Settings) -> bool:
    """Replace a damaged store with all that can be read of it, unless the daemon is using it."""
    import asyncio

    from penward.edge.daemon import open_service
    from penward.edge.store import snapshots

    async def salvage(damaged: Path) -> None:
        async with open_service(settings) as service:
            store = service.terminal.store
            await snapshots.restore(store, service.terminal.replica, damaged, store.vault.key)

    with claim(settings.state_dir) as daemon:
        if daemon:
            return False
        aside = snapshots.set_aside(settings.state_dir)
        say(f"The store was damaged. It is now {aside}, until the next erasure deletes it.")
        try:
            asyncio.run(salvage(aside))
            say("What could be read of it is kept: see that nobody who was erased is in `penward writers`.")
        except Refusal:
            say("It could not be read: erase again anyone who was erased after this backup.")
    return True
