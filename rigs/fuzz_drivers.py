"""Fuzz each pad's decoder, what a pad says of itself, and each reader of recordings."""

import io
import math
import struct
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec

from penward.drivers import input_events as ev
from penward.drivers.decoding import Arrival, CleanDecoder
from penward.drivers.errors import PadError
from penward.drivers.events import PenSample
from penward.drivers.hid.quirks import QUIRKS
from penward.drivers.interfaces import Identity, Reading
from penward.drivers.recordings import own, read_recording
from penward.drivers.settings import PadSettings
from penward.drivers.simulators.catalogue import SIMULATORS
from penward.drivers.simulators.serial_pads import SummagraphicsSimulator, TopazSimulator
from penward.drivers.simulators.simulator import Simulator
from penward.drivers.simulators.stu import StuSimulator
from penward.drivers.simulators.usb_pads import PEN_DESCRIPTOR, EvdevSimulator, HidPenSimulator
from penward.drivers.surface import Axis
from penward.edge.cli.files import read_ink
from penward.edge.protocol.errors import Mistake
from penward.models.errors import SignatureError
from rigs.fuzzing import Target, main
from tests.drivers.support import scribble

# Each chunk of a seed follows the wait before it, so that damage reaches the timing as well as the bytes.
FRAME = struct.Struct("BB")  # the square root of the wait in tenths of a millisecond, and the length
INK = scribble(0.3, 0.1, pressure=0.5)

TILTING_PEN = bytes.fromhex(
    "060dff 0901 a101 8502 a4"  # Wacom's page, and a push
    "0942 0932 0945 1500 2501 7501 9503 8102 1944 2948 9505 8102"
    "6511 550d 7510 9501 0a3001 263075 463075 8102 0a3101 26204e 46204e 8102"
    "b4 7508 9502 6514 15c0 253f 35c0 453f 093d 093e 8102 c0"
)
PANEL_AXES = {code: Axis(-64, 4095, 20) for code in ev.AXES}
TWO_FINGERS = [
    Arrival(step / 100, [ev.pack_events(step / 100, [*((ev.ABS, *pair) for pair in pairs), ev.END_OF_FRAME])])
    for step in range(40)
    for pairs in [
        [(ev.MT_SLOT, step % 2), (ev.MT_TRACKING_ID, step % 9 - 1), (ev.MT_X, step), (ev.MT_Y, 2 * step)]
    ]
]


def targets(folder: Path) -> Iterator[Target]:
    variants: dict[str, list[Simulator]] = {
        "summagraphics": [SummagraphicsSimulator(ascii_only=True)],
        "evdev": [EvdevSimulator(has_touch_key=False)],
        "wacom-stu": [StuSimulator(option=option) for option in range(3)],
    }
    for driver, make in SIMULATORS.items():
        seeds = [_framed(pad.reports(INK)) for pad in (make(), *variants.get(driver, ()))]
        yield Target(driver, _reports_to([make().identity]), seeds, (PadError,))

    topaz = TopazSimulator(data_bits=7)
    seven_bits = _reports_to([topaz.identity], PadSettings("topaz", data_bits=7))
    yield Target("topaz-7-bit", seven_bits, [_framed(topaz.reports(INK))], (PadError,))

    panel = Identity("evdev", "panel", axes=PANEL_AXES)
    seeds = [_framed(TWO_FINGERS), _framed(EvdevSimulator().reports(INK))]
    yield Target("evdev-touch", _reports_to([panel]), seeds, (PadError,))

    pen_reports = list(HidPenSimulator().reports(INK))
    odd_pens = [Identity("hid", quirk.name, *quirk.ids[0], PEN_DESCRIPTOR) for quirk in QUIRKS]
    padded = [Arrival(t, [bytes([id_]) + report[1:] * 2]) for t, (report,) in pen_reports for id_ in (2, 17)]
    yield Target("hid-quirks", _reports_to(odd_pens), [_framed(padded)], (PadError,))

    for name, pad, more in (
        ("hid-descriptor", HidPenSimulator(), [TILTING_PEN, StuSimulator().descriptor]),
        ("stu-capability", StuSimulator(), []),
        ("summagraphics-size", SummagraphicsSimulator(), [b"\x98\x12\x09\x12\x09", b"1170,1170,0\r"]),
    ):
        yield Target(name, _description_of(pad), [pad.identity.description, *more], (PadError,))

    for name, seeds in _recordings(pen_reports).items():
        yield Target(name, _file_reader(folder / "recording"), seeds, (PadError, SignatureError, Mistake))


