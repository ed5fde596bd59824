"""Wacom STU-300 to STU-540 signature pads over hidraw, unencrypted."""

import struct
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from penward.drivers.errors import PadError
from penward.drivers.events import PenSample, SamplesLost
from penward.drivers.hid.descriptor import parse_descriptor
from penward.drivers.hid.stu import ENCRYPTION_FIX, POLL_S, WITH_TIME, Features, Stu, model_of
from penward.drivers.interfaces import Identity, Reading
from penward.drivers.pen import Pen
from penward.drivers.screen.views import Layout, View
from penward.drivers.settings import PadSettings
from penward.drivers.surface import MM_PER_INCH, Axis, Surface
from penward.drivers.timing.arrival import ArrivalClock
from penward.drivers.timing.counter import WRAP, CounterClock
from penward.drivers.transports.hidraw import QUEUE_LENGTH, HidrawLink
from penward.drivers.transports.link import Link, closed_on_error

WACOM, STU_PRODUCTS, STU_541 = 0x056A, range(0x00A1, 0x00B0), 0x00A9

WORDS = {0x01: 3, 0x30: 4, 0x34: 5}  # in each pen report
ENCRYPTED_REPORTS = (0x10, 0x31, 0x33)
IN_RANGE, TIP, PRESSURE_BITS = 0x8000, 0x1000, 0x0FFF
# One report missing at 200 a second still leaves the 100 a second that scoring uses.
TOLERATED_GAP = 1
TLS_ONLY = "the STU-541 sends its pen data only under TLS encryption", "use an STU-300 to STU-540"


def is_stu(vendor: int, product: int) -> bool:
    return vendor == WACOM and product in STU_PRODUCTS


def connect(path: str, settings: PadSettings) -> tuple[Link, Identity]:
    with closed_on_error(StuLink(path)) as link:
        link.stu, identity = set_up(link, link.identify("wacom-stu"))
    return link, identity


def set_up(pad: Features, identity: Identity, poll_s: float = POLL_S) -> tuple[Stu, Identity]:
    """The identity is now described by the pen data option that the pad settled on, and its capabilities."""
    if not is_stu(identity.vendor, identity.product):
        raise PadError(f"{identity.name} is not a Wacom STU", 'use driver = "auto", "hid" or "evdev"')
    if identity.product == STU_541:
        raise PadError(*TLS_ONLY)
    stu = Stu(pad, model_of(identity.product), parse_descriptor(identity.description).features, poll_s)
    return stu, msgspec.structs.replace(identity, description=stu.description)


class StuLink(HidrawLink):
    draws = True
    stu: Stu | None = None  # until it is set up

    def show(self, view: View) -> Layout | None:
        assert self.stu
        return self.stu.show(view)

    def show_capture(self, capturing: bool) -> None:
        assert self.stu
        self.stu.wipe(inking=capturing)

    def close(self) -> None:
        if self.stu:
            with suppress(OSError, PadError):  # unplugged, or hung
                self.stu.wipe(inking=False)
        super().close()


def make_decoder(identity: Identity, settings: PadSettings) -> StuDecoder:
    if settings.swap_axes or settings.flip_x or settings.flip_y:
        raise PadError("an STU's axes follow its screen", "remove swap_axes, flip_x and flip_y under [pad]")
    if len(identity.description) < 7:
        raise PadError("the STU's capability report is cut off", "plug it in again")
    option, *maxima, lpi = struct.unpack_from(">BHHH5xH", identity.description.ljust(14, b"\0"))
    width_mm = model_of(identity.product).width_mm
    resolution = maxima[0] / width_mm if width_mm else lpi / MM_PER_INCH
    x, y, pressure = (Axis(0, most, resolution) for most in maxima)
    return StuDecoder(Surface(x.if_plausible(), y.if_plausible(), settings), pressure, option)


class StuDecoder:
    def __init__(self, surface: Surface, pressure: Axis, option: int) -> None:
        self.surface = surface
        self.reports = 0
        self._pressure = pressure
        self._lone_counter_is_time = bool(option & WITH_TIME)
        self._sequence: int | None = None
        self._counter_clock = CounterClock(unit_s=0.001)
        self._arrival_clock = ArrivalClock()
        self._t = 0.0
        self._pen = Pen()

    def feed(self, chunks: Sequence[bytes], now: float) -> list[Reading]:
        reports = [words for chunk in chunks if (words := _words(chunk))]
        self.reports += len(reports)
        counters = [self._time_and_sequence(words[3:]) for words in reports]
        ticks = [tick for tick, _ in counters if tick is not None]
        if len(ticks) == len(reports):
            times = self._counter_clock.times(ticks, now, in_a_stroke=self._pen.is_down)
        else:
            times = self._arrival_clock.times(len(reports), now)
        readings: list[Reading] = []
        for words, (_, sequence), t in zip(reports, counters, times, strict=True):
            self._t = max(self._t, t)  # the two clocks differ, should the kind of report change
            readings += self._check_sequence(sequence, words[0]) + self._decode(*words[:3])
        return [*readings, SamplesLost(now)] if len(chunks) >= QUEUE_LENGTH else readings

    def fall_quiet(self) -> list[Reading]:
        return []

    def _time_and_sequence(self, counters: tuple[int, ...]) -> tuple[int | None, int | None]:
        match counters:
            case (tick, sequence):
                return tick, sequence
            case (counter,):
                return (counter, None) if self._lone_counter_is_time else (None, counter)
        return None, None

    def _check_sequence(self, sequence: int | None, flags: int) -> list[Reading]:
        previous, self._sequence = self._sequence, sequence
        if sequence is None or previous is None or not (self._pen.is_down or flags & TIP):
            return []
        return [SamplesLost(self._t)] if (sequence - previous) % WRAP > 1 + TOLERATED_GAP else []

    def _decode(self, flags: int, x: int, y: int) -> list[Reading]:
        if not flags & (IN_RANGE | TIP):
            return self._pen.gone(self._t)
        pressure = self._pressure.fraction(flags & PRESSURE_BITS)
        return self._pen.seen(
            PenSample(self._t, *self.surface.millimetres(x, y), bool(flags & TIP), pressure)
        )


def _words(report: bytes) -> tuple[int, ...]:
    report_id = report[0] if report else 0
    if report_id in ENCRYPTED_REPORTS:
        raise PadError(f"the STU is in encrypted capture mode (report {report_id:#04x})", ENCRYPTION_FIX)
    count = WORDS.get(report_id, 0)
    return struct.unpack_from(f">{count}H", report, 1) if len(report) > 2 * count else ()
