"""From settings to an open pad."""

import select
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from penward.drivers.decoding import Arrival
from penward.drivers.discovery import ROOT, choose_pad
from penward.drivers.interfaces import Identity, load_driver
from penward.drivers.settings import PadSettings
from penward.drivers.transports.link import Link, explained


@contextmanager
def connected(settings: PadSettings, root: Path = ROOT) -> Iterator[tuple[Link, Identity]]:
    """Find the pad afresh, open it and set it up. Any failure of it, then or later, is a `PadError`."""
    driver, path = choose_pad(settings, root)
    with explained(path):
        link, identity = load_driver(driver).connect(path, settings)
        with closing(link):
            yield link, identity


def listen(link: Link, seconds: float) -> Iterator[Arrival]:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0 and select.select([link], [], [], left)[0]:
        chunks = link.read()
        yield Arrival(time.monotonic(), chunks)
