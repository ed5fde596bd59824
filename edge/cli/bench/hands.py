"""Synthetic signatures of a chosen length."""

import numpy as np

from penward.models.signature import Signature
from penward.models.synthesis import SyntheticWriter

_WRITER = 34  # takes three seconds
_QUICK_WRITER = 36
_NAME_WIDTH_MM, _LINE_MM = 90, 25


def signed(seed: int, duration_s: float = 3, rate_hz: float = 100) -> Signature:
    """One hand, in the plainest pad's channels. A long signature is several names in a row."""
    first = _WRITER if duration_s >= 3 else _QUICK_WRITER
    names = [SyntheticWriter(first + at).genuine(seed) for at in range(max(1, round(duration_s / 3)))]
    x = np.concatenate([np.append(name.x, 0) + at % 2 * _NAME_WIDTH_MM for at, name in enumerate(names)])
    y = np.concatenate([np.append(name.y, 0) + at // 2 % 5 * _LINE_MM for at, name in enumerate(names)])
    contact = np.concatenate([np.append(name.contact, False) for name in names])
    count = round(duration_s * rate_hz)
    places = np.linspace(0, len(x) - 2, count)
    inked = np.flatnonzero(contact)
    x, y = (np.interp(places, inked, axis[inked]).round(2) for axis in (x, y))
    return Signature(np.arange(count) / rate_hz, x, y, contact[places.round().astype(int)])
