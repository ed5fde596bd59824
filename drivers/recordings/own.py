"""Penward's own recordings: a line of JSON for the pad, then one for each arrival of raw input."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import msgspec

from penward.drivers.connection import connected, listen
from penward.drivers.decoding import Arrival
from penward.drivers.discovery import choose_to_record
from penward.drivers.errors import PadError
from penward.drivers.interfaces import Identity
from penward.drivers.recordings.recording import MOST_BYTES, Recording, damaged
from penward.drivers.settings import PadSettings

SIGN = re.compile(r'\A\s*\{.*"penward_recording"')
_ARRIVAL = msgspec.json.Decoder(tuple[Annotated[float, msgspec.Meta(ge=0, le=1e11)], list[bytes]])


class _Header(msgspec.Struct):
    penward_recording: Literal[1]
    pad: Identity
    settings: PadSettings


def record(
    settings: PadSettings, path: Path, seconds: float, on_ready: Callable[[str], object] = lambda name: None
) -> int:
    """Save raw input to a new file until `seconds` have passed, or Ctrl-C. Gives the number of arrivals."""
    driver, node = choose_to_record(settings)
    settings = msgspec.structs.replace(settings, driver=driver, path=node)
    with connected(settings) as (link, identity):
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except OSError as error:
            raise PadError(f"cannot create {path} ({error.strerror})", "give another name") from error
        with os.fdopen(descriptor, "wb") as file:
            link.show_capture(True)
            on_ready(identity.name)
            return write(file, identity, settings, listen(link, seconds))


def write(file: BinaryIO, identity: Identity, settings: PadSettings, arrivals: Iterable[Arrival]) -> int:
    # The path may hold the pad's serial number, and decoding does not need it.
    header = _Header(1, identity, msgspec.structs.replace(settings, path=None))
    size = file.write(msgspec.json.encode(header) + b"\n")
    count = 0
    with suppress(KeyboardInterrupt):
        for t, chunks in arrivals:
            line = msgspec.json.encode((round(t, 6), chunks)) + b"\n"
            if size + len(line) > MOST_BYTES:
                break
            size += file.write(line)
            count += 1
    return count


def parse(text: str) -> Recording:
    first, *lines = text.strip().split("\n")
    try:
        header = msgspec.json.decode(first, type=_Header)
    except (msgspec.DecodeError, RecursionError) as error:
        raise PadError(
            f"its first line cannot be read ({error})", "upgrade Penward, or record again"
        ) from None
    arrivals = []
    for number, line in enumerate(lines, 2):
        try:
            if line.strip():
                arrivals.append(Arrival(*_ARRIVAL.decode(line)))
        except msgspec.DecodeError:
            raise damaged(number) from None
    return Recording(header.pad, arrivals, header.settings)
