"""The pad's part of `penward doctor`: each check gives what it found and, for a fault, the fix."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from penward.drivers.connection import connected, listen
from penward.drivers.decoding import Arrival, CleanDecoder
from penward.drivers.discovery import ROOT, choose_pad, is_touch_screen, list_pads
from penward.drivers.errors import PadError
from penward.drivers.interfaces import Identity
from penward.drivers.orientation import upright_orientation
from penward.drivers.settings import SERIAL_DRIVERS, PadSettings
from penward.drivers.surface import SIZE_FIX, Surface
from penward.drivers.timing.rate import LONGEST_BURST_S
from penward.drivers.transports.link import explained, no_permission

SLOWEST_USABLE_HZ = 45  # so that a pad of 50 reports a second passes, however it is measured
SHORTEST_MEASUREMENT_S = 0.25  # a dozen reports at that rate
MOST_BYTES_A_REPORT = 50  # ten packets' worth: with more, those that decoded did so by chance
DRAW_AN_L = "run `penward doctor --listen 10`, and draw a large L in one stroke, down and then to the right"
LINE_FIX = "check the pad's power and cable, and driver, baud and data_bits under [pad]"
PORT_SEIZERS = {
    "ModemManager": "install 70-penward.rules, or run `systemctl disable --now ModemManager`",
    "brltty": "unless a braille display is in use, run `apt remove brltty`",
}


class Finding(NamedTuple):
    check: str
    ok: bool
    detail: str
    fix: str | None = None


def diagnose(settings: PadSettings | None, listen_s: float, root: Path = ROOT) -> list[Finding]:
    """With `listen_s` 0 the pad is not opened, which suits one that a running daemon holds."""
    if settings is None:
        usable = [pad.name for pad in list_pads(root) if pad.kind == "pen" and pad.driver]
        hint = f"; add [pad] to the settings to use {usable[0]}" if usable else ""
        return [Finding("pad", True, f"none is set{hint}")]
    try:
        driver, path = choose_pad(settings, root)
        with explained(path):
            Path(path).stat()
    except PadError as error:
        # brltty removes the port of an adapter that it takes, so it may be why the port is missing.
        serial = settings.driver in SERIAL_DRIVERS
        return [_failed("pad", error), *(_port_seizers(None, root) if serial else ())]
    findings = [Finding("pad", True, f"{driver} on {path}")]
    if driver in SERIAL_DRIVERS:
        findings += [*_port_seizers(Path(path), root), *_serial_console(Path(path), root)]
    if not os.access(path, os.R_OK | os.W_OK):
        return [*findings, _failed("permissions", no_permission(path))]
    findings.append(Finding("permissions", True, f"this user may open {path}"))
    if listen_s > 0:
        try:
            with connected(settings, root) as (link, identity):
                decoder = CleanDecoder(identity, settings)
                findings.append(check_size(decoder.surface, identity))
                link.show_capture(True)
                arrivals = list(listen(link, listen_s))
            findings.append(check_report_rate(arrivals, decoder, identity))
            if is_touch_screen(path, root):
                findings.append(check_axes(arrivals, identity, settings))
        except PadError as error:
            findings.append(_failed("connection", error))
    return findings


def _failed(check: str, error: PadError) -> Finding:
    return Finding(check, False, error.fault, error.fix)


def _port_seizers(port: Path | None, root: Path) -> Iterator[Finding]:
    running = {_read(name).strip() for name in root.glob("proc/[0-9]*/comm")}
    for program, fix in PORT_SEIZERS.items():
        if program not in running:
            yield Finding(program, True, "not running")
        elif program == "ModemManager" and port and _is_ignored_by_modem_manager(port, root):
            yield Finding(program, True, "running, and told to leave this port alone")
        else:
            yield Finding(program, False, "running, and known to seize serial ports", fix)


def _is_ignored_by_modem_manager(port: Path, root: Path) -> bool:
    number = port.stat().st_rdev
    return "E:ID_MM_DEVICE_IGNORE=1" in _read(root / f"run/udev/data/c{os.major(number)}:{os.minor(number)}")


def _serial_console(port: Path, root: Path) -> Iterator[Finding]:
    if port.resolve().name in _read(root / "sys/class/tty/console/active").split():
        fix = "remove its console= from the kernel's command line (on a Pi, with raspi-config)"
        yield Finding("serial console", False, f"{port} is also the system's console", fix)


def check_size(surface: Surface, identity: Identity) -> Finding:
    size = f"{surface.width_mm:.0f} × {surface.height_mm:.0f} mm"
    if surface.size_is_assumed:
        return Finding("size", False, f"{identity.name} does not state its size", SIZE_FIX)
    if surface.scales_differ:
        return Finding(
            "size", False, f"{identity.name} claims {size}, with unequal scales in x and y", SIZE_FIX
        )
    unasked = identity.driver in SERIAL_DRIVERS and not identity.description
    return Finding("size", True, "scaled by its counts an inch" if unasked else size)


def check_axes(arrivals: list[Arrival], identity: Identity, settings: PadSettings) -> Finding:
    upright = upright_orientation(identity, settings, arrivals)
    if upright is None:
        return Finding("axes", True, f"not checked: {DRAW_AN_L}")
    wrong = [
        f"{key} = {str(value).lower()}" for key, value in upright.items() if getattr(settings, key) != value
    ]
    if wrong:
        return Finding(
            "axes", False, "the L came out turned or mirrored", f"set {', '.join(wrong)} under [pad]"
        )
    return Finding("axes", True, "the L came out the right way round")


def check_report_rate(arrivals: Iterable[Arrival], decoder: CleanDecoder, identity: Identity) -> Finding:
    received = reports = 0
    streaming_s, previous = 0.0, -1.0
    for now, chunks in arrivals:
        before = decoder.reports
        decoder.feed(chunks, now)
        received += sum(map(len, chunks))
        if now - previous < LONGEST_BURST_S:
            reports += decoder.reports - before
            streaming_s += now - previous
        previous = now
    serial = identity.driver in SERIAL_DRIVERS
    again = "run this again while drawing on the pad"
    if serial and received > MOST_BYTES_A_REPORT * (decoder.reports + 1):
        return Finding("report rate", False, f"{received} bytes came, but not as reports", LINE_FIX)
    if streaming_s < SHORTEST_MEASUREMENT_S:
        if serial and not identity.description and not decoder.reports:
            return Finding("report rate", False, "nothing answers on the port", f"{again}; then {LINE_FIX}")
        return Finding("report rate", True, f"not measured, as the pen was away: {again}")
    rate = reports / streaming_s
    detail = f"{rate:.0f} reports a second"
    if rate < SLOWEST_USABLE_HZ:
        return Finding(
            "report rate", False, detail, f"{again} without a pause; if it stays low, use a faster pad"
        )
    return Finding("report rate", True, detail)


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""
