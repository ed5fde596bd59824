"""One request on its way through the service."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from penward.edge.protocol.actions import EVERY_POWER
from penward.edge.protocol.decisions import Source
from penward.edge.protocol.errors import Denial, Fault, Refusal
from penward.edge.protocol.requests import MAX_PAGE_BYTES, Request
from penward.edge.service.terminal import Terminal
from penward.edge.store.answers import Response, Ticket

INTERRUPTED = Fault("interrupted", "the terminal stopped before it could decide", "ask again with a new id")


class Caller(NamedTuple):
    """What a transport says of those who use it."""

    via: str  # the way in, for the audit trail; and the table of settings whose `admin` gives more powers
    source: Source  # recorded for ink that comes inside a request
    powers: frozenset[str] = EVERY_POWER
    is_customer: bool = False
    id_prefix: str = ""  # keeps its decisions from passing for a till's
    may_send_ink: bool = True
    outlives_restart: bool = False  # still listening afterwards, so owed an answer
    page_bytes: int = MAX_PAGE_BYTES
    scratch: Callable[[], Path] | None = None  # a file that lasts as long as the caller's connection

    def require(self, power: str) -> None:
        if power in self.powers:
            return
        if self.is_customer:
            raise Denial(
                "staff_only", "this is the customer's screen", "use the address from `penward console`"
            )
        raise Denial("admin_off", f"{power} is off here", f'add "{power}" to `admin` under [{self.via}]')


def success(request_id: str | int, action: str, data: Any) -> Response:
    return {"id": request_id, "request": action, "status": "ok", "data": data}


def failure(request_id: str | int | None, action: str, refusal: Refusal) -> Response:
    return {"id": request_id, "request": action, "status": "error", "error": refusal.to_json()}


@dataclass(frozen=True)
class Call[Asked: Request]:
    terminal: Terminal
    caller: Caller
    action: str
    request: Asked
    ticket: Ticket | None  # None for a request that changes nothing, and may be repeated freely

    @property
    def scratch(self) -> Path:
        assert self.caller.scratch, "the table of actions offers this to the command line alone"
        return self.caller.scratch()

    def report(self, stage: str, **details: object) -> None:
        self.terminal.progressed({"id": self.request.id, "stage": stage, **details})

    def promise_answer(self) -> None:
        """Spend the id before a long wait, leaving the answer that a restart would give."""
        if self.ticket:
            with self.terminal.store.transaction():
                response = failure(self.request.id, self.action, INTERRUPTED)
                self.terminal.store.answers.put(self.ticket, response, owed=self.caller.outlives_restart)

    def settled[Data](self, data: Data) -> Data:
        """Store the answer, inside the transaction that makes it true."""
        if self.ticket:
            self.terminal.store.answers.put(self.ticket, success(self.request.id, self.action, data))
        return data

    def audit(
        self,
        action: str | None = None,
        writer: str | None = None,
        decision: str | int | None = None,
        detail: str | None = None,
    ) -> None:
        """Add to the audit trail, inside the transaction of what was done."""
        request = self.request
        self.terminal.audit(
            request.id, action or self.action, self.caller.via, request.staff, writer, decision, detail
        )

    def audit_alone(self, **about: Any) -> None:
        """For what changes nothing else, such as showing ink: unless it is recorded, it is not done."""
        with self.terminal.store.transaction():
            self.audit(**about)
