"""How a command reaches the service: through the daemon or, where none runs, a service of its own."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

from penward.edge.api.local.client import Connection, claim
from penward.edge.settings import Settings


@contextmanager
def connect(settings: Settings, staff: str | None = None) -> Iterator[Connection]:
    with claim(settings.state_dir) as daemon:
        if daemon:
            daemon.staff = staff
            yield daemon
            return
        from penward.edge.daemon import serving_alone

        ours, theirs = socket.socketpair()
        with serving_alone(settings, theirs):
            connection = Connection(ours, to_daemon=False, staff=staff)
            try:
                yield connection
            finally:
                connection.close()
