"""What every recording holds, and what its text formats share."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from penward.drivers.decoding import Arrival
from penward.drivers.errors import PadError
from penward.drivers.interfaces import Identity
from penward.drivers.settings import PadSettings

MOST_BYTES = 32 * 2**20  # about ten minutes of hid-recorder's commented output
SECONDS = r"\d{1,11}\.\d{1,9}"
HEX_BYTES = r"(?: +[0-9A-Fa-f]{2})*+"


class Recording(NamedTuple):
    identity: Identity
    arrivals: list[Arrival]
    settings: PadSettings = PadSettings()


def read_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise PadError(f"it is larger than {MOST_BYTES >> 20} MiB", "make a shorter recording")
    return data


def as_text(data: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace").read()  # any line ending becomes \n


def tagged_lines(text: str, patterns: dict[str, re.Pattern[str]]) -> Iterator[tuple[str, re.Match[str]]]:
    """Lines such as `E: ...`. Other tags are skipped, and so are the prompts that recorders print."""
    for number, line in enumerate(text.splitlines(), 1):
        if line[1:2] == ":" and (pattern := patterns.get(line[0])):
            match = pattern.fullmatch(line[2:].partition("#")[0].strip())
            if not match:
                raise damaged(number)
            yield line[0], match


def damaged(line: int) -> PadError:
    return PadError(f"line {line} is damaged or cut off", "delete that line, or record again")
