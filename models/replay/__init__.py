"""Tell a copy of a signature from a new one: no hand draws the same line twice, or with the same timing.

A sketch is a record of the line's shape, then a record of its rhythm. The shape gives away a copy that was
re-timed in any way, and the rhythm one that was bent, trimmed or padded. Neither depends on the weights.
Release 0.1.0 stored the shape alone. A sketch can be drawn, so keep it as secret as ink.
"""

import operator
from collections.abc import Sequence

from penward.models.replay import rhythm, shape
from penward.models.signature import Signature

SKETCH_BYTES = shape.RECORD_BYTES + rhythm.RECORD_BYTES
# A copy is under any one of these. benchmarks/replays.py derives them from the closest genuine pairs.
CUT_OFFS = {"shape": 0.0114, "same pace": 0.053, "bent": 0.366, "even pace": 0.037, "drifting pace": 0.0092}


def sketch(signature: Signature) -> bytes:
    """`SKETCH_BYTES` bytes by which `is_copy` knows the signature again."""
    return shape.record(signature) + rhythm.record(signature)


def is_copy(sketch: bytes, others: Sequence[bytes]) -> bool:
    """Whether a sketch is one of the others, even if moved, re-timed, bent, trimmed, padded or jittered."""
    # Measuring comes first, so that warming up on a sketch and itself compiles all of it.
    distances = least_distances(sketch, others)
    return any(map(operator.lt, distances, CUT_OFFS.values(), strict=True)) or sketch in others


def least_distances(sketch: bytes, others: Sequence[bytes]) -> list[float]:
    """How close the closest of the others comes, by each measure of `CUT_OFFS`. Infinite if none is near."""
    own_shape, own_rhythm = sketch[: shape.RECORD_BYTES], sketch[shape.RECORD_BYTES :]
    shapes, rhythms, unscreened = [], [], []
    for other in others:
        if own_rhythm and len(other) == SKETCH_BYTES:
            shapes.append(other[: shape.RECORD_BYTES])
            rhythms.append(other[shape.RECORD_BYTES :])
        else:  # the shape's shortlist alone would miss trimmed copies
            unscreened.append(other[: shape.RECORD_BYTES])
    candidates = rhythm.shortlist(own_rhythm, rhythms)
    likeliest = {*shape.shortlist(own_shape, shapes), *(candidate.number for candidate in candidates)}
    by_shape = shape.least_distance(own_shape, unscreened + [shapes[number] for number in likeliest])
    return [by_shape, *rhythm.least_distances(own_rhythm, rhythms, candidates)]
