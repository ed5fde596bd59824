"""From settings to an open pad."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from penward.drivers.discovery import choose_pad
from penward.drivers.interfaces import Identity, load_driver
from penward.drivers.settings import PadSettings
from penward.drivers.transports.link import Link, explained


@contextmanager
def connected(settings: PadSettings) -> Iterator[tuple[Link, Identity]]:
    """Find the pad afresh, open it and set it up. Any failure of it, then or later, is a `PadError`."""
    driver, path = choose_pad(settings)
    with explained(path):
        link, identity = load_driver(driver).connect(path, settings)
        with closing(link):
            yield link, identity
