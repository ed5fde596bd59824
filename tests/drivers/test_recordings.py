"""Real recordings against the figures counted for them independently, and each format's faults."""

import io
import stat

import pytest

from penward.drivers.errors import PadError
from penward.drivers.recordings import is_recording, own, read_recording, record, replay_recording
from penward.drivers.settings import PadSettings
from penward.drivers.simulators import SimulatedPad, simulator_for, through_pad
from penward.drivers.simulators.catalogue import SIMULATORS
from penward.drivers.simulators.usb_pads import PEN_DESCRIPTOR
from tests.drivers.support import extent, ink, scribble, strokes

INTUOS = "wacom-recordings/intuos_pro_m."
ASSUMED = 150  # mm wide, with square counts


def spans(x, y, full_x, width, full_y=None, height=None):
    """Ranges of counts as millimetres."""
    return (x[1] - x[0]) * width / full_x, (y[1] - y[0]) * (height or width) / (full_y or full_x)


# File: strokes, reports with the tip down, the ink's size, and the highest pressure.
HID = {
    f"{INTUOS}pen-ccw-circle.hid": (1, 410, spans((16613, 30894), (9296, 21289), 44800, 224), 4926 / 8191),
    f"{INTUOS}pen-three-vertical-strokes.hid": (
        3,
        315,
        spans((4288, 41305), (7110, 19638), 44800, 224),
        6887 / 8191,
    ),
    f"{INTUOS}pen-light-horizontal.hid": (
        1,
        530,
        spans((4454, 42933), (14078, 15174), 44800, 224),
        4626 / 8191,
    ),
    "hid-devices/n-trig_1b96_1000.hid": (
        7,
        627,
        spans((80, 9580), (5, 7156), 9600, 256.3, 7200, 144.1),
        160 / 256,
    ),
    # Its pressure is declared from 1, as the kernel's reading of it confirms.
    "hid-devices/atmel_03eb_840b.hid": (3, 494, spans((8, 3992), (49, 4075), 4095, 256, 4095, 144), 62 / 254),
    "hid-devices/posiflex_0d3a_a000.hid": (4, 453, spans((231, 3928), (224, 3576), 4095, ASSUMED), None),
    "digimend/Huion_H58L/pen_coords.txt": (4, 3549, (203.2, 127), 1859 / 2047),
    "digimend/Huion_HS610/pen_coords.txt": (5, 1943, (ASSUMED, ASSUMED), 1),
    "digimend/Huion_Inspiroy_Q11K/pen_coords.txt": (4, 1029, (ASSUMED, ASSUMED), 1),
    "digimend/XP-Pen_G640S/pen_coords.txt": (4, 2138, spans((7, 32981), (9, 20590), 32999, 165), 1),
    "digimend/XP-Pen_G430/pen_coords.txt": (
        4,
        1289,
        spans((18, 32764), (0, 32757), 32767, ASSUMED),
        1280 / 2047,
    ),
    "digimend/VEIKK_A30/pen_coords.txt": (
        9,
        4840,
        spans((2915, 32764), (3979, 32767), 32767, ASSUMED),
        973 / 8191,
    ),
    "digimend/KYE_MousePen_i608X_v2/pen_coords.txt": (
        7,
        941,
        spans((8, 40950), (4, 30720), 32767, ASSUMED),
        494 / 2047,
    ),
    "digimend/Waltop_PID_0052/pen_coords.txt": (4, 1404, spans((0, 12544), (2, 7936), 12544, ASSUMED), 1),
}
EVDEV_STROKES = {
    "evemu-devices/cintiq_13hd.events": 31,  # of 40 touches, 9 are the eraser's
    "evemu-devices/cintiq_13hd_touch_pen.events": 2,
    "evemu-devices/dell_canvas_pen.events": 1,
    "evemu-devices/uclogic_wp5540u.events": 1,
    "evemu-devices/intuos4_6x9_drag.events": 1,
    "evemu-devices/genius_i405x.events": 0,
    "evemu-devices/egalax_touch.events": 2,
    "evemu-devices/atmel_maxtouch_drag.events": 1,
    "evemu-devices/ep0430m09_two_fingers.events": 1,
    "hid-devices/penmount_14e1_3500.expected.ev": 3,
}
REFUSED = {
    "hid-devices/penmount_14e1_3500.hid": "evdev",
    "digimend/Huion_HS610/enabled_pen_coords.txt": "evdev",
    "wacom-hid-descriptors/one_by_wacom_s_056a_037a.rdesc.bin": "evdev",
    "evemu-devices/wacom_isdv4_serial.desc": "evdev",
    "signature-pads/epadlink_epad_04df_0012.rdesc.bin": "hid driver",
    "digimend/Huion_H58L/rdesc.txt": "hid driver",
    "digimend/VEIKK_A30/rdesc.txt": "hid driver",
}


