"""A signature: the pen's samples, validated once so that nothing downstream has to."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from penward.models.errors import SignatureError

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

MAX_POINTS = 30_000  # two minutes at 250 Hz
MAX_DURATION_S = 120.0
MAX_EXTENT_MM = 10_000.0
MAX_OFFSET_MM = 1e9  # far past any origin, and far short of where sums of squares overflow
# Real recordings run backwards by a few samples; more than this is a broken clock.
MAX_BACKWARD_STEP_S = 0.25

REQUIRED_CHANNELS = ("t", "x", "y", "contact")
OPTIONAL_CHANNELS = ("pressure", "azimuth", "altitude")


class Signature:
    """Read-only arrays of one length: seconds, millimetres with y up, and whether the pen touches.

    Pressure runs from 0 to 1; azimuth and altitude are in degrees. Times may repeat.
    """

    __slots__ = REQUIRED_CHANNELS + OPTIONAL_CHANNELS

    def __init__(
        self,
        t: ArrayLike,
        x: ArrayLike,
        y: ArrayLike,
        contact: ArrayLike,
        pressure: ArrayLike | None = None,
        azimuth: ArrayLike | None = None,
        altitude: ArrayLike | None = None,
    ) -> None:
        given = zip(self.__slots__, (t, x, y, contact, pressure, azimuth, altitude), strict=True)
        rows = _checked({name: row for name, row in given if row is not None or name in REQUIRED_CHANNELS})
        self.t: Floats = rows["t"]
        self.x: Floats = rows["x"]
        self.y: Floats = rows["y"]
        self.contact: Flags = rows["contact"]
        self.pressure: Floats | None = rows.get("pressure")
        self.azimuth: Floats | None = rows.get("azimuth")
        self.altitude: Floats | None = rows.get("altitude")

    def __len__(self) -> int:
        return len(self.t)

    def __repr__(self) -> str:
        # Never the arrays: a repr ends up in logs and tracebacks.
        return f"<Signature of {len(self)} points>"

    @property
    def channels(self) -> dict[str, NDArray[Any]]:
        """The arrays that are present, by name, so that `Signature(**channels)` is a copy."""
        return {name: array for name in self.__slots__ if (array := getattr(self, name)) is not None}

    def replace(self, **changes: ArrayLike | None) -> Signature:
        """A signature with some channels replaced, or dropped by passing None."""
        channels: dict[str, Any] = {**self.channels, **changes}
        return Signature(**channels)

    def transformed(self, turn: complex, skew: complex = 0j) -> Signature:
        """Each point z = x + iy moved to turn * z + skew * conj(z), which covers every linear map."""
        moved = object.__new__(Signature)  # finite numbers stay finite, so the checks can be spared
        for name in self.__slots__:
            setattr(moved, name, getattr(self, name))
        path = (turn + skew) * self.x + 1j * (turn - skew) * self.y
        moved.x, moved.y = path.real.copy(), path.imag.copy()
        moved.x.setflags(write=False)
        moved.y.setflags(write=False)
        return moved

    def to_json(self) -> dict[str, list[Any]]:
        """The JSON form: an object of the arrays."""
        return {name: array.tolist() for name, array in self.channels.items()}

    @property
    def strokes(self) -> list[slice]:
        """Each run of samples with contact."""
        edges = np.flatnonzero(np.diff(self.contact, prepend=False, append=False)).tolist()
        return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]

    @property
    def duration_s(self) -> float:
        """From the first touch to the last, pen lifts included."""
        return self._ink_extent(self.t)

    @property
    def width_mm(self) -> float:
        return self._ink_extent(self.x)

    @property
    def height_mm(self) -> float:
        return self._ink_extent(self.y)

    def _ink_extent(self, values: Floats) -> float:
        ink = values[self.contact]
        return float(ink.max() - ink.min()) if len(ink) else 0.0


def _checked(channels: dict[str, ArrayLike | None]) -> dict[str, NDArray[Any]]:
    """Read-only copies. They share one table, so that each check is one pass over every channel."""
    table = _table(channels)
    lows, highs = table.min(axis=1).tolist(), table.max(axis=1).tolist()
    for row, (name, low, high) in enumerate(zip(channels, lows, highs, strict=True)):
        if not -math.inf < low <= high < math.inf:
            point = int(np.argmin(np.isfinite(table[row]))) + 1
            raise SignatureError(f"{name} is NaN, null or infinite at point {point}", "give finite numbers")
        if name == "t" and high - low > MAX_DURATION_S:
            raise SignatureError(f"the signature lasts more than {MAX_DURATION_S:g} s", "give t in seconds")
        if name in ("x", "y") and high - low > MAX_EXTENT_MM:
            raise SignatureError(
                f"the ink spans more than {MAX_EXTENT_MM:g} mm", "give x and y in millimetres"
            )
        if name in ("x", "y") and abs(low) > MAX_OFFSET_MM:
            raise SignatureError(
                f"{name} is over {MAX_OFFSET_MM:g} mm from 0", "measure from the pad's corner"
            )
        if name == "pressure" and (low < 0 or high > 1):
            raise SignatureError("pressure must lie between 0 and 1", "divide it by the pad's full scale")
    times, touches = table[0], table[3]
    if np.count_nonzero(times[1:] < times[:-1]):
        times[:] = _forwards(times)
    contact = touches == 1
    if np.count_nonzero(contact) != np.count_nonzero(touches):
        raise SignatureError("contact must be true or false (1 or 0) at every point")
    table.setflags(write=False)
    contact.setflags(write=False)
    return {name: contact if name == "contact" else table[row] for row, name in enumerate(channels)}


def _table(channels: dict[str, ArrayLike | None]) -> Floats:
    rows: list[Floats] = []
    for name, values in channels.items():
        try:
            row = np.asarray(values, dtype=np.float64)
        except TypeError, ValueError, OverflowError:
            raise SignatureError(f"{name} must be an array of numbers") from None
        if row.ndim != 1:
            raise SignatureError(f"{name} must be a flat array with one value for each point")
        if rows and len(row) != len(rows[0]):
            raise SignatureError(
                f"{name} has {len(row)} values but t has {len(rows[0])}", "give one for each point"
            )
        if not 0 < len(row) <= MAX_POINTS:
            raise SignatureError(f"a signature needs from 1 to {MAX_POINTS} points, and this has {len(row)}")
        rows.append(row)
    return np.array(rows)


def _forwards(times: Floats) -> Floats:
    held = np.maximum.accumulate(times)
    if (held - times).max() > MAX_BACKWARD_STEP_S:
        point = int(np.argmax(held - times > MAX_BACKWARD_STEP_S)) + 1
        raise SignatureError(f"t runs backwards at point {point}", "give the points in the order written")
    return held
