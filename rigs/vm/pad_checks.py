"""Tests that need the guest: they make devices, and read them as the daemon does."""

import errno
import fcntl
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pytest

from penward.drivers import input_events as ev
from penward.drivers.decoding import Arrival
from penward.drivers.diagnosis import diagnose
from penward.drivers.discovery import list_pads
from penward.drivers.events import PadAbsent, PadListening, PadReady, SamplesLost
from penward.drivers.interfaces import Identity
from penward.drivers.recordings import read_recording, record
from penward.drivers.recordings.reading import load
from penward.drivers.screen.views import Prompt
from penward.drivers.settings import PadSettings
from penward.drivers.simulators import simulator_for, through_pad
from penward.drivers.simulators.stu import StuSimulator
from penward.drivers.simulators.usb_pads import EvdevSimulator
from penward.drivers.surface import Axis
from penward.drivers.transports.event_node import GRAB
from rigs.vm.machine import CHECKOUT
from rigs.vm.virtual_pads import UhidPad, UinputPad
from tests.drivers.support import Listener, extent, ink, of_kind, scribble, strokes
from tests.system.rig import PENWARD

DRIVERS = ("hid", "evdev", "wacom-stu")
RECORDINGS = CHECKOUT.parent / "shared/data/recordings"


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def plug():
    """Plugs a simulator or an identity in, and waits for udev."""
    with ExitStack() as plugged:

        def plug_in(source):
            identity = getattr(source, "identity", source)
            if identity.driver == "evdev":
                pad = UinputPad(identity)
            else:
                pad = UhidPad(identity, source if isinstance(source, StuSimulator) else None)
            plugged.callback(pad.unplug)
            eventually(lambda: any(pad.path and not pad.fault for pad in list_pads()))
            subprocess.run(["udevadm", "settle"], check=True)
            return pad

        yield plug_in


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_signature_survives_the_kernel_and_an_unplug_in_the_middle_of_the_one_before(plug, driver):
    simulator = simulator_for(driver)
    pad = plug(simulator)
    with Listener(PadSettings(driver)) as heard:
        assert heard.next(PadReady).name == simulator.identity.name
        pad.play(list(simulator.reports(scribble()))[:40])
        heard.until(ink)
        pad.unplug()
        heard.next(PadAbsent)
        before = time.process_time()
        time.sleep(2)
        assert time.process_time() - before < 1, "a busy loop"

        simulator = simulator_for(driver)
        pad = plug(simulator)
        heard.next(PadReady)
        start = time.monotonic()
        pad.play(simulator.reports(scribble()))
        found = heard.strokes(2)
    expected = strokes(through_pad(driver, scribble()))
    for got, wanted in zip(found, expected, strict=True):
        assert {sample[1:] for sample in got} == {sample[1:] for sample in wanted}
    assert found[0][0].t == pytest.approx(start, abs=0.5)
    assert found[1][-1].t - found[0][0].t == pytest.approx(1.45, abs=0.25)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_stalled_reader_is_told_of_the_hole_and_the_pen_does_not_stay_down(plug, driver):
    simulator = simulator_for(driver)
    pad = plug(simulator)
    first, *rest = simulator.reports(scribble(stroke_s=8, count=1))
    with Listener(PadSettings(driver)) as heard:
        heard.next(PadReady)
        heard.flowing.clear()
        pad.play([first])
        heard.until(ink)
        pad.play(Arrival(0, chunks) for _, chunks in rest)
        heard.flowing.set()
        heard.until(lambda events: of_kind(events, SamplesLost))
        if driver != "evdev":  # which learns of the lift from the kernel's state
            pad.play([Arrival(0, rest[-1].chunks)])
        heard.strokes(1)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_second_reader_is_refused(plug, driver):
    plug(simulator_for(driver))
    with Listener(PadSettings(driver)) as first:
        first.next(PadReady)
        with Listener(PadSettings(driver)) as second:
            assert "in use" in second.next(PadAbsent).reason


def test_evdev_keeps_the_pen_from_the_desktop(plug):
    plug(simulator_for("evdev"))
    with Listener(PadSettings()) as heard, Path(list_pads()[0].path).open("rb") as desktop:
        heard.next(PadReady)
        with pytest.raises(OSError, match=os.strerror(errno.EBUSY)):
            fcntl.ioctl(desktop, GRAB, 1)


