"""The thread that keeps a pad open and read, whatever happens to its cable."""

import math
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
from penward.drivers.events import PadAbsent, PadEvent, PadListening, PadReady, PenSample
from penward.drivers.interfaces import QUIET_S, Reading
from penward.drivers.screen.taps import TapFilter
from penward.drivers.screen.views import Prompt, View
from penward.drivers.settings import PadSettings
from penward.drivers.surface import SIZE_FIX
from penward.drivers.timing.pacing import LONGEST_PAUSE_S
from penward.drivers.transports.link import Link

# A pad that is plugged in or pulled out is noticed within a second.
FIRST_RETRY_S, LONGEST_RETRY_S = 0.1, 0.8
PRESENCE_CHECK_S = 1.0
# Some pads stream all day with no pen near. Between signatures their input is read in batches.
IDLE_BATCH_S = 0.125
# Waking the listener's thread is costly, so the pen's movement is passed on in batches, still often
# enough to watch. A landing, a lift and any other event are passed on at once.
MOVEMENT_BATCH_S = 0.1


class PadReader:
    """Calls `emit` from its own thread with whatever the pad has to tell. `emit` must not block."""

    def __init__(self, settings: PadSettings, emit: Callable[[list[PadEvent]], object]) -> None:
        self._settings = settings
        self._emit = emit
        self._thread = threading.Thread(target=self._run, name="pad", daemon=True)
        self._stopping = threading.Event()
        self._view: View = None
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

    def show(self, view: View) -> None:
        """Never blocks. A prompt starts a capture, and `PadListening` follows once the pad is ready."""
        self._view = view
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
            reception = _Reception(link, decoder, self._emit)
            shown = self._view
            reception.show(shown)
            self._announce(PadReady(identity.name))
            while not self._stopping.is_set():
                view = self._view
                if view != shown:
                    reception.show(shown := view)
                reception.wait_and_read(self._bell)

    def _announce(self, status: PadReady | PadAbsent) -> None:
        if status != self._status:
            self._status = status
            self._emit([status])


class _Reception:
    """Reads one open pad, until it fails."""

    def __init__(self, link: Link, decoder: CleanDecoder, emit: Callable[[list[PadEvent]], object]) -> None:
        self._link, self._decoder, self._emit = link, decoder, emit
        self._taps = TapFilter(decoder.surface) if link.draws else None
        self._capturing = self._touching = False
        self._lifted_at = -math.inf
        self._quiet_at = math.inf  # when to tell the decoder that the pad has fallen silent
        self._pending: list[PadEvent] = []
        self._due_at = math.inf

    def show(self, view: View) -> None:
        layout = self._link.show(view)
        # Input that is waiting was written before this view.
        if select.select([self._link], [], [], 0)[0]:
            self._read()
        self._deliver(self._decoder.release())
        if self._taps:
            self._queue(self._taps.redrawn(layout))
        self._capturing = isinstance(view, Prompt)
        if isinstance(view, Prompt):
            self._queue([PadListening(view)])

    def wait_and_read(self, bell: _Bell) -> None:
        wait_s = min(max(min(self._quiet_at, self._due_at) - time.monotonic(), 0), PRESENCE_CHECK_S)
        ready = select.select([self._link.fileno(), bell.fileno()], [], [], wait_s)[0]
        if bell.fileno() in ready:
            bell.silence()
        elif ready:
            self._read()
            if self._link.can_wait and self._is_idle():
                self._flush()
                select.select([bell], [], [], IDLE_BATCH_S)
        elif self._pending:
            self._flush()
        else:
            self._link.check_present()
            if time.monotonic() >= self._quiet_at:
                self._quiet_at = math.inf
                self._deliver(self._decoder.fall_quiet())

    def _flush(self) -> None:
        events, self._pending, self._due_at = self._pending, [], math.inf
        if events:
            self._emit(events)

    def _is_idle(self) -> bool:
        return (
            not (self._capturing or self._touching) and time.monotonic() - self._lifted_at > LONGEST_PAUSE_S
        )

    def _read(self) -> None:
        chunks = self._link.read()
        now = time.monotonic()
        self._quiet_at = now + QUIET_S
        self._deliver(self._decoder.feed(chunks, now))

    def _deliver(self, readings: list[Reading]) -> None:
        self._queue(self._taps.feed(readings) if self._taps else readings)

    def _queue(self, events: Sequence[PadEvent]) -> None:
        if not events:
            return
        now = time.monotonic()
        self._pending += events
        self._due_at = min(self._due_at, now + MOVEMENT_BATCH_S)
        for event in events:
            if not isinstance(event, PenSample):
                self._due_at = now
            elif event.contact != self._touching:
                self._touching, self._due_at = event.contact, now
                if not event.contact:
                    self._lifted_at = now
        if now >= self._due_at:
            self._flush()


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
