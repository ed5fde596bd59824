"""The console's web server: the page, a stream of events, and requests passed on to the service."""

import asyncio
import logging
import re
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import get_args

import msgspec
from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from penward.edge.api.console.feed import Feed, Page
from penward.edge.api.console.tokens import HOST, Role, Tokens
from penward.edge.protocol import requests
from penward.edge.protocol.actions import console_powers
from penward.edge.protocol.errors import Denial, Mistake, Refusal
from penward.edge.service.call import Caller, failure
from penward.edge.service.dispatch import Service
from penward.edge.settings import ConsoleSettings

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 64  # the daemon needs its other descriptors
BIND_AGAIN_S = 5.0
GOODBYE_S = 0.5

_OUR_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?")  # any port, for an SSH tunnel
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_STATUS = {"bad_token": 401, "foreign_origin": 403, "busy": 503}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Server": "penward",
    "X-Content-Type-Options": "nosniff",
}


class ConsoleFront:
    def __init__(self, service: Service, settings: ConsoleSettings) -> None:
        self._service = service
        self._port = settings.port
        self._tokens = Tokens.read(settings, service.terminal.settings.state_dir)
        self._callers = {
            role: Caller(
                "console", "console", console_powers(role, settings.admin), role == "customer", "console-"
            )
            for role in get_args(Role)
        }
        self._feed = Feed(service.terminal)
        self._app = web.Application(middlewares=[_guard], client_max_size=requests.MAX_PAYLOAD_BYTES)
        self._app.on_response_prepare.append(_add_headers)
        self._app.router.add_get("/events", self._stream, allow_head=False)
        self._app.router.add_post("/ask/{action}", self._answer)
        for file in Path(__file__).with_name("page").iterdir():
            if media_type := _MEDIA_TYPES.get(file.suffix):
                route = "/" + file.name.removesuffix("index.html")
                self._app.router.add_get(route, partial(_send_file, file.read_bytes(), media_type))

    async def run(self) -> None:
        """Serve until cancelled."""
        server_log = log.getChild("server")
        server_log.addFilter(_without_the_request)
        runner = web.AppRunner(
            self._app,
            access_log=None,
            logger=server_log,
            auto_decompress=False,
            handler_cancellation=True,
            shutdown_timeout=GOODBYE_S,
        )
        await runner.setup()
        try:
            assert runner.server
            with closing(await self._listen(runner.server)):
                await self._feed.run()
        finally:
            await runner.cleanup()

    async def _listen(self, server: web.Server) -> asyncio.Server:
        """A port that is taken must not stop the till from verifying."""

        def greet() -> asyncio.Protocol:
            return server() if len(server.connections) < MAX_CONNECTIONS else _TurnAway()

        level = logging.ERROR
        while True:
            try:
                listener = await asyncio.get_running_loop().create_server(greet, HOST, self._port)
            except OSError as error:
                log.log(level, "the console waits for its port (%s): set another `port`", error.strerror)
                level = logging.DEBUG
                await asyncio.sleep(BIND_AGAIN_S)
            else:
                log.info("the console is on port %d: `penward console` prints its address", self._port)
                return listener

    def _role(self, request: web.Request) -> Role:
        role = self._tokens.role_of(request.headers.get(hdrs.AUTHORIZATION, "").removeprefix("Bearer "))
        if role is None:
            raise Denial(
                "bad_token", "the console needs its token", "open the address from `penward console`"
            )
        return role

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        assert request.transport
        page = Page(self._role(request), request.transport.abort)
        page.tell("hello", role=page.role, may=sorted(self._callers[page.role].powers))
        stream = web.StreamResponse(headers={hdrs.CONTENT_TYPE: "application/x-ndjson"})
        with self._feed.joined(page), suppress(ConnectionError):
            await stream.prepare(request)
            while True:
                await stream.write(await page.unread.get())
        return stream

    async def _answer(self, request: web.Request) -> web.Response:
        role, action, payload = self._role(request), request.match_info["action"], b""
        try:
            payload = await _read(request)
        except Refusal as refusal:
            return _json(self._service.refuse(action, payload, refusal))
        try:
            response = await self._service.ask(action, payload, self._callers[role])
        except asyncio.CancelledError:
            with suppress(Refusal):  # the page has gone, so the pad must not stay armed for it
                self._service.terminal.pad.cancel(requests.salvage_id(payload) or "")
            raise
        return _json(response)


class _TurnAway(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Any site can make a browser call loopback, or point a name of its own there."""
    host = request.headers.get(hdrs.HOST, "").lower()
    origin = f"http://{host}"
    try:
        if not _OUR_HOST.fullmatch(host) or request.headers.get(hdrs.ORIGIN, origin) != origin:
            raise Denial("foreign_origin", f"the console answers only its own page, at {HOST} or localhost")
        return await handler(request)
    except Refusal as refusal:
        return _json(failure(None, "console", refusal), _STATUS[refusal.code])


async def _read(request: web.Request) -> bytes:
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        megabytes = requests.MAX_PAYLOAD_BYTES // 2**20
        raise Mistake("too_large", f"the console takes {megabytes} MB in a request", "send less") from None


async def _send_file(content: bytes, media_type: str, _request: web.Request) -> web.Response:
    return web.Response(body=content, content_type=media_type, charset="utf-8")


async def _add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _json(message: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(message), status=status, content_type="application/json")


def _without_the_request(record: logging.LogRecord) -> bool:
    """aiohttp's errors quote the line that it could not parse, which may hold the token or ink."""
    if record.exc_info and record.exc_info[0]:
        record.msg, record.args = "the console failed a request: %s", (record.exc_info[0].__name__,)
        record.exc_info = None
    return True
