"""A serial port with one stop bit. Bytes that fail their parity check are dropped."""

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

    def __init__(
        self, path: str, baud: int, parity: Literal["N", "E", "O"], data_bits: Literal[7, 8] = 8
    ) -> None:
        try:
            self._port = serial.Serial(path, baud, exclusive=True)
            super().__init__(path, self._port.fileno())
            with closed_on_error(self):
                self._set_framing(parity, data_bits)
        except (termios.error, ValueError) as error:
            raise OSError(errno.EINVAL, "the port refused its settings") from error
        except serial.SerialException as error:
            raise OSError(error.errno or errno.ENOTTY, error.strerror) from error
        with suppress(ValueError, NotImplementedError):  # only some adapters have a latency timer
            self._port.set_low_latency_mode(True)

    def _set_framing(self, parity: str, data_bits: int) -> None:
        """pyserial sends parity and never checks it."""
        input_flags, output_flags, control_flags, *rest = termios.tcgetattr(self)
        control_flags &= ~termios.CSIZE
        control_flags |= termios.CS7 if data_bits == 7 else termios.CS8
        if parity != "N":
            control_flags |= termios.PARENB | (termios.PARODD if parity == "O" else 0)
            input_flags |= termios.INPCK | termios.IGNPAR  # without IGNPAR, a bad byte is read as 0
        termios.tcsetattr(self, termios.TCSANOW, [input_flags, output_flags, control_flags, *rest])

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
