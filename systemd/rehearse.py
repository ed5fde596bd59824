"""Enrol, verify and confirm a synthetic writer in a store that is then thrown away.

The installer runs this to prove a release before it switches to it, and to compile every kernel on the way.
"""

import tempfile
from pathlib import Path

from penward.edge.cli.connection import connect
from penward.edge.runtime.warm_up import warm_up
from penward.edge.settings import Settings
from penward.models.synthesis import SyntheticWriter


def rehearse() -> None:
    warm_up()
    writer = SyntheticWriter(seed=1)
    with tempfile.TemporaryDirectory() as folder, connect(Settings(state_dir=Path(folder))) as service:
        service.ask("enrol", writer="trial", signatures=[writer.genuine(seed).to_json() for seed in range(5)])
        genuine = service.ask("verify", writer="trial", signature=writer.genuine(0, visit=1).to_json())
        forged = service.ask("verify", writer="trial", signature=writer.imitation(0).to_json())
        if (genuine["outcome"], forged["outcome"]) != ("accept", "reject"):
            raise SystemExit(f"A genuine signature got {genuine['outcome']}, a forgery {forged['outcome']}.")
        service.ask("confirm", decision=genuine["id"])


if __name__ == "__main__":
    rehearse()
