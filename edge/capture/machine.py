"""From pen samples to one signature. No I/O and no clock: every call is told the time.

    settling ──the pad is quiet──▶ waiting ──the pen lands──▶ signing ──pause or finish──▶ ended
                                      ▲─────────── clear ────────┘

A timeout or a lost pad ends any stage. `Capture.result` then holds the ink, or why there is none.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from penward.drivers.events import PenSample

# A stroke that follows other ink this closely is that ink's tail: 19 signatures in 20 never pause as long.
QUIET_S = 0.8
# No closing pause is shorter, so the writer's own is worked out only for lifts that last this long.
SHORTEST_PAUSE_S = 0.2
MAX_SAMPLES = 30_000
MAX_SIGNING_S = 120.0

Stage = Literal["settling", "waiting", "signing", "ended"]
ClosingPause = Callable[[list[PenSample]], float]


@dataclass(frozen=True, slots=True)
class PoorCapture:
    """A capture that must not be scored."""

    reason: str


NOBODY_SIGNED = PoorCapture("nobody signed")


class Pen:
    """What the pen last did. It outlives captures, so that each knows what came before it."""

    def __init__(self) -> None:
        self.down = False
        self._touched_at = -math.inf

    def see(self, sample: PenSample, now: float) -> None:
        if sample.contact or self.down:
            self._touched_at = now
        self.down = sample.contact

    def forget(self) -> None:
        """The ink so far is known to be over, so nothing that follows a lift is its tail."""
        self._touched_at = -math.inf

    @property
    def quiet_at(self) -> float:
        return math.inf if self.down else self._touched_at + QUIET_S


class Capture:
    """With no `closing_pause`, only `finish` ends the signature."""

    def __init__(self, pen: Pen, now: float, timeout_s: float, closing_pause: ClosingPause | None) -> None:
        self.stage: Stage = "settling"
        self.result: list[PenSample] | PoorCapture | None = None
        self._pen = pen
        self._closing_pause = closing_pause
        self._timeout_s = timeout_s
        self._start(now)

    def _start(self, now: float) -> None:
        self._expires_at = now + self._timeout_s
        self._samples: list[PenSample] = []
        self._inked = 0  # how many of the samples run up to the last touch
        self._lifted_at = math.inf
        self._pause_s: float | None = None
        self._loss_in_the_air = self._holed = False
        self.tick(now)

    @property
    def wake_at(self) -> float:
        """When `tick` next has something to do."""
        if self.stage == "settling":
            return min(self._expires_at, self._pen.quiet_at)
        return min(self._expires_at, self._lifted_at + (self._pause_s or SHORTEST_PAUSE_S))

    def add(self, sample: PenSample, now: float) -> None:
        """Take a sample that arrived at `now`, before the pen is told of it."""
        self._settle(now)
        if self.stage == "waiting" and sample.contact:
            self.stage = "signing"
        if self.stage != "signing":
            return
        if sample.contact:
            self._samples.append(sample)
            self._inked = len(self._samples)
            self._holed |= self._loss_in_the_air
            self._lifted_at, self._pause_s = math.inf, None
            if self._inked > MAX_SAMPLES or sample.t - self._samples[0].t > MAX_SIGNING_S:
                self.spoil("too long")
        elif len(self._samples) <= MAX_SAMPLES:
            if len(self._samples) == self._inked and self._closing_pause:
                self._lifted_at = now
            self._samples.append(sample)

    def lose_samples(self) -> None:
        # A loss after the last stroke leaves the ink whole.
        if self.stage == "signing":
            self._loss_in_the_air = True
            self._holed |= self._pen.down

    def tick(self, now: float) -> None:
        if self.stage == "ended":
            return
        self._settle(now)
        if self._closing_pause and now >= self._lifted_at + SHORTEST_PAUSE_S:
            self._pause_s = self._pause_s or self._closing_pause(self._samples[: self._inked])
            if now >= self._lifted_at + self._pause_s:
                self._close()
                return
        if now >= self._expires_at:
            self._end(PoorCapture("timed out") if self.stage == "signing" else NOBODY_SIGNED)

    def finish(self) -> None:
        """The customer pressed OK."""
        if self.stage != "signing":
            self.spoil("no ink")
        elif self._pen.down:
            self.spoil("cut short")
        else:
            self._pen.forget()
            self._close()

    def clear(self, now: float) -> None:
        """The customer wants to start again, and gets the whole timeout anew."""
        if self.stage != "ended":
            self.stage = "settling"
            self._pen.forget()
            self._start(now)

    def spoil(self, reason: str) -> None:
        self._end(PoorCapture(reason))

    def _settle(self, now: float) -> None:
        if self.stage == "settling" and now >= self._pen.quiet_at:
            self.stage = "waiting"

    def _close(self) -> None:
        self._end(PoorCapture("lost samples") if self._holed else self._samples[: self._inked])

    def _end(self, result: list[PenSample] | PoorCapture) -> None:
        if self.stage != "ended":
            self.stage, self.result = "ended", result
