"""The time functions that the networks read, about 100 frames to the second.

Each but contact is standardised within the signature, so size and overall speed play no part. Frames lie
closer where the pen moves fast, which spends fewer of them on hesitation and a pad's noise.
"""

import math

import numpy as np

from penward.models.numeric.dtw import Series
from penward.models.numeric.jit import compiled
from penward.models.preprocess.resampling import CONTACT, PRESSURE, X, Y, track
from penward.models.signature import Floats, Signature

# Names that start "local" are relative to the speed over the surrounding half second.
FUNCTIONS = (
    "contact",
    "x",
    "y",
    "velocity_x",
    "velocity_y",
    "speed",
    "log_speed",
    "heading_x",
    "heading_y",
    "acceleration_x",
    "acceleration_y",
    "acceleration_along",
    "acceleration_across",
    "turning",
    "turning_size",
    "local_velocity_x",
    "local_velocity_y",
    "local_speed",
    "local_acceleration_along",
    "local_acceleration_across",
    "pressure",
    "pressure_rate",
)
_COUNT = len(FUNCTIONS)
_CREEPING = 0.3  # of the usual speed. Below it, a heading is mostly the pad's noise
_LOCAL_FRAMES = 25
_CLOCK_POWER = 0.4  # 0 spaces frames evenly in time, and 1 along the line


def time_functions(signature: Signature) -> Series:
    """A row for each of `FUNCTIONS`, and an even number of frames."""
    return _functions(track(signature))


@compiled
def _functions(track: Floats) -> Series:
    count = track.shape[1] // 2
    speeds, power, ink = np.empty(count), 0.0, 0.0
    for frame in range(count):
        at = 2 * frame
        speeds[frame] = math.sqrt(
            (track[X, at + 1] - track[X, at]) ** 2 + (track[Y, at + 1] - track[Y, at]) ** 2
        )
        power += speeds[frame] ** 2 * (track[CONTACT, at] + 1e-3)
        ink += track[CONTACT, at] + 1e-3
    unit = 1 / (math.sqrt(power / ink) + 1e-9)
    for frame in range(count):
        speeds[frame] *= unit
    gains, frames, clock = _local_gains(speeds), np.empty((count, _COUNT), np.float32), np.empty(count)
    for frame in range(count):
        at = 2 * frame
        before, after = max(at - 1, 0), min(at + 2, 2 * count - 1)
        vx, vy = (track[X, at + 1] - track[X, at]) * unit, (track[Y, at + 1] - track[Y, at]) * unit
        ax = (track[X, after] - track[X, at + 1] - track[X, at] + track[X, before]) * 4 * unit
        ay = (track[Y, after] - track[Y, at + 1] - track[Y, at] + track[Y, before]) * 4 * unit
        speed, gain, log_speed = speeds[frame], gains[frame], math.log(speeds[frame] + _CREEPING)
        hx, hy = vx / (speed + _CREEPING), vy / (speed + _CREEPING)
        along, across = ax * hx + ay * hy, ay * hx - ax * hy
        turning = across / (speed + 1.6 * _CREEPING)
        values = (
            1.2 * (track[CONTACT, at] + track[CONTACT, at + 1] - 1.5),
            track[X, at] * unit,
            track[Y, at] * unit,
            vx,
            vy,
            speed,
            log_speed,
            hx,
            hy,
            ax,
            ay,
            along,
            across,
            turning,
            abs(turning),
            vx * gain,
            vy * gain,
            speed * gain,
            along * gain,
            across * gain,
            track[PRESSURE, at],
            10 * (track[PRESSURE, at + 1] - track[PRESSURE, at]),
        )
        for row in range(_COUNT):
            frames[frame, row] = values[row]
        clock[frame] = math.exp(_CLOCK_POWER * log_speed) + (clock[frame - 1] if frame else 0.0)
    return _on_clock(frames, clock)


@compiled
def _local_gains(speeds: Floats) -> Floats:
    gains, power = np.empty(len(speeds)), 1.0
    for frame in range(len(speeds)):
        power += (speeds[frame] ** 2 - power) / _LOCAL_FRAMES
        gains[frame] = power
    power = 1.0
    for frame in range(len(speeds) - 1, -1, -1):
        power += (speeds[frame] ** 2 - power) / _LOCAL_FRAMES
        gains[frame] = 1 / math.sqrt(gains[frame] + power + 0.1)
    return gains


@compiled
def _on_clock(frames: Series, clock: Floats) -> Series:
    """Standardised, and sampled again at even steps of the clock."""
    count = len(frames)
    means, scales = np.zeros(_COUNT), np.zeros(_COUNT)
    for frame in range(count):
        for row in range(_COUNT):
            means[row] += frames[frame, row] / count
            scales[row] += np.float64(frames[frame, row]) ** 2 / count
    for row in range(_COUNT):
        scales[row] = 1 / (math.sqrt(max(scales[row] - means[row] ** 2, 0.0)) + 1e-3)
    means[0], scales[0] = 0.0, 1.0
    series = np.empty((_COUNT, count), np.float32)
    index = 0
    for frame in range(count):
        now = clock[0] + (clock[-1] - clock[0]) * frame / (count - 1)
        while index + 2 < count and clock[index + 1] < now:
            index += 1
        share = (now - clock[index]) / (clock[index + 1] - clock[index])
        for row in range(_COUNT):
            value = frames[index, row] + share * (frames[index + 1, row] - frames[index, row])
            series[row, frame] = (value - means[row]) * scales[row]
    return series
