"""Works out which way round a touch screen is mounted, from a capital L that is drawn on it."""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise, product

import msgspec

from penward.drivers.decoding import Arrival, CleanDecoder
from penward.drivers.events import PenSample
from penward.drivers.interfaces import Identity
from penward.drivers.settings import PadSettings

KEYS = ("swap_axes", "flip_x", "flip_y")
# Loose enough for a finger's L, and too tight for a tap, a loop or a tick to pass for one.
SHORTEST_LEG_MM, MOST_SLANT, MOST_DETOUR = 10.0, 0.4, 1.3


def upright_orientation(
    identity: Identity, settings: PadSettings, arrivals: Sequence[Arrival]
) -> dict[str, bool] | None:
    """The values of `KEYS` under which the input holds an upright L. None unless exactly one set does."""
    found = []
    for values in product((False, True), repeat=len(KEYS)):
        orientation = dict(zip(KEYS, values, strict=True))
        readings = CleanDecoder(identity, msgspec.structs.replace(settings, **orientation)).replay(arrivals)
        samples = (reading for reading in readings if isinstance(reading, PenSample))
        strokes = (run for contact, run in groupby(samples, lambda sample: sample.contact) if contact)
        if any(_is_upright_l([(sample.x, sample.y) for sample in stroke]) for stroke in strokes):
            found.append(orientation)
    return found[0] if len(found) == 1 else None


def _is_upright_l(points: list[tuple[float, float]]) -> bool:
    (start_x, start_y), (end_x, end_y) = points[0], points[-1]
    corner_x, corner_y = min(points, key=sum)
    down, right = start_y - corner_y, end_x - corner_x
    return (
        min(down, right) >= SHORTEST_LEG_MM
        and abs(corner_x - start_x) <= MOST_SLANT * down
        and abs(end_y - corner_y) <= MOST_SLANT * right
        and sum(math.dist(*step) for step in pairwise(points)) <= MOST_DETOUR * (down + right)
    )
