import json
from itertools import accumulate, cycle, islice, pairwise

import pytest

from penward.drivers.decoding import Arrival, CleanDecoder
from penward.drivers.errors import PadError
from penward.drivers.events import SamplesLost
from penward.drivers.interfaces import Identity
from penward.drivers.pads import wacom_stu
from penward.drivers.settings import PadSettings
from penward.drivers.simulators.usb_pads import StuSimulator
from tests.drivers.support import extent, ink, of_kind, scribble, strokes


def set_up(stu, product=0x00A8, descriptor=StuSimulator.DESCRIPTOR):
    return wacom_stu.set_up(stu, Identity("wacom-stu", "STU", 0x056A, product, descriptor), poll_s=0)


def decode(stu, arrivals):
    return list(CleanDecoder(stu.identity, PadSettings()).replay(arrivals))


def test_the_documented_report_decodes():
    (sample,) = decode(StuSimulator(), [Arrival(5, [bytes.fromhex("34 9200 1518 0CA8 03E8 0007")])])
    assert sample[:5] == pytest.approx((5, 54, 200 - 32.4, True, 512 / 1023))


def test_the_simulators_features_have_the_lengths_of_a_real_540(shared_data):
    sizes = shared_data / "recordings/signature-pads/wacom_stu540_056a_00a8.feature-report-sizes.json"
    real = json.loads(sizes.read_text())["featureReports"]
    assert all(real[str(report)] == length for report, length in StuSimulator.FEATURE_LENGTHS)


@pytest.mark.parametrize("best", range(4))
def test_every_pen_data_option_gives_the_same_ink(best):
    stu = StuSimulator(best)
    stu.option = 0
    assert set_up(stu).description == stu.identity.description
    readings = decode(stu, stu.reports(scribble()))
    assert [extent(readings, name) for name in "txy"] == pytest.approx([1.44, 33.9, 16], rel=0.02)
    assert not of_kind(readings, SamplesLost)


def test_a_300_is_not_sent_the_option_that_it_lacks():
    stu = StuSimulator()
    stu.option = 0
    set_up(stu, 0x00A2, StuSimulator.DESCRIPTOR.replace(b"\x85\x32", b"\x85\x22"))
    assert stu.option == 0


def test_its_own_counter_times_the_samples_across_a_wrap():
    stu = StuSimulator()
    lags = accumulate(cycle([0.004, 0.009, -0.004, -0.004, -0.005]))
    late = [Arrival(t + lag, chunks) for (t, chunks), lag in zip(stu.reports(scribble()), lags, strict=False)]
    assert {round(b.t - a.t, 6) for a, b in pairwise(decode(stu, late))} == {0.005}


@pytest.mark.parametrize("tick_s", [0.0001, 0.005])
def test_a_counter_in_another_unit_is_measured_against_the_clock(tick_s):
    stu = StuSimulator(tick_s=tick_s)
    last = strokes(decode(stu, stu.reports(scribble(count=3))))[-1]
    assert last[-1].t - last[0].t == pytest.approx(0.59, abs=0.01)


@pytest.mark.parametrize(("missing", "holes"), [(1, 0), (2, 1), (30, 1)])
def test_a_gap_in_the_sequence_is_a_hole(missing, holes):
    stu = StuSimulator()
    arrivals = list(stu.reports(scribble()))
    del arrivals[30 : 30 + missing]
    assert len(of_kind(decode(stu, arrivals), SamplesLost)) == holes


def test_the_screen_shows_ink_only_during_a_capture():
    stu = StuSimulator()
    for capturing in (False, True, True, False):
        wacom_stu.show_capture(stu, capturing)
        assert not stu.shows_ink
        assert ink(decode(stu, islice(stu.reports(scribble()), 5)))
        assert stu.shows_ink == capturing


def test_encryption_left_on_is_ended_or_refused_by_name():
    stu = StuSimulator()
    stu.state = 2
    set_up(stu)
    assert stu.state == 0
    stu.state, stu.set_feature = 2, lambda report, value: None
    with pytest.raises(PadError, match="encrypted capture mode"):
        set_up(stu)


@pytest.mark.parametrize("report_id", [0x10, 0x31, 0x33])
def test_an_encrypted_report_is_never_a_position(report_id):
    with pytest.raises(PadError, match="encrypted capture mode"):
        decode(StuSimulator(), [Arrival(0, [bytes([report_id]) + b"\x90" * 20])])


def test_the_541_is_refused_by_name():
    with pytest.raises(PadError, match=r"STU-541.*TLS"):
        set_up(StuSimulator(), 0x00A9)


def test_the_hid_driver_points_to_this_one():
    with pytest.raises(PadError, match="wacom-stu"):
        CleanDecoder(Identity("hid", "STU", 0x056A, 0x00A8, StuSimulator.DESCRIPTOR), PadSettings())


def test_time_does_not_run_back_when_the_counter_stops_coming():
    timed, plain = (next(StuSimulator(option).reports(scribble())).chunks[0] for option in (3, 0))
    later = timed[:7] + (int.from_bytes(timed[7:9]) + 300).to_bytes(2) + timed[9:]
    arrivals = [Arrival(t, [report]) for t, report in ((1, timed), (1.01, later), (1.02, plain))]
    readings = CleanDecoder(StuSimulator().identity, PadSettings()).replay(arrivals)
    assert [reading.t for reading in readings] == pytest.approx([1, 1.3, 1.3])
