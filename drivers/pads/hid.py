"""Any USB pen that its report descriptor describes, and those that `hid.quirks` describes instead."""

from collections.abc import Sequence

from penward.drivers.errors import PadError
from penward.drivers.events import PenSample, SamplesLost
from penward.drivers.hid.descriptor import parse_descriptor
from penward.drivers.hid.layout import PenLayout, pen_layouts
from penward.drivers.hid.quirks import find_quirk
from penward.drivers.interfaces import Identity, Reading
from penward.drivers.pads.wacom_stu import is_stu
from penward.drivers.pen import Pen
from penward.drivers.settings import PadSettings
from penward.drivers.surface import Surface, azimuth_and_altitude
from penward.drivers.timing.arrival import ArrivalClock
from penward.drivers.transports.hidraw import QUEUE_LENGTH, HidrawLink
from penward.drivers.transports.link import Link, closed_on_error

# Stray reports are common. This many before any from the pen means that the pad is in a private mode.
MOST_UNDECLARED = 50
USE_EVDEV = 'use driver = "evdev", which reads it through the kernel'


def connect(path: str, settings: PadSettings) -> tuple[Link, Identity]:
    with closed_on_error(HidrawLink(path)) as link:
        return link, link.identify("hid")


def make_decoder(identity: Identity, settings: PadSettings) -> HidDecoder:
    if is_stu(identity.vendor, identity.product):
        raise PadError(f"{identity.name} is a Wacom STU", 'use driver = "wacom-stu"')
    layouts = layouts_of(identity.vendor, identity.product, identity.description)
    if not layouts:
        raise PadError(f"the descriptor of {identity.name} describes no pen", USE_EVDEV)
    return HidDecoder(layouts, set(parse_descriptor(identity.description).inputs), settings)


def layouts_of(vendor: int, product: int, descriptor: bytes) -> dict[int, PenLayout]:
    quirk = find_quirk(vendor, product, descriptor)
    layouts = (quirk and quirk.layouts) or pen_layouts(parse_descriptor(descriptor))
    return {number: quirk.corrected(layout) if quirk else layout for number, layout in layouts.items()}


class HidDecoder:
    def __init__(self, layouts: dict[int, PenLayout], declared: set[int], settings: PadSettings) -> None:
        first = next(iter(layouts.values()))
        self.surface = Surface(first.x.axis.if_plausible(), first.y.axis.if_plausible(), settings)
        self.reports = 0
        self._pens = {
            number: (pen, self.surface.in_counts_of(pen.x.axis, pen.y.axis))
            for number, pen in layouts.items()
        }
        self._declared = declared
        self._undeclared = 0
        self._clock = ArrivalClock()
        self._pen = Pen()

    def feed(self, chunks: Sequence[bytes], now: float) -> list[Reading]:
        reports = [report for chunk in chunks if (report := self._pen_report(chunk))]
        self.reports += len(reports)
        readings: list[Reading] = []
        for report, t in zip(reports, self._clock.times(len(reports), now), strict=True):
            readings += self._decode(*report, t)
        return [*readings, SamplesLost(now)] if len(chunks) >= QUEUE_LENGTH else readings

    def fall_quiet(self) -> list[Reading]:
        return []  # some pens report only when they move

    def _pen_report(self, chunk: bytes) -> tuple[PenLayout, Surface, int] | None:
        number, body = (0, chunk) if 0 in self._pens or not chunk else (chunk[0], chunk[1:])
        if number in self._pens:
            layout, surface = self._pens[number]
            return (layout, surface, int.from_bytes(body, "little")) if len(body) >= layout.length else None
        self._undeclared += number not in self._declared
        if self._undeclared > MOST_UNDECLARED and not self.reports:
            raise PadError("the pad sends reports that its descriptor does not declare", USE_EVDEV)
        return None

    def _decode(self, layout: PenLayout, surface: Surface, report: int, t: float) -> list[Reading]:
        # The tip overrides "in range", as some pens invert that or never set it.
        contact = layout.tip.read(report) != 0
        away = not contact and layout.in_range is not None and not layout.in_range.read(report)
        if away or (layout.eraser and layout.eraser.read(report)):
            return self._pen.gone(t)
        x, y = surface.millimetres(layout.x.read(report), layout.y.read(report))
        pressure = layout.pressure.axis.fraction(layout.pressure.read(report)) if layout.pressure else None
        tilts = [field.axis.radians(field.read(report)) for field in layout.tilt or ()]
        azimuth, altitude = azimuth_and_altitude(*surface.tilts(*tilts)) if tilts else (None, None)
        return self._pen.seen(PenSample(t, x, y, contact, pressure, azimuth, altitude))
