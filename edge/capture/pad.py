"""The terminal's one pad. It lends itself to one request at a time, and feeds its `CaptureMachine`."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from penward.drivers.events import (
    ButtonPressed,
    PadAbsent,
    PadEvent,
    PadListening,
    PadReady,
    PenSample,
    SamplesLost,
)
from penward.drivers.reader import PadReader
from penward.drivers.screen.views import Button, Outcome, Prompt, View
from penward.drivers.settings import PadSettings
from penward.edge.capture.machine import CaptureMachine, ClosingPause, PenActivity, PoorCapture, Stage
from penward.edge.protocol.errors import Denial, Fault, Refusal
from penward.edge.protocol.events import Event

log = logging.getLogger(__name__)

PadState = Literal["ready", "absent", "none"]
OPENING_S = 5.0  # an STU, the slowest to open, is given 4 s to become ready
# The outcome follows a capture within this time, and wiping the screen first would only delay it.
OUTCOME_DUE_S = 0.5
OUTCOME_SHOWN_S = 4.0  # about a second to draw, and three to read


class Pad:
    def __init__(self, settings: PadSettings | None) -> None:
        self.state: PadState = "absent" if settings else "none"
        self.absence = "it is still being opened"
        self.changed: Event[[]] = Event()
        self.inked: Event[[list[PenSample]]] = Event()  # only ink that a capture is taking
        self._loop = asyncio.get_running_loop()
        self._reader = PadReader(settings, self._post) if settings else None
        self._started = False
        self._heard = asyncio.Event()
        self._pen = PenActivity()
        self._holder: str | int | None = None
        self._capture: CaptureMachine | None = None
        self._interruption: Refusal | None = None
        self._stirred = asyncio.Event()
        self._prompt = Prompt()
        self._wipe: asyncio.TimerHandle | None = None

    def start(self) -> None:
        if self._reader and not self._started:
            self._started = True
            self._reader.start()

    def stop(self) -> None:
        if self._reader and self._started:
            self._reader.stop()

    @property
    def healthy(self) -> bool:
        return not (self._reader and self._started) or self._reader.is_alive()

    async def first_news(self, patience_s: float = 0.5) -> None:
        """Give a reader that has just started the time to say whether the pad is there."""
        if self._reader and not self._heard.is_set():
            await _wait(self._heard, self._loop.time() + patience_s)

    async def open(self) -> None:
        """Return once the pad can be read, and refuse if it cannot."""
        if self._reader is None:
            raise Denial("no_pad", "this terminal has no [pad] in its settings", "supply the signature")
        self.start()
        await self.first_news(OPENING_S)
        if self.state != "ready":
            raise Fault("pad_absent", f"the pad cannot be read: {self.absence}")

    @contextmanager
    def held(self, request_id: str | int) -> Iterator[None]:
        """Keep the pad for one request, through all of its captures."""
        if self._holder is not None:
            raise Denial("busy", "someone is signing", "wait for that capture to end, or cancel it")
        self._holder, self._interruption = request_id, None
        try:
            yield
        finally:
            self._holder = None

    async def capture(
        self,
        timeout_s: float,
        closing_pause: ClosingPause | None,
        announce: Callable[[Stage], None],
        prompt: str | None = None,
    ) -> list[PenSample] | PoorCapture:
        """`prompt` is a short text, such as the amount, for a pad with a screen."""
        self.raise_if_interrupted()
        await self.open()
        capture = self._capture = CaptureMachine(
            self._pen, self._loop.time(), timeout_s, closing_pause, announce
        )
        self._invite(prompt)
        try:
            while capture.result is None:
                self.raise_if_interrupted()
                self._stirred.clear()
                await _wait(self._stirred, capture.wake_at)
                self.raise_if_interrupted()
                capture.tick(self._loop.time())
            return capture.result
        finally:
            self._capture = None
            self._wipe = self._loop.call_later(OUTCOME_DUE_S, self._show, None)

    def show_outcome(self, outcome: Outcome | None) -> None:
        """Never blocks. None blanks the screen. A capture that is running keeps the screen."""
        if self._capture is None:
            self._show(outcome)
            if outcome:
                self._wipe = self._loop.call_later(OUTCOME_SHOWN_S, self._show, None)

    def finish(self, request_id: str | int) -> None:
        self._press(self._running(request_id), "ok")

    def clear(self, request_id: str | int) -> None:
        self._press(self._running(request_id), "clear")

    def cancel(self, request_id: str | int) -> None:
        self._check_holder(request_id)
        self._cancel()

    def interrupt(self, refusal: Refusal) -> None:
        """Make the request that holds the pad, if any, end with this error."""
        self._interruption = refusal
        self._stirred.set()

    def raise_if_interrupted(self) -> None:
        if self._interruption:
            raise self._interruption

    def _check_holder(self, request_id: str | int) -> None:
        if self._holder != request_id:
            raise Denial("no_capture", "no capture with this id is running", "it may have ended already")

    def _running(self, request_id: str | int) -> CaptureMachine:
        self._check_holder(request_id)
        if self._capture is None:
            raise Denial("no_capture", "the enrolment is between signatures", "wait for the stage `waiting`")
        return self._capture

    def _press(self, capture: CaptureMachine, button: Button) -> None:
        match button:
            case "ok":
                capture.finish()
            case "clear":
                capture.clear(self._loop.time())
                if capture.stage == "preparing":
                    self._invite(self._prompt.text)
            case "cancel":
                self._cancel()
        self._stirred.set()

    def _cancel(self) -> None:
        self.interrupt(Denial("cancelled", "the capture was cancelled"))

    def _invite(self, text: str | None) -> None:
        self._prompt = Prompt(text)
        self._show(self._prompt)

    def _show(self, view: View) -> None:
        if self._wipe:
            self._wipe.cancel()
        if self._reader:
            self._reader.show(view)

    def _post(self, events: list[PadEvent]) -> None:
        self._loop.call_soon_threadsafe(self._take, events)

    def _take(self, events: list[PadEvent]) -> None:
        now, capture = self._loop.time(), self._capture
        before = capture and (capture.stage, capture.wake_at)
        ink = []
        for event in events:
            match event:
                case PenSample():
                    if capture:
                        capture.add(event, now)
                        if capture.stage == "signing":
                            ink.append(event)
                    self._pen.see(event, now)
                case SamplesLost() if capture:
                    capture.lose_samples()
                case PadListening(prompt) if capture and prompt is self._prompt:
                    capture.listen(now)
                # A tap while the prompt is being drawn was meant for the screen before it.
                case ButtonPressed(button) if capture and capture.stage != "preparing":
                    self._press(capture, button)
                case PadReady() | PadAbsent():
                    self._change(event)
        if ink:
            self.inked(ink)
        if capture and before != (capture.stage, capture.wake_at):
            self._stirred.set()

    def _change(self, event: PadReady | PadAbsent) -> None:
        if isinstance(event, PadReady):
            self.state = "ready"
            log.info("pad ready: %s", event.name)
        else:
            self.state, self.absence = "absent", event.reason
            self._pen.down = False
            if self._capture:
                self._capture.spoil("pad unplugged")
            log.warning("pad absent: %s", event.reason)
        self._heard.set()
        self.changed()


async def _wait(event: asyncio.Event, until: float) -> None:
    try:
        async with asyncio.timeout_at(until):
            await event.wait()
    except TimeoutError:
        pass
