import errno
import os

import pytest

from penward.drivers import input_events as ev
from penward.drivers.discovery import choose_pad, choose_to_record, list_other_hid_devices, list_pads
from penward.drivers.errors import PadError
from penward.drivers.settings import PadSettings
from penward.drivers.simulators.stu import StuSimulator
from penward.drivers.simulators.usb_pads import PEN_DESCRIPTOR
from penward.drivers.transports.link import explained

PEN_KEYS = (ev.BTN_TOOL_PEN, ev.BTN_TOUCH)
POSITION = (ev.ABS_X, ev.ABS_Y)


def choose(system, **settings):
    driver, path = choose_pad(PadSettings(**settings), system.root)
    return driver, path.removeprefix(str(system.root))


def test_a_tablet_with_two_nodes_is_one_pad_and_the_kernels_reading_is_preferred(system):
    system.usb("1-1", "256c", "006e", "Tablet")
    system.hidraw(0, "256C", "006E", PEN_DESCRIPTOR)
    system.event(4, "256c", "006e", PEN_KEYS)
    assert [(pad.usb_id, pad.fault) for pad in list_pads(system.root)] == [("256c:006e", None)]
    assert choose(system) == ("evdev", "/dev/input/event4")
    assert choose(system, driver="hid") == ("hid", "/dev/hidraw0")
    assert choose(system, path=str(system.root / "dev/hidraw0")) == ("hid", "/dev/hidraw0")


@pytest.mark.parametrize(("ids", "driver"), [(("056A", "00A8"), "wacom-stu"), (("2133", "0018"), "hid")])
def test_signature_pads_are_known_by_their_ids(system, ids, driver):
    system.hidraw(2, *ids, StuSimulator().descriptor)
    assert choose(system) == (driver, "/dev/hidraw2")
    assert list_pads(system.root)[0].name == "Pad 2"  # without its escape character


def test_two_pads_of_one_model_are_not_guessed_between(system):
    system.event(1, "056a", "0357", PEN_KEYS, port="1-1")
    system.event(2, "056a", "0357", PEN_KEYS, port="1-2")
    with pytest.raises(PadError, match=r"2 pads.*event1.*event2.*set path"):
        choose(system)


def test_auto_leaves_the_tills_own_touch_screen_and_touchpad_alone(system):
    system.event(1, "0eef", "0001", [ev.BTN_TOUCH], POSITION)
    system.event(2, "06cb", "0001", [ev.BTN_TOUCH, ev.BTN_TOOL_FINGER], POSITION)
    with pytest.raises(PadError, match=r"set driver and path.*touch screen.*event1$"):
        choose(system)
    assert choose(system, driver="evdev") == ("evdev", "/dev/input/event1")


@pytest.mark.parametrize("driver", ["auto", "summagraphics", "topaz"])
def test_a_serial_port_is_never_chosen_on_a_guess(system, driver):
    link = system.serial(0, "A50285BI")
    assert [(pad.kind, pad.driver, pad.path) for pad in list_pads(system.root)] == [
        ("serial port", None, link)
    ]
    with pytest.raises(PadError, match="path under"):
        choose(system, driver=driver)


def test_a_topaz_that_names_itself_is_chosen_by_its_stable_link(system):
    system.serial(0, "A50285BI")
    system.serial(1, "TOPAZBSB")
    assert choose(system) == ("topaz", "/dev/serial/by-id/usb-TOPAZBSB")


def test_an_stu_on_the_bus_with_no_node_is_not_called_unplugged(system):
    """Field failure 1: the kernel's wacom driver claims an STU and fails to probe it."""
    with pytest.raises(PadError, match="no pad is plugged in"):
        choose(system)
    system.usb("1-1", "056a", "00a5", "STU-530")
    with pytest.raises(PadError, match=r"STU-530 is on USB but has no device node.*wacom driver"):
        choose(system)


def test_a_pad_with_an_unpublished_protocol_is_listed_as_such(system):
    system.usb("1-1", "06a8", "0043", "SigLite")
    assert "not published" in list_pads(system.root)[0].fault


def test_a_pad_that_may_not_be_opened_is_listed_with_the_fix(system, monkeypatch):
    """Field failure 2: a pad stays invisible until its permissions are changed."""
    system.hidraw(3, "056A", "00A8", StuSimulator().descriptor)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root, who may run this, is refused nothing
    (pad,) = list_pads(system.root)
    assert pad.fault == f"no permission to open {pad.path}"
    assert "70-penward.rules" in pad.fix
    with pytest.raises(PadError) as refused, explained(pad.path):
        raise OSError(errno.EACCES, "Permission denied")
    assert (refused.value.fault, refused.value.fix) == (pad.fault, pad.fix)


def test_a_pen_with_pressure_and_no_touch_key_is_a_pad(system):
    system.event(4, "1234", "0001", [ev.BTN_TOOL_PEN])
    assert choose(system) == ("evdev", "/dev/input/event4")


def test_a_card_printer_is_not_a_pad(system):
    system.usb("1-1", "0f49", "0a00", "Zenius")
    assert list_pads(system.root) == []


def test_any_hid_device_can_be_recorded_but_only_a_signature_pad_without_its_path(system):
    opaque, nodes = StuSimulator().descriptor, [str(system.root / f"dev/hidraw{number}") for number in (0, 1)]
    system.hidraw(0, "1234", "0001", opaque)
    assert list_pads(system.root) == []
    assert [pad.path for pad in list_other_hid_devices(system.root)] == nodes[:1]
    assert choose_to_record(PadSettings(path=nodes[0]), system.root) == ("hid", nodes[0])
    with pytest.raises(PadError, match="no pad is plugged in"):
        choose_to_record(PadSettings(), system.root)

    system.usb("1-2", "06a8", "0043", "SigLite")
    system.hidraw(1, "06A8", "0043", opaque, port="1-2")
    assert choose_to_record(PadSettings(), system.root) == ("hid", nodes[1])
    with pytest.raises(PadError, match=f"not published.*record --path {nodes[1]}"):
        choose(system)
