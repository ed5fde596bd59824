"""Which reports of a HID device describe a pen, and where each value lies in them."""

from typing import NamedTuple

from penward.drivers.hid.descriptor import Descriptor, Field, InputReport

X, Y, BUTTON_1 = 0x01_0030, 0x01_0031, 0x09_0001
PRESSURE, IN_RANGE, TOUCH, INVERT, TILT_X, TILT_Y, TIP, ERASER, CONTACT_ID = (
    0x0D_0000 | usage for usage in (0x30, 0x32, 0x33, 0x3C, 0x3D, 0x3E, 0x42, 0x45, 0x51)
)
# Pointer, mouse, digitizer, pen, touch screen. A joystick has X, Y and a button too.
APPLICATIONS = (0x01_0001, 0x01_0002, 0x0D_0001, 0x0D_0002, 0x0D_0004)
FIRST_VENDOR_USAGE = 0xFF00_0000
WACOM_PAGE = 0xFF0D
WACOM_USAGES = {0x0130: X, 0x0131: Y}


class PenLayout(NamedTuple):
    x: Field
    y: Field
    tip: Field  # not 0 while the pen touches
    in_range: Field | None = None
    eraser: Field | None = None
    pressure: Field | None = None
    tilt: tuple[Field, Field] | None = None
    is_pen: bool = True  # as opposed to a touch screen that poses as a mouse

    @property
    def length(self) -> int:
        """The bytes that a report must have. Some pads send fewer than they declare, or more."""
        return max((field.offset + field.bits + 7) // 8 for field in (self.x, self.y, self.tip))


def pen_layouts(descriptor: Descriptor) -> dict[int, PenLayout]:
    """By report id. A device with a pen has its other pointers left out, so that a palm leaves no ink."""
    layouts = {number: found for number, report in descriptor.inputs.items() if (found := _layout(report))}
    return {number: layout for number, layout in layouts.items() if layout.is_pen} or layouts


def _layout(report: InputReport) -> PenLayout | None:
    if report.application not in APPLICATIONS and report.application < FIRST_VENDOR_USAGE:
        return None
    fields = {_standard(usage): field for usage, field in reversed(report.fields.items())}
    tip = fields.get(TIP) or fields.get(TOUCH) or fields.get(BUTTON_1) or fields.get(PRESSURE)
    if tip is None or X not in fields or Y not in fields or CONTACT_ID in fields:
        return None
    return PenLayout(
        fields[X],
        fields[Y],
        tip,
        in_range=fields.get(IN_RANGE),
        # Where both are declared, "eraser" is often a second barrel button.
        eraser=fields.get(INVERT) or fields.get(ERASER),
        pressure=fields.get(PRESSURE),
        tilt=(fields[TILT_X], fields[TILT_Y]) if TILT_X in fields and TILT_Y in fields else None,
        is_pen=PRESSURE in fields or _standard(report.application) in (0x0D_0001, 0x0D_0002),
    )


def _standard(usage: int) -> int:
    if usage >> 16 != WACOM_PAGE:
        return usage
    number = usage & 0xFFFF
    return WACOM_USAGES.get(number, 0x0D_0000 | number if number <= 0xFF else usage)