def test_the_stu_leaves_encryption_and_shows_ink_only_during_a_capture(plug):
    stu = StuSimulator()
    stu.encrypting, stu.option, stu.shows_ink = True, 0, True
    pad = plug(stu)
    with Listener(PadSettings()) as heard:
        heard.next(PadReady)
        assert (stu.state, stu.option, stu.inking, stu.shows_ink) == (0, 3, False, False)
        for finish in (lambda: heard.reader.show("accept"), heard.reader.stop):
            heard.reader.show(Prompt("12.50"))
            heard.next(PadListening)
            assert stu.picture
            pad.play(stu.reports(scribble(count=1)))
            assert stu.shows_ink
            finish()
            eventually(lambda: not stu.inking and not stu.shows_ink)
    assert (stu.picture, stu.refused) == (None, [])


def test_the_stu_is_refused_while_it_sends_encrypted_reports(plug):
    pad = plug(StuSimulator())
    with Listener(PadSettings()) as heard:
        heard.next(PadReady)
        pad.send(b"\x33" + bytes(16))
        assert "encrypted" in heard.next(PadAbsent).reason


def test_a_touch_screen_needs_its_size_and_then_follows_one_finger(plug):
    axes = dict.fromkeys((ev.ABS_X, ev.MT_X), Axis(0, 800)) | dict.fromkeys((ev.ABS_Y, ev.MT_Y), Axis(0, 480))
    axes |= {ev.MT_SLOT: Axis(0, 9), ev.MT_TRACKING_ID: Axis(0, 65_535)}
    pad = plug(Identity("evdev", "Panel", 0x1209, 3, axes=axes, keys=(ev.BTN_TOUCH,)))

    def touch(slot, **values):
        codes = {"contact": ev.MT_TRACKING_ID, "x": ev.MT_X, "y": ev.MT_Y}
        events = [(ev.ABS, codes[name], value) for name, value in values.items()]
        pad.send(ev.pack_events(0, [(ev.ABS, ev.MT_SLOT, slot), *events, ev.END_OF_FRAME]))

    touch(2, contact=1, x=100, y=80)  # before the reader starts, so that the kernel will not repeat these
    touch(2, contact=-1)
    with Listener(PadSettings()) as automatic, Listener(PadSettings("evdev")) as sizeless:
        assert "touch screen" in automatic.next(PadAbsent).reason
        assert "width_mm" in sizeless.next(PadAbsent).reason
    with Listener(PadSettings("evdev", width_mm=160, height_mm=96)) as heard:
        heard.next(PadReady)
        touch(2, contact=2, x=100, y=80)
        touch(0, contact=3, x=700, y=400)
        touch(2, x=105)
        touch(2, contact=-1)
        (stroke,) = heard.strokes(1)
    assert {(round(sample.x), round(sample.y)) for sample in stroke} == {(20, 80), (21, 80)}
    assert "draw a large L" in diagnose(PadSettings("evdev", width_mm=160, height_mm=96), 0.1)[-1].detail


@pytest.mark.skipif(not RECORDINGS.is_dir(), reason="the real recordings in ../shared/data are absent")
def test_our_reading_of_a_real_tablet_agrees_with_the_kernels(plug):
    recording = load(RECORDINGS / "digimend/XP-Pen_G640S/pen_coords.txt")
    pad = plug(msgspec.structs.replace(recording.identity, vendor=0x1209, product=4))
    start = recording.arrivals[0].t
    with Listener(PadSettings("hid")) as ours, Listener(PadSettings("evdev")) as kernels:
        ours.next(PadReady)
        kernels.next(PadReady)
        pad.play(Arrival(t - start, chunks) for t, chunks in recording.arrivals)
        for heard in (ours, kernels):
            heard.until(lambda events: len(strokes(events)) == 4)
            assert extent(heard.events, "x") == pytest.approx(164.9, abs=0.5)
            assert extent(heard.events, "y") == pytest.approx(102.9, abs=0.5)


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_recording_reads_back(plug, driver, tmp_path):
    simulator = simulator_for(driver)
    pad = plug(simulator)
    dash = list(simulator.reports(scribble(stroke_s=0.05, count=1)))
    record(PadSettings(driver), tmp_path / "dash", 0.5, lambda _name: pad.play(dash))
    expected = through_pad(driver, scribble(stroke_s=0.05, count=1))
    assert extent(read_recording(tmp_path / "dash"), "y") == pytest.approx(extent(expected, "y"))


