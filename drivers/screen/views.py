"""What a screen can be asked to show, and where the parts of a prompt lie on it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Outcome = Literal["accept", "reject", "retry", "done"]
Button = Literal["cancel", "clear", "ok"]
BUTTONS: tuple[Button, ...] = ("cancel", "clear", "ok")


@dataclass(frozen=True, eq=False)
class Prompt:
    """One invitation to sign. Two with the same text are not equal, as each starts on a clean screen."""

    text: str | None = None


View = Prompt | Outcome | None  # None is a blank screen


class Box(NamedTuple):
    """Pixels from the top left, edges included."""

    left: int
    top: int
    right: int
    bottom: int

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom


class Layout(NamedTuple):
    width: int
    height: int
    writing: Box  # the rest of the screen, with the prompt and the line in it
    buttons: dict[Button, Box]


def lay_out(width: int, height: int) -> Layout:
    """The buttons take the bottom fifth, or the right fifth of a screen too low for that (the STU-300)."""
    gap = max(height // 50, 2)
    if width > 3 * height:
        edge = width * 4 // 5
        writing = Box(0, 0, edge, height - 1)
        cells = [Box(edge + gap, height * row // 3, width, height * (row + 1) // 3) for row in range(3)]
    else:
        edge = height * 4 // 5
        writing = Box(0, 0, width - 1, edge)
        cells = [
            Box(width * column // 3, edge + gap, width * (column + 1) // 3, height) for column in range(3)
        ]
    boxes = [Box(left + gap, top + gap, right - gap, bottom - gap) for left, top, right, bottom in cells]
    return Layout(width, height, writing, dict(zip(BUTTONS, boxes, strict=True)))
