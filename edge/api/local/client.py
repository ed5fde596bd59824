"""The command line's end of the local socket. It imports little, so that commands start fast."""

import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from penward.edge.protocol.errors import Denial, Fault, Refusal
from penward.edge.protocol.requests import check_size
from penward.edge.store.folder import socket_path, try_lock

PATIENCE_S = 300  # another command may be holding the folder through a whole enrolment on the pad


class Connection:
    def __init__(self, link: socket.socket, to_daemon: bool, staff: str | None = None) -> None:
        self.to_daemon = to_daemon
        self.staff = staff
        self.link = link
        self.stream = link.makefile("rb")

    def ask(
        self, action: str, on_progress: Callable[[dict[str, Any]], None] | None = None, /, **fields: Any
    ) -> Any:
        """The response's data. An error is raised as a `Refusal`."""
        self.send(action, {"id": os.urandom(8).hex(), "staff": self.staff, **fields})
        return self.receive(on_progress)

    def send(self, action: str, request: object) -> None:
        payload = msgspec.json.encode(request)
        check_size(payload)
        self.link.sendall(f"{action} ".encode() + payload + b"\n")

    def receive(self, on_progress: Callable[[dict[str, Any]], None] | None = None) -> Any:
        while (line := self.stream.readline()).endswith(b"\n"):
            message = msgspec.json.decode(line)
            if "error" in message:
                raise Refusal.from_json(message["error"])
            if "data" in message:
                return message["data"]
            if on_progress:
                on_progress(message)
        raise Fault(
            "interrupted", "the daemon stopped before it answered", "`penward history` shows what it did"
        )

    def close(self) -> None:
        self.stream.close()
        self.link.close()


@contextmanager
def claim(folder: Path) -> Iterator[Connection | None]:
    """A connection to the folder's daemon, or else None, with the folder locked for this process."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        if daemon := _reach_daemon(folder):
            try:
                yield daemon
            finally:
                daemon.close()
            return
        if (lock := try_lock(folder)) is not None:
            try:
                yield None
            finally:
                os.close(lock)
            return
        time.sleep(0.05)
    raise Denial("busy", f"another penward command is holding {folder}", "let it end, or stop it")


def _reach_daemon(folder: Path) -> Connection | None:
    link = socket.socket(socket.AF_UNIX)
    try:
        with socket_path(folder) as path:
            link.connect(path)
    except OSError:  # if it is for want of permission, locking the folder fails too, and says so
        link.close()
        return None
    return Connection(link, to_daemon=True)
