"""usbhid-dump's output: blocks of hex, each under a line that names an interface and a time."""

import re
from collections import defaultdict

from penward.drivers.decoding import Arrival
from penward.drivers.errors import PadError
from penward.drivers.interfaces import Identity
from penward.drivers.recordings.recording import SECONDS, Recording

SIGN = re.compile(rf"^\d+:\d+:(\d{{1,3}}):(STREAM|DESCRIPTOR) +({SECONDS})", re.MULTILINE)
DESCRIPTOR_FILE = "rdesc.txt"


def parse(text: str, descriptor_text: str) -> list[Recording]:
    """One for each interface that sent input. `descriptor_text` is another dump, or bare hex."""
    streams: defaultdict[int, list[Arrival]] = defaultdict(list)
    descriptors: dict[int, bytes] = {}
    bare, *described = SIGN.split(descriptor_text)
    blocks = described + SIGN.split(text)[1:]
    for interface, kind, t, digits in zip(*(blocks[start::4] for start in range(4)), strict=True):
        if kind == "STREAM":
            streams[int(interface)].append(Arrival(float(t), [from_hex(digits)]))
        else:
            descriptors[int(interface)] = from_hex(digits)
    if not streams:
        raise PadError("it holds descriptors for the hid driver, and no input", "give the dump of the stream")
    recordings = [
        Recording(Identity("hid", "the device", description=descriptor), arrivals)
        for interface, arrivals in streams.items()
        if (descriptor := descriptors.get(interface) or from_hex(bare))
    ]
    if not recordings:
        raise PadError("its report descriptor is missing", f"put that beside it as {DESCRIPTOR_FILE}")
    return recordings


def from_hex(digits: str) -> bytes:
    try:
        return bytes.fromhex(digits)
    except ValueError:
        raise PadError("a block of it is not hexadecimal", "delete that block, or record again") from None
