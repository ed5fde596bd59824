"""A hidraw node: one report a read, and feature reports by ioctl."""

import fcntl
import os
import struct
from contextlib import suppress

from penward.drivers.interfaces import Identity
from penward.drivers.settings import DriverName
from penward.drivers.transports.link import Link, open_exclusively

# The kernel keeps this many reports for a reader, and drops later ones without a word.
QUEUE_LENGTH = 63

GET_DESCRIPTOR_SIZE, GET_DESCRIPTOR, GET_INFO, GET_NAME = 0x80044801, 0x90044802, 0x80084803, 0x80804804
SET_FEATURE, GET_FEATURE = 0xC0004806, 0xC0004807


class HidrawLink(Link):
    def __init__(self, path: str) -> None:
        super().__init__(path, open_exclusively(path))

    def identify(self, driver: DriverName) -> Identity:
        (size,) = struct.unpack("I", self.control(GET_DESCRIPTOR_SIZE, bytes(4)))
        descriptor = self.control(GET_DESCRIPTOR, struct.pack("I4096x", size))[4 : 4 + size]
        _bus, vendor, product = struct.unpack("IHH", self.control(GET_INFO, bytes(8)))
        return Identity(driver, self.text(GET_NAME), vendor, product, descriptor)

    def read(self) -> list[bytes]:
        reports: list[bytes] = []
        with suppress(BlockingIOError):
            while len(reports) <= QUEUE_LENGTH:
                reports.append(os.read(self.fileno(), 4096))
        return reports

    def get_feature(self, report_id: int, length: int) -> bytes:
        """Up to `length` bytes, without the id."""
        report = bytearray([report_id]) + bytes(length)
        received = fcntl.ioctl(self, GET_FEATURE | len(report) << 16, report)
        return bytes(report[1:received])

    def set_feature(self, report_id: int, content: bytes) -> None:
        self.control(SET_FEATURE | (1 + len(content)) << 16, bytes([report_id]) + content)
