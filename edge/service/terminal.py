"""What the rules work with: the settings, the store, the pad and the learner."""

from typing import Any

from penward.edge.capture.pad import Pad
from penward.edge.fleet.replica import Replica
from penward.edge.protocol.decisions import Decision
from penward.edge.protocol.errors import Mistake
from penward.edge.protocol.events import Event
from penward.edge.runtime.clock import WallClock
from penward.edge.runtime.metrics import Metrics
from penward.edge.service.worker import Learner
from penward.edge.settings import Settings
from penward.edge.store import Store
from penward.edge.store.answers import Response
from penward.edge.store.writers import Writer


class Terminal:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        self.store = store
        self.replica = Replica(store, settings.terminal)
        self.pad = Pad(settings.pad)
        self.learner = Learner()
        self.wall_clock = WallClock()
        self.metrics = Metrics()
        self.broker_connected = False
        self.progressed: Event[[dict[str, Any]]] = Event()
        self.decided: Event[[Decision]] = Event()  # only ever after the commit
        self.answered: Event[[Response]] = Event()  # for each request that spends an id, from any front

    def describe(self) -> dict[str, str]:
        broker = "connected" if self.broker_connected else "disconnected"
        return {
            "terminal": self.settings.terminal,
            "pad": self.pad.state,
            "broker": broker if self.settings.mqtt else "none",
        }

    def report(self, request_id: str | int, stage: str, **details: object) -> None:
        self.progressed({"id": request_id, "stage": stage, **details})

    def enrolled(self, name: str) -> Writer:
        writer = self.store.writers.find(name)
        if writer is None:
            raise Mistake(
                "unknown_writer", f"{name!r} is not enrolled", "check the name, or enrol them first"
            )
        return writer
