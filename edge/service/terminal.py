"""What the rules work with: the settings, the store, the fleet, the pad and the worker."""

import asyncio
import os
from collections import deque
from functools import partial
from typing import TYPE_CHECKING, Any

from penward.edge.capture.pad import Pad
from penward.edge.fleet.member import Member
from penward.edge.protocol.audit import HEARD, AuditEvent
from penward.edge.protocol.decisions import Capture, Decision
from penward.edge.protocol.errors import Mistake
from penward.edge.protocol.events import Event
from penward.edge.protocol.streams import STREAM_OF, Signed
from penward.edge.runtime.clock import WallClock
from penward.edge.runtime.metrics import Metrics
from penward.edge.service.amending import Amending
from penward.edge.service.worker import Worker
from penward.edge.settings import Settings
from penward.edge.store.answers import Response
from penward.edge.store.store import Store
from penward.edge.store.writers import Writer

if TYPE_CHECKING:
    from penward.edge.broker.connection import Broker


class Terminal:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.settings = settings
        self.store = store
        self.fleet = Member(store, settings.terminal, keeps_all=settings.fleet.keep == "all")
        self.pad = Pad(settings.pad)
        self.signer: str | None = None  # whom the request that holds the pad names
        self.amending = Amending()
        self.worker = Worker()
        self.unfit: deque[bytes] = deque(maxlen=1000)  # fingerprints of sets of captures that made no model
        self.wall_clock = WallClock()
        self.metrics = Metrics()
        self.broker: Broker | None = None  # while a daemon runs one
        self.upkeep_fault: str | None = None
        self.running: dict[str, tuple[str, asyncio.Task[Response]]] = {}  # action and task, by request id
        self.progressed: Event[[dict[str, Any]]] = Event()
        self.recorded: Event[[Signed]] = Event()  # only ever after the commit
        self.answered: Event[[Response]] = Event()  # for each request that spends an id, from any transport
        store.on_dispute_heard = self._note_dispute_heard

    @property
    def broker_state(self) -> str:
        if self.settings.mqtt is None:
            return "none"
        return "connected" if self.broker and self.broker.connected else "disconnected"

    def describe(self) -> dict[str, str]:
        return {"terminal": self.settings.terminal, "pad": self.pad.state, "broker": self.broker_state}

    def known(self, name: str) -> Writer:
        """Someone who is enrolled, or on their way to it."""
        writer = self.store.writers.find(name)
        if writer is None:
            raise self.unknown(name)
        return writer

    def unknown(self, name: str) -> Mistake:
        alike = self.store.writers.roll.look_alike(name)
        advice = (
            f"did you mean {alike!r}, which looks the same?"
            if alike
            else "check the name, or enrol them first"
        )
        return Mistake(
            "unknown_writer", f"{name!r} is not enrolled", advice, **({"look_alike": alike} if alike else {})
        )

    def refuse_look_alike(self, name: str) -> None:
        writers = self.store.writers
        if not writers.roll.has(writers.tag(name)) and (alike := writers.roll.look_alike(name)):
            problem = f"{name!a} looks the same as {alike!r}, who is known already"
            raise Mistake(
                "look_alike", problem, "use that name, or one that can be told from it", look_alike=alike
            )

    def record[Kind: (Decision, Capture, AuditEvent)](
        self, kind: type[Kind], **fields: Any
    ) -> tuple[Kind, int]:
        """Number, sign and store an entry, inside a transaction. With its position in the journal."""
        store, clock = self.store, self.wall_clock
        epoch, seq = store.numbering.take(STREAM_OF[kind])
        stamp: dict[str, Any] = {"time": clock.stamp(), "time_trusted": clock.trusted()}
        signed = kind(epoch=epoch, seq=seq, terminal=self.settings.terminal, **stamp, **fields).signed(
            store.signing_key
        )
        tag = store.writers.tag(signed.writer) if signed.writer else None
        position = store.journal.add(signed, tag, undelivered=self.settings.mqtt is not None)
        store.database.after_commit(partial(self.recorded, signed))
        return signed, position

    def audit(
        self,
        request_id: str | int,
        action: str,
        via: str,
        staff: str | None = None,
        writer: str | None = None,
        decision: str | int | None = None,
        detail: str | None = None,
    ) -> None:
        self.record(
            AuditEvent,
            id=request_id,
            action=action,
            via=via,
            staff=staff,
            writer=writer,
            decision=decision,
            detail=detail,
        )

    def _note_dispute_heard(self, sale: Signed, disputed: bool) -> None:
        action = "dispute" if disputed else "undo dispute"
        self.audit(os.urandom(8).hex(), action, HEARD, writer=sale.writer, decision=sale.id)
