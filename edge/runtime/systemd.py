"""Telling systemd that the daemon is ready, alive or stopping."""

import os
import socket
from contextlib import suppress


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
            link.sendto(
                state.encode(), socket.MSG_DONTWAIT, address.replace("@", "\0", address.startswith("@"))
            )


def heartbeat_s() -> float:
    """A second, or less where the watchdog needs it."""
    return min(1.0, int(os.environ.get("WATCHDOG_USEC", 10**7)) / 3e6)
