"""From a request's bytes to its response: parsing, the rate limit, and the rule that an id is used once."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

from penward.edge.protocol import requests
from penward.edge.protocol.errors import Denial, Fault, Refusal
from penward.edge.service import enrolling, records, sharing, teaching, verifying
from penward.edge.service.call import INTERRUPTED, Call, Caller, failure, success
from penward.edge.service.terminal import Terminal
from penward.edge.store.answers import Response, Ticket
from penward.models.errors import ModelsError

log = logging.getLogger(__name__)

MAX_REQUESTS_PER_S = 2000  # and as many again in one burst


class Action(NamedTuple):
    kind: type[requests.Request]
    handle: Callable[[Call[Any]], Awaitable[Any]]
    once: bool = False


class Service:
    def __init__(self, terminal: Terminal) -> None:
        self.terminal = terminal
        self.actions = {
            "verify": Action(requests.Verify, verifying.verify, once=True),
            "enrol": Action(requests.Enrol, enrolling.enrol, once=True),
            "confirm": Action(requests.Confirm, teaching.confirm, once=True),
            "erase": Action(requests.AboutWriter, records.erase, once=True),
            "unlock": Action(requests.AboutWriter, records.unlock, once=True),
            "finish": Action(requests.Request, self._finish),
            "clear": Action(requests.Request, self._clear),
            "cancel": Action(requests.Request, self._cancel),
            "writer": Action(requests.AboutWriter, records.writer),
            "writers": Action(requests.Writers, records.writers),
            "model": Action(requests.AboutWriter, records.model),
            "history": Action(requests.History, records.history),
            "status": Action(requests.Request, records.status),
            "vet": Action(requests.Vet, enrolling.vet),
            "check": Action(requests.Request, records.check),
            "fleet/create": Action(requests.Request, sharing.create),
            "fleet/join": Action(requests.Join, sharing.join),
            "fleet/rekey": Action(requests.Request, sharing.rekey),
            "fleet/leave": Action(requests.Request, sharing.leave),
            "fleet/status": Action(requests.Request, sharing.status),
            "fleet/export": Action(requests.Export, sharing.export),
            "fleet/import": Action(requests.Import, sharing.take_in),
        }
        self._running: dict[Ticket, tuple[Call[Any], asyncio.Task[Response]]] = {}
        self._allowance, self._allowance_at = float(MAX_REQUESTS_PER_S), time.monotonic()
        self._closing = False

    async def ask(self, action: str, payload: bytes, caller: Caller) -> Response:
        """Never raises: whatever goes wrong is the response's `error`."""
        try:
            self._admit()
            request = requests.parse(payload, self.actions[action].kind)
            if not (self.actions[action].once and request.spends_id):
                return await self._handle(Call(self.terminal, caller, action, request, None))
            writer = request.writer if isinstance(request, requests.AboutWriter) else None
            ticket = self.terminal.store.answers.ticket(
                request.id, requests.canonical(request, action), writer
            )
            return await self._once(Call(self.terminal, caller, action, request, ticket), ticket)
        except Refusal as refusal:
            return self.refuse(action, payload, refusal)

    def refuse(self, action: str, payload: bytes, refusal: Refusal) -> Response:
        """The response to a request that reached no rule."""
        return self._failed(requests.salvage_id(payload), action, refusal)

    async def close(self) -> None:
        """Answer whatever is still running."""
        self._closing = True
        self.terminal.pad.interrupt(INTERRUPTED)
        await self.terminal.learner.close(INTERRUPTED)
        await asyncio.gather(*(task for _, task in self._running.values()))

    def _admit(self) -> None:
        if self._closing:
            raise INTERRUPTED
        now = time.monotonic()
        earned = (now - self._allowance_at) * MAX_REQUESTS_PER_S
        self._allowance, self._allowance_at = min(self._allowance + earned, MAX_REQUESTS_PER_S), now
        if self._allowance < 1:
            message = f"a terminal takes {MAX_REQUESTS_PER_S} requests a second: slow down"
            raise Denial("rate_limited", message, retry_after_s=1)
        self._allowance -= 1

    async def _once(self, call: Call[Any], ticket: Ticket) -> Response:
        if ticket in self._running:
            return await asyncio.shield(self._running[ticket][1]) | {"repeat": True}
        answers = self.terminal.store.answers
        if answers.is_used(ticket) or any(other.key == ticket.key for other in self._running):
            if stored := answers.recall(ticket):
                return stored | {"repeat": True}
            advice = "send a new id; `history` has any decision made under this one"
            raise Denial("id_used", "this id was used for an earlier request", advice)
        task = asyncio.create_task(self._handle_and_tell(call))
        self._running[ticket] = call, task
        task.add_done_callback(lambda _: self._running.pop(ticket))
        return await asyncio.shield(task)

    async def _handle_and_tell(self, call: Call[Any]) -> Response:
        response = await self._handle(call)
        self.terminal.answered(response)
        return response

    async def _handle(self, call: Call[Any]) -> Response:
        try:
            return success(call.request.id, call.action, await self.actions[call.action].handle(call))
        except Refusal as error:
            refusal = error
        except ModelsError as error:
            refusal = Refusal(error.code, str(error))
        except Exception:
            log.exception("%s failed", call.action)
            refusal = Fault(
                "internal", "this is a fault in Penward", "please report it with the daemon's log"
            )
        response = self._failed(call.request.id, call.action, refusal)
        if call.ticket:
            # A refused request spends its id too, or a late duplicate could arm the pad for someone else.
            owed = (
                refusal is INTERRUPTED and call.caller.outlives_restart and not self.terminal.broker_connected
            )
            with suppress(Refusal), self.terminal.store.transaction(durable=False):
                self.terminal.store.answers.put(call.ticket, response, owed)
        return response

    def _failed(self, request_id: str | int | None, action: str, refusal: Refusal) -> Response:
        self.terminal.metrics.errors[refusal.code] += 1
        if refusal.code.startswith("store_"):
            log.error("%s", refusal)
        return failure(request_id, action, refusal)

    async def _finish(self, call: Call[requests.Request]) -> dict[str, Any]:
        self.terminal.pad.finish(call.request.id)
        return await self._after_capture(call, ("verify",))

    async def _clear(self, call: Call[requests.Request]) -> dict[str, Any]:
        self.terminal.pad.clear(call.request.id)
        return {}

    async def _cancel(self, call: Call[requests.Request]) -> dict[str, Any]:
        self.terminal.pad.cancel(call.request.id)
        return await self._after_capture(call, ("verify", "enrol"))

    async def _after_capture(self, button: Call[requests.Request], ends: tuple[str, ...]) -> dict[str, Any]:
        """A button shares its id with the capture, so the capture's own answer goes out first."""
        for call, task in list(self._running.values()):
            if call.request.id == button.request.id and call.action in ends:
                await asyncio.shield(task)
        return {}
