"""`POST /v1/ACTION`: the same body and response as over MQTT, with progress as server-sent events."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import AsyncExitStack, suppress
from typing import Any

import msgspec
from aiohttp import hdrs, web

from penward.edge.api.http.server import respond, status_of
from penward.edge.protocol import requests
from penward.edge.protocol.actions import ACTIONS
from penward.edge.protocol.errors import Mistake, Refusal
from penward.edge.service.call import Caller
from penward.edge.service.dispatch import LARGE_REQUEST_BYTES, Service
from penward.edge.store.answers import Response

EVENT_STREAM = "text/event-stream"
BODY_S = 30.0  # the largest request, at about 2 Mbit/s
QUIET_S = 15.0  # proxies and clients give up on a stream that stays silent, some after 30 s

_ON_THE_WEB = frozenset(name for name, action in ACTIONS.items() if action.branch or action.console)


def add_routes(
    app: web.Application,
    service: Service,
    caller_of: Callable[[web.Request], Caller],
    offered: Collection[str] = _ON_THE_WEB,
) -> None:
    """`caller_of` raises a `Refusal` for a bad token, before any of the body is read."""
    large_turn = asyncio.Lock()

    async def answer(request: web.Request) -> web.StreamResponse:
        caller, action, body = caller_of(request), request.match_info["action"], bytearray()
        try:
            await _read(request, body, large_turn)
            if action not in offered:
                advice = f"use one of {', '.join(sorted(offered))}"
                raise Mistake("unknown_topic", "there is no such action", advice)
        except Refusal as refusal:
            return respond(service.refuse(action, bytes(body[:LARGE_REQUEST_BYTES]), refusal))
        else:
            asking = _Asking(service, action, bytes(body), caller)
        finally:
            body.clear()
        try:
            if EVENT_STREAM in request.headers.get(hdrs.ACCEPT, ""):
                return await _stream(request, asking)
            return respond(await asyncio.shield(asking.answer))
        finally:
            asking.leave()

    app.router.add_post("/v1/{action}", answer)


class _Asking:
    """A request in the service. It runs to its end even if its client goes away."""

    def __init__(self, service: Service, action: str, payload: bytes, caller: Caller) -> None:
        self.events: asyncio.Queue[tuple[str, dict[str, Any]]] = asyncio.Queue()
        self._terminal = service.terminal
        self._id = _id_in(payload)
        self._owns_capture = self._left = False
        self.answer = asyncio.create_task(self._ask(service, action, payload, caller))

    def leave(self) -> None:
        """Nobody is left to hear the verdict, so the pad must not stay armed."""
        self._left = True
        if self._owns_capture and self._id is not None and not self.answer.done():
            with suppress(Refusal):
                self._terminal.pad.cancel(self._id)

    async def _ask(self, service: Service, action: str, payload: bytes, caller: Caller) -> Response:
        # A repeat or a button shares the id of a capture that another client may still be waiting for.
        self._owns_capture = str(self._id) not in self._terminal.running
        with self._terminal.progressed.listening(self._relay):
            response = await service.ask(action, payload, caller)
        self.events.put_nowait(("response", response))
        return response

    def _relay(self, progress: dict[str, Any]) -> None:
        if progress["id"] != self._id:
            return
        if self._left:
            self.leave()  # the client went before the request had taken the pad
        else:
            self.events.put_nowait(("progress", progress))


class _Identified(msgspec.Struct):
    id: str | int


def _id_in(payload: bytes) -> str | int | None:
    try:
        return msgspec.json.decode(payload, type=_Identified).id
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None  # the service refuses it, and says why


async def _read(request: web.Request, body: bytearray, large_turn: asyncio.Lock) -> None:
    """Large bodies are read one at a time. The others wait in their sockets, and take no memory."""
    try:
        async with AsyncExitStack() as turn, asyncio.timeout(BODY_S) as patience:
            has_turn = False
            async for piece in request.content.iter_any():
                body += piece
                size = max(len(body), request.content_length or 0)
                if size > requests.MAX_PAYLOAD_BYTES:
                    problem = f"a request may take {requests.MAX_PAYLOAD_BYTES // 2**20} MB"
                    raise Mistake("too_large", problem, "send less at once")
                if size > LARGE_REQUEST_BYTES and not has_turn:
                    patience.reschedule(None)
                    await turn.enter_async_context(large_turn)
                    patience.reschedule(asyncio.get_running_loop().time() + BODY_S)
                    has_turn = True
    except TimeoutError:
        raise Mistake("slow_request", f"the body took over {BODY_S:g} s to come", "send it again") from None
    except web.RequestPayloadError:
        raise Mistake("bad_request", "the body was cut short or badly framed", "send it again") from None


async def _stream(request: web.Request, asking: _Asking) -> web.StreamResponse:
    """The headers wait for the first event, so a request that is refused at once has its true status."""
    stream, name = web.StreamResponse(headers={hdrs.CONTENT_TYPE: EVENT_STREAM}), ""
    with suppress(ConnectionError):
        while name != "response":
            try:
                async with asyncio.timeout(QUIET_S):
                    name, message = await asking.events.get()
                event = b"event: %b\ndata: %b\n\n" % (name.encode(), msgspec.json.encode(message))
            except TimeoutError:
                event = b":\n\n"
            if not stream.prepared:
                stream.set_status(status_of(message) if name == "response" else 200)
                await stream.prepare(request)
            await stream.write(event)
    return stream
