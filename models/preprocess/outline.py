"""A signature's line at even steps along its length, whatever the pad's rate, the pen's pace or its hovering.

A pen lift counts as a straight line, so that losing or gaining a brief one changes little.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from penward.models.numeric.dtw import Series, warp_cost, warp_path
from penward.models.numeric.jit import compiled
from penward.models.signature import Flags, Floats, Signature

Points = NDArray[np.complex128]  # x + iy

_SMOOTHING_S = 0.03  # to each side: enough to keep a pad's noise from counting as length
_MOST_NEIGHBOURS = 32  # bounds the work where thousands of points share a time
_FINENESS = 4  # places averaged for each point
_FIGURE_POINTS = 96  # several to a letter
_RIGIDITY = 0.02  # loose, as points along the line need little warping


class Outline(NamedTuple):
    """`points` have a mean of 0 and a root mean square of 1. `centre + radius * points` is in mm."""

    points: Points
    seconds: Floats  # when the pen passed each point, counting only its time on the pad
    inked: Flags
    centre: complex
    radius: float


def outline(signature: Signature, count: int) -> Outline:
    """Ink that never moves gives points that are all 0."""
    return Outline(*_outline(signature.t, signature.x, signature.y, signature.contact, count))


class Figure(NamedTuple):
    """An outline, and the form of it that is compared: where the line is, and where it is heading."""

    outline: Outline
    series: Series

    @classmethod
    def of(cls, signature: Signature, points: int = _FIGURE_POINTS) -> Figure:
        line = outline(signature, points)
        return cls(line, _with_headings(line.points))

    def closest(self, others: Sequence[Figure]) -> Figure:
        return min(others, key=lambda other: warp_cost(self.series, other.series, _RIGIDITY, False))

    def aligned(self, other: Figure) -> tuple[float, NDArray[np.int32]]:
        """The distance, and the pairs of points, one from each figure, that correspond."""
        return warp_path(self.series, other.series, _RIGIDITY, False)


@compiled
def _with_headings(points: Points) -> Series:
    series = np.zeros((4, len(points)), np.float32)
    for index, point in enumerate(points):
        series[0, index], series[1, index] = point.real, point.imag
        if 0 < index < len(points) - 1:
            step = points[index + 1] - points[index - 1]
            size = 2 * np.sqrt(step.real**2 + step.imag**2) + 1e-9
            series[2, index], series[3, index] = step.real / size, step.imag / size
    return series


@compiled
def _smoothed(t: Floats, path: Points) -> Points:
    smooth = np.empty_like(path)
    for index in range(len(t)):
        total, weights = path[index], 1.0
        for direction in (-1, 1):
            for distance in range(1, _MOST_NEIGHBOURS):
                other = index + direction * distance
                if not 0 <= other < len(t) or abs(t[other] - t[index]) >= _SMOOTHING_S:
                    break
                weight = 1 - abs(t[other] - t[index]) / _SMOOTHING_S
                total += weight * path[other]
                weights += weight
        smooth[index] = total * (1 / weights)
    return smooth


@compiled
def _outline(
    t: Floats, x: Floats, y: Floats, contact: Flags, count: int
) -> tuple[Points, Floats, Flags, complex, float]:
    points, seconds, inked = np.zeros(count, np.complex128), np.zeros(count), np.zeros(count, np.bool_)
    ink = np.nonzero(contact)[0]
    if len(ink) < 2:
        return points, seconds, inked, 0j, 0.0
    times, path = np.empty(len(ink)), np.empty(len(ink), np.complex128)
    for index, sample in enumerate(ink):
        times[index], path[index] = t[sample], complex(x[sample], y[sample])
    path = _smoothed(times, path)
    travelled, clock = np.zeros(len(ink)), np.zeros(len(ink))
    for index in range(1, len(ink)):
        step = path[index] - path[index - 1]
        travelled[index] = travelled[index - 1] + np.sqrt(step.real**2 + step.imag**2)
        drawn = ink[index] == ink[index - 1] + 1
        clock[index] = clock[index - 1] + drawn * (times[index] - times[index - 1])
    if travelled[-1] < 1e-6:
        return points, seconds, inked, path[0], 0.0

    index = 0
    for place in range(count * _FINENESS):
        distance = (place + 0.5) / (count * _FINENESS) * travelled[-1]
        while travelled[index + 1] < distance:
            index += 1
        share = (distance - travelled[index]) / (travelled[index + 1] - travelled[index])
        point = place // _FINENESS
        points[point] += (path[index] + share * (path[index + 1] - path[index])) * (1 / _FINENESS)
        if place % _FINENESS == _FINENESS // 2:
            seconds[point] = clock[index] + share * (clock[index + 1] - clock[index])
            inked[point] = ink[index + 1] == ink[index] + 1
    centre = points.sum() / count
    power = 1e-18
    for point in range(count):
        points[point] -= centre
        power += (points[point].real ** 2 + points[point].imag ** 2) / count
    for point in range(count):
        points[point] *= 1 / np.sqrt(power)
    return points, seconds, inked, centre, np.sqrt(power)
