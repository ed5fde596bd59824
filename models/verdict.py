"""What a model says of one signature, and the levels of risk at which it can be asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import msgspec

from penward.models.errors import ModelsError

Outcome = Literal["accept", "reject", "retry"]
Level = Literal["convenient", "standard", "strict"]
Next = Literal["done", "sign_again", "call_staff"]

_NAMED_RATES: dict[Level, float] = {"convenient": 0.10, "standard": 0.05, "strict": 0.01}
LEVELS: tuple[Level, ...] = tuple(_NAMED_RATES)  # laxest first
# The training data has too few forgeries to place a stricter threshold.
LEAST_RATE, MOST_RATE = 0.005, 0.1

# How many of the latest updates that staff vouched for are worth storing. It is more than a model uses,
# so that taking some back leaves others to replace them.
MOST_UPDATES = 20
# Of a model's nine places for updates. The rest are kept for what staff vouched for.
MOST_SELF_TAUGHT = 4


class TemplateUpdate(msgspec.Struct, frozen=True):
    """A reference learned after enrolment, as packed ink. "overridden" is confirmed after a reject."""

    ink: bytes
    origin: Literal["accepted", "confirmed", "overridden"]


def worth_keeping(updates: Sequence[TemplateUpdate]) -> list[TemplateUpdate]:
    """The latest of each kind, oldest first, so that no run of sales pushes out what staff vouched for."""
    taught = [at for at, each in enumerate(updates) if each.origin == "accepted"]
    vouched = [at for at, each in enumerate(updates) if each.origin != "accepted"]
    return [updates[at] for at in sorted(taught[-MOST_SELF_TAUGHT:] + vouched[-MOST_UPDATES:])]


@dataclass(frozen=True)
class Verdict:
    """`score` runs from 0 to 1, higher being more like the writer. A retry is not scored, and says 0.

    `reason` is None for an accept, and otherwise a word or two: "shape", "stroke count", "too short".
    `alone` is the score that this try would have had as a visit's first.
    """

    outcome: Outcome
    score: float
    threshold: float
    reason: str | None = None
    alone: float = 0.0
    next: Next = "done"
    _packed_ink: Callable[[], bytes] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def update(self) -> TemplateUpdate | None:
        """What to learn from an accept that is clear enough."""
        return TemplateUpdate(self._packed_ink(), "accepted") if self._packed_ink else None


def false_accept_rate(level: Level | float) -> float:
    """The share of skilled forgeries that a level lets in on one try. A level is a name, or that share."""
    rate = _NAMED_RATES.get(level) if isinstance(level, str) else level
    if not isinstance(rate, float) or not LEAST_RATE <= rate <= MOST_RATE:
        raise ModelsError(
            f"{level!r} is not a level",
            f"give {', '.join(LEVELS)}, or a false accept rate from {LEAST_RATE} to {MOST_RATE}",
        )
    return rate
