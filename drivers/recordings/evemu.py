"""evemu's recordings of input events."""

import re

from penward.drivers.decoding import Arrival
from penward.drivers.errors import PadError
from penward.drivers.input_events import KEY, SYN, keys_in, pack_events
from penward.drivers.interfaces import Identity
from penward.drivers.recordings.recording import HEX_BYTES, SECONDS, Recording, tagged_lines
from penward.drivers.surface import Axis
from penward.drivers.transports.link import printable

_CODE, _VALUE = r"([0-9A-Fa-f]{1,4})", r"(-?\d{1,10})"
DESCRIPTION = re.compile(r"^(?:A: [0-9A-Fa-f]{2} -?\d+ |B: 00 [0-9A-Fa-f]{2} )", re.MULTILINE)
SIGN = re.compile(rf"{DESCRIPTION.pattern}|^E: {SECONDS} [0-9A-Fa-f]{{4}} [0-9A-Fa-f]{{4}} ", re.MULTILINE)
LINES = {
    "N": re.compile(r".*"),
    "I": re.compile(rf"\w+ +{_CODE} +{_CODE} +\w+"),
    "B": re.compile(rf"([0-9A-Fa-f]{{2}})({HEX_BYTES})"),
    "A": re.compile(rf"{_CODE} +{_VALUE} +{_VALUE} +\S+ +\S+(?: +{_VALUE})?"),
    "E": re.compile(rf"({SECONDS}) +{_CODE} +{_CODE} +{_VALUE}"),
}


def parse(text: str) -> Recording:
    name, vendor, product = "the device", 0, 0
    axes = {}
    key_bits = bytearray()
    arrivals = []
    frame: list[tuple[int, int, int]] = []
    for tag, line in tagged_lines(text, LINES):
        match tag:
            case "N":
                name = printable(line[0][:128])
            case "I":
                vendor, product = int(line[1], 16), int(line[2], 16)
            case "B" if int(line[1], 16) == KEY:
                key_bits += bytes.fromhex(line[2])
            case "A":
                axes[int(line[1], 16)] = Axis(int(line[2]), int(line[3]), int(line[4] or 0))
            case "E":
                t, kind, code, value = float(line[1]), int(line[2], 16), int(line[3], 16), int(line[4])
                if not -(2**31) <= value < 2**31:
                    raise PadError(
                        "an event's value does not fit 32 bits", "delete its line, or record again"
                    )
                frame.append((kind, code, value))
                if kind == SYN:
                    arrivals.append(Arrival(t, [pack_events(t, frame)]))
                    frame.clear()
    if not arrivals:
        raise PadError(f"it describes {name} for the evdev driver, and holds no events", "give the recording")
    return Recording(
        Identity("evdev", name, vendor, product, axes=axes, keys=keys_in(bytes(key_bits))), arrivals
    )
