"""Who may ask what through the console. Whoever signs on the screen can touch everything on it."""

import time

from penward.edge.api.console.tokens import Role
from penward.edge.protocol import requests
from penward.edge.protocol.errors import Denial, Mistake
from penward.edge.settings import ConsoleSettings
from penward.edge.store.answers import Response

ID_PREFIX = "console-"
MAX_PAGE = 200  # nobody else is served while a page of writers is decrypted
AMENDING_S = 120.0

# Never `model`, which holds the references, nor `confirm`, which would teach a forgery.
_BUTTONS = ("finish", "clear", "cancel")
_EVERYDAY = ("verify", "enrol", "vet", "writer", "writers", "history", "status")
_GUARDED = ("erase", "unlock")


class Access:
    def __init__(self, settings: ConsoleSettings) -> None:
        self._admin = settings.admin
        self._amendable, self._amendable_until = "", 0.0

    def powers(self, role: Role) -> tuple[str, ...]:
        return _BUTTONS if role == "customer" else (*_BUTTONS, *_EVERYDAY, *self._admin)

    def check_action(self, role: Role, action: str) -> None:
        if action not in (*_BUTTONS, *_EVERYDAY, *_GUARDED):
            raise Mistake("unknown_topic", "the console has no such request", "docs/console.md lists them")
        self._require(role, action)

    def check_request(self, role: Role, action: str, request: requests.Request) -> None:
        if isinstance(request, requests.Enrol) and request.replace and not self._amends(request):
            self._require(role, "replace")
        if isinstance(request, requests.Writers | requests.History) and request.limit > MAX_PAGE:
            raise Mistake(
                "bad_request", f"the console lists {MAX_PAGE} at a time", "set `limit` to that or less"
            )
        # Decisions from here are published like any other, so they must not pass for a sale's.
        if action not in _BUTTONS and not str(request.id).startswith(ID_PREFIX):
            raise Mistake("bad_request", f"start the id with {ID_PREFIX!r}, so that it cannot be a till's")
        if isinstance(request, requests.Verify) and request.context is not None:
            raise Mistake("bad_request", "only a till may set `context`", "leave it out")

    def note(self, request: requests.Request, response: Response) -> None:
        """Someone who has just enrolled on the screen may sign an outlier again, which is a `replace`."""
        if not isinstance(request, requests.Enrol) or response["status"] != "ok" or "repeat" in response:
            return
        if not (request.signatures and response["data"]["outliers"]):
            self._amendable_until = 0.0
        elif not self._amends(request):
            self._amendable, self._amendable_until = request.writer, time.monotonic() + AMENDING_S

    def _amends(self, request: requests.Enrol) -> bool:
        return request.writer == self._amendable and time.monotonic() < self._amendable_until

    def _require(self, role: Role, power: str) -> None:
        if power in self.powers(role):
            return
        if role == "customer":
            raise Denial(
                "staff_only", "this is the customer's screen", "use the address from `penward console`"
            )
        advice = f'use the command line, or add "{power}" to `admin` under [console]'
        raise Denial("admin_off", f"the console may not {power} a writer", advice)
