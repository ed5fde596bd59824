"""What a model says of one signature."""

from dataclasses import dataclass
from typing import Literal, get_args

Outcome = Literal["accept", "reject", "retry"]
Level = Literal["convenient", "standard", "strict"]

LEVELS: tuple[Level, ...] = get_args(Level)  # laxest first


@dataclass(frozen=True, slots=True)
class Verdict:
    """`score` runs from 0 to 1, higher being more like the writer. A retry is not scored, and says 0.

    `reason` is None for an accept, and otherwise a word or two: "shape", "stroke count", "too short".
    """

    outcome: Outcome
    score: float
    threshold: float
    reason: str | None = None
