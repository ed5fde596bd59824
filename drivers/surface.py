"""A pad's counts as millimetres with y up, and its pressure and tilt in common units."""

import math
from typing import NamedTuple

import msgspec

from penward.drivers.settings import PadSettings

MM_PER_INCH = 25.4
SMALLEST_MM, LARGEST_MM = 20.0, 2000.0  # under the STU-300's height, and over any drawing board's width
# For a device that states no size. Good enough to look at a recording, never used for a live pad.
ASSUMED_WIDTH_MM = 150.0
SCALE_TOLERANCE = 0.03  # evdev rounds to whole counts a millimetre, which can cost a few percent
SIZE_FIX = "measure its writing area, and set width_mm and height_mm under [pad]"


class Axis(NamedTuple):
    low: int
    high: int
    resolution: float = 0.0  # counts a millimetre, or a radian for tilt; 0 where the device does not say

    @property
    def span(self) -> int:
        return max(self.high - self.low, 1)

    def if_plausible(self) -> Axis:
        """Without its resolution if no pad is that size, as when a driver gives counts an inch."""
        plausible = self.resolution > 0 and SMALLEST_MM <= self.span / self.resolution <= LARGEST_MM
        return self if plausible else self._replace(resolution=0.0)

    def fraction(self, count: int) -> float:
        return min(max((count - self.low) / self.span, 0.0), 1.0)

    def radians(self, count: int) -> float:
        """Tilt from upright. Without a stated resolution, a count is a degree."""
        upright = 0 if self.low < 0 else (self.low + self.high) / 2
        return min(max((count - upright) / (self.resolution or math.degrees(1)), -math.pi / 2), math.pi / 2)


class Surface:
    """The writing area. A size in the settings takes the place of the device's own.

    Width, height and millimetres are as the writer sees them, after any swap or flip in the settings.
    """

    def __init__(self, x: Axis, y: Axis, settings: PadSettings, *, y_down: bool = True) -> None:
        self._settings = settings
        if settings.swap_axes:
            x, y = y, x
        self.size_is_assumed = False
        self.scales_differ = False
        if settings.width_mm and settings.height_mm:
            self.width_mm, self.height_mm = settings.width_mm, settings.height_mm
        elif x.resolution > 0 and y.resolution > 0:
            self.width_mm, self.height_mm = x.span / x.resolution, y.span / y.resolution
            self.scales_differ = not math.isclose(x.resolution, y.resolution, rel_tol=SCALE_TOLERANCE)
        else:
            self.width_mm, self.height_mm = ASSUMED_WIDTH_MM, ASSUMED_WIDTH_MM * y.span / x.span
            self.size_is_assumed = True
        self._x_origin, self._x_step = _origin_and_step(x, self.width_mm, backwards=settings.flip_x)
        self._y_origin, self._y_step = _origin_and_step(
            y, self.height_mm, backwards=y_down != settings.flip_y
        )

    def in_counts_of(self, x: Axis, y: Axis) -> Surface:
        """The same area, for a device that reports it on a second pair of axes."""
        return Surface(
            x, y, msgspec.structs.replace(self._settings, width_mm=self.width_mm, height_mm=self.height_mm)
        )

    def millimetres(self, x: int, y: int) -> tuple[float, float]:
        if self._settings.swap_axes:
            x, y = y, x
        return (x - self._x_origin) * self._x_step, (y - self._y_origin) * self._y_step

    def counts(self, x_mm: float, y_mm: float) -> tuple[int, int]:
        x, y = round(x_mm / self._x_step) + self._x_origin, round(y_mm / self._y_step) + self._y_origin
        return (y, x) if self._settings.swap_axes else (x, y)

    def tilts(self, along_x: float, along_y: float) -> tuple[float, float]:
        """The pen's tilts along the device's axes, as tilts to the right and towards the writer."""
        if self._settings.swap_axes:
            along_x, along_y = along_y, along_x
        return along_x if self._x_step > 0 else -along_x, along_y if self._y_step < 0 else -along_y


def azimuth_and_altitude(tilt_right: float, tilt_towards_writer: float) -> tuple[float, float]:
    """Two tilts in radians as degrees: clockwise from the top of the pad, and up from its surface."""
    east, north = math.tan(tilt_right), -math.tan(tilt_towards_writer)
    return math.degrees(math.atan2(east, north)) % 360, math.degrees(math.atan2(1, math.hypot(east, north)))


def _origin_and_step(axis: Axis, length_mm: float, backwards: bool) -> tuple[int, float]:
    return (axis.high, -length_mm / axis.span) if backwards else (axis.low, length_mm / axis.span)
