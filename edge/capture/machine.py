"""The stages of one capture, from pen samples to signature. No I/O and no clock: each call is told the time.

    preparing ──the pad listens──▶ settling ──the pen is quiet──▶ waiting ──the pen lands──▶ signing
        ▲                                                                                     │  │
        └────────────────────────────────────── clear ────────────────────────────────────────┘  │
                                                            ended ◀──a closing pause, or finish──┘

While preparing, the pad draws its prompt and may report no pen. While settling, ink is the end of whatever
was written before the request, and is dropped. A timeout or a lost pad ends any stage. `result` then
holds the ink, or why there is none.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from penward.drivers.events import PenSample

# A stroke this soon after other ink belongs to that ink, as 19 signatures in 20 never pause for longer.
QUIET_S = 0.8
# No closing pause is shorter, so the writer's own is worked out only for lifts that last this long.
SHORTEST_PAUSE_S = 0.12
# These bound the memory that a pen left lying on the pad can take: two minutes at 250 reports a second.
MAX_SAMPLES = 30_000
MAX_SIGNING_S = 120.0

Stage = Literal["preparing", "settling", "waiting", "signing", "ended"]
ClosingPause = Callable[[list[PenSample]], float]


@dataclass(frozen=True, slots=True)
class PoorCapture:
    """A capture that must not be scored."""

    reason: str


NOBODY_SIGNED = PoorCapture("nobody signed")


class PenActivity:
    """What the pen last did. It outlives captures, so that each knows what came before it."""

    def __init__(self) -> None:
        self.down = False
        self._touched_at = -math.inf

    def see(self, sample: PenSample, now: float) -> None:
        if sample.contact or self.down:
            self._touched_at = now
        self.down = sample.contact

    def forget(self) -> None:
        """OK or Clear has ended the ink so far, so the next stroke starts a new signature however soon."""
        self._touched_at = -math.inf

    @property
    def quiet_at(self) -> float:
        return math.inf if self.down else self._touched_at + QUIET_S


class CaptureMachine:
    """With no `closing_pause`, only `finish` ends the signature. `announce` hears `waiting` and `signing`."""

    def __init__(
        self,
        pen: PenActivity,
        now: float,
        timeout_s: float,
        closing_pause: ClosingPause | None,
        announce: Callable[[Stage], None],
    ) -> None:
        self.result: list[PenSample] | PoorCapture | None = None
        self._pen = pen
        self._timeout_s = timeout_s
        self._closing_pause = closing_pause
        self._announce = announce
        self._prepare(now)

    def _prepare(self, now: float) -> None:
        self.stage: Stage = "preparing"
        self._expires_at = now + self._timeout_s
        self._has_invited = False
        self._samples: list[PenSample] = []
        self._inked = 0  # how many of the samples run up to the last touch
        self._lifted_at = math.inf
        self._pause_s: float | None = None
        self._has_lost_samples = self._has_hole = False

    def listen(self, now: float) -> None:
        """The pad shows its prompt and reports the pen."""
        if self.stage == "preparing":
            self.stage = "settling"
            self._settle(now)

    def _settle(self, now: float) -> None:
        if self.stage != "settling":
            return
        if now >= self._pen.quiet_at:
            self.stage = "waiting"
        # A pen that is down may stay so for ever, and the till should not wait for that to ask the customer.
        if (self.stage == "waiting" or self._pen.down) and not self._has_invited:
            self._has_invited = True
            self._announce("waiting")

    def add(self, sample: PenSample, now: float) -> None:
        """Take a sample that arrived at `now`, before the pen's activity is told of it."""
        self._settle(now)
        if self.stage == "waiting" and sample.contact:
            self.stage = "signing"
            self._announce("signing")
        if self.stage != "signing":
            return
        if sample.contact:
            self._samples.append(sample)
            self._inked = len(self._samples)
            self._has_hole |= self._has_lost_samples
            self._lifted_at, self._pause_s = math.inf, None
            if self._inked > MAX_SAMPLES or sample.t - self._samples[0].t > MAX_SIGNING_S:
                self.spoil("too long")
        elif len(self._samples) <= MAX_SAMPLES:
            if len(self._samples) == self._inked and self._closing_pause:
                self._lifted_at = now
            self._samples.append(sample)

    def lose_samples(self) -> None:
        """The loss is a hole if the pen is down, or lands again. After the last stroke it does no harm."""
        if self.stage == "signing":
            self._has_lost_samples = True
            self._has_hole |= self._pen.down

    @property
    def wake_at(self) -> float:
        """When `tick` next has something to do."""
        if self.stage == "settling":
            return min(self._expires_at, self._pen.quiet_at)
        return min(self._expires_at, self._lifted_at + (self._pause_s or SHORTEST_PAUSE_S))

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
            self._pen.forget()
            self._prepare(now)

    def spoil(self, reason: str) -> None:
        self._end(PoorCapture(reason))

    def _close(self) -> None:
        self._end(PoorCapture("lost samples") if self._has_hole else self._samples[: self._inked])

    def _end(self, result: list[PenSample] | PoorCapture) -> None:
        if self.stage != "ended":
            self.stage, self.result = "ended", result
