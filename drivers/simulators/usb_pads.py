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
    """Like the kernel, it sends only what has changed."""

    def __init__(self, rate_hz: float = 133) -> None:
        axes = {ev.ABS_X: WIDTH, ev.ABS_Y: HEIGHT, ev.ABS_PRESSURE: Axis(0, FULL_PRESSURE)}
        self.identity = Identity("evdev", "Simulated evdev pen", 0x1209, 0x0002, axes=axes)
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
        changes = [event for event in state if event not in self._state]
        self._state = state
        return ev.pack_events(sample.t, [*changes, ev.END_OF_FRAME]) if changes else b""


class StuSimulator(Simulator):
    """A Wacom STU, with its feature reports and a screen that remembers whether it shows ink."""

    FEATURE_LENGTHS = ((0x03, 4), (0x09, 16), (0x16, 1), (0x20, 1), (0x21, 1), (0x32, 1))
    INPUT_LENGTHS = ((0x01, 6), (0x30, 8), (0x33, 16), (0x34, 10))  # the kernel drops any other report
    CAPABILITY = struct.pack(">5HBH3x", WIDTH.high, HEIGHT.high, FULL_PRESSURE, 800, 480, 200, 2540)
    DESCRIPTOR = (
        bytes.fromhex("0600ff 0901 a101 1500 26ff00 7508")
        + b"".join(bytes((0x85, id_, 0x09, 1, 0x95, length, 0x81, 2)) for id_, length in INPUT_LENGTHS)
        + b"".join(bytes((0x85, id_, 0x09, 1, 0x95, length, 0xB1, 2)) for id_, length in FEATURE_LENGTHS)
        + b"\xc0"
    )

    def __init__(self, best_option: int = 3, tick_s: float = 0.001) -> None:
        description = bytes([best_option]) + self.CAPABILITY
        self.identity = Identity("wacom-stu", "Simulated STU-540", 0x056A, 0x00A8, description)
        self.surface = Surface(WIDTH, HEIGHT, PadSettings())
        self.rate_hz = 200
        self.option = self._best_option = best_option
        self.state = 0
        self.inking = self.shows_ink = False
        self._tick_s = tick_s
        self._sequence = 65_500  # both counters wrap early in a signature

    def get_feature(self, report_id: int, length: int) -> bytes:
        features = {0x03: bytes((self.state, 0, 0, 0)), 0x09: self.CAPABILITY, 0x32: bytes([self.option])}
        return features[report_id][:length]

    def set_feature(self, report_id: int, value: int) -> None:
        match report_id:
            case 0x16:
                self.state = 0
            case 0x20:
                self.shows_ink = False
            case 0x21:
                self.inking = bool(value)
            case 0x32:
                self.option = min(value, self._best_option)
            case _:
                raise KeyError(report_id)

    def encode(self, sample: PenSample, at: Point) -> bytes:
        self.shows_ink |= self.inking and sample.contact
        self._sequence = (self._sequence + 1) % 65_536
        tick = (65_000 + round(sample.t / self._tick_s)) % 65_536
        flags = 0x8000 | sample.contact << 12 | pressure_counts(sample, FULL_PRESSURE)
        report_id, *counters = ((0x01,), (0x30, tick), (0x30, self._sequence), (0x34, tick, self._sequence))[
            self.option
        ]
        return struct.pack(f">B{3 + len(counters)}H", report_id, flags, *at, *counters)