@pytest.mark.parametrize("driver", ["wacom-stu", "evdev"])
def test_the_udev_rules_admit_the_group_and_nobody_else(plug, driver):
    plug(simulator_for(driver))
    assert all(finding.ok for finding in diagnose(PadSettings(), 0.3))
    # Imports come before the change of user, who may not be able to read the checkout.
    program = (
        "import grp, os, sys; from penward.drivers.discovery import list_pads;"
        "os.setgroups([grp.getgrnam(name).gr_gid for name in sys.argv[1:]]);"
        "os.setgid(65534); os.setuid(65534); print(list_pads()[0].fault)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, "penward"], text=True) == "None\n"
    assert "no permission to open /dev/" in subprocess.check_output(
        [sys.executable, "-c", program], text=True
    )


@pytest.mark.parametrize("loaded", [[], ["wacom"], ["hid-generic", "wacom"]], ids=str)
def test_the_udev_rules_take_an_stu_from_the_wacom_module_and_keep_it(plug, loaded):
    """Field failure 1. A module that is loaded beforehand stands for one in the initramfs."""
    subprocess.run(["modprobe", "-r", "wacom", "hid-generic", "hid-multitouch"], check=True)
    for module in loaded:
        subprocess.run(["modprobe", module], check=True)
    plug(StuSimulator())
    subprocess.run(["modprobe", "hid-multitouch"], check=True)  # makes the kernel choose drivers anew
    subprocess.run(["udevadm", "settle"], check=True)
    with Listener(PadSettings()) as heard:
        assert "STU" in heard.next(PadReady).name
    assert Path("/sys/module/wacom").exists()
    assert Path("/sys/module/hid/parameters/ignore_special_drivers").read_text() == "0\n"


def test_an_stu_that_was_plugged_in_before_the_rules_is_named_and_the_installer_frees_it():
    rules, stu = Path("/etc/udev/rules.d/70-penward.rules"), StuSimulator()
    aside = rules.rename(rules.with_suffix(".aside"))
    subprocess.run("udevadm control --reload && modprobe wacom", shell=True, check=True)
    claimed = UhidPad(stu.identity, stu)
    try:
        eventually(list_pads)
        subprocess.run(["udevadm", "settle"], check=True)
        (pad,) = list_pads()
        aside.rename(rules)
        subprocess.run(["bash", "-c", "source systemd/install.sh; apply_udev_rules"], check=True)
        eventually(lambda: [pad.driver for pad in list_pads()] == ["wacom-stu"])
    finally:
        claimed.unplug()
    assert "no device node" in pad.fault
    assert "70-penward.rules" in pad.fix


def test_a_pen_with_pressure_and_no_touch_key_is_found_and_gives_ink(plug):
    simulator = EvdevSimulator(has_touch_key=False)
    pad = plug(simulator)
    with Listener(PadSettings()) as heard:
        heard.next(PadReady)
        pad.play(simulator.reports(scribble()))
        assert len(heard.strokes(2)) == 2


def test_a_pad_with_no_driver_is_recorded(tmp_path):
    pad = UhidPad(Identity("hid", "SigLite", 0x06A8, 0x0043, StuSimulator().descriptor))
    try:
        eventually(lambda: any(found.path for found in list_pads()))
        subprocess.run(["udevadm", "settle"], check=True)
        record(PadSettings(), tmp_path / "hsb", 0.5, lambda _name: pad.send(b"\1abcdef"))
    finally:
        pad.unplug()
    assert [arrival.chunks for arrival in load(tmp_path / "hsb").arrivals] == [[b"\1abcdef"]]


def test_the_commands_find_check_and_record_a_pad_with_an_empty_pad_table(plug, tmp_path):
    simulator = simulator_for("wacom-stu")
    pad = plug(simulator)
    (tmp_path / "penward.toml").write_text('state_dir = "state"\n[pad]\n')

    def start(*words):
        command = [*PENWARD, "--config", tmp_path / "penward.toml", *words, "--json"]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=tmp_path)

    def result(command):
        output, errors = command.communicate()
        assert command.returncode == 0, output + errors
        return json.loads(output)

    assert [found["driver"] for found in result(start("devices"))] == ["wacom-stu"]
    assert "300 × 200 mm" in [finding["detail"] for finding in result(start("doctor", "--listen", "0.2"))]
    recorder = start("record", "loops", "--seconds", "4")
    eventually(lambda: simulator.inking)
    pad.play(simulator.reports(scribble()))
    result(recorder)
    assert not simulator.shows_ink
    assert result(start("inspect", "loops"))["strokes"] == 2
