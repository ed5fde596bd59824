"""The HTTP API: the same actions and rights as MQTT, with its own description and the terminal's metrics."""

import hashlib

from aiohttp import hdrs, web

from penward.edge.api.http import actions, openapi, prometheus, server
from penward.edge.protocol.actions import on_branch, remote_powers
from penward.edge.protocol.errors import Denial
from penward.edge.service.call import Caller
from penward.edge.service.dispatch import Service
from penward.edge.settings import HttpSettings

OFFERED = (*on_branch("request"), *on_branch("admin"))


class HttpFront:
    def __init__(self, service: Service, settings: HttpSettings) -> None:
        """Reads the files now, so that a wrong path stops the daemon while someone is watching."""
        self._terminal = service.terminal
        self._settings = settings
        self._token = server.read_token(settings.token_file)
        # Prometheus gets a token of its own, from which the till's cannot be worked out.
        self._monitor_token = hashlib.sha256(f"monitor:{self._token}".encode()).hexdigest()
        self._tls = server.tls_context(settings.cert_file, settings.key_file) if settings.cert_file else None
        self._caller = Caller(
            "http",
            "http",
            remote_powers(settings.admin),
            may_send_ink=service.terminal.settings.takes_sent_ink(settings.sent_ink),
        )
        self._scrape = prometheus.scraper(service.terminal)
        self._app = server.make_app(own_page_only=False)
        self._app.router.add_get("/metrics", self._metrics)
        self._app.router.add_get("/openapi.json", self._document)
        actions.add_routes(self._app, service, self._caller_of, OFFERED)

    async def run(self) -> None:
        """Serve until cancelled."""
        await server.serve(self._app, "the HTTP API", self._settings.port, self._settings.host, self._tls)

    def _caller_of(self, request: web.Request) -> Caller:
        if not server.has_token(request, self._token):
            self._terminal.metrics.errors["bad_token"] += 1
            advice = "send `Authorization: Bearer TOKEN`, with what is in `token_file` under [http]"
            raise Denial("bad_token", "the token is missing or wrong", advice)
        return self._caller

    async def _metrics(self, request: web.Request) -> web.Response:
        if not server.has_token(request, self._monitor_token):
            self._caller_of(request)
        return web.Response(body=self._scrape(), headers={hdrs.CONTENT_TYPE: prometheus.CONTENT_TYPE})

    async def _document(self, request: web.Request) -> web.Response:
        self._caller_of(request)
        return server.reply(openapi.document(OFFERED))
