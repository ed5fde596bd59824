"""A Wacom STU, as strict as Wacom's SDK says that the pads are."""

import struct
import time
from collections.abc import Callable
from typing import NamedTuple

from penward.drivers.events import PenSample
from penward.drivers.interfaces import Identity
from penward.drivers.settings import PadSettings
from penward.drivers.simulators.simulator import Point, Simulator, pressure_counts
from penward.drivers.simulators.usb_pads import FULL_PRESSURE, HEIGHT, WIDTH
from penward.drivers.surface import Axis, Surface

READY, DRAWING, ENCRYPTING = 0, 1, 2
UNKNOWN_REPORT, WRONG_STATE, BAD_PARAMETER, BAD_ENCODING, TOO_MUCH_DATA, BAD_RECTANGLE = 1, 2, 4, 16, 17, 21
INPUT_LENGTHS = {0x01: 6, 0x30: 8, 0x33: 16, 0x34: 10}  # the kernel drops any other report
FEATURE_LENGTHS = {
    0x03: 4,
    0x09: 16,
    0x16: 1,
    0x20: 1,
    0x21: 1,
    0x25: 1,
    0x26: 255,
    0x27: 1,
    0x2A: 8,
    0x32: 1,
}
NEEDED_STATE = {0x16: ENCRYPTING, 0x20: READY, 0x25: READY, 0x26: DRAWING, 0x27: DRAWING, 0x2A: READY}


class StuModel(NamedTuple):
    product: int
    counts: Point
    pixels: Point
    options: tuple[int, ...] = (0, 1, 2, 3)  # of pen data
    lacks: tuple[int, ...] = ()  # feature reports
    states_resolution: bool = True
    redraw_s: float = 0.1  # a guess, but for the 520


STU_MODELS = {
    "300": StuModel(0xA2, (9900, 2500), (396, 100), (0,), (0x2A, 0x32), states_resolution=False),
    "430": StuModel(0xA4, (9600, 6000), (320, 200)),
    "500": StuModel(0xA1, (10_240, 7680), (640, 480), (0,), (0x2A,), states_resolution=False),
    "520": StuModel(0xA3, (10_400, 6240), (800, 480), (0, 1), redraw_s=0.6),
    "540": StuModel(0xA8, (10_800, 6480), (800, 480)),
    "large": StuModel(0xA8, (WIDTH.high, HEIGHT.high), (800, 480)),  # a 540 on which any signature fits
}


class StuSimulator(Simulator):
    """It refuses a command in the wrong state, notes it in `refused`, and reports no pen while it draws."""

    def __init__(
        self,
        model: str = "large",
        option: int | None = None,
        tick_s: float = 0.001,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.model = STU_MODELS[model]
        self.option = max(self.model.options) if option is None else option
        self._capability = struct.pack(">5H", *self.model.counts, FULL_PRESSURE, *self.model.pixels)
        if self.model.states_resolution:
            self._capability += struct.pack(">BH3x", 200, 2540)
        description = bytes([self.option]) + self._capability
        self.identity = Identity(
            "wacom-stu", f"Simulated STU ({model})", 0x056A, self.model.product, description
        )
        width, height = self.model.counts
        self.surface = Surface(Axis(0, width, 100), Axis(0, height, 100), PadSettings())
        self.rate_hz = 200
        self.features = {
            id_: length for id_, length in FEATURE_LENGTHS.items() if id_ not in self.model.lacks
        }
        self.descriptor = (
            bytes.fromhex("0600ff 0901 a101 1500 26ff00 7508")
            + b"".join(
                bytes((0x85, id_, 0x09, 1, 0x95, size, 0x81, 2)) for id_, size in INPUT_LENGTHS.items()
            )
            + b"".join(
                bytes((0x85, id_, 0x09, 1, 0x95, size, 0xB1, 2)) for id_, size in self.features.items()
            )
            + b"\xc0"
        )
        self.encrypting = self.inking = self.shows_ink = False
        self.picture: bytes | None = None  # None for a blank screen
        self.ink_area = (0, 0, self.model.pixels[0] - 1, self.model.pixels[1] - 1)
        self.refused: list[tuple[int, int]] = []  # report, error code
        self._incoming: bytes | None = None
        self._error = 0
        self._clock, self._drawn_at = clock, clock()
        self._tick_s = tick_s
        self._sequence = 65_500  # both counters wrap early in a signature

    @property
    def state(self) -> int:
        if self.encrypting:
            return ENCRYPTING
        return DRAWING if self._incoming is not None or self._clock() < self._drawn_at else READY

    def get_feature(self, report_id: int, length: int) -> bytes:
        features = {
            0x03: bytes((self.state, self._error, 0, 0)),
            0x09: self._capability,
            0x32: bytes([self.option]),
        }
        return features[report_id][:length]

    def set_feature(self, report_id: int, content: bytes) -> None:
        self._error = self._obey(report_id, content)
        if self._error:
            self.refused.append((report_id, self._error))

    def _obey(self, report_id: int, content: bytes) -> int:
        if self.features.get(report_id) != len(content):
            return UNKNOWN_REPORT
        if self.state != NEEDED_STATE.get(report_id, self.state):
            return WRONG_STATE
        width, height = self.model.pixels
        picture_bytes = (width + 7) // 8 * height
        match report_id, content[0]:
            case 0x16, 0:
                self.encrypting = False
            case 0x20, 0:
                self._redraw(None)
            case 0x21, 0 | 1:
                self.inking = bool(content[0])
            case 0x25, encoding:
                if encoding != 0:
                    return BAD_ENCODING
                self._incoming = b""
            case 0x26 | 0x27, _ if self._incoming is None:  # busy with a clear, not with a picture
                return WRONG_STATE
            case 0x26, _:
                assert self._incoming is not None
                self._incoming += content[2 : 2 + int.from_bytes(content[:2], "little")]
                return TOO_MUCH_DATA if len(self._incoming) > picture_bytes else 0
            case 0x27, 0 if len(self._incoming or b"") == picture_bytes:
                self._redraw(self._incoming)
            case 0x27, 1:
                self._incoming = None
            case 0x2A, _:
                left, top, right, bottom = struct.unpack("<4H", content)
                if not (left <= right < width and top <= bottom < height):
                    return BAD_RECTANGLE
                self.ink_area = left, top, right, bottom
            case 0x32, option if option in self.model.options:
                self.option = option
            case _:
                return BAD_PARAMETER
        return 0

    def _redraw(self, picture: bytes | None) -> None:
        self.picture, self._incoming, self.shows_ink = picture, None, False
        self._drawn_at = self._clock() + self.model.redraw_s

    def encode(self, sample: PenSample, at: Point) -> bytes:
        if self.state == DRAWING:
            return b""
        left, top, right, bottom = self.ink_area
        x, y = (at[axis] * self.model.pixels[axis] // self.model.counts[axis] for axis in (0, 1))
        self.shows_ink |= self.inking and sample.contact and left <= x <= right and top <= y <= bottom
        self._sequence = (self._sequence + 1) % 65_536
        tick = (65_000 + round(sample.t / self._tick_s)) % 65_536
        flags = 0x8000 | sample.contact << 12 | pressure_counts(sample, FULL_PRESSURE)
        by_option = (0x01,), (0x30, tick), (0x30, self._sequence), (0x34, tick, self._sequence)
        report_id, *counters = by_option[self.option]
        return struct.pack(f">B{3 + len(counters)}H", report_id, flags, *at, *counters)
