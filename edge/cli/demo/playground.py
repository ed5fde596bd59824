"""The demo for a newcomer's own hand: a throwaway terminal whose pad is the console."""

import signal
import tempfile
from contextlib import suppress
from pathlib import Path

import click

from penward.edge.api.console.tokens import Tokens, address
from penward.edge.cli.demo import stage
from penward.edge.protocol.errors import Fault
from penward.edge.settings import load_settings

_SETTINGS = """
terminal = "demo"
state_dir = "state"

[console]
port = {port}
admin = ["replace", "erase", "unlock", "confirm", "dispute", "ink"]
"""
_INVITATION = """
Open this address in a browser:

  {address}

  1. Type a name, press Enrol, and sign five times with a mouse, finger or stylus.
  2. Press Verify, and sign once more.
  3. Let someone who has watched you try to forge it.
  4. Press Staff check on the reject, to see the two signatures side by side.

Ctrl-C ends the demo and deletes every signature."""


def play() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):  # a closed window must not leave signatures behind
        signal.signal(number, signal.default_int_handler)
    click.echo("Starting the daemon (the first start compiles)...")
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "penward.toml")
        file.write_text(_SETTINGS.format(port=stage.free_port()))
        settings = load_settings(file)
        assert settings.console
        with stage.daemon(file, "the console is on port") as daemon:
            token = Tokens.read(settings.console, settings.state_dir).staff
            click.echo(_INVITATION.format(address=address(settings.console, token)))
            raise Fault("internal", f"the daemon stopped, with status {daemon.wait()}", "please report this")
