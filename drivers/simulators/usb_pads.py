"""The USB pads. The checks on a real kernel put them behind uhid and uinput."""

import struct

from penward.drivers import input_events as ev
from penward.drivers.events import PenSample
from penward.drivers.interfaces import Identity
from penward.drivers.settings import PadSettings
from penward.drivers.simulators.simulator import Point, Simulator, pressure_counts
from penward.drivers.surface import Axis, Surface

# Larger than most real pads, so that any signature fits.
WIDTH, HEIGHT, FULL_PRESSURE = Axis(0, 30_000, 100), Axis(0, 20_000, 100), 1023

PEN_DESCRIPTOR = bytes.fromhex(
    "050d 0902 a101 8502 0920 a100"  # a pen's stylus, in report 2
    "0942 0932 1500 2501 7501 9502 8102 9506 8103"  # tip, in range, padding
    "0501 6511 550d 7510 9501"  # 16-bit lengths, in hundredths of a millimetre
    "0930 263075 463075 8102 0931 26204e 46204e 8102"  # X to 30,000 and Y to 20,000
    "050d 6500 0930 26ff03 8102 c0 c0"  # pressure to 1023
)


class HidPenSimulator(Simulator):
    def __init__(self, rate_hz: float = 200) -> None:
        self.identity = Identity("hid", "Simulated HID pen", 0x1209, 0x0001, PEN_DESCRIPTOR)
        self.surface = Surface(WIDTH, HEIGHT, PadSettings())
        self.rate_hz = rate_hz

    def encode(self, sample: PenSample, at: Point) -> bytes:
        return struct.pack("<BB3H", 2, 2 | sample.contact, *at, pressure_counts(sample, FULL_PRESSURE))


class EvdevSimulator(Simulator):
    """Like the kernel, it sends only what has changed, and only the keys that it declares."""

    def __init__(self, rate_hz: float = 133, *, has_touch_key: bool = True) -> None:
        axes = {ev.ABS_X: WIDTH, ev.ABS_Y: HEIGHT, ev.ABS_PRESSURE: Axis(0, FULL_PRESSURE)}
        keys = (ev.BTN_TOOL_PEN, ev.BTN_TOUCH) if has_touch_key else (ev.BTN_TOOL_PEN,)
        self.identity = Identity("evdev", "Simulated evdev pen", 0x1209, 0x0002, axes=axes, keys=keys)
        self.surface = Surface(WIDTH, HEIGHT, PadSettings())
        self.rate_hz = rate_hz
        self._state: list[ev.Event] = []

    def encode(self, sample: PenSample, at: Point) -> bytes:
        state = [
            (ev.KEY, ev.BTN_TOOL_PEN, 1),
            (ev.KEY, ev.BTN_TOUCH, int(sample.contact)),
            (ev.ABS, ev.ABS_X, at[0]),
            (ev.ABS, ev.ABS_Y, at[1]),
            (ev.ABS, ev.ABS_PRESSURE, pressure_counts(sample, FULL_PRESSURE)),
        ]
        state = [event for event in state if event[0] != ev.KEY or event[1] in self.identity.keys]
        changes = [event for event in state if event not in self._state]
        self._state = state
        return ev.pack_events(sample.t, [*changes, ev.END_OF_FRAME]) if changes else b""
