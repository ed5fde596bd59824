"""The examples in docs/adding-a-pad.md, run as they stand."""

import re
import struct
import sys
from pathlib import Path
from types import ModuleType

import pytest

from penward.drivers.decoding import Arrival, CleanDecoder
from penward.drivers.events import PadReady
from penward.drivers.hid import quirks
from penward.drivers.interfaces import Identity
from penward.drivers.settings import PadSettings
from penward.drivers.simulators import SimulatedPad
from tests.drivers.support import Listener

PAGE = Path(__file__).parents[2] / "docs/adding-a-pad.md"
QUIRK, DRIVER, _ = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)


def test_the_example_quirk_makes_a_pen_of_an_opaque_pad(monkeypatch):
    monkeypatch.setattr(quirks, "QUIRKS", [eval(QUIRK, vars(quirks))])
    decoder = CleanDecoder(Identity("hid", "pad", 0x1209, 5), PadSettings())
    (sample,) = decoder.replay([Arrival(0, [struct.pack("<BHHB", 2, 3000, 1000, 1)])])
    assert sample[1:4] == (30, 50, True)


def test_the_example_driver_reads_a_serial_port(monkeypatch):
    module = ModuleType("penward.drivers.pads.isdv4")
    exec(DRIVER, vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    with SimulatedPad("topaz") as line, Listener(PadSettings("isdv4", line.path)) as heard:
        assert "ISDv4" in heard.next(PadReady).name
        line.send(bytes.fromhex("a1 33 32 20 22 48 01 00 00  80 00 00 00 00 00 00 00 00"))
        ((sample,),) = heard.strokes(1)
    assert (sample.x, sample.y) == pytest.approx((263.12, 0))
