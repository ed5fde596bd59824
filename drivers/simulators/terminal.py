"""A simulated serial pad on a pseudo-terminal."""

import os
import select
import tempfile
import termios
import threading
import time
import tty
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from penward.drivers.errors import PadError
from penward.drivers.events import PenSample
from penward.drivers.settings import SERIAL_DRIVERS, DriverName
from penward.drivers.simulators.catalogue import simulator_for
from penward.drivers.simulators.simulator import Simulator


class SimulatedPad:
    """Plugged in while the context lasts. `path` is a link that stays the same, as in /dev/serial/by-id."""

    def __init__(self, pad: DriverName | Simulator = "summagraphics", path: str | Path | None = None) -> None:
        self._simulator = simulator_for(pad)
        if self._simulator.identity.driver not in SERIAL_DRIVERS:
            raise PadError("a pseudo-terminal carries serial pads only", f"use {' or '.join(SERIAL_DRIVERS)}")
        self._folder = tempfile.TemporaryDirectory(prefix="penward-")
        self.path = str(path or Path(self._folder.name, "pad"))
        self._lock = threading.Lock()
        self._cable: _Cable | None = None

    def __enter__(self) -> Self:
        self.replug()
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()
        self._folder.cleanup()

    def play(self, samples: Sequence[PenSample], *, burst_s: float = 0.0) -> None:
        """Write a signature in real time, holding its bytes for `burst_s` as a USB adapter would."""
        waiting = deque(self._simulator.reports(samples))
        start = time.monotonic()
        while waiting:
            time.sleep(max(start + waiting[0].t - time.monotonic(), burst_s))
            due = b""
            while waiting and start + waiting[0].t <= time.monotonic():
                due += b"".join(waiting.popleft().chunks)
            self.send(due)

    def send(self, data: bytes) -> None:
        """Put bytes on the line. They are lost if the pad is unplugged."""
        with self._lock:
            if self._cable:
                self._cable.send(data)

    def send_with_bad_parity(self, data: bytes) -> None:
        """As a real port would deliver them, given how the host has set it up."""
        with self._lock:
            if self._cable:
                self._cable.send_with_bad_parity(data)

    def unplug(self) -> None:
        with self._lock:
            if self._cable:
                Path(self.path).unlink(missing_ok=True)
                self._cable.close()
                self._cable = None

    def replug(self) -> None:
        self.unplug()
        link = Path(self.path)
        with self._lock:
            if link.is_symlink() and not link.exists():  # left by a simulator that was killed
                link.unlink()
            cable = _Cable(self._simulator)
            try:
                link.symlink_to(cable.port)
            except OSError as error:
                cable.close()
                raise PadError(f"cannot make {self.path} ({error.strerror})", "give another path") from error
            self._cable = cable


class _Cable:
    """One pseudo-terminal, and the thread that answers commands on it."""

    def __init__(self, simulator: Simulator) -> None:
        # The host's end stays open here too, or reads would fail whenever no driver had it open.
        self._pad_end, self._host_end = os.openpty()
        tty.setraw(self._host_end)
        os.set_blocking(self._pad_end, False)
        self.port = os.ttyname(self._host_end)
        self._closing, self._close = os.pipe()
        self._thread = threading.Thread(target=self._answer, args=(simulator,), name="simulator", daemon=True)
        self._thread.start()

    def send(self, data: bytes) -> None:
        with suppress(BlockingIOError):  # nobody is reading, and a real line would overrun too
            os.write(self._pad_end, data)

    def send_with_bad_parity(self, data: bytes) -> None:
        input_flags = termios.tcgetattr(self._host_end)[0]
        if not input_flags & termios.INPCK:
            self.send(data)
        elif not input_flags & termios.IGNPAR:
            self.send(bytes(len(data)))

    def close(self) -> None:
        os.close(self._close)
        self._thread.join()
        for end in (self._pad_end, self._host_end, self._closing):
            os.close(end)

    def _answer(self, simulator: Simulator) -> None:
        while self._closing not in select.select([self._pad_end, self._closing], [], [])[0]:
            with suppress(BlockingIOError):
                self.send(simulator.answer(os.read(self._pad_end, 1024)))
