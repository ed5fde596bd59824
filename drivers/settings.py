"""The `[pad]` table of the settings file."""

from typing import Annotated, Literal

import msgspec

DriverName = Literal["summagraphics", "topaz", "wacom-stu", "hid", "evdev"]
SERIAL_DRIVERS: tuple[DriverName, ...] = ("summagraphics", "topaz")

Millimetres = Annotated[float, msgspec.Meta(ge=10, le=2000)]


class PadSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Which pad to read, and whatever it cannot say about itself."""

    driver: DriverName | Literal["auto"] = "auto"
    path: Annotated[str, msgspec.Meta(pattern=r"^[^\x00]+$")] | None = None

    # USB pads and touch screens: the size of the whole writing area.
    width_mm: Millimetres | None = None
    height_mm: Millimetres | None = None

    # Touch screens whose sensor is mounted another way round than their picture. The swap comes first.
    swap_axes: bool = False
    flip_x: bool = False
    flip_y: bool = False

    # Serial pads: each replaces the driver's own figure.
    baud: Annotated[int, msgspec.Meta(ge=1200, le=230_400)] | None = None
    lpi: Annotated[float, msgspec.Meta(ge=50, le=10_000)] | None = None
    rate_hz: Annotated[float, msgspec.Meta(ge=20, le=1000)] | None = None
    data_bits: Literal[7, 8] | None = None  # Topaz only

    def __post_init__(self) -> None:
        if (self.width_mm is None) != (self.height_mm is None):
            raise ValueError("give both width_mm and height_mm, or neither")
        if self.data_bits and self.driver != "topaz":
            raise ValueError('data_bits needs driver = "topaz"')
        if self.driver in SERIAL_DRIVERS:
            if self.width_mm is not None:
                raise ValueError(f"a {self.driver} pad is scaled by lpi: remove width_mm and height_mm")
        elif self.baud or self.lpi or self.rate_hz:
            raise ValueError(f"baud, lpi and rate_hz need driver = {' or '.join(map(repr, SERIAL_DRIVERS))}")
