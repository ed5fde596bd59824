"""The pad profile: a signature as the plainest supported pad would have reported it."""

import zlib

import numpy as np

from penward.models.signature import Floats, Signature
from penward.models.synthesis.pads import rounded

PERIOD_S = 1 / 100


def pad_profile(signature: Signature) -> Signature:
    """x and y at 100 dpi and 100 Hz, the contact bit, and no pressure or tilt."""
    t, x, y, contact = signature.t, signature.x, signature.y, signature.contact
    if not _at_pad_rate(signature):
        pieces = [_resampled(signature, stroke) for stroke in signature.strokes]
        t, x, y, touches = np.concatenate(pieces, axis=1)[:, :-1]
        contact = touches > 0
    return rounded(Signature(t, x, y, contact), dpi=100)


def checksum(signature: Signature) -> int:
    """The same for a signature in any file format, and for its pad profile."""
    ink = pad_profile(signature)
    steps = np.diff([ink.x[ink.contact], ink.y[ink.contact]]) * (100 / 25.4)
    return zlib.crc32(np.rint(steps).astype("<i4").tobytes())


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
