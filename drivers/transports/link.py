"""An open device node, and what its failures mean."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from penward.drivers.errors import PadError
from penward.drivers.screen.views import Layout, Prompt, View

PERMISSION_FIX = (
    "install 70-penward.rules in /etc/udev/rules.d, add this user to the group penward "
    "(and dialout for a serial port), and plug the pad in again"
)
BUSY_FIX = "stop the other program (a second penward, a serial console or ModemManager)"


class Link:
    """A node that no other Penward process has open. Reads never block."""

    # Whether input can wait in the kernel for a moment without losing its timing.
    can_wait = False
    # Whether the pad draws pictures, and reports no pen meanwhile.
    draws = False

    def __init__(self, path: str, descriptor: int) -> None:
        self.path = path
        self._descriptor = descriptor

    def fileno(self) -> int:
        return self._descriptor

    def read(self) -> list[bytes]:
        """The input that is waiting. Call it only once the node is readable."""
        data = os.read(self._descriptor, 4096)
        if not data:
            raise OSError(errno.ENODEV, "end of file")
        return [data]

    def control(self, request: int, argument: bytes) -> bytes:
        """An ioctl whose argument the kernel fills in."""
        buffer = bytearray(argument)
        fcntl.ioctl(self, request, buffer)
        return bytes(buffer)

    def text(self, request: int) -> str:
        """An ioctl that gives a name of up to 128 bytes."""
        return printable(self.control(request, bytes(128)).partition(b"\0")[0].decode(errors="replace"))

    def show(self, view: View) -> Layout | None:
        """Return once the pad reports the pen. Gives the screen's layout if it now has buttons on it."""
        self.show_capture(isinstance(view, Prompt))
        return None

    def show_capture(self, capturing: bool) -> None:
        """For pads that show ink: wipe it, as a capture starts, starts again, or is over."""

    def check_present(self) -> None:
        """Raise if the path has gone, or now leads to another device."""
        if not os.path.samestat(Path(self.path).stat(), os.fstat(self._descriptor)):
            raise OSError(errno.ENODEV, "the path leads to another device")

    def close(self) -> None:
        os.close(self._descriptor)


@contextmanager
def closed_on_error[AnyLink: Link](link: AnyLink) -> Iterator[AnyLink]:
    with ExitStack() as cleanup:
        cleanup.callback(link.close)
        yield link
        cleanup.pop_all()


def printable(name: str) -> str:
    """A device chooses its own name, which must not steer the terminal or log that shows it."""
    return "".join(filter(str.isprintable, name)).strip()


def open_exclusively(path: str) -> int:
    descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def no_permission(path: str) -> PadError:
    return PadError(f"no permission to open {path}", PERMISSION_FIX)


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Turn the system's errors on `path` into ones that say what to do."""
    try:
        yield
    except OSError as error:
        match error.errno:
            case errno.ENOENT:
                raise PadError(f"there is no {path}", "plug the pad in, or see `penward devices`") from error
            case errno.EACCES | errno.EPERM:
                raise no_permission(path) from error
            case errno.EBUSY | errno.EAGAIN:
                raise PadError(f"{path} is in use by another program", BUSY_FIX) from error
            case errno.ENOTTY | errno.EINVAL | errno.EISDIR:
                fix = "set driver and path under [pad] as `penward devices` lists them"
                raise PadError(f"{path} is not the kind of device that this driver reads", fix) from error
            case _:
                fix = f"plug the pad in again; if it never left, {BUSY_FIX}"
                raise PadError(f"{path} stopped answering ({error.strerror or error})", fix) from error
