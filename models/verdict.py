"""What a model says of one signature, and the levels of risk at which it can be asked."""

from dataclasses import dataclass, field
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

# How many of a writer's latest updates are worth storing. It is more than a model uses, so that
# taking some back leaves others to replace them.
MOST_UPDATES = 20


class TemplateUpdate(msgspec.Struct, frozen=True):
    """A reference learned after enrolment, as packed ink. "overridden" is confirmed after a reject."""

    ink: bytes
    origin: Literal["accepted", "confirmed", "overridden"]


@dataclass(frozen=True, slots=True)
class Verdict:
    """`score` runs from 0 to 1, higher being more like the writer. A retry is not scored, and says 0.

    `reason` is None for an accept, and otherwise a word or two: "shape", "stroke count", "too short".
    `alone` is the score that this try would have had as a visit's first. `update` is set on an accept that
    is clear enough to learn from.
    """

    outcome: Outcome
    score: float
    threshold: float
    reason: str | None = None
    alone: float = 0.0
    next: Next = "done"
    update: TemplateUpdate | None = field(default=None, repr=False)  # ink must stay out of logs


def false_accept_rate(level: Level | float) -> float:
    """The share of skilled forgeries that a level lets in on one try. A level is a name, or that share."""
    rate = _NAMED_RATES.get(level) if isinstance(level, str) else level
    if not isinstance(rate, float) or not LEAST_RATE <= rate <= MOST_RATE:
        raise ModelsError(
            f"{level!r} is not a level",
            f"give {', '.join(LEVELS)}, or a false accept rate from {LEAST_RATE} to {MOST_RATE}",
        )
    return rate
