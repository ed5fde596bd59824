"""The terminal's folder: who may hold it, and the private files in it."""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from penward.edge.protocol.errors import Denial, Fault

SOCKET = "penward.sock"
STORE_FILE = "penward.db"
SCRATCH_FILES = r"snapshot-[0-9a-f]{16}\.db"
SET_ASIDE_FILES = r"damaged-[0-9a-f]{8}\.db"
_ENDINGS = ("-wal", "-shm", "-journal", ".new", "")
_VOLATILE = ("overlay", "fuse.fuse-overlayfs", "aufs", "tmpfs", "ramfs", "rootfs")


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


@contextmanager
def folder_faults(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "free some disk space, and see that this user may write there"
        raise Fault("store_failed", f"{folder} cannot be used ({error.strerror})", advice) from None


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """An empty private file for a copy of the store."""
    path = folder / f"snapshot-{os.urandom(8).hex()}.db"
    try:
        write_private(path, b"")
        yield path
    finally:
        remove_own(folder, re.escape(path.name))


def set_aside(folder: Path) -> Path:
    """Move the store, and SQLite's files beside it, out of the way. The caller holds the folder's lock."""
    aside = folder / f"damaged-{os.urandom(4).hex()}.db"
    for ending in _ENDINGS:
        with suppress(FileNotFoundError):
            (folder / (STORE_FILE + ending)).rename(folder / (aside.name + ending))
    return aside


def remove_own(folder: Path, pattern: str) -> None:
    """Only names that Penward gives match in full, so a file that someone put or renamed here is safe."""
    own = re.compile(f"{pattern}({'|'.join(map(re.escape, _ENDINGS))})")
    for path in folder.iterdir():
        if own.fullmatch(path.name):
            path.unlink(missing_ok=True)


def refuse_if_volatile(folder: Path) -> None:
    """For the installed service, which must not lose its writers at the next boot."""
    target, kind = folder.resolve(), ""
    longest = 0
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        point = Path(
            os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), line.split()[4]))
        )
        if target.is_relative_to(point) and len(point.parts) >= longest:  # a later mount hides an earlier one
            longest, kind = len(point.parts), line.partition(b" - ")[2].split()[0].decode()
    if kind in _VOLATILE:
        advice = "mount a real partition there, as docs/installing.md shows"
        raise Fault(
            "store_volatile", f"{folder} is on {kind}, which loses everything at the next boot", advice
        )
