"""Tells the formats of recordings apart by their content, and decodes them as a live pad would be."""

from pathlib import Path
from typing import NamedTuple

from penward.drivers.decoding import Arrival, CleanDecoder
from penward.drivers.errors import PadError
from penward.drivers.events import PenSample
from penward.drivers.interfaces import Identity
from penward.drivers.pads.hid import layouts_of
from penward.drivers.recordings import evemu, hid_recorder, own, usbhid_dump
from penward.drivers.recordings.recording import Recording, as_text, read_bytes
from penward.drivers.settings import SERIAL_DRIVERS, DriverName, PadSettings

HEAD_BYTES = 256 * 1024  # hid-recorder's opening comments can be long
DESCRIPTOR_SUFFIXES = (".rdesc.bin", ".hid.bin", usbhid_dump.DESCRIPTOR_FILE)


class Replay(NamedTuple):
    driver: DriverName
    device: str
    samples: list[PenSample]  # from time 0
    holes: int  # places where reports were lost
    size_is_assumed: bool  # the device states none, so the millimetres are a guess


def is_recording(path: str | Path) -> bool:
    path = Path(path)
    if not path.is_file():  # looking into a pipe would use it up
        return False
    with path.open("rb") as file:
        head = as_text(file.read(HEAD_BYTES))
    signs = (own.SIGN, hid_recorder.SIGN, evemu.SIGN, usbhid_dump.SIGN)
    return path.name.lower().endswith(DESCRIPTOR_SUFFIXES) or any(sign.search(head) for sign in signs)


def read_recording(path: str | Path, driver: DriverName | None = None) -> list[PenSample]:
    return replay_recording(path, driver).samples


def replay_recording(path: str | Path, driver: DriverName | None = None) -> Replay:
    """`driver` is needed only for a bare dump of a serial port. Every other format names its own."""
    path = Path(path)
    try:
        recording = load(path, driver)
        if driver not in (None, recording.identity.driver):
            raise PadError(f"it is not for the {driver} driver", f"use {recording.identity.driver}")
        return replay(recording)
    except PadError as error:
        raise PadError(f"{path}: {error.fault}", error.fix) from None


def replay(recording: Recording) -> Replay:
    decoder = CleanDecoder(recording.identity, recording.settings)
    readings = list(decoder.replay(recording.arrivals))
    samples = [reading for reading in readings if isinstance(reading, PenSample)]
    return Replay(
        recording.identity.driver,
        recording.identity.name,
        [sample._replace(t=sample.t - samples[0].t) for sample in samples],
        holes=len(readings) - len(samples),
        size_is_assumed=decoder.surface.size_is_assumed,
    )


def load(path: Path, driver: DriverName | None = None) -> Recording:
    data = read_bytes(path)
    text = as_text(data)
    if own.SIGN.search(text):
        return own.parse(text)
    if hid_recorder.SIGN.search(text):
        return _written_on(hid_recorder.parse(text))
    if usbhid_dump.SIGN.search(text):
        return _written_on(usbhid_dump.parse(text, _beside(path.with_name(usbhid_dump.DESCRIPTOR_FILE))))
    if evemu.DESCRIPTION.search(text):
        return evemu.parse(text)
    if evemu.SIGN.search(text):
        if description := _beside(path.with_suffix(".desc")):
            return evemu.parse(f"{text}\n{description}")
        raise PadError(
            "it does not describe its device", f"put {path.stem}.desc from evemu-describe beside it"
        )
    if path.name.lower().endswith(DESCRIPTOR_SUFFIXES):
        data = data if path.suffix.lower() == ".bin" else usbhid_dump.from_hex(text)
        # A descriptor with no pen in it raises its own error here.
        CleanDecoder(Identity("hid", "the device", description=data), PadSettings())
        raise PadError("it is a pen's report descriptor, with no input", "record the pad with the hid driver")
    if driver in SERIAL_DRIVERS:
        return Recording(Identity(driver, "a serial pad"), [Arrival(0.0, [data])])
    raise PadError(
        "it is not a recording", "give a file from `penward record`, hid-recorder, evemu or usbhid-dump"
    )


def _written_on(devices: list[Recording]) -> Recording:
    """A pen that left ink comes first, as a palm on the touch panel beside it can send far more."""

    def rank(device: Recording) -> tuple[bool, int, int]:
        pad = device.identity
        try:
            ink = sum(sample.contact for sample in replay(device).samples)
        except PadError:
            ink = 0
        is_pen = ink > 0 and any(
            layout.is_pen for layout in layouts_of(pad.vendor, pad.product, pad.description).values()
        )
        return is_pen, ink, len(device.arrivals)

    return max(devices, key=rank) if len(devices) > 1 else devices[0]


def _beside(path: Path) -> str:
    return as_text(read_bytes(path)) if path.is_file() else ""
