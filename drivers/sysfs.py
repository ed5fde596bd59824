"""The device nodes that could be a pad, read from sysfs so that those we may not open are seen too."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from penward.drivers import input_events as ev
from penward.drivers.errors import PadError
from penward.drivers.hid.quirks import find_quirk
from penward.drivers.pads.hid import layouts_of
from penward.drivers.pads.wacom_stu import is_stu
from penward.drivers.settings import DriverName
from penward.drivers.transports.link import printable

Kind = Literal["pen", "touch screen", "serial port", "other"]
BUS_USB = 3
PROPERTY_DIRECT = 1


class Node(NamedTuple):
    name: str
    kind: Kind
    driver: DriverName | None  # None if no driver is known to read it
    path: Path
    ids: tuple[int, int]
    plug: str  # the same for every node of one device
    rank: int = 0  # of a device's nodes, the lowest is the best to read


def find_nodes(root: Path) -> Iterator[Node]:
    """Every HID device has one, of the kind "other" if it is not known to be a pad."""
    for folder, prefix, describe in (
        ("input", "event", _event_node),
        ("hidraw", "hidraw", _hidraw_node),
        ("tty", ("ttyUSB", "ttyACM"), _serial_node),
    ):
        for entry in _entries(root / "sys/class" / folder):
            with suppress(OSError, ValueError, KeyError):  # unplugged while it was being read
                if entry.name.startswith(prefix) and (node := describe(entry, root / "dev")):
                    yield node


def attached_devices(root: Path) -> dict[tuple[int, int], str]:
    """The name of everything on the USB and HID buses, by its ids, whether or not a kernel driver took it."""
    names = {}
    for entry in _entries(root / "sys/bus/hid/devices"):
        with suppress(OSError, ValueError, KeyError):
            ids, name, _ = _hid_facts(entry)
            names[ids] = name
    for entry in _entries(root / "sys/bus/usb/devices"):
        with suppress(OSError, ValueError):
            if ":" not in entry.name:
                names[_usb_ids(entry)] = _text(entry / "product")
    return names


def _event_node(entry: Path, dev: Path) -> Node | None:
    device = entry / "device"
    axes = _bits(device / "capabilities/abs")
    if not ({ev.ABS_X, ev.ABS_Y} <= axes or {ev.MT_X, ev.MT_Y} <= axes):
        return None
    keys = _bits(device / "capabilities/key")
    touchpad = ev.BTN_TOOL_FINGER in keys and PROPERTY_DIRECT not in _bits(device / "properties")
    senses_contact = keys & {ev.BTN_TOUCH, ev.BTN_LEFT} or axes & {ev.MT_X, ev.ABS_PRESSURE}
    if touchpad or not senses_contact:
        return None
    bus, vendor, product = (int(_text(device / "id" / name), 16) for name in ("bustype", "vendor", "product"))
    # Some tablets pose as mice with pressure, and some touch screens claim a pen but have no pressure.
    pen = ev.ABS_PRESSURE in axes and (ev.BTN_TOOL_PEN in keys or (bus == BUS_USB and ev.MT_X not in axes))
    path = _stable(dev / "input" / entry.name, dev / "input/by-id")
    plug = _plug(_text(device / "phys"), entry)
    return Node(_text(device / "name"), _kind(pen), "evdev", path, (vendor, product), plug, 1 if pen else 3)


def _hidraw_node(entry: Path, dev: Path) -> Node:
    ids, name, physical_path = _hid_facts(entry / "device")
    use = _hid_use(*ids, (entry / "device/report_descriptor").read_bytes())
    if use is None:
        return Node(name, "other", None, dev / entry.name, ids, entry.name)
    driver, pen, rank = use
    return Node(name, _kind(pen), driver, dev / entry.name, ids, _plug(physical_path, entry), rank)


def _hid_facts(device: Path) -> tuple[tuple[int, int], str, str]:
    """Its ids, name and physical path."""
    lines = (device / "uevent").read_text(errors="replace").splitlines()
    facts = {key: printable(value) for key, _, value in (line.partition("=") for line in lines)}
    _bus, vendor, product = (int(number, 16) for number in facts["HID_ID"].split(":"))
    return (vendor, product), facts["HID_NAME"], facts.get("HID_PHYS", "")


@lru_cache(maxsize=64)
def _hid_use(vendor: int, product: int, descriptor: bytes) -> tuple[DriverName, bool, int] | None:
    if is_stu(vendor, product):
        return "wacom-stu", True, 0
    with suppress(PadError):
        if layouts := layouts_of(vendor, product, descriptor):
            quirk = find_quirk(vendor, product, descriptor)
            pen = any(layout.is_pen for layout in layouts.values())
            return "hid", pen, 0 if quirk and quirk.needs_hidraw else 2 if pen else 4
    return None


def _serial_node(entry: Path, dev: Path) -> Node | None:
    usb = next(
        (folder for folder in (entry / "device").resolve().parents if (folder / "idVendor").exists()), None
    )
    if usb is None:
        return None
    path = _stable(dev / entry.name, dev / "serial/by-id")
    name = _text(usb / "product") or entry.name
    if "TOPAZ" in (name + _text(usb / "serial")).upper():
        return Node(name, "pen", "topaz", path, _usb_ids(usb), entry.name)
    return Node(name, "serial port", None, path, _usb_ids(usb), entry.name)


def _kind(pen: bool) -> Kind:
    return "pen" if pen else "touch screen"


def _plug(physical_path: str, entry: Path) -> str:
    return physical_path.partition("/")[0] or entry.name


def _stable(node: Path, links: Path) -> Path:
    return next((link for link in _entries(links) if link.resolve() == node.resolve()), node)


def _usb_ids(folder: Path) -> tuple[int, int]:
    return int(_text(folder / "idVendor"), 16), int(_text(folder / "idProduct"), 16)


def _bits(path: Path) -> set[int]:
    """A kernel bitmap: 64-bit words in hex, the highest first."""
    bitmap = int("0" + "".join(word.zfill(16) for word in _text(path).split()), 16)
    return {bit for bit in range(bitmap.bit_length()) if bitmap >> bit & 1}


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() else []


def _text(path: Path) -> str:
    try:
        return printable(path.read_text(errors="replace"))
    except FileNotFoundError:
        return ""
