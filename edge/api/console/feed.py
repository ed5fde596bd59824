"""What open pages are told, a line of JSON for each event. No ink is kept, so none can be shown later."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from penward.drivers.events import PenSample
from penward.edge.api.console.tokens import Role
from penward.edge.protocol.errors import Denial
from penward.edge.service.actions.writers import standing
from penward.edge.service.terminal import Terminal
from penward.edge.store.answers import Response

MAX_PAGES = 4  # each holds a connection open, and a browser makes only six to one host
MAX_UNREAD_EVENTS = 256
INK_EVERY_S = 0.03
STATE_EVERY_S = 2.0  # changed or not, so that a page can tell a daemon that is stuck


class Page:
    def __init__(self, role: Role, hang_up: Callable[[], None]) -> None:
        self.role = role
        self.hang_up = hang_up
        self.unread: asyncio.Queue[bytes] = asyncio.Queue(MAX_UNREAD_EVENTS)

    def tell(self, event: str, **fields: object) -> None:
        """Never waits. A page that has stopped reading is dropped, and starts afresh when it wakes."""
        try:
            self.unread.put_nowait(msgspec.json.encode({"event": event, **fields}) + b"\n")
        except asyncio.QueueFull:
            self.hang_up()


class Feed:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._pages: set[Page] = set()
        self._watched = asyncio.Event()
        self._progress: dict[str, Any] | None = None  # of the request that holds the pad
        self._ink: list[tuple[float, float] | None] = []  # not yet sent; None is the pen in the air
        terminal.pad.changed.listen(self._tell_state)
        terminal.pad.inked.listen(self._take_ink)
        terminal.progressed.listen(self._follow)
        terminal.answered.listen(self._conclude)

    @contextmanager
    def joined(self, page: Page) -> Iterator[None]:
        if len(self._pages) >= MAX_PAGES:
            problem = f"the console is open in {MAX_PAGES} windows already"
            raise Denial("busy", problem, "close one", retry_after_s=1)
        page.tell("state", **self._terminal.describe())
        if self._progress:
            self._tell_progress(page, self._progress)
        self._pages.add(page)
        self._watched.set()
        try:
            yield
        finally:
            self._pages.remove(page)
            if not self._pages:
                self._watched.clear()

    async def run(self) -> None:
        """Send the state while any page is open. When cancelled, drop every page."""
        try:
            while await self._watched.wait():
                await asyncio.sleep(STATE_EVERY_S)
                self._tell_state()
        finally:
            for page in self._pages:
                page.hang_up()

    def _tell_state(self) -> None:
        self._tell_all("state", **self._terminal.describe())

    def _holds_pad(self, request_id: object) -> bool:
        return self._progress is not None and self._progress["id"] == request_id

    def _follow(self, progress: dict[str, Any]) -> None:
        if progress["stage"] == "waiting" or self._holds_pad(progress["id"]):
            if progress["stage"] != "signing":
                self._ink.clear()
            self._progress = progress
            for page in self._pages:
                self._tell_progress(page, progress)

    def _tell_progress(self, page: Page, progress: dict[str, Any]) -> None:
        signer = {"writer": self._terminal.signer} if page.role == "staff" else {}
        page.tell("progress", **progress | signer)

    def _take_ink(self, samples: list[PenSample]) -> None:
        """Only positions go out: a page needs no more, and an onlooker sees as much."""
        if not self._pages:
            return
        if not self._ink:
            asyncio.get_running_loop().call_later(INK_EVERY_S, self._send_ink)
        self._ink += [(round(at.x, 2), round(at.y, 2)) if at.contact else None for at in samples]

    def _send_ink(self) -> None:
        if self._ink:
            self._tell_all("ink", points=self._ink)
            self._ink.clear()

    def _conclude(self, response: Response) -> None:
        """Every request for a signature is told of, so that no earlier verdict stays up in its place."""
        action, succeeded = response["request"], response["status"] == "ok"
        if held_pad := self._holds_pad(response["id"]):
            self._progress = None
            self._ink.clear()
        if not self._pages:
            return
        if held_pad or action in ("verify", "capture") or (action == "enrol" and not succeeded):
            ended = self._for_staff(response)
            for page in self._pages:
                page.tell("ended", **(ended if page.role == "staff" else _for_customer(ended)))
        for page in self._pages:
            if page.role == "staff" and succeeded:
                page.tell("changed", request=action)

    def _for_staff(self, response: Response) -> Response:
        """With the writer's lock, and without the picture: seeing ink is a power, and is audited."""
        if response["status"] == "error":
            return response
        data = {name: value for name, value in response["data"].items() if name != "picture"}
        if response["request"] == "verify":
            writers, name = self._terminal.store.writers, data["writer"]
            data |= standing(self._terminal, name, writers.roll.find(writers.tag(name)))
        return response | {"data": data}

    def _tell_all(self, event: str, **fields: object) -> None:
        for page in self._pages:
            page.tell(event, **fields)


def _for_customer(ended: Response) -> Response:
    """No name, and no score or reason for a reject, which would tell a forger what to mend."""
    told = {name: ended[name] for name in ("id", "request", "status")}
    if ended["status"] == "error":
        return told | {"error": {"code": ended["error"]["code"]}}
    if ended["request"] != "verify":
        return told | {"data": {}}
    decision = ended["data"]
    shown = {name: decision[name] for name in ("outcome", "next", "locked")}
    return told | {"data": shown | {"reason": decision["reason"] if shown["outcome"] == "retry" else None}}
