"""Which pad the settings mean."""

from penward.drivers.errors import PadError
from penward.drivers.settings import DriverName, PadSettings


def choose_pad(settings: PadSettings) -> tuple[DriverName, str]:
    if settings.driver == "auto" or settings.path is None:
        raise PadError("no pad is named", "set driver and path under [pad]")
    return settings.driver, settings.path