@pytest.fixture
def real(shared_data):
    def read(name):
        assert is_recording(shared_data / "recordings" / name)
        return read_recording(shared_data / "recordings" / name)

    return read


def size(samples):
    return extent(samples, "x"), extent(samples, "y")


@pytest.mark.parametrize("name", HID)
def test_a_hid_recording_has_its_counted_strokes_and_ranges(real, name):
    count, reports, millimetres, pressure = HID[name]
    samples = real(name)
    assert (len(strokes(samples)), len(ink(samples))) == (count, reports)
    assert size(samples) == pytest.approx(millimetres, abs=0.05)
    assert max(sample.pressure or 0 for sample in ink(samples)) == pytest.approx(pressure or 0)


@pytest.mark.parametrize("name", EVDEV_STROKES)
def test_an_evemu_recording_has_its_counted_strokes(real, name):
    assert len(strokes(real(name))) == EVDEV_STROKES[name]


@pytest.mark.parametrize(
    ("name", "width"), [("n-trig_1b96_1000", 0.013), ("atmel_03eb_840b", 0.001), ("posiflex_0d3a_a000", 1e-9)]
)
def test_the_hid_driver_agrees_with_what_the_kernel_made_of_the_same_reports(real, name, width):
    ours, kernels = real(f"hid-devices/{name}.hid"), real(f"hid-devices/{name}.expected.ev")
    assert len(strokes(ours)) == len(strokes(kernels))
    assert extent(ours, "x") == pytest.approx(extent(kernels, "x"), rel=width)  # evdev rounds its resolution


def test_pads_with_opaque_descriptors_are_read_from_their_quirks(real):
    assert size(real("hid-devices/wacom_bamboo_pen_056a_00d4.hid")) == pytest.approx((136.01, 42.02))
    dtu = real("hid-devices/wacom_dtu1031_056a_00fb.hid")
    in_range = [sample._replace(contact=True) for sample in dtu]
    assert size(in_range) == pytest.approx((215.56, 79.42))
    assert max(sample.pressure for sample in dtu) == 462 / 511
    assert size(real("digimend/ViewSonic_PD1011/pen_coords.txt")) == pytest.approx((216.9, 135.6), rel=0.005)


def test_a_pen_pressed_on_one_spot_stays_there_and_nears_full_pressure(shared_data):
    paths = sorted(shared_data.glob("recordings/digimend/*/pen_pressure.txt"))
    assert len(paths) == 9
    for path in paths:
        touching = ink(read_recording(path))
        assert max(size(touching)) < 25
        assert max(sample.pressure for sample in touching) > 0.99
        assert len({sample.pressure for sample in touching}) > 30


@pytest.mark.parametrize("name", ["eraser-ccw-circle.hid", "battery-reporting.hid"])
def test_the_eraser_and_status_reports_leave_no_ink(real, name):
    assert not ink(real(INTUOS + name))


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_decoded_is_refused_with_the_driver_to_use(real, name):
    with pytest.raises(PadError, match=REFUSED[name]):
        real(name)


def test_signature_files_are_not_recordings(shared_data):
    files = [path for path in (shared_data / "formats").rglob("*") if path.is_file()]
    assert files
    assert not any(map(is_recording, files))


def own_recording(driver):
    pad, file = simulator_for(driver), io.BytesIO()
    own.write(file, pad.identity, PadSettings(), pad.reports(scribble()))
    return file.getvalue()


HID_FILE = f"R: {len(PEN_DESCRIPTOR)} {PEN_DESCRIPTOR.hex(' ')}\nE: 0.5 8 02 03 10 27 10 27 00 01\n".encode()
EVEMU_FILE = b"A: 00 0 99 0 0\nA: 01 0 99 0 0\n" + b"".join(
    b"E: 0.5 %s\n" % event for event in (b"0003 0000 5", b"0003 0001 5", b"0001 014a 1", b"0000 0000 0")
)


