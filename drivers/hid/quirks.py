"""Pads whose descriptors are opaque or wrong."""

import zlib
from typing import NamedTuple

from penward.drivers.hid.descriptor import Field
from penward.drivers.hid.layout import PenLayout
from penward.drivers.surface import Axis


class Quirk(NamedTuple):
    name: str
    ids: tuple[tuple[int, int], ...]  # vendor, product
    # For recordings that keep no ids, as usbhid-dump's do not.
    descriptor_crc: int | None = None
    layouts: dict[int, PenLayout] | None = None  # by report id, in place of the descriptor's
    # The counts at the far edges, where the declared ones are never reached. A measured size spans these.
    full_scale: tuple[int, int] | None = None
    full_pressure: int | None = None
    big_endian_pressure: bool = False
    # The kernel makes no pen of it, so `auto` must choose the hid driver.
    needs_hidraw: bool = False

    def corrected(self, layout: PenLayout) -> PenLayout:
        x, y, pressure = layout.x, layout.y, layout.pressure
        if self.full_scale:
            x, y = map(_up_to, (x, y), self.full_scale, strict=True)
        if pressure and self.full_pressure:
            pressure = _up_to(pressure, self.full_pressure)
        if pressure and self.big_endian_pressure:
            pressure = pressure._replace(big_endian=True)
        return layout._replace(x=x, y=y, pressure=pressure)


def _up_to(field: Field, high: int) -> Field:
    return field._replace(axis=field.axis._replace(high=high))


_DTU_PRESSURE = Field(0, 10, Axis(0, 511), big_endian=True)

QUIRKS = (
    Quirk("ePadLink ePad", ((0x04DF, 0x0012),), full_scale=(1098, 569), needs_hidraw=True),
    Quirk(
        "signotec Delta PD 10.1 / ViewSonic PD1011",
        ((0x2133, 0x0018), (0x0543, 0xE621)),
        descriptor_crc=0x1F49AF5F,
        layouts={
            2: PenLayout(
                x=Field(0, 16, Axis(0, 43_392, 200)),
                y=Field(16, 16, Axis(0, 27_120, 200)),
                tip=Field(34, 1),
                in_range=Field(33, 1),
                pressure=Field(40, 16, Axis(0, 2047)),
            )
        },
        needs_hidraw=True,
    ),
    Quirk(
        "Wacom DTU-1031",
        ((0x056A, 0x00FB),),
        layouts={
            17: PenLayout(
                x=Field(16, 16, Axis(0, 22_096, 100), big_endian=True),
                y=Field(32, 16, Axis(0, 13_960, 100), big_endian=True),
                tip=_DTU_PRESSURE,
                in_range=Field(7, 1),
                pressure=_DTU_PRESSURE,
            )
        },
    ),
    Quirk(
        "Wacom Bamboo Pen",
        ((0x056A, 0x00D4),),
        layouts={
            2: PenLayout(
                x=Field(8, 16, Axis(0, 14_720, 100)),
                y=Field(24, 16, Axis(0, 9200, 100)),
                tip=Field(0, 1),
                in_range=Field(5, 1),
                eraser=Field(3, 1),
                pressure=Field(40, 16, Axis(0, 1023)),
            )
        },
    ),
    Quirk("XP-Pen G430", ((0x28BD, 0x0075),), descriptor_crc=0x92E1104A, full_pressure=2047),
    Quirk("Waltop 0052", ((0x172F, 0x0052),), descriptor_crc=0x7D9C6625, big_endian_pressure=True),
)


def find_quirk(vendor: int, product: int, descriptor: bytes) -> Quirk | None:
    if vendor:
        return next((quirk for quirk in QUIRKS if (vendor, product) in quirk.ids), None)
    return next((quirk for quirk in QUIRKS if quirk.descriptor_crc == zlib.crc32(descriptor)), None)
