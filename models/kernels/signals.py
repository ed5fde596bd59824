"""A signature as the paper's vector signal (section 4.2): evenly sampled, each component on a like scale.

Only the coordinates are standardised for each signature. Speed, pressure and tilt keep their levels, which a
forger cannot read from the ink. docs/methods.md says how the units were chosen.
"""

import numpy as np

from penward.models.signature import Floats, Signature
from penward.models.warping import Series

# The rows of a signal.
COORDINATES = (0, 1)
TILT = (2, 3)  # the pen's shadow on the pad, which does not jump where the azimuth passes north
PRESSURE = (4, 5)  # and its rate of change
VELOCITY = (6, 7)
ACCELERATION = (8, 9)
ROWS = 10

RATE_HZ = 50
LONGEST_LIFT_S = 1.0

# What counts as a difference of 1 in each component.
COORDINATE_UNIT = 0.5  # standard deviations of the signature's own x or y
TILT_UNIT = 0.25  # pen lengths
PRESSURE_UNIT = 0.2  # of full scale
PRESSURE_RATE_UNIT = 2.0  # full scales a second
VELOCITY_UNIT = 100.0  # mm/s
ACCELERATION_UNIT = 1500.0  # mm/s²

_LEAST_SPREAD_MM = 0.25  # or the jitter across a straight line would pass for its shape
_OVERSAMPLING = 2
_FINE_RATE_HZ = RATE_HZ * _OVERSAMPLING
_LOW_PASS = np.array([1, 4, 6, 4, 1]) / 16


def signal(signature: Signature) -> Series:
    """The rows above, over time. Those of a channel that the signature lacks are zero.

    Only ink is read, as few pads see the pen in the air. A lift is crossed in a line, in its own time.
    """
    ink = signature.contact
    clock = np.concatenate([[0], np.cumsum(np.minimum(np.diff(signature.t[ink]), LONGEST_LIFT_S))])
    ticks = np.arange(max(2, round(clock[-1] * _FINE_RATE_HZ) + 1)) / _FINE_RATE_HZ

    def smoothed(*channels: Floats) -> Floats:
        even = np.array([np.interp(ticks, clock, values[ink]) for values in channels])
        padded = np.pad(even, [(0, 0), (len(_LOW_PASS) // 2,) * 2], mode="edge")
        return np.array([np.convolve(row, _LOW_PASS, mode="valid") for row in padded])

    place = smoothed(signature.x, signature.y)
    velocity = np.gradient(place, axis=1) * _FINE_RATE_HZ
    spread = np.maximum(place.std(axis=1, keepdims=True), _LEAST_SPREAD_MM)
    rows = np.zeros((ROWS, len(ticks)), np.float32)
    rows[COORDINATES,] = (place - place.mean(axis=1, keepdims=True)) / spread / COORDINATE_UNIT
    rows[VELOCITY,] = velocity / VELOCITY_UNIT
    rows[ACCELERATION,] = np.gradient(velocity, axis=1) * _FINE_RATE_HZ / ACCELERATION_UNIT
    if signature.azimuth is not None and signature.altitude is not None:
        shadow = np.cos(np.radians(signature.altitude)) * np.exp(1j * np.radians(signature.azimuth))
        rows[TILT,] = smoothed(shadow.real, shadow.imag) / TILT_UNIT
    if signature.pressure is not None:
        (level,) = smoothed(signature.pressure)
        rows[PRESSURE,] = level / PRESSURE_UNIT, np.gradient(level) * _FINE_RATE_HZ / PRESSURE_RATE_UNIT
    return np.ascontiguousarray(rows[:, ::_OVERSAMPLING])
