"""A serial port with 8 data bits and one stop bit."""

import errno
import os
import re
import select
import termios
import time
from contextlib import suppress
from typing import Literal

import serial

from penward.drivers.transports.link import Link, closed_on_error


class SerialLink(Link):
    can_wait = True

    def __init__(self, path: str, baud: int, parity: Literal["N", "E", "O"]) -> None:
        try:
            # Parity comes second: a pseudo-terminal refuses odd parity if that is what it was last given.
            self._port = serial.Serial(path, baud, exclusive=True)
            super().__init__(path, self._port.fileno())
            with closed_on_error(self):
                self._port.parity = parity
        except (termios.error, ValueError) as error:
            raise OSError(errno.EINVAL, "the port refused its settings") from error
        except serial.SerialException as error:
            raise OSError(error.errno or errno.ENOTTY, error.strerror) from error
        with suppress(ValueError, NotImplementedError):  # only some adapters have a latency timer
            self._port.set_low_latency_mode(True)

    def write(self, data: bytes) -> None:
        os.write(self.fileno(), data)

    def ask(self, query: bytes, reply: re.Pattern[bytes], wait_s: float) -> bytes:
        """The reply to `query`, or nothing from a pad that stays silent."""
        deadline = time.monotonic() + wait_s
        while self._is_readable(0) and time.monotonic() < deadline:
            self.read()
        self.write(query)
        received = b""
        while (left := deadline - time.monotonic()) > 0 and self._is_readable(left):
            received += b"".join(self.read())
            if found := reply.search(received):
                return found[0]
        return b""

    def close(self) -> None:
        self._port.close()

    def _is_readable(self, wait_s: float) -> bool:
        return bool(select.select([self], [], [], wait_s)[0])
