"""The web server under the HTTP API, the console and head office's page. It knows nothing of a terminal."""

import asyncio
import hmac
import logging
import re
import secrets
import socket
import ssl
import traceback
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from penward.edge.api.http.connections import Connections
from penward.edge.protocol.errors import Denial, Fault, Mistake, Refusal
from penward.edge.settings import check_token
from penward.edge.store.folder import write_private

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"
BIND_AGAIN_S = 5.0
ACCEPT_AGAIN_S = 0.1
HANDSHAKE_S = 10.0
GOODBYE_S = 0.5
READ_AHEAD_BYTES = 2**14  # of a body that no handler is reading yet

STATUS_OF_KIND = {"mistake": 400, "denial": 409, "fault": 503}
STATUS_OF_CODE = {
    "bad_token": 401,
    **dict.fromkeys(("admin_off", "staff_only", "sent_ink_off", "foreign_origin"), 403),
    **dict.fromkeys(
        ("unknown_topic", "unknown_writer", "unknown_decision", "unknown_epoch", "unknown_terminal"), 404
    ),
    "bad_method": 405,
    "slow_request": 408,
    "erased": 410,
    "too_large": 413,
    "locked": 423,
    "rate_limited": 429,
    "internal": 500,
}

_CONNECTIONS = web.AppKey("connections", Connections)
_OUR_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]{1,5})?")  # any port, for an SSH tunnel
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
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


def make_app(*, own_page_only: bool) -> web.Application:
    """Its handlers may raise a `Refusal`. With `own_page_only`, it answers only its own page on loopback."""
    app = web.Application(middlewares=[_counted, _refusals, *([_own_page] if own_page_only else [])])
    app[_CONNECTIONS] = Connections()
    app.on_response_prepare.append(_add_headers)
    return app


def add_page(app: web.Application, *folders: Path) -> None:
    """Serve each file at /NAME and index.html at /, with no token. A later folder's file wins."""
    for name, file in {file.name: file for folder in folders for file in folder.iterdir()}.items():
        if media_type := _MEDIA_TYPES.get(file.suffix):
            route = "/" if name == "index.html" else "/" + name
            app.router.add_get(route, partial(_send_file, file.read_bytes(), media_type))


async def serve(
    app: web.Application, name: str, port: int, host: str = LOOPBACK, tls: ssl.SSLContext | None = None
) -> None:
    """Serve an app from `make_app` until cancelled. `name`, such as "the console", is for the log."""
    server_log = log.getChild("aiohttp")
    server_log.addFilter(_without_the_request)
    runner = web.AppRunner(
        app,
        access_log=None,
        logger=server_log,
        auto_decompress=False,
        handler_cancellation=True,
        read_bufsize=READ_AHEAD_BYTES,
        shutdown_timeout=GOODBYE_S,
    )
    await runner.setup()
    assert runner.server
    with closing(app[_CONNECTIONS]) as connections:
        try:
            with await _bind(name, host, port) as listener:
                await _accept(listener, runner.server, connections, tls)
        finally:
            await runner.cleanup()


