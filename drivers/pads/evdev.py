"""Whatever the kernel drives: pen tablets, touch screens and absolute mice."""

from collections.abc import Sequence

from penward.drivers import input_events as ev
from penward.drivers.errors import PadError
from penward.drivers.events import PenSample, SamplesLost
from penward.drivers.interfaces import Identity, Reading
from penward.drivers.pen import Pen
from penward.drivers.settings import PadSettings
from penward.drivers.surface import Surface, azimuth_and_altitude
from penward.drivers.transports.event_node import EventLink
from penward.drivers.transports.link import Link, closed_on_error

# Controllers that declare X and Y twice, so that the kernel reports the pair in use on the next two axes.
POSITION_ON_Z_AND_RX = {(0x0EEF, 0x0001)}  # eGalax

# After a silence this long the pen has been resting, and set off at most one report ago.
REST_S, REPORT_S = 0.05, 0.01


def connect(path: str, settings: PadSettings) -> tuple[Link, Identity]:
    with closed_on_error(EventLink(path)) as link:
        return link, link.identify()


def make_decoder(identity: Identity, settings: PadSettings) -> EvdevDecoder:
    choices = [(ev.ABS_X, ev.ABS_Y), (ev.MT_X, ev.MT_Y)]
    if (identity.vendor, identity.product) in POSITION_ON_Z_AND_RX:
        choices.insert(0, (ev.ABS_Z, ev.ABS_RX))
    for x, y in choices:
        if x in identity.axes and y in identity.axes:
            return EvdevDecoder(identity, (x, y), settings)
    raise PadError(f"{identity.name} reports no position", "choose another node from `penward devices`")


class OneFinger:
    """Follows the first finger to land until it leaves. Any other that lands meanwhile is a palm."""

    def __init__(self) -> None:
        self.followed: int | None = None
        self._slot = 0
        self._values: dict[tuple[int, int], int] = {}
        self._has_left = False

    def update(self, code: int, value: int) -> None:
        if code == ev.MT_SLOT:
            self._slot = value % ev.MOST_SLOTS
        elif code in ev.SLOT_AXES:
            self._values[self._slot, code] = value
        elif code == ev.MT_TRACKING_ID and value < 0 and self._slot == self.followed:
            self.followed, self._has_left = None, True
        elif code == ev.MT_TRACKING_ID and value >= 0 and self.followed is None:
            self.followed = self._slot

    def value(self, code: int) -> int | None:
        return None if self.followed is None else self._values.get((self.followed, code))

    def left_in_this_frame(self) -> bool:
        left, self._has_left = self._has_left, False
        return left


class EvdevDecoder:
    def __init__(self, identity: Identity, position: tuple[int, int], settings: PadSettings) -> None:
        axes = identity.axes
        self.surface = Surface(axes[position[0]].if_plausible(), axes[position[1]].if_plausible(), settings)
        self.reports = 0
        self._axes = axes
        self._position = position
        self._glass = None
        if {ev.MT_SLOT, ev.MT_X, ev.MT_Y} <= axes.keys():
            self._glass = self.surface.in_counts_of(axes[ev.MT_X], axes[ev.MT_Y])
        self._values: dict[int, int] = {}
        self._keys: set[int] = set()
        self._has_touch_key = ev.BTN_TOUCH in identity.keys
        self._finger = OneFinger()
        self._pen = Pen()
        self._unread = b""
        self._discarding = False
        self._t = 0.0

    def feed(self, chunks: Sequence[bytes], now: float) -> list[Reading]:
        data = self._unread + b"".join(chunks)
        whole = len(data) - len(data) % ev.EVENT.size
        self._unread = data[whole:]
        readings: list[Reading] = []
        for seconds, microseconds, kind, code, value in ev.EVENT.iter_unpack(data[:whole]):
            if kind == ev.SYN:
                self._t = max(self._t, seconds + microseconds / 1e6)
                readings += self._synchronise(code)
            elif not self._discarding:
                self._update(kind, code, value)
        return readings

    def fall_quiet(self) -> list[Reading]:
        return []  # a resting pen is silent, and still down

    def _update(self, kind: int, code: int, value: int) -> None:
        if kind == ev.KEY and code in ev.KEYS:
            (self._keys.add if value else self._keys.discard)(code)
            self._has_touch_key |= ev.BTN_TOUCH in self._keys  # not every recording lists its keys
        elif kind == ev.ABS and code >= ev.MT_SLOT:
            self._finger.update(code, value)
        elif kind == ev.ABS:
            self._values[code] = value

    def _synchronise(self, code: int) -> list[Reading]:
        if code == ev.SYN_DROPPED:
            self._discarding, self._finger.followed = True, None
            return [SamplesLost(self._t)]
        if code != ev.SYN_REPORT:
            return []
        if self._discarding:
            self._discarding = False
            return []
        self.reports += 1
        readings = self._end_of_rest()
        if self._finger.left_in_this_frame():
            readings += self._pen.gone(self._t)
        glass = None if ev.BTN_TOOL_PEN in self._keys else self._glass
        sample = self._finger_sample(glass) if glass else self._pen_sample()
        return readings + (self._pen.seen(sample) if sample else self._pen.gone(self._t))

    def _end_of_rest(self) -> list[Reading]:
        last = self._pen.last
        if last and last.contact and self._t - last.t > REST_S:
            return self._pen.seen(last._replace(t=self._t - REPORT_S))
        return []

    def _finger_sample(self, glass: Surface) -> PenSample | None:
        x, y, force = map(self._finger.value, ev.SLOT_AXES)
        if x is None or y is None:
            return None
        return PenSample(self._t, *glass.millimetres(x, y), True, self._pressure(ev.MT_PRESSURE, force))

    def _pen_sample(self) -> PenSample | None:
        x, y = map(self._values.get, self._position)
        pressure = self._pressure(ev.ABS_PRESSURE, self._values.get(ev.ABS_PRESSURE))
        # Pressure counts only where there is no touch key, as a worn pen reports some pressure in the air.
        contact = not self._keys.isdisjoint((ev.BTN_TOUCH, ev.BTN_LEFT)) or (
            bool(pressure) and not self._has_touch_key
        )
        # A pen that leaves has its axes zeroed, and many devices never say that a pen is near.
        near = contact or ev.BTN_TOOL_PEN in self._keys
        if x is None or y is None or not near or ev.BTN_TOOL_RUBBER in self._keys:
            return None
        return PenSample(self._t, *self.surface.millimetres(x, y), contact, pressure, *self._angles())

    def _pressure(self, code: int, value: int | None) -> float | None:
        return self._axes[code].fraction(value or 0) if code in self._axes else None

    def _angles(self) -> tuple[float, float] | tuple[None, None]:
        if ev.ABS_TILT_X not in self._axes or ev.ABS_TILT_Y not in self._axes:
            return None, None
        tilts = (
            self._axes[code].radians(self._values[code]) if code in self._values else 0.0
            for code in (ev.ABS_TILT_X, ev.ABS_TILT_Y)
        )
        return azimuth_and_altitude(*self.surface.tilts(*tilts))
