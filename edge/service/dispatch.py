"""From a request's bytes to its response: rights, limits, parsing, and the rule that an id is used once."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, get_args, get_type_hints

from penward.edge.protocol import requests
from penward.edge.protocol.actions import ACTIONS
from penward.edge.protocol.errors import Denial, Fault, Mistake, Refusal
from penward.edge.service.call import INTERRUPTED, Call, Caller, failure, success
from penward.edge.service.terminal import Terminal
from penward.edge.store.answers import Response, Ticket
from penward.models.errors import ModelsError

log = logging.getLogger(__name__)

MAX_REQUESTS_PER_S = 2000  # and as many again in one burst
LARGE_REQUEST_BYTES = 2**18  # a sale is far smaller, so large requests never crowd one out
MAX_LARGE_BYTES = requests.MAX_PAYLOAD_BYTES  # of the large requests that are in hand at once


class Handler(NamedTuple):
    kind: type[requests.Request]
    handle: Callable[[Call[Any]], Awaitable[Any]]


@cache
def handler_of(action: str) -> Handler:
    """Loaded on first use, so that a command starts fast. Its `call` parameter gives the request's type."""
    file, _, function = ACTIONS[action].handler.partition(".")
    handle = getattr(import_module(f"{__package__}.actions.{file}"), function)
    return Handler(get_args(get_type_hints(handle)["call"])[0], handle)


class Service:
    def __init__(self, terminal: Terminal) -> None:
        self.terminal = terminal
        self._tickets: dict[str, Ticket] = {}  # of the terminal's running requests
        self._allowance, self._allowance_at = float(MAX_REQUESTS_PER_S), time.monotonic()
        self._large_bytes = 0
        self._closing = False

    async def ask(self, action: str, payload: bytes, caller: Caller) -> Response:
        """Never raises: whatever goes wrong is the response's `error`."""
        large_bytes = len(payload) * (len(payload) > LARGE_REQUEST_BYTES)
        self._large_bytes += large_bytes
        try:
            self._admit(action, payload, caller)
            request = requests.parse(payload, handler_of(action).kind)
            if not (ACTIONS[action].once and request.spends_id):
                return await self._handle(Call(self.terminal, caller, action, request, None))
            if not str(request.id).startswith(caller.id_prefix):
                advice = f"start it with {caller.id_prefix!r}"
                raise Mistake("bad_request", "this id could be taken for a till's", advice)
            store, name = self.terminal.store, request.named_writer
            tag = store.writers.tag(name) if name else None
            ticket = store.answers.ticket(request.id, requests.canonical(request, action), tag)
            return await self._once(Call(self.terminal, caller, action, request, ticket), ticket)
        except Refusal as refusal:
            return self.refuse(action, payload, refusal)
        finally:
            self._large_bytes -= large_bytes

    def refuse(self, action: str, payload: bytes, refusal: Refusal) -> Response:
        """The response to a request that reached no rule."""
        return self._failed(requests.salvage_id(payload), action[:64], refusal)

    async def close(self) -> None:
        """Answer whatever is still running."""
        self._closing = True
        self.terminal.pad.interrupt(INTERRUPTED)
        await self.terminal.worker.close(INTERRUPTED)
        await asyncio.gather(*(task for _, task in self.terminal.running.values()))

    def _admit(self, action: str, payload: bytes, caller: Caller) -> None:
        if self._closing:
            raise INTERRUPTED
        now = time.monotonic()
        earned = (now - self._allowance_at) * MAX_REQUESTS_PER_S
        self._allowance, self._allowance_at = min(self._allowance + earned, MAX_REQUESTS_PER_S), now
        if self._allowance < 1:
            problem = f"a terminal takes {MAX_REQUESTS_PER_S} requests a second"
            raise Denial("rate_limited", problem, "slow down", retry_after_s=1)
        self._allowance -= 1
        if action not in ACTIONS:
            raise Mistake(
                "unknown_topic", "there is no such request", "check the name, or restart an old daemon"
            )
        caller.require(action)
        requests.check_size(payload)
        if len(payload) > LARGE_REQUEST_BYTES and self._large_bytes > MAX_LARGE_BYTES:
            problem = f"{MAX_LARGE_BYTES // 2**20} MB of large requests are waiting"
            raise Denial("busy", problem, "ask again when some have ended", retry_after_s=1)

    async def _once(self, call: Call[Any], ticket: Ticket) -> Response:
        running, answers, key = self.terminal.running, self.terminal.store.answers, str(call.request.id)
        if self._tickets.get(key) == ticket:
            return await asyncio.shield(running[key][1]) | {"repeat": True}
        if key in running or answers.is_used(ticket):
            if stored := answers.recall(ticket):
                return stored | {"repeat": True}
            advice = "send a new id; `history` has any decision made under this one"
            raise Denial("id_used", "this id was used for an earlier request", advice)
        task = asyncio.create_task(self._handle_and_tell(call))
        running[key], self._tickets[key] = (call.action, task), ticket
        task.add_done_callback(lambda _: (running.pop(key), self._tickets.pop(key)))
        return await asyncio.shield(task)

    async def _handle_and_tell(self, call: Call[Any]) -> Response:
        response = await self._handle(call)
        self.terminal.answered(response)
        return response

    async def _handle(self, call: Call[Any]) -> Response:
        try:
            if not self.terminal.fleet.keeps_all:
                from penward.edge.service.fetching import fetch_writer  # it loads the MQTT client

                await fetch_writer(call)
            return success(call.request.id, call.action, await handler_of(call.action).handle(call))
        except Refusal as error:
            refusal = error
        except ModelsError as error:
            refusal = Mistake.of(error)
        except Exception:
            log.exception("%s failed", call.action)
            refusal = Fault(
                "internal", "this is a fault in Penward", "please report it with the daemon's log"
            )
        response = self._failed(call.request.id, call.action, refusal)
        if call.ticket:
            # A refused request spends its id too, or a late duplicate could arm the pad for someone else.
            unheard = call.caller.outlives_restart and self.terminal.broker_state != "connected"
            with suppress(Refusal), self.terminal.store.transaction(durable=False):
                self.terminal.store.answers.put(
                    call.ticket, response, owed=refusal is INTERRUPTED and unheard
                )
        return response

    def _failed(self, request_id: str | int | None, action: str, refusal: Refusal) -> Response:
        self.terminal.metrics.errors[refusal.code] += 1
        if refusal.code.startswith("store_"):
            log.error("%s", refusal)
        response = failure(request_id, action, refusal)
        refusal.__traceback__ = None  # its frames hold the request, and some refusals are raised many times
        return response
