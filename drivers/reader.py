"""The thread that keeps a pad open and read, whatever happens to its cable."""

import os
import select
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress

from penward.drivers.connection import connected
from penward.drivers.decoding import CleanDecoder
from penward.drivers.errors import PadError
from penward.drivers.events import PadAbsent, PadEvent, PadReady, PenSample
from penward.drivers.interfaces import QUIET_S
from penward.drivers.settings import PadSettings
from penward.drivers.surface import SIZE_FIX
from penward.drivers.timing.pacing import LONGEST_PAUSE_S
from penward.drivers.transports.link import Link

FIRST_RETRY_S, LONGEST_RETRY_S = 0.1, 0.8
PRESENCE_CHECK_S = 1.0
# Some pads stream all day with no pen near. Between signatures their input is read in batches.
IDLE_BATCH_S = 0.125


class PadReader:
    """Calls `emit` from its own thread with whatever the pad has to tell. `emit` must not block."""

    def __init__(self, settings: PadSettings, emit: Callable[[list[PadEvent]], object]) -> None:
        self._settings = settings
        self._emit = emit
        self._thread = threading.Thread(target=self._run, name="pad", daemon=True)
        self._stopping = threading.Event()
        self._capturing = False
        self._status: PadReady | PadAbsent | None = None
        self._bell = _Bell()

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Return once the pad is closed."""
        self._stopping.set()
        self._bell.ring()
        if self._thread.is_alive():
            self._thread.join()

    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def begin_capture(self) -> None:
        """Clear the pad's screen and show ink on it. Calling it again starts over."""
        self._capturing = True
        self._bell.ring()

    def end_capture(self) -> None:
        """Clear the pad's screen and stop showing ink."""
        self._capturing = False
        self._bell.ring()

    def _run(self) -> None:
        retry_s = FIRST_RETRY_S
        while not self._stopping.is_set():
            opened = time.monotonic()
            try:
                self._open_and_read()
            except PadError as error:
                if isinstance(self._status, PadReady) and time.monotonic() - opened > 2 * LONGEST_RETRY_S:
                    retry_s = FIRST_RETRY_S
                self._announce(PadAbsent(str(error)))
                self._stopping.wait(retry_s)
                retry_s = min(2 * retry_s, LONGEST_RETRY_S)

    def _open_and_read(self) -> None:
        with connected(self._settings) as (link, identity):
            decoder = CleanDecoder(identity, self._settings)
            if decoder.surface.size_is_assumed:
                raise PadError(f"{identity.name} does not state its size", SIZE_FIX)
            link.show_capture(self._capturing)
            self._announce(PadReady(identity.name))
            self._read(link, decoder)

    def _read(self, link: Link, decoder: CleanDecoder) -> None:
        heard_at: float | None = None  # None once the decoder knows of the silence
        touched_at = -LONGEST_PAUSE_S
        while not self._stopping.is_set():
            wait_s = PRESENCE_CHECK_S if heard_at is None else max(heard_at + QUIET_S - time.monotonic(), 0)
            ready = select.select([link.fileno(), self._bell.fileno()], [], [], wait_s)[0]
            if self._bell.fileno() in ready:
                self._bell.silence()
                link.show_capture(self._capturing)
            if link.fileno() in ready:
                chunks = link.read()
                heard_at = time.monotonic()
                readings = decoder.feed(chunks, heard_at)
                self._deliver(readings)
                if any(isinstance(reading, PenSample) and reading.contact for reading in readings):
                    touched_at = heard_at
                elif link.can_wait and not self._capturing and heard_at - touched_at > LONGEST_PAUSE_S:
                    select.select([self._bell], [], [], IDLE_BATCH_S)
            elif not ready:
                link.check_present()
                if heard_at is not None:
                    self._deliver(decoder.fall_quiet())
                    heard_at = None

    def _deliver(self, events: Sequence[PadEvent]) -> None:
        if events:
            self._emit(list(events))

    def _announce(self, status: PadReady | PadAbsent) -> None:
        if status != self._status:
            self._status = status
            self._emit([status])


class _Bell:
    """Wakes a thread out of `select`."""

    def __init__(self) -> None:
        self._heard, self._rung = os.pipe()
        for end in (self._heard, self._rung):
            os.set_blocking(end, False)
            weakref.finalize(self, os.close, end)

    def fileno(self) -> int:
        return self._heard

    def ring(self) -> None:
        with suppress(BlockingIOError):  # already ringing
            os.write(self._rung, b"!")

    def silence(self) -> None:
        os.read(self._heard, 65_536)