def tls_context(cert_file: Path, key_file: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(cert_file, key_file, password="")  # or OpenSSL would prompt for one
    except OSError as error:
        problem = f"the certificate {cert_file} and its key cannot be used ({error.strerror})"
        advice = "give PEM files that belong together and that Penward may read, with no passphrase"
        raise Mistake("bad_settings", problem, advice) from None
    return context


def read_token(file: Path, *, make: bool = False) -> str:
    """With `make`, a file that is missing gets a new token."""
    try:
        if make and not file.exists():
            write_private(file, secrets.token_urlsafe(24).encode())
        token = file.read_text(encoding="utf-8-sig", errors="replace").strip()
        check_token(token)
    except ValueError:
        advice = "use 16 to 256 ASCII characters with no spaces, such as `openssl rand -hex 24` prints"
        raise Mistake("bad_settings", f"the token in {file} will not do", advice) from None
    except OSError as error:
        advice = "check who may read it" if isinstance(error, PermissionError) else "check the path"
        problem = f"the token in {file} cannot be used ({error.strerror})"
        raise Mistake("bad_settings", problem, advice) from None
    return token


def offered_token(request: web.Request) -> str:
    scheme, _, token = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def has_token(request: web.Request, token: str) -> bool:
    return hmac.compare_digest(offered_token(request).encode(errors="replace"), token.encode())


def reply(message: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(message), status=status, content_type="application/json")


def respond(response: Mapping[str, Any]) -> web.Response:
    """A response in the protocol's shape, under the status code of its `error`, if it has one."""
    answer = reply(response, status_of(response))
    if answer.status == 401:
        answer.headers[hdrs.WWW_AUTHENTICATE] = "Bearer"
    if wait_s := response.get("error", {}).get("retry_after_s"):
        answer.headers[hdrs.RETRY_AFTER] = str(wait_s)
    return answer


def status_of(response: Mapping[str, Any]) -> int:
    if (error := response.get("error")) is None:
        return 200
    if error["code"] == "busy" and error.get("retry_after_s"):
        return 503  # overload, where the plain `busy` is a pad in use
    return STATUS_OF_CODE.get(error["code"]) or STATUS_OF_KIND[error.get("kind", "fault")]


async def _bind(name: str, host: str, port: int) -> socket.socket:
    """A port that is taken must not stop the till from verifying."""
    family, level = socket.AF_INET6 if ":" in host else socket.AF_INET, logging.ERROR
    while True:
        try:
            listener = await asyncio.to_thread(socket.create_server, (host, port), family=family)
        except OSError as error:
            log.log(level, "%s waits for its port (%s): set another `port`", name, error.strerror)
            level = logging.DEBUG
            await asyncio.sleep(BIND_AGAIN_S)
        else:
            log.info("%s is on port %d", name, port)
            listener.setblocking(False)
            return listener


async def _accept(
    listener: socket.socket, server: web.Server, connections: Connections, tls: ssl.SSLContext | None
) -> None:
    """Accepted here and not by aiohttp, so that the cap counts those that never finish a TLS handshake."""
    loop = asyncio.get_running_loop()

    async def greet(link: socket.socket) -> None:
        with suppress(OSError):
            await loop.connect_accepted_socket(
                server, link, ssl=tls, ssl_handshake_timeout=HANDSHAKE_S if tls else None
            )

    async with asyncio.TaskGroup() as greetings:
        while True:
            try:
                link, _ = await loop.sock_accept(listener)
            except OSError:  # the caller gave up, or descriptors ran out
                await asyncio.sleep(ACCEPT_AGAIN_S)
                continue
            try:
                await connections.admit(link)
            except asyncio.CancelledError:
                link.close()
                raise
            greetings.create_task(greet(link))


@web.middleware
async def _counted(request: web.Request, handler: Handler) -> web.StreamResponse:
    link = request.get_extra_info("socket")
    with request.app[_CONNECTIONS].serving(link.fileno() if link else -1, request.method):
        return await handler(request)


@web.middleware
async def _refusals(request: web.Request, handler: Handler) -> web.StreamResponse:
    def refused(refusal: Refusal) -> web.Response:
        action = request.match_info.get("action", "")[:64]
        return respond({"id": None, "request": action, "status": "error", "error": refusal.to_json()})

    try:
        return await handler(request)
    except Refusal as refusal:
        return refused(refusal)
    except web.HTTPNotFound:
        return refused(Mistake("unknown_topic", "there is nothing at this address", "check the path"))
    except web.HTTPMethodNotAllowed as wrong:
        allowed = wrong.headers[hdrs.ALLOW]
        answer = refused(Mistake("bad_method", "this address does not take that method", f"use {allowed}"))
        answer.headers[hdrs.ALLOW] = allowed
        return answer
    except Exception as error:
        if isinstance(error, web.HTTPException | ConnectionError) or request.writer.output_size:
            raise
        # The stack and not the message, which may quote the request.
        stack = "".join(traceback.format_tb(error.__traceback__))
        log.error("a request failed: %s\n%s", type(error).__name__, stack)
        return refused(Fault("internal", "this is a fault in Penward", "please report it with the log"))


@web.middleware
async def _own_page(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Any site can make a browser call loopback, or point a name of its own there."""
    host = request.headers.get(hdrs.HOST, "").lower()
    origin = f"{request.scheme}://{host}"
    if not _OUR_HOST.fullmatch(host) or request.headers.get(hdrs.ORIGIN, origin) != origin:
        raise Denial("foreign_origin", f"this server answers only its own page, at {LOOPBACK} or localhost")
    return await handler(request)


async def _send_file(content: bytes, media_type: str, _request: web.Request) -> web.Response:
    return web.Response(body=content, content_type=media_type, charset="utf-8")


async def _add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _without_the_request(record: logging.LogRecord) -> bool:
    """aiohttp's errors quote the line that it could not parse, which may hold the token or ink."""
    if record.exc_info and record.exc_info[0]:
        record.msg, record.args = "a request failed: %s", (record.exc_info[0].__name__,)
        record.exc_info = None
    return True
