"""Recognise a genuine signature whose source has an axis reversed, or its axes swapped.

This module imports no numpy until it is used, so that any layer can afford `ORIENTATION_REASONS`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from penward.models.signature import Signature

# Every way to reverse or swap the axes, as the arguments of `Signature.transformed` that undo it.
_CORRECTIONS: dict[tuple[complex, complex], str] = {
    (0, 1): "upside down",  # y reversed, as on a screen
    (-1, 0): "upside down",  # both reversed: the pad faces the other way
    (0, -1): "mirrored",
    (0, 1j): "axes swapped",
    (0, -1j): "axes swapped",
    (1j, 0): "axes swapped",
    (-1j, 0): "axes swapped",
}
ORIENTATION_REASONS = tuple(dict.fromkeys(_CORRECTIONS.values()))

_AS_IT_IS = (1, 0)
# So coarse an outline needs no time warping. From 8 to 32 points do about equally well on SVC2004.
_OUTLINE_POINTS = 16


def orientation_fault(
    signature: Signature, reference: Signature, is_match: Callable[[Signature], bool]
) -> str | None:
    """One of `ORIENTATION_REASONS` if a rejected signature would match once reoriented, and else None.

    `reference` is a typical one of the writer's. `is_match` is called once at most, and must score
    without coming back here. A model's `verify` calls this only after a reject:

        if fault := orientation_fault(signature, references[0], lambda ink: score(ink) >= threshold):
            return Verdict("retry", 0.0, threshold, fault)

    The result is never an accept. It does tell a forger that a forgery is good enough, so such a retry
    must count towards the lockout.
    """
    from penward.models.preprocess.outline import outline

    own, target = (outline(ink, _OUTLINE_POINTS).points for ink in (signature, reference))
    direct, mirrored = complex(own @ target.conj()), complex((own @ target).conjugate())
    # The orientation whose outline correlates best with the reference's. Mostly that is the present one.
    best = max((_AS_IT_IS, *_CORRECTIONS), key=lambda way: (way[0] * direct + way[1] * mirrored).real)
    return _CORRECTIONS[best] if best != _AS_IT_IS and is_match(signature.transformed(*best)) else None