def _framed(arrivals: Iterable[Arrival]) -> bytes:
    data, previous = b"", 0.0
    for t, (chunk,) in arrivals:
        data += FRAME.pack(round(math.sqrt((t - previous) * 1e4)), len(chunk)) + chunk
        previous = t
    return data


def _unframed(data: bytes) -> list[Arrival]:
    arrivals = [Arrival(0.0, [])]
    stream = io.BytesIO(data)
    while len(frame := stream.read(FRAME.size)) == FRAME.size:
        wait, length = FRAME.unpack(frame)
        if wait:
            arrivals.append(Arrival(arrivals[-1].t + wait**2 / 1e4, []))
        arrivals[-1].chunks.append(stream.read(length))
    return arrivals


def _reports_to(pads: list[Identity], settings: PadSettings | None = None) -> Callable[[bytes], None]:
    return lambda data: _decode(pads[len(data) % len(pads)], _unframed(data), settings)


def _description_of(pad: Simulator) -> Callable[[bytes], None]:
    reports = list(pad.reports(INK))[::4]
    return lambda data: _decode(msgspec.structs.replace(pad.identity, description=data), reports)


def _decode(pad: Identity, arrivals: list[Arrival], settings: PadSettings | None = None) -> None:
    _check(CleanDecoder(pad, settings or PadSettings()).replay(arrivals))


def _check(readings: Iterable[Reading]) -> None:
    """Whatever comes in, the samples that go out keep their promises."""
    latest = -math.inf
    for sample in readings:
        if isinstance(sample, PenSample):
            assert all(value is None or math.isfinite(value) for value in sample), sample
            assert sample.t >= latest, f"time ran back from {latest} to {sample}"
            assert 0 <= (sample.pressure or 0) <= 1, sample
            latest = sample.t


def _recordings(pen_reports: list[Arrival]) -> dict[str, list[bytes]]:
    ours = []
    for make in SIMULATORS.values():
        pad, file = make(), io.BytesIO()
        own.write(file, pad.identity, PadSettings(), pad.reports(INK))
        ours.append(file.getvalue())

    descriptor = PEN_DESCRIPTOR.hex(" ")
    hid = f"# a pen\nD: 0\nR: {len(PEN_DESCRIPTOR)} {descriptor}\nN: Pen\nI: 3 1209 0001\n"
    dump = f"001:002:000:DESCRIPTOR 1.0\n {descriptor}\n\n"
    for t, (report,) in pen_reports:
        hid += f"E: {t:.6f} {len(report)} {report.hex(' ')}\n"
        dump += f"001:002:000:STREAM {t + 2:.6f}\n {report.hex(' ')}\n\n"

    evemu = []
    for arrivals in (TWO_FINGERS, EvdevSimulator().reports(INK)):
        text = "N: Panel\nI: 0003 1209 0003 0001\nB: 01 00 00 00 00 00 00 00 00\n"
        text += "".join(
            f"A: {code:02x} {low} {high} 0 0 {res}\n" for code, (low, high, res) in PANEL_AXES.items()
        )
        for t, (frame,) in arrivals:
            for _, _, kind, code, value in ev.EVENT.iter_unpack(frame):
                text += f"E: {t:.6f} {kind:04x} {code:04x} {value}\n"
        evemu.append(text.encode())
    return {
        "own-recording": ours,
        "hid-recorder": [hid.encode(), (hid + hid.replace("D: 0", "D: 1")).encode()],
        "usbhid-dump": [dump.encode()],
        "evemu": evemu,
    }


def _file_reader(path: Path) -> Callable[[bytes], None]:
    def run(data: bytes) -> None:
        path.write_bytes(data)
        _check(read_recording(path))
        read_ink(path)

    return run


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(list(targets(Path(scratch))))
