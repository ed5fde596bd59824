"""The simulator of each driver."""

from collections.abc import Callable, Sequence

from penward.drivers.decoding import CleanDecoder
from penward.drivers.events import PenSample
from penward.drivers.settings import DriverName, PadSettings
from penward.drivers.simulators.serial_pads import SummagraphicsSimulator, TopazSimulator
from penward.drivers.simulators.simulator import Simulator
from penward.drivers.simulators.stu import StuSimulator
from penward.drivers.simulators.usb_pads import EvdevSimulator, HidPenSimulator

SIMULATORS: dict[DriverName, Callable[[], Simulator]] = {
    "summagraphics": SummagraphicsSimulator,
    "topaz": TopazSimulator,
    "wacom-stu": StuSimulator,
    "hid": HidPenSimulator,
    "evdev": EvdevSimulator,
}


def simulator_for(pad: DriverName | Simulator) -> Simulator:
    return SIMULATORS[pad]() if isinstance(pad, str) else pad


def through_pad(pad: DriverName | Simulator, samples: Sequence[PenSample]) -> list[PenSample]:
    """The samples as the driver would give them, had they been written on its pad from time 0."""
    simulator = simulator_for(pad)
    readings = CleanDecoder(simulator.identity, PadSettings()).replay(simulator.reports(samples))
    return [reading for reading in readings if isinstance(reading, PenSample)]
