"""The demo of a chain: two tills share a writer, and a head office that starts late gathers their sales."""

import json
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from penward.edge.cli.demo import stage
from penward.edge.client import MqttSettings, Till
from penward.edge.protocol.errors import Fault
from penward.models import Signature
from penward.models.synthesis import SyntheticWriter
from penward.models.verdict import Outcome

CUSTOMER = "customer-1042"
_TERMINAL = """
terminal = "{name}"
state_dir = "{name}"
office_key = "{office_key}"

[mqtt]
port = {broker}
admin = ["enrol"]
"""
_OFFICE = """
state_dir = "office"

[office]
port = {page}

[mqtt]
port = {broker}
"""


def show() -> None:
    with ExitStack() as stack:
        click.echo("Starting a broker and two terminals (the first start compiles)...")
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker, office = stack.enter_context(stage.embedded_broker()), folder / "office.toml"
        office.write_text(_OFFICE.format(page=stage.free_port(), broker=broker))
        office_key, tills = _office(office, "key"), []
        terminals = [folder / "till-1.toml", folder / "till-2.toml"]
        for settings in terminals:
            settings.write_text(_TERMINAL.format(name=settings.stem, office_key=office_key, broker=broker))
            stack.enter_context(stage.daemon(settings, stage.ON_BROKER))
            public_key = stage.ask(settings, "status")["public_key"]
            _office(office, "trust", settings.stem, public_key)
            tills.append(stack.enter_context(Till(settings.stem, public_key, MqttSettings(port=broker), 120)))
        stage.ask(terminals[1], "fleet/join", key=stage.ask(terminals[0], "fleet/create")["key"])

        sales = _trade(*tills)
        click.echo(
            "\nHead office starts only now. It asks each terminal for what it missed, and checks the proofs."
        )
        stack.enter_context(stage.daemon(office, stage.ON_BROKER, "office"))
        stage.wait_until(
            lambda: len(json.loads(_office(office, "decisions", "--json"))) == sales, "the office to gather"
        )
        for listing in ("decisions", "terminals"):
            click.echo(f"\n$ penward office {listing}\n{_office(office, listing)}")
        click.pause(f"\nIts page is at {_office(office, 'page')}\nPress a key to end the demo.")


def _trade(first: Till, second: Till) -> int:
    """How many decisions were made."""
    writer = SyntheticWriter(seed=15)
    click.echo(f"\n{CUSTOMER}, a synthetic writer, enrols at till-1.")
    first.ask("admin/enrol", writer=CUSTOMER, signatures=[writer.genuine(n).to_json() for n in range(5)])
    stage.wait_until(lambda: second.ask("request/writer", writer=CUSTOMER)["enrolled"], "till-2 to hear")
    genuine = writer.genuine(0, visit=1)
    story: tuple[tuple[str, Till, Signature, Outcome], ...] = (
        ("They sign at till-2, which has never seen them:", second, genuine, "accept"),
        ("Someone who has watched them tries it at till-1:", first, writer.imitation(0), "reject"),
        ("Someone sends till-2 a recording of their signature:", second, genuine, "reject"),
    )
    for number, (words, till, signature, expected) in enumerate(story, start=1):
        click.echo(words)
        stage.show_decision(till.verify(CUSTOMER, signature, context=f"receipt {number:04}"), expected)
    return len(story)


def _office(settings: Path, *words: str) -> str:
    """What that `penward office` command prints."""
    ran = subprocess.run(stage.command(settings, "office", *words), capture_output=True, text=True)
    if ran.returncode:
        raise Fault("internal", f"`penward office {words[0]}` failed:\n{ran.stderr}")
    return ran.stdout.rstrip()
