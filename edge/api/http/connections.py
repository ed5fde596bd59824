"""A cap on open connections. At the cap, one that is doing nothing makes way for a new one."""

import asyncio
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

MAX_CONNECTIONS = 64  # the daemon needs its other descriptors
GRACE_S = 0.5  # for a new connection to shake hands and send its request
LOOK_AGAIN_S = 0.02


@dataclass
class _Connection:
    link: socket.socket
    method: str | None = None  # of the request that it is serving
    since: float = field(default_factory=time.monotonic)


class Connections:
    def __init__(self) -> None:
        self._open: dict[int, _Connection] = {}  # by descriptor

    async def admit(self, link: socket.socket) -> None:
        """Waits for room. Later callers wait meanwhile in the kernel's queue, where they take no memory."""
        while not self._make_room():
            await asyncio.sleep(LOOK_AGAIN_S)
        self._open[link.fileno()] = _Connection(link)

    @contextmanager
    def serving(self, descriptor: int, method: str) -> Iterator[None]:
        connection = self._open.get(descriptor)
        if connection:
            connection.method, connection.since = method, time.monotonic()
        try:
            yield
        finally:
            if connection:
                connection.method, connection.since = None, time.monotonic()

    def close(self) -> None:
        while self._open:
            self._hang_up(next(iter(self._open)))

    def _make_room(self) -> bool:
        """The longest idle goes first, and then the oldest page's stream. A running action never goes."""
        self._open = {key: each for key, each in self._open.items() if each.link.fileno() == key}
        if len(self._open) < MAX_CONNECTIONS:
            return True
        spare = [
            (each.method is not None, each.since, key)
            for key, each in self._open.items()
            if each.method != "POST"
        ]
        if not spare:
            return False
        _, since, key = min(spare)
        if time.monotonic() < since + GRACE_S:
            return False
        self._hang_up(key)
        return True

    def _hang_up(self, descriptor: int) -> None:
        with suppress(OSError):  # its transport sees the end, and closes the socket
            self._open.pop(descriptor).link.shutdown(socket.SHUT_RDWR)
