import json
from itertools import accumulate, count, cycle, islice, pairwise

import msgspec
import pytest
from PIL import Image

from penward.drivers.decoding import Arrival, CleanDecoder
from penward.drivers.errors import PadError
from penward.drivers.events import SamplesLost
from penward.drivers.interfaces import Identity
from penward.drivers.pads import wacom_stu
from penward.drivers.screen.views import Prompt
from penward.drivers.settings import PadSettings
from penward.drivers.simulators.stu import FEATURE_LENGTHS, STU_MODELS, StuSimulator
from tests.drivers.support import extent, ink, of_kind, scribble, strokes


def quick(model="large"):
    """Each look at its clock takes 20 ms, so the driver need not sleep between polls."""
    return StuSimulator(model, option=0, clock=count(0, 0.02).__next__)


def set_up(stu, **changes):
    identity = msgspec.structs.replace(stu.identity, description=stu.descriptor, **changes)
    return wacom_stu.set_up(stu, identity, poll_s=0)


def decode(stu, arrivals):
    return list(CleanDecoder(stu.identity, PadSettings()).replay(arrivals))


def test_the_documented_report_decodes():
    (sample,) = decode(StuSimulator(), [Arrival(5, [bytes.fromhex("34 9200 1518 0CA8 03E8 0007")])])
    assert sample[:5] == pytest.approx((5, 54, 200 - 32.4, True, 512 / 1023))


def test_the_simulators_features_have_the_lengths_of_a_real_540(shared_data):
    sizes = shared_data / "recordings/signature-pads/wacom_stu540_056a_00a8.feature-report-sizes.json"
    real = json.loads(sizes.read_text())["featureReports"]
    assert all(real[str(report)] == length for report, length in FEATURE_LENGTHS.items())


@pytest.mark.parametrize("option", range(4))
def test_every_pen_data_option_gives_the_same_ink(option):
    stu = StuSimulator(option=option)
    readings = decode(stu, stu.reports(scribble()))
    assert [extent(readings, name) for name in "txy"] == pytest.approx([1.44, 33.9, 16], rel=0.02)
    assert not of_kind(readings, SamplesLost)


@pytest.mark.parametrize(("model", "option"), [("300", 0), ("500", 0), ("520", 1), ("430", 3), ("540", 3)])
def test_each_model_gets_the_option_that_it_has_and_gives_true_millimetres(model, option):
    stu = quick(model)
    _, identity = set_up(stu)
    assert (stu.option, stu.refused) == (option, [])
    decoder = CleanDecoder(identity, PadSettings())
    assert not decoder.surface.size_is_assumed
    readings = list(decoder.replay(stu.reports(scribble())))
    assert [extent(readings, name) for name in "xy"] == pytest.approx([33.9, 16], rel=0.02)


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


@pytest.mark.parametrize("model", STU_MODELS)
def test_each_view_is_drawn_with_no_command_refused_and_only_a_prompt_shows_ink(model):
    stu = quick(model)
    driver, _ = set_up(stu)
    pictures = set()
    for view in (Prompt(), Prompt("€ 12.50"), None, "accept", "reject", "retry", "done"):
        layout = driver.show(view)
        assert (stu.state, stu.shows_ink, stu.refused) == (0, False, [])
        assert ink(decode(stu, islice(stu.reports(scribble()), 5)))
        assert stu.shows_ink == (layout is not None) == isinstance(view, Prompt)
        pictures.add(stu.picture)
    assert len(pictures) == 7


@pytest.mark.parametrize("model", STU_MODELS)
def test_the_buttons_are_drawn_where_they_are_felt_and_outside_the_ink_area(model):
    stu = quick(model)
    layout = set_up(stu)[0].show(Prompt())
    row_bytes = (layout.width + 7) // 8

    def is_black(x, y):
        return not stu.picture[y * row_bytes + x // 8] & 0x80 >> x % 8

    for left, top, right, bottom in layout.buttons.values():
        middle = (top + bottom) // 2
        assert [is_black(x, middle) for x in (left - 1, left, right, right + 1)] == [False, True, True, False]
        assert not layout.writing.holds(left, top)
    assert stu.ink_area == layout.writing or 0x2A in stu.model.lacks


@pytest.mark.parametrize("text", ["W" * 5000, "two\nlines\0\x1b", " ", "\ud800", "£1 × 中"], ids=range(5))
def test_any_prompt_stays_clear_of_the_edges_the_line_and_the_buttons(text):
    stu = quick("300")
    driver, _ = set_up(stu)
    pictures = []
    for prompt in (Prompt(), Prompt(text)):
        driver.show(prompt)
        pictures.append(Image.frombytes("1", stu.model.pixels, stu.picture))
        pictures[-1].paste(1, (4, 0, 312, 28))
    assert pictures[0] == pictures[1]


def test_a_pad_that_refuses_pictures_is_still_blank_and_inking_for_a_capture():
    stu = quick()
    driver, _ = set_up(stu)
    stu.shows_ink = True
    del stu.features[0x25]
    assert driver.show(Prompt()) is None
    assert (stu.shows_ink, stu.inking) == (False, True)


def test_a_pad_left_in_the_middle_of_a_picture_is_freed():
    stu = quick()
    stu.set_feature(0x25, b"\0")
    set_up(stu)
    assert (stu.state, stu.refused) == (0, [])


def test_encryption_left_on_is_ended_or_refused_by_name():
    stu = quick()
    stu.encrypting = True
    set_up(stu)
    assert stu.state == 0
    stu.encrypting, stu.set_feature = True, lambda report, content: None
    with pytest.raises(PadError, match="encrypted capture mode"):
        set_up(stu)


@pytest.mark.parametrize("report_id", [0x10, 0x31, 0x33])
def test_an_encrypted_report_is_never_a_position(report_id):
    with pytest.raises(PadError, match="encrypted capture mode"):
        decode(StuSimulator(), [Arrival(0, [bytes([report_id]) + b"\x90" * 20])])


def test_the_541_is_refused_by_name():
    with pytest.raises(PadError, match=r"STU-541.*TLS"):
        set_up(StuSimulator(), product=0x00A9)


def test_the_hid_driver_points_to_this_one():
    with pytest.raises(PadError, match="wacom-stu"):
        CleanDecoder(Identity("hid", "STU", 0x056A, 0x00A8, StuSimulator().descriptor), PadSettings())


def test_time_does_not_run_back_when_the_counter_stops_coming():
    timed, plain = (next(StuSimulator(option=option).reports(scribble())).chunks[0] for option in (3, 0))
    later = timed[:7] + (int.from_bytes(timed[7:9]) + 300).to_bytes(2) + timed[9:]
    arrivals = [Arrival(t, [report]) for t, report in ((1, timed), (1.01, later), (1.02, plain))]
    readings = CleanDecoder(StuSimulator().identity, PadSettings()).replay(arrivals)
    assert [reading.t for reading in readings] == pytest.approx([1, 1.3, 1.3])
