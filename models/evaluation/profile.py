"""The pad profile: a signature as the plainest supported pad would have reported it."""

import numpy as np

from penward.models.signature import Floats, Signature

STEP_MM = 25.4 / 100
PERIOD_S = 1 / 100


def pad_profile(signature: Signature) -> Signature:
    """x and y at 100 dpi and 100 Hz, the contact bit, and no pressure or tilt."""
    t, x, y, contact = signature.t, signature.x, signature.y, signature.contact
    if not _at_pad_rate(signature):
        pieces = [_resampled(signature, stroke) for stroke in signature.strokes]
        t, x, y, touches = np.concatenate(pieces, axis=1)[:, :-1]
        contact = touches > 0
    return Signature(t, np.round(x / STEP_MM) * STEP_MM, np.round(y / STEP_MM) * STEP_MM, contact)


def _at_pad_rate(signature: Signature) -> bool:
    """Such samples are kept as they are: resampling would turn the jitter of their stamps into movement."""
    steps = np.diff(signature.t)[signature.contact[1:] & signature.contact[:-1]]
    return not steps.any() or bool(abs(np.median(steps) / PERIOD_S - 1) < 0.15)


def _resampled(signature: Signature, stroke: slice) -> Floats:
    """Rows t, x, y and contact of one stroke, then one lifted sample."""
    t = signature.t[stroke]
    ticks = t[0] + PERIOD_S * np.arange(round((t[-1] - t[0]) / PERIOD_S) + 1)
    ticks = np.append(ticks, ticks[-1])
    contact = np.arange(len(ticks)) < len(ticks) - 1
    x, y = (np.interp(ticks, t, axis[stroke]) for axis in (signature.x, signature.y))
    return np.array([ticks, x, y, contact])
