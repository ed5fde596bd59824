"""An evdev node, grabbed so that the pen does not also move the desktop's pointer."""

import fcntl
import os
import struct
import time
from contextlib import suppress

from penward.drivers import input_events as ev
from penward.drivers.interfaces import Identity
from penward.drivers.surface import Axis
from penward.drivers.transports.link import Link, closed_on_error, open_exclusively

GET_ID, GET_NAME, GET_AXIS, GRAB, SET_CLOCK = 0x80084502, 0x80804506, 0x80184540, 0x40044590, 0x400445A0
GET_KEYS, GET_KEY_BITS, GET_AXIS_BITS, GET_SLOTS = 0x80604518, 0x80604521, 0x80084523, 0x8000450A
READ_SIZE = 4096 * ev.EVENT.size


class EventLink(Link):
    """Evdev sends only changes, so the link puts the whole state into the stream wherever it is unknown."""

    def __init__(self, path: str) -> None:
        super().__init__(path, open_exclusively(path))
        with closed_on_error(self):
            fcntl.ioctl(self, GRAB, 1)
            self.control(SET_CLOCK, struct.pack("i", time.CLOCK_MONOTONIC))
            present = int.from_bytes(self.control(GET_AXIS_BITS, bytes(8)), "little")
            self._axes = [code for code in ev.AXES if present >> code & 1]
            self._unsent = ev.pack_events(time.monotonic(), self._state())

    def identify(self) -> Identity:
        _bus, vendor, product, _version = struct.unpack("4H", self.control(GET_ID, bytes(8)))
        axes = {code: self._axis(code)[1] for code in self._axes}
        keys = ev.keys_in(self.control(GET_KEY_BITS, bytes(96)))
        return Identity("evdev", self.text(GET_NAME), vendor, product, axes=axes, keys=keys)

    def read(self) -> list[bytes]:
        data = b""
        with suppress(BlockingIOError):
            data = os.read(self.fileno(), READ_SIZE)
        dropped = (ev.SYN, ev.SYN_DROPPED, 0)
        if any(event[2:] == dropped for event in ev.EVENT.iter_unpack(data)):
            data = ev.pack_events(time.monotonic(), [dropped, ev.END_OF_FRAME, *self._state()])
        data, self._unsent = self._unsent + data, b""
        return [data]

    def _axis(self, code: int) -> tuple[int, Axis]:
        value, low, high, _fuzz, _flat, resolution = struct.unpack(
            "6i", self.control(GET_AXIS + code, bytes(24))
        )
        return value, Axis(low, high, resolution)

    def _state(self) -> list[ev.Event]:
        down = ev.keys_in(self.control(GET_KEYS, bytes(96)))
        return [
            *(self._slots() if ev.MT_SLOT in self._axes else ()),
            *((ev.ABS, code, self._axis(code)[0]) for code in self._axes if code not in ev.SLOT_AXES),
            *((ev.KEY, code, int(code in down)) for code in ev.KEYS),
            ev.END_OF_FRAME,
        ]

    def _slots(self) -> list[ev.Event]:
        """Positions only: a finger that is already down began its stroke unseen, and is not followed."""
        count = min(self._axis(ev.MT_SLOT)[1].high + 1, ev.MOST_SLOTS)
        table = struct.Struct(f"{count + 1}i")
        events = []
        for code in set(ev.SLOT_AXES).intersection(self._axes):
            values = table.unpack(self.control(GET_SLOTS | table.size << 16, table.pack(code, *[0] * count)))
            for slot, value in enumerate(values[1:]):
                events += [(ev.ABS, ev.MT_SLOT, slot), (ev.ABS, code, value)]
        return events
