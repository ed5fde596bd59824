"""What a model says of one signature."""

from dataclasses import dataclass
from typing import Literal, get_args

import msgspec

Outcome = Literal["accept", "reject", "retry"]
Level = Literal["convenient", "standard", "strict"]

LEVELS: tuple[Level, ...] = get_args(Level)  # laxest first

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
    """

    outcome: Outcome
    score: float
    threshold: float
    reason: str | None = None
