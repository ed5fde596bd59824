"""The demo's story: enrol a writer, accept them, reject a forger."""

import tempfile
import time
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

import click
import msgspec

from penward.drivers.simulators import SimulatedPad
from penward.edge.capture import ink
from penward.edge.capture.machine import QUIET_S
from penward.edge.cli.connection import connect
from penward.edge.cli.demo import stage
from penward.edge.client import MqttSettings, OnProgress, Till
from penward.edge.protocol.errors import Fault
from penward.edge.settings import load_settings
from penward.models import Signature
from penward.models.synthesis import SyntheticWriter

TERMINAL, CUSTOMER = "demo", "customer-1042"
REACHING_FOR_OK_S = 0.25
_SETTINGS = """
terminal = "{terminal}"
state_dir = "state"

[pad]
driver = "summagraphics"
path = "{pad}"

[mqtt]
port = {port}
admin = ["enrol"]
"""


def show() -> None:
    with ExitStack() as stack:
        click.echo("Starting a broker, a simulated serial pad and the daemon (the first start compiles)...")
        settings = Path(stack.enter_context(tempfile.TemporaryDirectory()), "penward.toml")
        port = stack.enter_context(stage.embedded_broker())
        pad = stack.enter_context(SimulatedPad("summagraphics"))
        settings.write_text(_SETTINGS.format(terminal=TERMINAL, pad=pad.path, port=port))
        stack.enter_context(stage.daemon(settings, "connected to the broker"))
        with connect(load_settings(settings)) as service:
            public_key = service.ask("status")["public_key"]
        _tell_story(stack.enter_context(Till(TERMINAL, public_key, MqttSettings(port=port), 120)), pad)


def _tell_story(till: Till, pad: SimulatedPad) -> None:
    writer = SyntheticWriter(seed=15)

    def signing(signatures: Iterable[Signature]) -> OnProgress:
        remaining = iter(signatures)

        def on_progress(progress: dict[str, Any]) -> None:
            if progress["stage"] == "again":
                time.sleep(2 * QUIET_S)  # or the next try would pass for the last one's tail
            if progress["stage"] == "waiting":
                if "step" in progress:
                    click.echo(f"  signature {progress['step']} of {progress['of']}")
                pad.play(ink.to_samples(next(remaining)))
                if "step" in progress:
                    time.sleep(REACHING_FOR_OK_S)
                    till.finish()  # which saves enrolment's long pause

        return on_progress

    click.echo(f"\nEnrolling {CUSTOMER}, a synthetic writer, who signs in real time:")
    enrolled = till.ask("admin/enrol", signing(map(writer.genuine, count())), writer=CUSTOMER)
    click.echo(f"  the model keeps {', '.join(enrolled['kernels'])} and {len(enrolled['features'])} features")
    for story, signature, expected in (
        ("The customer signs a receipt (genuine)", writer.genuine(0, visit=1), "accept"),
        ("Someone who has watched them tries it (forgery)", writer.imitation(0), "reject"),
    ):
        click.echo(f"\n{story}. Received over MQTT, with the terminal's proof checked:")
        decision = till.verify(CUSTOMER, context="receipt 0001", on_progress=signing([signature]))
        click.echo(f"  {msgspec.json.encode(decision).decode()}\n  -> {decision.outcome}")
        if decision.outcome != expected:
            raise Fault("internal", f"the demo expected {expected}", "please report this")
