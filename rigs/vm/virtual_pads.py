"""The simulators as devices of the kernel, through uhid and uinput."""

import fcntl
import os
import select
import struct
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable

from penward.drivers import input_events as ev
from penward.drivers.decoding import Arrival
from penward.drivers.interfaces import Identity
from penward.drivers.simulators.stu import StuSimulator

BUS_USB = 3
UHID_GET, UHID_GET_REPLY, UHID_CREATE, UHID_INPUT, UHID_SET, UHID_SET_REPLY = range(9, 15)
UI_CREATE, UI_SETUP, UI_AXIS_SETUP, UI_SET_TYPE, UI_SET_KEY = (
    0x5501,
    0x405C5503,
    0x401C5504,
    0x40045564,
    0x40045565,
)


class VirtualPad(ABC):
    def __init__(self, node: str) -> None:
        self._descriptor = os.open(node, os.O_RDWR)
        self._plugged = True

    @abstractmethod
    def send(self, report: bytes) -> None: ...

    def play(self, arrivals: Iterable[Arrival]) -> None:
        start = time.monotonic()
        for t, chunks in arrivals:
            time.sleep(max(start + t - time.monotonic(), 0))
            for chunk in chunks:
                self.send(chunk)

    def unplug(self) -> None:
        if self._plugged:
            self._plugged = False
            self._close()

    def _close(self) -> None:
        os.close(self._descriptor)


class UhidPad(VirtualPad):
    def __init__(self, identity: Identity, stu: StuSimulator | None = None) -> None:
        super().__init__("/dev/uhid")
        descriptor = stu.descriptor if stu else identity.description
        self._stu = stu
        self._responder = threading.Thread(target=self._respond, daemon=True)
        self._responder.start()
        names = identity.name.encode(), f"usb-{self._descriptor}/input0".encode(), b""
        numbers = len(descriptor), BUS_USB, identity.vendor, identity.product, 0, 0
        os.write(
            self._descriptor, struct.pack("=I128s64s64sHH4I", UHID_CREATE, *names, *numbers) + descriptor
        )

    def send(self, report: bytes) -> None:
        os.write(self._descriptor, struct.pack("=IH", UHID_INPUT, len(report)) + report)

    def _close(self) -> None:
        self._responder.join()
        super()._close()

    def _respond(self) -> None:
        while self._plugged:
            if not select.select([self._descriptor], [], [], 0.05)[0]:
                continue
            event = os.read(self._descriptor, 4380)
            kind, request, report_id = struct.unpack_from("=IIB", event)
            if kind == UHID_GET:
                report = bytes([report_id]) + (self._stu.get_feature(report_id, 16) if self._stu else b"")
                os.write(
                    self._descriptor, struct.pack("=IIHH", UHID_GET_REPLY, request, 0, len(report)) + report
                )
            elif kind == UHID_SET:
                if self._stu:
                    (size,) = struct.unpack_from("=H", event, 10)
                    self._stu.set_feature(report_id, event[13 : 12 + size])
                os.write(self._descriptor, struct.pack("=IIH", UHID_SET_REPLY, request, 0))


class UinputPad(VirtualPad):
    def __init__(self, identity: Identity) -> None:
        super().__init__("/dev/uinput")
        for kind in (ev.KEY, ev.ABS):
            fcntl.ioctl(self._descriptor, UI_SET_TYPE, kind)
        for key in identity.keys:
            fcntl.ioctl(self._descriptor, UI_SET_KEY, key)
        for code, axis in identity.axes.items():
            setup = struct.pack("H6i", code, 0, axis.low, axis.high, 0, 0, round(axis.resolution))
            fcntl.ioctl(self._descriptor, UI_AXIS_SETUP, setup)
        ids = BUS_USB, identity.vendor, identity.product, 0
        fcntl.ioctl(self._descriptor, UI_SETUP, struct.pack("4H80sI", *ids, identity.name.encode(), 0))
        fcntl.ioctl(self._descriptor, UI_CREATE)

    def send(self, report: bytes) -> None:
        os.write(self._descriptor, report)
