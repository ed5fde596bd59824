"""One request on its way through the service."""

from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from penward.edge.protocol.decisions import Source
from penward.edge.protocol.errors import Fault, Refusal
from penward.edge.protocol.requests import Request
from penward.edge.service.terminal import Terminal
from penward.edge.store.answers import Response, Ticket

Asked = TypeVar("Asked", bound=Request, covariant=True)
Data = TypeVar("Data")


class Caller(NamedTuple):
    """What a front says of those who use it."""

    source: Source  # recorded for ink that comes inside a request
    may_send_ink: bool = True
    outlives_restart: bool = False  # still listening afterwards, so owed an answer


def success(request_id: str | int, action: str, data: Any) -> Response:
    return {"id": request_id, "request": action, "status": "ok", "data": data}


def failure(request_id: str | int | None, action: str, refusal: Refusal) -> Response:
    return {"id": request_id, "request": action, "status": "error", "error": refusal.to_json()}


INTERRUPTED = Fault("interrupted", "the terminal stopped before it could decide", "ask again with a new id")


@dataclass(frozen=True)
class Call(Generic[Asked]):
    terminal: Terminal
    caller: Caller
    action: str
    request: Asked
    ticket: Ticket | None  # None for a request that changes nothing, and may be repeated freely

    def report(self, stage: str, **details: object) -> None:
        self.terminal.report(self.request.id, stage, **details)

    def promise_answer(self) -> None:
        """Spend the id before a long wait, leaving the answer that a restart would give."""
        assert self.ticket
        with self.terminal.store.transaction():
            response = failure(self.request.id, self.action, INTERRUPTED)
            self.terminal.store.answers.put(self.ticket, response, owed=self.caller.outlives_restart)

    def settled(self, data: Data) -> Data:
        """Store the answer, inside the transaction that makes it true."""
        if self.ticket:
            self.terminal.store.answers.put(self.ticket, success(self.request.id, self.action, data))
        return data
