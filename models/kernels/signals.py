"""A signature as the paper's vector signal (section 4.2): evenly sampled, each component on a like scale."""

import numpy as np

from penward.models.signature import Floats, Signature
from penward.models.warping import Series

# The rows of a signal.
COORDINATES = (0, 1)
TILT = (2, 3)
PRESSURE = (4,)
VELOCITY = (5, 6)
ACCELERATION = (7, 8)

RATE_HZ = 100
LONGEST_LIFT_S = 1.0
_SMOOTHING = np.array([1, 4, 6, 4, 1]) / 16


def signal(signature: Signature) -> Series:
    """The rows above, over time. Those of a channel that the signature lacks are zero."""
    ink = np.flatnonzero(signature.contact)
    clock = np.concatenate([[0], np.cumsum(np.minimum(np.diff(signature.t[ink]), LONGEST_LIFT_S))])
    ticks = np.arange(max(2, round(clock[-1] * RATE_HZ) + 1)) / RATE_HZ

    def sampled(values: Floats) -> Floats:
        even = np.interp(ticks, clock, values[ink])
        return np.convolve(np.pad(even, len(_SMOOTHING) // 2, mode="edge"), _SMOOTHING, mode="valid")

    rows = np.zeros((9, len(ticks)))
    place = np.array([sampled(signature.x), sampled(signature.y)])
    velocity = np.gradient(place, axis=1)
    rows[COORDINATES,] = _standardised(place)
    rows[VELOCITY,] = _standardised(velocity)
    rows[ACCELERATION,] = _standardised(np.gradient(velocity, axis=1))
    if signature.azimuth is not None and signature.altitude is not None:
        lean = np.cos(np.radians(signature.altitude)) * np.exp(1j * np.radians(signature.azimuth))
        rows[TILT,] = np.array([sampled(lean.real), sampled(lean.imag)]) / 0.1
    if signature.pressure is not None:
        rows[PRESSURE,] = sampled(signature.pressure) / 0.2
    return rows.astype(np.float32)


def _standardised(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    scaled: Floats = centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-6)
    return scaled
