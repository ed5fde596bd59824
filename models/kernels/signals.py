"""A signature as the paper's vector signal (section 4.2): evenly sampled, each component on a like scale.

Only the coordinates are standardised for each signature. Speed, pressure and tilt keep their levels, which a
forger cannot read from the ink. docs/methods.md says how the units were chosen.
"""

import numpy as np

from penward.models.numeric.dtw import Series
from penward.models.signature import Floats, Signature

# The rows of a signal.
COORDINATES = (0, 1)
TILT = (2, 3, 4, 5)  # the pen's shadow on the pad, which does not jump at north, and its sway about the mean
PRESSURE = (6, 7, 8)  # and two derivatives
VELOCITY = (9, 10)
ACCELERATION = (11, 12, 13, 14)  # in x and y, then along the path and across it
ROWS = 15

RATE_HZ = 100
LONGEST_LIFT_S = 0.3

# What counts as a difference of 1 in each component.
COORDINATE_UNIT = 0.5  # standard deviations of the signature's own x or y
TILT_UNIT = 0.25  # pen lengths
SWAY_UNIT = 0.067
PRESSURE_UNIT = 0.2  # of full scale
PRESSURE_RATE_UNIT = 2.0  # full scales a second; this and the next are then flattened
PRESSURE_BEND_UNIT = 60.0  # full scales a second, each second
VELOCITY_UNIT = 100.0  # mm/s
ACCELERATION_UNIT = 750.0  # mm/s²
ALONG_PATH_UNIT, ACROSS_PATH_UNIT = 1500.0, 830.0

_LEAST_SPREAD_MM = 0.25  # or the jitter across a straight line would pass for its shape
_CREEPING_MM_S = 10.0  # below this the path has no direction to speak of
_LOW_PASS = np.array([1, 4, 6, 4, 1]) / 16


def signal(signature: Signature) -> Series:
    """The rows above, over time. Those of a channel that the signature lacks are zero.

    Only ink is read, as few pads see the pen in the air. A lift is crossed in a line, in its own time.
    """
    ink = signature.contact
    clock = np.concatenate([[0], np.cumsum(np.minimum(np.diff(signature.t[ink]), LONGEST_LIFT_S))])
    ticks = np.arange(max(2, round(clock[-1] * RATE_HZ) + 1)) / RATE_HZ

    def smoothed(*channels: Floats) -> Floats:
        even = np.array([np.interp(ticks, clock, values[ink]) for values in channels])
        padded = np.pad(even, [(0, 0), (len(_LOW_PASS) // 2,) * 2], mode="edge")
        return np.array([np.convolve(row, _LOW_PASS, mode="valid") for row in padded])

    place = smoothed(signature.x, signature.y)
    velocity = _rate(place)
    acceleration = _rate(velocity)
    spread = np.maximum(place.std(axis=1, keepdims=True), _LEAST_SPREAD_MM)
    heading = [1, -1j] @ velocity / (np.hypot(*velocity) + _CREEPING_MM_S)
    on_path = heading * ([1, 1j] @ acceleration)
    rows = np.zeros((ROWS, len(ticks)), np.float32)
    rows[COORDINATES,] = (place - place.mean(axis=1, keepdims=True)) / spread / COORDINATE_UNIT
    rows[VELOCITY,] = velocity / VELOCITY_UNIT
    along, across = on_path.real / ALONG_PATH_UNIT, on_path.imag / ACROSS_PATH_UNIT
    rows[ACCELERATION,] = *(acceleration / ACCELERATION_UNIT), along, across
    if signature.azimuth is not None and signature.altitude is not None:
        lean = np.cos(np.radians(signature.altitude)) * np.exp(1j * np.radians(signature.azimuth))
        shadow = smoothed(lean.real, lean.imag)
        rows[TILT,] = *(shadow / TILT_UNIT), *((shadow - shadow.mean(axis=1, keepdims=True)) / SWAY_UNIT)
    if signature.pressure is not None:
        (level,) = smoothed(signature.pressure)
        rate, bend = _rate(level) / PRESSURE_RATE_UNIT, _rate(_rate(level)) / PRESSURE_BEND_UNIT
        rows[PRESSURE,] = level / PRESSURE_UNIT, _flattened(rate), _flattened(bend)
    return rows


def _rate(values: Floats) -> Floats:
    return np.asarray(np.gradient(values, axis=-1) * RATE_HZ)


def _flattened(values: Floats) -> Floats:
    """About a signed cube root, or the jolts where the pen lands would outweigh all the rest."""
    return np.asarray(2 * values / (values**2 + 1e-3) ** 0.35)
