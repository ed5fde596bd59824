"""The columns of a table that say when the pen is down: flags, events and stroke numbers."""

import re
from collections import Counter

import numpy as np

from penward.models.signature import Flags

# Spreadsheets save true and false in their user's language.
_TRUE = re.compile(r"t|true|y|yes|on|down|touch|wahr|vrai|verdadei?ro|vero|waar", re.IGNORECASE)
_FALSE = re.compile(r"f|false|no?|off|up|hover|falsch|faux|falso|onwaar", re.IGNORECASE)
# As Android, iOS and browsers end the names of their events. A group's name is the event's letter.
_EVENT = re.compile(
    r"(?:(?P<h>hover.*)|(?P<d>down|start|beg[ai]n)|(?P<u>up|end(ed)?|cancel.*)|(?P<m>moved?|stationary))$"
)


def as_flag(cell: str) -> str:
    return "1" if _TRUE.fullmatch(cell) else "0" if _FALSE.fullmatch(cell) else cell


def numbered_starts(cells: list[str]) -> Flags | None:
    """Where strokes start, by a column that numbers the strokes or each one's points, but not the rows."""
    changed = np.array([False, *map(str.__ne__, cells, cells[1:], strict=False)])
    restarted = np.array([cell == cells[0] for cell in cells])
    return changed if 2 * changed.sum() <= len(cells) else restarted if restarted[1:].any() else None


def pen_events(cells: list[str]) -> tuple[Flags, Flags] | None:
    """Contact and the strokes' starts, from down, move and up. None for a column of something else."""
    named = {cell: _EVENT.search(cell[-40:].casefold()) for cell in set(cells)}
    letters = {cell: str(found.lastgroup) for cell, found in named.items() if found}
    if is_coded := len(letters) < len(named):
        # Programs code the events differently, but the first is a down and the last an up or a move.
        letters = {cells[-1]: "u", cells[0]: "d", Counter(cells).most_common(1)[0][0]: "m"}
    events = "".join(letters.get(cell, "?") for cell in cells)
    if not {"d", "m"} <= set(events) or (is_coded and not re.fullmatch(r"(?:dm*um*)+|(?:dm+)+", events)):
        return None
    # An up is a stroke's last point. Moves between it and the next down are in the air.
    inked = re.sub(r"dm*u?", lambda stroke: "!" * len(stroke[0]), events)
    return np.array(list(inked)) == "!", np.array(list(events)) == "d"
