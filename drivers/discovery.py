"""Which pads are plugged in, and which of them the settings mean. Nothing here opens a device."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from penward.drivers.errors import PadError
from penward.drivers.pads.wacom_stu import STU_541, TLS_ONLY, is_stu
from penward.drivers.settings import SERIAL_DRIVERS, DriverName, PadSettings
from penward.drivers.sysfs import Kind, Node, attached_devices, find_nodes
from penward.drivers.transports.link import no_permission

ROOT = Path("/")
UNPUBLISHED_PROTOCOLS = {
    0x06A8: "Topaz HSB",
    0x2133: "signotec",
    0x18FB: "Scriptel",
    0x22C9: "StepOver",
    0x2689: "StepOver",
}
TABLET_MAKERS = {
    0x056A: "Wacom",
    0x0531: "Wacom",
    0x04DF: "ePadLink",
    0x256C: "Huion",
    0x28BD: "XP-Pen",
    0x5543: "UC-Logic",
}
FREE_THE_STU = (
    "the kernel's wacom driver claims it and cannot drive it, so run the installer, or copy this release's "
    "70-penward.rules to /etc/udev/rules.d and plug the pad in again"
)


class FoundDevice(msgspec.Struct, frozen=True):
    """A device, or a serial port that may have a pad on it. `fault` says why it cannot be read."""

    name: str
    kind: Kind
    usb_id: str
    driver: DriverName | None = None
    path: str | None = None
    fault: str | None = None
    fix: str | None = None


def list_pads(root: Path = ROOT) -> list[FoundDevice]:
    """One entry a device, with the best driver for it."""
    nodes, others = _nodes(root)
    return [*map(_readable_or_not, _best_of_each(nodes)), *_without_drivers(nodes, others, root)]


def list_other_hid_devices(root: Path = ROOT) -> list[FoundDevice]:
    """Those of which no part is read by any driver."""
    nodes, others = _nodes(root)
    readable = {node.ids for node in nodes}
    return [
        FoundDevice(node.name, node.kind, _usb_id(node.ids), path=str(node.path))
        for node in others
        if node.ids not in readable
    ]


def is_touch_screen(path: str, root: Path = ROOT) -> bool:
    return any(node.kind == "touch screen" for node in _at(path, find_nodes(root)))


def choose_pad(settings: PadSettings, root: Path = ROOT) -> tuple[DriverName, str]:
    """A serial port is chosen only by its path, or if it says that it is a Topaz pad, which is only read."""
    driver, path = settings.driver, settings.path
    if driver != "auto" and path is not None:
        return driver, path
    nodes, others = _nodes(root)
    if path is not None:
        return _driver_of(path, nodes), path
    # A till's own touch screen would be grabbed, so `auto` leaves touch screens alone.
    wanted = [node for node in nodes if (node.kind == "pen" if driver == "auto" else node.driver == driver)]
    pads = _best_of_each([node for node in wanted if node.kind == "pen"] or wanted)
    if len(pads) > 1:
        names = ", ".join(f"{pad.name} on {pad.path}" for pad in pads)
        raise PadError(f"there are {len(pads)} pads ({names})", "unplug the others, or set path under [pad]")
    if pads and pads[0].driver:
        return pads[0].driver, str(pads[0].path)
    raise _why_none(settings, nodes, _without_drivers(nodes, others, root))


def choose_to_record(settings: PadSettings, root: Path = ROOT) -> tuple[DriverName, str]:
    """Also a HID device that no driver reads: the one at the path, or else a signature pad's only node."""
    try:
        return choose_pad(settings, root)
    except PadError:
        nodes, others = _nodes(root)
        if settings.path:
            others = _at(settings.path, others)
        elif any(node.kind == "pen" for node in nodes):
            raise
        else:
            others = [node for node in others if node.ids[0] in UNPUBLISHED_PROTOCOLS]
        if settings.driver not in ("auto", "hid") or len(others) != 1:
            raise
        return "hid", str(others[0].path)


def _nodes(root: Path) -> tuple[list[Node], list[Node]]:
    """Those that may be pads, and the other HID devices."""
    found = list(find_nodes(root))
    return [node for node in found if node.kind != "other"], [node for node in found if node.kind == "other"]


def _at(path: str, nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if node.path.resolve() == Path(path).resolve()]


def _driver_of(path: str, nodes: list[Node]) -> DriverName:
    for node in _at(path, nodes):
        if node.driver:
            return node.driver
    fix = 'plug it in; for a serial pad, set driver = "summagraphics" or "topaz" under [pad]'
    raise PadError(f"there is no USB pad at {path}", fix)


def _why_none(settings: PadSettings, nodes: list[Node], unreadable: list[FoundDevice]) -> PadError:
    if settings.driver in SERIAL_DRIVERS:
        return PadError("no serial port is named", "set path under [pad] to one that `penward devices` lists")
    for pad in unreadable:
        if pad.fault and pad.fix:
            return PadError(pad.fault, pad.fix)
    if nodes:
        others = ", ".join(f"the {node.kind} {node.path}" for node in _best_of_each(nodes))
        fix = f"plug one in, or set driver and path under [pad] to use {others}"
        return PadError(f"no pad that the {settings.driver} driver may choose is plugged in", fix)
    return PadError("no pad is plugged in", "plug one in; a serial pad needs driver and path under [pad]")


def _best_of_each(nodes: list[Node]) -> list[Node]:
    best: dict[tuple[tuple[int, int], str], Node] = {}
    for node in sorted(nodes, key=lambda node: node.rank):
        best.setdefault((node.ids, node.plug), node)
    return list(best.values())


def _readable_or_not(node: Node) -> FoundDevice:
    error = None
    if is_stu(*node.ids) and node.ids[1] == STU_541:
        error = PadError(*TLS_ONLY)
    elif not node.path.exists():
        error = PadError(f"the kernel knows {node.name}, but {node.path} is missing", "check that udev runs")
    elif not os.access(node.path, os.R_OK | os.W_OK):
        error = no_permission(str(node.path))
    fault, fix = (error.fault, error.fix) if error else (None, None)
    return FoundDevice(node.name, node.kind, _usb_id(node.ids), node.driver, str(node.path), fault, fix)


def _without_drivers(nodes: list[Node], others: list[Node], root: Path) -> list[FoundDevice]:
    pads = []
    for ids, product in attached_devices(root).items():
        maker = UNPUBLISHED_PROTOCOLS.get(ids[0]) or TABLET_MAKERS.get(ids[0])
        if maker is None or any(node.ids == ids for node in nodes):
            continue
        name = f"{maker} {product.removeprefix(maker).strip()}".strip()
        fault = f"{name} is on USB but has no device node"
        paths = [str(node.path) for node in others if node.ids == ids]
        if is_stu(*ids):
            fix = FREE_THE_STU
        elif ids[0] in UNPUBLISHED_PROTOCOLS:
            fault, fix = f"{name} is on USB, but its protocol is not published", "use a supported pad"
            if paths:
                commands = " and ".join(f"`penward record --path {path} FILE`" for path in paths)
                fix += f", or help to add this one by sending what {commands} saves"
        else:
            fix = "see what `dmesg` says when it is plugged in: it may need a newer kernel"
        pads.append(
            FoundDevice(name, "pen", _usb_id(ids), path=paths[0] if paths else None, fault=fault, fix=fix)
        )
    return pads


def _usb_id(ids: tuple[int, int]) -> str:
    return f"{ids[0]:04x}:{ids[1]:04x}"
