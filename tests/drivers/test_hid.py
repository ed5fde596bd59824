import re
import struct
from itertools import pairwise

import pytest

from penward.drivers.decoding import Arrival, CleanDecoder
from penward.drivers.errors import PadError
from penward.drivers.events import SamplesLost
from penward.drivers.hid.descriptor import parse_descriptor
from penward.drivers.hid.layout import pen_layouts
from penward.drivers.interfaces import Identity
from penward.drivers.settings import PadSettings
from penward.drivers.simulators.usb_pads import PEN_DESCRIPTOR, HidPenSimulator
from penward.drivers.surface import azimuth_and_altitude
from tests.drivers.support import of_kind, scribble, strokes


def decoder_for(descriptor, vendor=0, product=0, **settings):
    return CleanDecoder(Identity("hid", "pad", vendor, product, descriptor), PadSettings(**settings))


@pytest.mark.parametrize(
    ("name", "reports", "size"),
    [
        ("intuos_s_ctl4100_056a_0374", [16], (152.0, 95.0)),
        ("wacom_one_s_0531_0100", [6, 31], (152.0, 95.0)),
        ("wacom_one_display_056a_03a6", [6, 16], (294.3, 165.6)),
        ("dtc121_056a_03ed", [6, 30], (256.3, 144.2)),
        ("intuos_pro_s_gen3_056a_03f5", [6, 30], (187.0, 105.0)),
        ("elan_surface_go2_04f3_2a1c", [7], (222.0, 148.0)),
    ],
)
def test_real_descriptors_give_their_pen_reports_and_size(shared_data, name, reports, size):
    descriptor = (shared_data / f"recordings/wacom-hid-descriptors/{name}.rdesc.bin").read_bytes()
    surface = decoder_for(descriptor).surface
    assert list(pen_layouts(parse_descriptor(descriptor))) == reports
    assert (surface.width_mm, surface.height_mm) == pytest.approx(size, abs=0.05)


def test_an_epad_capture_comes_back_through_its_real_descriptor(shared_data):
    stem = shared_data / "recordings/signature-pads/epadlink_epad_04df_0012"
    arrivals = []
    for trace in re.findall("<trace>(.*?)</trace>", stem.with_suffix(".sample_capture.inkml").read_text()):
        for point in trace.split(","):
            x, y, force, ms = map(int, point.split()[:4])
            arrivals.append(Arrival(ms / 1000, [struct.pack("<BHHB", 0x20, x, y, force)]))
        arrivals.append(Arrival(ms / 1000 + 0.01, [struct.pack("<BHHB", 0, x, y, 0)]))
    decoder = decoder_for(stem.with_suffix(".rdesc.bin").read_bytes(), 0x04DF, 0x0012)
    first, second = strokes(decoder.replay(arrivals))
    assert (len(first), len(second)) == (256, 25)
    assert first[0].pressure == 92 / 127
    # It arrives in steps of 8 and 16 ms, and samples evenly.
    assert all(0.0085 < later.t - earlier.t < 0.014 for earlier, later in pairwise(first[10:]))


def test_an_epads_measured_size_spans_the_counts_that_it_reaches(shared_data):
    descriptor = (shared_data / "recordings/signature-pads/epadlink_epad_04df_0012.rdesc.bin").read_bytes()
    surface = decoder_for(descriptor, 0x04DF, 0x0012, width_mm=88, height_mm=53).surface
    assert surface.millimetres(1098, 0) == pytest.approx((88, 53))


def test_y_points_up_and_a_size_in_the_settings_replaces_the_declared_one():
    report = struct.pack("<BB3H", 2, 3, 3000, 2000, 1023)
    assert decoder_for(PEN_DESCRIPTOR).feed([report, report], 7)[1][:5] == pytest.approx(
        (7, 30, 180, True, 1)
    )
    assert decoder_for(PEN_DESCRIPTOR, width_mm=100, height_mm=50).feed([report, report], 7)[1][1:3] == (
        10,
        45,
    )


def test_short_empty_and_stray_reports_are_skipped():
    assert decoder_for(PEN_DESCRIPTOR).feed([b"", b"\x02\x03\x01", b"\x63" + bytes(9)], 0) == []


def test_a_joystick_is_not_a_pen():
    with pytest.raises(PadError, match=r"describes no pen.*evdev"):
        decoder_for(bytes.fromhex("0501 0904") + PEN_DESCRIPTOR[4:])


@pytest.mark.parametrize(
    ("tilts", "angles"), [((0.5236, 0), (90, 60)), ((0, 0.5236), (180, 60)), ((0, -0.7854), (0, 45))]
)
def test_tilt_becomes_azimuth_and_altitude(tilts, angles):
    assert azimuth_and_altitude(*tilts) == pytest.approx(angles, abs=0.01)


def test_reports_that_queued_up_are_spread_back_over_their_wait():
    pad = HidPenSimulator()
    arrivals = list(pad.reports(scribble(count=1)))
    arrivals[40:80] = [Arrival(arrivals[79].t, [chunks[0] for _, chunks in arrivals[40:80]])]
    times = [sample.t for sample in CleanDecoder(pad.identity, PadSettings()).replay(arrivals)]
    assert times == pytest.approx([i / 200 for i in range(len(times))], abs=0.001)


def test_a_full_hidraw_queue_is_a_hole():
    """Field failure 9, on hidraw, which says nothing of what it drops."""
    pad = HidPenSimulator()
    reports = [chunks[0] for _, chunks in pad.reports(scribble())]
    assert not of_kind(decoder_for(PEN_DESCRIPTOR).feed(reports[:62], 1), SamplesLost)
    assert of_kind(decoder_for(PEN_DESCRIPTOR).feed(reports[:63], 1), SamplesLost)
