"""The demo's story: enrol a writer, accept them, settle a refused sale, and reject a forger."""

import base64
import tempfile
import time
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import click
import msgspec

from penward.drivers.simulators import SimulatedPad
from penward.edge.capture import ink
from penward.edge.capture.machine import QUIET_S
from penward.edge.cli.demo import stage
from penward.edge.client import MqttSettings, OnProgress, Till
from penward.edge.protocol.decisions import Decision
from penward.edge.protocol.errors import Fault
from penward.models import Signature, WriterModel
from penward.models.synthesis import SyntheticWriter
from penward.models.verdict import Outcome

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
admin = ["enrol", "confirm"]
"""


def show() -> None:
    with ExitStack() as stack:
        click.echo("Starting a broker, a simulated serial pad and the daemon (the first start compiles)...")
        settings = Path(stack.enter_context(tempfile.TemporaryDirectory()), "penward.toml")
        port = stack.enter_context(stage.embedded_broker())
        pad = stack.enter_context(SimulatedPad("summagraphics"))
        settings.write_text(_SETTINGS.format(terminal=TERMINAL, pad=pad.path, port=port))
        stack.enter_context(stage.daemon(settings, stage.ON_BROKER))
        public_key = stage.ask(settings, "status")["public_key"]
        till = stack.enter_context(Till(TERMINAL, public_key, MqttSettings(port=port), 120))
        _tell_story(_Counter(till, pad), settings)


class _Counter(NamedTuple):
    till: Till
    pad: SimulatedPad

    def signing(self, signatures: Iterable[Signature]) -> OnProgress:
        remaining = iter(signatures)

        def on_progress(progress: dict[str, Any]) -> None:
            if progress["stage"] == "again":
                time.sleep(2 * QUIET_S)  # or the next try would pass for the last one's tail
            if progress["stage"] == "waiting":
                if "step" in progress:
                    click.echo(f"  signature {progress['step']} of {progress['of']}")
                self.pad.play(ink.to_samples(next(remaining)))
                time.sleep(REACHING_FOR_OK_S)
                self.till.finish()

        return on_progress

    def sell(self, receipt: str, signature: Signature) -> Decision:
        signs = self.signing([signature])
        return self.till.verify(CUSTOMER, context=receipt, picture="png", end="button", on_progress=signs)


def _tell_story(counter: _Counter, settings: Path) -> None:
    till, writer = counter.till, SyntheticWriter(seed=15)
    click.echo(f"\nEnrolling {CUSTOMER}, a synthetic writer, who signs in real time:")
    signs = counter.signing(map(writer.genuine, count()))
    enrolled = till.ask("admin/enrol", signs, writer=CUSTOMER, end="button")
    click.echo(f"  the model keeps {', '.join(enrolled['kernels'])} and {len(enrolled['features'])} features")

    click.echo("\nThe customer signs a receipt. Received over MQTT, with the terminal's proof checked:")
    sale = counter.sell("receipt 0001", writer.genuine(0, visit=1))
    picture = till.picture or b""
    _show_whole(sale, "accept")

    click.echo("\nThey come back with a sore hand, and sign slowly. They are refused, and sign again:")
    model = WriterModel.from_bytes(base64.b64decode(stage.ask(settings, "model", writer=CUSTOMER)))
    for attempt in range(2):
        refused = counter.sell("receipt 0002", _with_sore_hand(writer.genuine(attempt, visit=2), model))
        stage.show_decision(refused, "reject")
    click.echo("Staff check other proof, and confirm the sale:")
    confirmed = till.ask("admin/confirm", decision=refused.id, staff="staff-7")
    [row] = till.ask("request/history", decision=refused.id)["decisions"]
    click.echo(
        f"  -> settled: the history shows the {row['outcome']}, confirmed by {row['confirmed']['staff']}"
    )
    click.echo(f"  the model has learned that signature, and now has {confirmed['references']} references")

    click.echo("\nSomeone who has watched them tries it (forgery):")
    _show_whole(counter.sell("receipt 0003", writer.imitation(0)), "reject")

    with tempfile.NamedTemporaryFile(prefix="penward-receipt-", suffix=".png", delete=False) as file:
        file.write(picture)
    click.echo(f"\nThe picture for receipt 0001, sized for a thermal printer, is in:\n  {file.name}")


def _show_whole(decision: Decision, expected: Outcome) -> None:
    click.echo(f"  {msgspec.json.encode(decision).decode()}")
    stage.show_decision(decision, expected)


def _with_sore_hand(signature: Signature, model: WriterModel) -> Signature:
    """Slowed until it is clearly refused, but no further, since staff cannot confirm a stranger's ink."""
    for percent in range(100, 400, 5):
        verdict = model.verify(slowed := signature.replace(t=signature.t * percent / 100))
        if verdict.score < verdict.threshold / 5:
            return slowed
    raise Fault("internal", "the demo found no signature that is refused", "please report this")
