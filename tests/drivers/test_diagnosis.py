import math
import os
import re
from itertools import product
from pathlib import Path

import pytest

from penward.drivers.decoding import Arrival, CleanDecoder
from penward.drivers.diagnosis import check_axes, check_report_rate, check_size, diagnose
from penward.drivers.events import PenSample
from penward.drivers.interfaces import Identity
from penward.drivers.settings import PadSettings
from penward.drivers.simulators import SimulatedPad, simulator_for
from penward.drivers.simulators.serial_pads import SummagraphicsSimulator
from penward.drivers.simulators.usb_pads import HEIGHT, WIDTH, EvdevSimulator
from penward.drivers.surface import Axis, Surface
from tests.drivers.support import scribble


def faults(findings):
    assert all(finding.fix for finding in findings if not finding.ok)
    return {finding.check: f"{finding.detail}: {finding.fix}" for finding in findings if not finding.ok}


def test_a_tablet_that_answers_passes(system):
    with SimulatedPad() as pad:
        findings = diagnose(PadSettings("summagraphics", pad.path), 0.05, system.root)
    assert not faults(findings)
    assert {finding.check for finding in findings} >= {"pad", "permissions", "brltty", "size", "report rate"}


def test_a_terminal_with_no_pad_passes_and_hears_of_one_that_is_plugged_in(system):
    system.serial(0, "TOPAZBSB")
    (finding,) = diagnose(None, 1, system.root)
    assert finding.ok
    assert "add [pad]" in finding.detail


def test_a_port_with_nothing_on_it_fails(system):
    with SimulatedPad("topaz") as pad:
        assert (
            "nothing answers"
            in faults(diagnose(PadSettings("topaz", pad.path), 0.05, system.root))["report rate"]
        )


def test_programs_that_seize_serial_ports_are_named(system):
    """Field failure 7: ModemManager and brltty."""
    system.write("proc/31", comm="ModemManager")
    system.write("proc/32", comm="brltty")
    with SimulatedPad() as pad:
        settings, port = PadSettings("summagraphics", pad.path), Path(pad.path).resolve()
        assert faults(diagnose(settings, 0, system.root)).keys() == {"ModemManager", "brltty"}
        number = port.stat().st_rdev
        system.write(
            "run/udev/data", **{f"c{os.major(number)}:{os.minor(number)}": "E:ID_MM_DEVICE_IGNORE=1"}
        )
        system.write("sys/class/tty/console", active=f"tty1 {port.name}")
        assert faults(diagnose(settings, 0, system.root)).keys() == {"brltty", "serial console"}
    assert faults(diagnose(settings, 0, system.root)).keys() == {"pad", "ModemManager", "brltty"}


@pytest.mark.parametrize(("x", "y", "fault"), [(0, 0, "does not state its size"), (37, 50, "unequal scales")])
def test_a_doubtful_size_is_asked_for_until_the_settings_give_it(x, y, fault):
    identity, axes = Identity("evdev", "Panel"), (Axis(0, 4095, x), Axis(0, 4095, y))
    finding = check_size(Surface(*axes, PadSettings()), identity)
    assert not finding.ok
    assert fault in finding.detail
    assert "width_mm and height_mm" in finding.fix
    assert check_size(Surface(*axes, PadSettings(width_mm=150, height_mm=90)), identity).ok


@pytest.mark.parametrize(
    ("pad", "ok", "rate"),
    [
        ("wacom-stu", True, 200),
        (SummagraphicsSimulator(110), True, 110),
        (SummagraphicsSimulator(20), False, 20),
    ],
)
def test_the_report_rate_is_measured(pad, ok, rate):
    pad = simulator_for(pad)
    finding = check_report_rate(
        pad.reports(scribble()), CleanDecoder(pad.identity, PadSettings()), pad.identity
    )
    assert (finding.ok, finding.detail) == (ok, f"{rate} reports a second")


def test_bytes_that_are_not_reports_point_to_the_baud_rate():
    identity = Identity("topaz", "pad")
    finding = check_report_rate(
        [Arrival(0, [b"\xf8" * 500])], CleanDecoder(identity, PadSettings()), identity
    )
    assert not finding.ok
    assert "baud" in finding.fix


def drawn(points, **mounting):
    """On a panel that is mounted so, with a finger's wobble."""
    panel = EvdevSimulator()
    panel.surface = Surface(WIDTH, HEIGHT, PadSettings(**mounting))
    samples = [PenSample(i / 50, x + 0.3 * math.sin(i), y, True) for i, (x, y) in enumerate(points)]
    return list(panel.reports(samples)), panel.identity


L = [(4 - step / 10, 40 - step) for step in range(40)] + [(step, step / 10) for step in range(25)]


@pytest.mark.parametrize("values", list(product((False, True), repeat=3)))
def test_an_l_gives_the_settings_that_turn_a_touch_screen_upright(values):
    mounting = dict(zip(("swap_axes", "flip_x", "flip_y"), values, strict=True))
    settings = {"swap_axes": False, "flip_x": True, "flip_y": False}
    finding = check_axes(*drawn(L, **mounting), PadSettings(**settings))
    assert finding.ok == (mounting == settings)
    advised = {key: value == "true" for key, value in re.findall(r"(\w+) = (\w+)", finding.fix or "")}
    assert settings | advised == mounting


@pytest.mark.parametrize(
    "points", [[], L[:40], [sample[1:3] for sample in scribble()]], ids=["nothing", "a line", "loops"]
)
def test_other_drawings_say_nothing_of_the_axes(points):
    finding = check_axes(*drawn(points, flip_y=True), PadSettings())
    assert finding.ok
    assert "draw a large L" in finding.detail
