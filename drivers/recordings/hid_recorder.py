"""hid-recorder's `.hid` files."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from penward.drivers.decoding import Arrival
from penward.drivers.errors import PadError
from penward.drivers.interfaces import Identity
from penward.drivers.recordings.recording import HEX_BYTES, SECONDS, Recording, tagged_lines
from penward.drivers.transports.link import printable

SIGN = re.compile(r"^R: \d+ [0-9A-Fa-f]{2}\b", re.MULTILINE)
LINES = {
    "D": re.compile(r"\d{1,3}"),
    "R": re.compile(rf"(\d{{1,5}})({HEX_BYTES})"),
    "N": re.compile(r".*"),
    "I": re.compile(r"\w+ +([0-9A-Fa-f]{1,8}) +([0-9A-Fa-f]{1,8})"),
    "E": re.compile(rf"({SECONDS}) +(\d{{1,5}})({HEX_BYTES})"),
}


@dataclass
class _Device:
    name: str = "the device"
    ids: tuple[int, int] = (0, 0)
    descriptor: bytes = b""
    arrivals: list[Arrival] = field(default_factory=list)


def parse(text: str) -> list[Recording]:
    """One for each device in the file."""
    devices: defaultdict[int, _Device] = defaultdict(_Device)
    device = devices[0]
    for tag, line in tagged_lines(text, LINES):
        match tag:
            case "D":
                device = devices[int(line[0])]
            case "R":
                device.descriptor = _counted_bytes(line[1], line[2])
            case "N":
                device.name = printable(line[0][:128])
            case "I":
                device.ids = int(line[1], 16) & 0xFFFF, int(line[2], 16) & 0xFFFF
            case "E":
                device.arrivals.append(Arrival(float(line[1]), [_counted_bytes(line[2], line[3])]))
    return [
        Recording(Identity("hid", each.name, *each.ids, each.descriptor), each.arrivals)
        for each in devices.values()
    ]


def _counted_bytes(length: str, digits: str) -> bytes:
    data = bytes.fromhex(digits)
    if len(data) != int(length):
        raise PadError(f"a line promises {length} bytes and has {len(data)}", "delete it, or record again")
    return data