@pytest.mark.parametrize("driver", SIMULATORS)
def test_our_own_recording_decodes_as_the_live_pad_did(driver, tmp_path):
    (tmp_path / "saved").write_bytes(own_recording(driver))
    replay = replay_recording(tmp_path / "saved")
    assert replay.driver == driver
    for got, live in zip(replay.samples, through_pad(driver, scribble()), strict=True):
        assert got == pytest.approx(live, abs=1e-4)


def test_recording_a_live_pad_makes_a_private_file_and_overwrites_none(tmp_path):
    path = tmp_path / "saved"
    with SimulatedPad("topaz") as pad:
        settings = PadSettings("topaz", pad.path, rate_hz=150)
        record(settings, path, 0.2, on_ready=lambda _name: pad.play(scribble(0.2, 0.05)))
        with pytest.raises(PadError, match=r"cannot create.*exists"):
            record(settings, path, 0.2)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert extent(read_recording(path), "t") == pytest.approx(0.44, abs=0.01)


@pytest.mark.parametrize("data", [HID_FILE, EVEMU_FILE, own_recording("hid")], ids=["hid", "evemu", "own"])
@pytest.mark.parametrize("line_end", [b"\r\n\r\n", b"\r"])
def test_a_recording_that_went_through_an_editor_reads_the_same(data, line_end, tmp_path):
    (tmp_path / "clean").write_bytes(data)
    (tmp_path / "mailed").write_bytes(b"\xef\xbb\xbf" + data.replace(b"\n", line_end))
    assert is_recording(tmp_path / "mailed")
    assert read_recording(tmp_path / "mailed") == read_recording(tmp_path / "clean") != []


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (HID_FILE[:-2], "line 2 is damaged"),
        (HID_FILE[:-4], "promises 8 bytes and has 7"),
        (EVEMU_FILE[:-4], "line 6 is damaged"),
        (EVEMU_FILE[30:], r"put saved\.desc"),
        (own_recording("hid")[:-9], r"line \d+ is damaged"),
        (own_recording("hid").replace(b'":1,', b'":2,'), "upgrade Penward"),
        (b"001:002:000:STREAM 1.5\n 07 80\n", r"rdesc\.txt"),
        (b"", "not a recording"),
    ],
    ids=range(8),
)
def test_a_damaged_recording_is_refused_with_the_cause(data, message, tmp_path):
    (tmp_path / "saved").write_bytes(data)
    with pytest.raises(PadError, match=message):
        read_recording(tmp_path / "saved")


def test_a_bare_dump_of_a_serial_port_is_read_by_the_driver_named(tmp_path):
    pad = simulator_for("summagraphics")
    (tmp_path / "dump").write_bytes(b"".join(chunks[0] for _, chunks in pad.reports(scribble())))
    assert read_recording(tmp_path / "dump", "summagraphics") == through_pad("summagraphics", scribble())


@pytest.mark.parametrize("name", ["evdev-no-btn-touch.events", "hid-touch-hides-pen.hid"])
def test_the_pens_ink_is_found_without_a_touch_key_and_beside_a_busier_device(shared_data, name):
    samples = read_recording(shared_data / "cases" / name)
    assert len(strokes(samples)) == 2
    assert (extent(samples, "t"), extent(samples, "x")) == pytest.approx((0.53, 41.2), rel=0.01)


def test_a_busy_interface_of_a_usb_dump_does_not_hide_the_pen(tmp_path):
    touch_screen = PEN_DESCRIPTOR.replace(b"\x05\x0d\x09\x02", b"\x05\x0d\x09\x04").replace(
        b"\x65\x00\x09\x30", b"\x65\x00\x09\x3b"
    )
    dump = ""
    for interface, (descriptor, count) in enumerate(
        [(b"\x05\x01", 9), (touch_screen, 5), (PEN_DESCRIPTOR, 2)]
    ):
        dump += f"001:002:00{interface}:DESCRIPTOR 1.0\n {descriptor.hex(' ')}\n"
        for t, (report,) in simulator_for("hid").reports(scribble(0.1, 0.1, count)):
            dump += f"001:002:00{interface}:STREAM {t + 2:.6f}\n {report.hex(' ')}\n"
    (tmp_path / "dump").write_text(dump)
    assert len(strokes(read_recording(tmp_path / "dump"))) == 2
