"""The terminal's folder: who may hold it, and the private files in it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from penward.edge.protocol.errors import Denial

SOCKET = "penward.sock"


def try_lock(folder: Path) -> int | None:
    """Make the folder if need be, and return a descriptor that holds it, or None if another process does."""
    try:
        # The service's group may pass through to the socket, and read nothing.
        folder.mkdir(mode=0o710, parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise Denial(
            "no_access",
            f"the state folder {folder} cannot be opened ({error.strerror})",
            "start the service and join its group, use sudo, or set `state_dir` to a folder of your own",
        ) from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


@contextmanager
def socket_path(folder: Path) -> Iterator[str]:
    """A short path to the folder's socket, since a socket's path may have only 107 bytes."""
    descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{SOCKET}"
    finally:
        os.close(descriptor)


def write_private(path: Path, content: bytes) -> None:
    """Write a file that only the folder's owner can read, whole or not at all, even if the power fails."""
    draft = path.with_name(path.name + ".new")
    with os.fdopen(
        os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600), "wb"
    ) as file:
        if os.geteuid() == 0:  # a command run with sudo must not lock the service out
            owner = path.parent.stat()
            os.fchown(file.fileno(), owner.st_uid, owner.st_gid)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def remove_files(folder: Path, prefix: str) -> None:
    for path in folder.glob(prefix + "*"):
        path.unlink()
