"""The console's front: the HTTP API under the console's own tokens, the page, and a stream of events."""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import get_args

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from penward.edge.api.console.feed import Feed, Page
from penward.edge.api.console.tokens import Role, Tokens
from penward.edge.api.http.actions import add_routes
from penward.edge.api.http.server import add_page, has_token, make_app, serve
from penward.edge.protocol.actions import console_powers
from penward.edge.protocol.errors import Denial, Refusal
from penward.edge.service.actions.writers import index_names
from penward.edge.service.call import Caller
from penward.edge.service.dispatch import Service
from penward.edge.settings import ConsoleSettings

log = logging.getLogger(__name__)

INDEX_EVERY_S = 5.0  # a restore or the fleet may bring many names at once


class ConsoleFront:
    def __init__(self, service: Service, settings: ConsoleSettings) -> None:
        self._terminal = service.terminal
        self._port = settings.port
        self._tokens = Tokens.read(settings, self._terminal.settings.state_dir)
        self._callers = {
            role: Caller(
                "console", "console", console_powers(role, settings.admin), role == "customer", "console-"
            )
            for role in get_args(Role)
        }
        self._feed = Feed(self._terminal)
        self._app = make_app(own_page_only=True)
        add_routes(self._app, service, lambda request: self._callers[self._role(request)])
        api = next(route.handler for route in self._app.router.routes() if route.method == hdrs.METH_POST)
        self._app.router.add_post("/ask/{action}", partial(_with_status_200, api))
        self._app.router.add_get("/events", self._stream, allow_head=False)
        add_page(self._app, Path(__file__).with_name("page"))

    async def run(self) -> None:
        """Serve until cancelled. The names are indexed first, so that no search has to wait for that."""
        is_indexed = await self._index_names()
        async with asyncio.TaskGroup() as parts:
            parts.create_task(serve(self._app, "the console", self._port))
            parts.create_task(self._feed.run())
            while is_indexed:
                await asyncio.sleep(INDEX_EVERY_S)
                is_indexed = await self._index_names()

    async def _index_names(self) -> bool:
        """A damaged name must not stop the till: the search that comes to it will report it."""
        try:
            await index_names(self._terminal)
        except Refusal as refusal:
            log.error("%s", refusal)
            return False
        return True

    def _role(self, request: web.Request) -> Role:
        if has_token(request, self._tokens.staff):
            return "staff"
        if has_token(request, self._tokens.customer):
            return "customer"
        raise Denial("bad_token", "the console needs its token", "open the address from `penward console`")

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


async def _with_status_200(api: Handler, request: web.Request) -> web.StreamResponse:
    """Release 0.1.0's manual shows /ask/ACTION, where the body alone tells of a refusal."""
    response = await api(request)
    if not response.prepared:
        response.set_status(200)
    return response
