"""`POST /v1/ACTION`: the same body and response as over MQTT, with progress as server-sent events."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import msgspec
from aiohttp import hdrs, web

from penward.edge.api.http.server import READ_AHEAD_BYTES, respond, status_of
from penward.edge.protocol import requests
from penward.edge.protocol.actions import ACTIONS
from penward.edge.protocol.errors import Denial, Mistake, Refusal
from penward.edge.service.call import Caller
from penward.edge.service.dispatch import LARGE_REQUEST_BYTES, Service
from penward.edge.store.answers import Response

EVENT_STREAM = "text/event-stream"
BODY_S = 30.0  # the largest request, at about 2 Mbit/s
MAX_LARGE_BODIES = 12  # each that waits holds a connection, and up to 1 MB in buffers
QUIET_S = 15.0  # proxies and clients give up on a stream that stays silent, some after 30 s

_ON_THE_WEB = frozenset(name for name, action in ACTIONS.items() if action.branch or action.console)


def add_routes(
    app: web.Application,
    service: Service,
    caller_of: Callable[[web.Request], Caller],
    offered: Collection[str] = _ON_THE_WEB,
) -> None:
    """`caller_of` raises a `Refusal` for a bad token, before any of the body is read."""
    large = _LargeBodies()

    async def answer(request: web.Request) -> web.StreamResponse:
        caller, action, body = caller_of(request), request.match_info["action"], bytearray()
        async with AsyncExitStack() as client, AsyncExitStack() as turn:
            try:
                await _read(request, body, lambda: turn.enter_async_context(large.turn()))
                if action not in offered:
                    advice = f"use one of {', '.join(sorted(offered))}"
                    raise Mistake("unknown_topic", "there is no such action", advice)
            except Refusal as refusal:
                return respond(service.refuse(action, bytes(body[:LARGE_REQUEST_BYTES]), refusal))
            else:
                asking = _Asking(service, action, bytes(body), caller)
                client.callback(asking.leave)
                is_large = len(body) > LARGE_REQUEST_BYTES
            finally:
                body.clear()
            if is_large:
                await asking.has_news.wait()  # by then the service has dropped its copies of the body
            await turn.aclose()
            if EVENT_STREAM in request.headers.get(hdrs.ACCEPT, ""):
                return await _stream(request, asking)
            return respond(await asyncio.shield(asking.answer))

    app.router.add_post("/v1/{action}", answer)


class _Asking:
    """A request in the service. It runs to its end even if its client goes away."""

    def __init__(self, service: Service, action: str, payload: bytes, caller: Caller) -> None:
        self.events: asyncio.Queue[tuple[str, dict[str, Any]]] = asyncio.Queue()
        self.has_news = asyncio.Event()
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
        self._tell("response", response)
        return response

    def _relay(self, progress: dict[str, Any]) -> None:
        if progress["id"] != self._id:
            return
        if self._left:
            self.leave()  # the client went before the request had taken the pad
        else:
            self._tell("progress", progress)

    def _tell(self, name: str, message: dict[str, Any]) -> None:
        self.events.put_nowait((name, message))
        self.has_news.set()


class _Identified(msgspec.Struct):
    id: str | int


def _id_in(payload: bytes) -> str | int | None:
    try:
        return msgspec.json.decode(payload, type=_Identified).id
    except msgspec.DecodeError, UnicodeDecodeError, RecursionError:
        return None  # the service refuses it, and says why


class _LargeBodies:
    """One is read at a time, a few more wait in their sockets, and the rest are refused."""

    def __init__(self) -> None:
        self._places = asyncio.Semaphore(MAX_LARGE_BODIES)
        self._reading = asyncio.Lock()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        if self._places.locked():
            problem = f"{MAX_LARGE_BODIES} large requests are waiting"
            raise Denial("busy", problem, "ask again when some have ended", retry_after_s=1)
        async with self._places, self._reading:
            yield


async def _read(request: web.Request, body: bytearray, take_turn: Callable[[], Awaitable[None]]) -> None:
    try:
        async with asyncio.timeout(BODY_S) as patience:
            has_turn = False
            async for piece in request.content.iter_chunked(READ_AHEAD_BYTES):
                body += piece
                size = max(len(body), request.content_length or 0)
                if size > requests.MAX_PAYLOAD_BYTES:
                    problem = f"a request may take {requests.MAX_PAYLOAD_BYTES // 2**20} MB"
                    raise Mistake("too_large", problem, "send less at once")
                if size > LARGE_REQUEST_BYTES and not has_turn:
                    patience.reschedule(None)
                    await take_turn()
                    patience.reschedule(asyncio.get_running_loop().time() + BODY_S)
                    has_turn = True
    except Denial:
        with suppress(TimeoutError, web.RequestPayloadError):
            async with asyncio.timeout(BODY_S):
                await request.release()  # most clients read no answer until they have sent everything
        raise
    except TimeoutError:
        raise Mistake("slow_request", f"the body took over {BODY_S:g} s to come", "send it again") from None
    except web.RequestPayloadError:
        raise Mistake("bad_request", "the body was cut short or badly framed", "send it again") from None


async def _stream(request: web.Request, asking: _Asking) -> web.StreamResponse:
    """The headers go with the first event, so a request that is refused at once has its true status."""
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
