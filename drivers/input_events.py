"""The kernel's input events, as far as pens and touch screens use them."""

import struct
from collections.abc import Iterable

EVENT = struct.Struct("llHHi")  # seconds, microseconds, type, code, value
Event = tuple[int, int, int]  # type, code, value

SYN, KEY, ABS = 0, 1, 3
SYN_REPORT, SYN_DROPPED = 0, 3
BTN_LEFT, BTN_TOOL_PEN, BTN_TOOL_RUBBER, BTN_TOOL_FINGER, BTN_TOUCH = 0x110, 0x140, 0x141, 0x145, 0x14A
ABS_X, ABS_Y, ABS_Z, ABS_RX, ABS_PRESSURE, ABS_TILT_X, ABS_TILT_Y = 0, 1, 2, 3, 0x18, 0x1A, 0x1B
MT_SLOT, MT_X, MT_Y, MT_TRACKING_ID, MT_PRESSURE = 0x2F, 0x35, 0x36, 0x39, 0x3A

KEYS = (BTN_LEFT, BTN_TOOL_PEN, BTN_TOOL_RUBBER, BTN_TOUCH)
SLOT_AXES = (MT_X, MT_Y, MT_PRESSURE)
AXES = (ABS_X, ABS_Y, ABS_Z, ABS_RX, ABS_PRESSURE, ABS_TILT_X, ABS_TILT_Y, MT_SLOT, *SLOT_AXES)
MOST_SLOTS = 64  # fingers; bounds what a damaged recording can make a decoder keep
END_OF_FRAME: Event = (SYN, SYN_REPORT, 0)


def keys_in(bitmap: bytes) -> tuple[int, ...]:
    bits = int.from_bytes(bitmap, "little")
    return tuple(code for code in KEYS if bits >> code & 1)


def pack_events(t: float, events: Iterable[Event]) -> bytes:
    seconds, microseconds = divmod(round(t * 1e6), 1_000_000)
    return b"".join(EVENT.pack(seconds, microseconds, *event) for event in events)
