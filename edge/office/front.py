"""The office's page, and the requests that it makes. It only reads, and only on loopback, with a token."""

import asyncio
import hmac
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec
from aiohttp import web
from sqlalchemy import Engine

from penward.edge.api import console
from penward.edge.api.http import server
from penward.edge.evidence.file import check_evidence
from penward.edge.office import overview, search
from penward.edge.office.trust import office_key
from penward.edge.protocol.errors import Denial, Mistake, Refusal
from penward.edge.protocol.office import Place
from penward.edge.protocol.requests import Count, Name
from penward.edge.settings import OfficeSettings

if TYPE_CHECKING:
    from penward.models.signature import Signature

log = logging.getLogger(__name__)

_PICTURE_DOTS = 576
_ERASURES_SHOWN = 25


class _Nothing(msgspec.Struct):
    pass


class _AboutTerminal(msgspec.Struct):
    terminal: Name


class _AboutSale(_AboutTerminal):
    sale: Name
    place: Place | None = None


class _Paging(msgspec.Struct):
    before: Count | None = None


def page_token(settings: OfficeSettings, engine: Engine) -> str:
    """With none in the settings, it comes from the office's key, so that every process has the same."""
    if settings.token_file:
        return server.read_token(settings.token_file)
    return hmac.digest(office_key(engine).private_bytes_raw(), b"penward office page", "sha256")[:18].hex()


def address(settings: OfficeSettings, engine: Engine) -> str:
    return f"http://{server.LOOPBACK}:{settings.port}/#token={quote(page_token(settings, engine), safe='')}"


class OfficeFront:
    def __init__(self, settings: OfficeSettings, engine: Engine) -> None:
        self._port = settings.port
        self._engine = engine
        self._token = page_token(settings, engine)
        self._identity = settings.identity_file and settings.identity_file.read_text(errors="replace")
        self._actions: dict[str, tuple[type, Callable[[Any], object]]] = {
            "search": (search.Search, lambda wanted: search.search(engine, wanted)),
            "sale": (_AboutSale, self._sale),
            "terminals": (_Nothing, lambda _: overview.list_terminals(engine)),
            "outcomes": (_AboutTerminal, lambda about: overview.outcomes_by_day(engine, about.terminal)),
            "erasures": (_Paging, lambda page: overview.list_erasures(engine, _ERASURES_SHOWN, page.before)),
        }

    async def run(self) -> None:
        app = server.make_app(own_page_only=True)
        app.router.add_post("/v1/{action}", self._answer)
        server.add_page(app, Path(console.__file__).with_name("page"), Path(__file__).with_name("page"))
        await server.serve(app, "the office's page", self._port)

    async def _answer(self, request: web.Request) -> web.Response:
        if not server.has_token(request, self._token):
            raise Denial(
                "bad_token", "this page needs its token", "use the address from `penward office page`"
            )
        if (action := self._actions.get(request.match_info["action"])) is None:
            raise web.HTTPNotFound
        try:
            asked: object = msgspec.json.decode(await request.read(), type=action[0])
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise Mistake("bad_request", str(error)[:300]) from None
        return server.respond({"status": "ok", "data": await asyncio.to_thread(action[1], asked)})

    def _sale(self, about: _AboutSale) -> dict[str, Any]:
        """With the `picture` and a `reference` as SVG, or else `no_picture` to say why."""
        sale = search.open_sale(self._engine, about.sale, about.terminal, about.place)
        try:
            if not sale["evidence"]:
                raise search.no_evidence(about.sale)
            if not self._identity:
                advice = "save the evidence for `penward check`, or set `identity_file` under [office]"
                raise Denial("no_identity", "the ink is sealed, and the office has no key to it", advice)
            # Its origin was checked as it came in. This opens the ink, and checks it against its digest.
            ink = check_evidence(sale["evidence"], []).opened(self._identity)
        except Refusal as refusal:
            return sale | {"no_picture": refusal.to_json()}
        log.info("the page showed the ink of %r at %r", about.sale, about.terminal)
        return sale | {"picture": _svg(ink.signature), "reference": next(map(_svg, ink.references), None)}


def _svg(signature: Signature) -> str | None:
    from penward.models.pictures.receipt import draw

    return draw(signature, "svg", _PICTURE_DOTS).decode() if signature.contact.any() else None
