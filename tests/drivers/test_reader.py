"""The reader's thread against pads on real pseudo-terminals."""

import os
import threading
import time

import msgspec
import pytest

from penward.drivers import reader
from penward.drivers.errors import PadError
from penward.drivers.events import PadAbsent, PadListening, PadReady
from penward.drivers.screen.views import Prompt
from penward.drivers.settings import PadSettings
from penward.drivers.simulators import SimulatedPad, through_pad
from penward.drivers.simulators.serial_pads import SummagraphicsSimulator, TopazSimulator
from tests.drivers.support import Listener, ink, of_kind, scribble, strokes
from tests.system.rig import eventually

SHORT = scribble(0.15, 0.1)


def places(found):
    return [[sample[1:] for sample in stroke] for stroke in found]


def expected(pad="summagraphics"):
    return places(strokes(through_pad(pad, SHORT)))


def send_at_once(pad, simulator):
    """With no real time in it, a busy machine cannot stall it in mid-stroke."""
    pad.send(b"".join(chunks[0] for _, chunks in simulator.reports(SHORT)))


@pytest.mark.parametrize(
    "simulator",
    [
        SummagraphicsSimulator(),
        SummagraphicsSimulator(ascii_only=True, answers_queries=False),
        TopazSimulator(),
    ],
    ids=["binary", "ascii and silent on queries", "topaz"],
)
def test_a_pad_is_set_up_and_read(simulator):
    driver = simulator.identity.driver
    with SimulatedPad(simulator) as pad, Listener(PadSettings(driver, pad.path)) as heard:
        heard.next(PadReady)
        start = time.monotonic()
        send_at_once(pad, simulator)
        found = heard.strokes(2)
    assert places(found) == expected(driver)
    assert start <= found[0][0].t <= time.monotonic()
    assert not heard.reader.is_alive()


def test_an_unplugged_pad_is_found_under_its_new_number_and_set_up_again():
    """Field failures 3, 5 and 7: a read error, a new device number, and a modem probe's "AT"."""
    simulator = SummagraphicsSimulator()
    with SimulatedPad(simulator) as pad, Listener(PadSettings("summagraphics", pad.path)) as heard:
        heard.next(PadReady)
        old_port = os.path.realpath(pad.path)
        holder = os.open(old_port, os.O_RDONLY | os.O_NOCTTY)  # so that the number is not given out again
        pad.send(bytes.fromhex("99 52 09 37 04"))
        heard.until(ink)
        pad.unplug()
        assert pad.path in heard.next(PadAbsent).reason
        simulator.answer(b"AT\r")
        assert not list(simulator.reports(SHORT))
        pad.replug()
        os.close(holder)
        heard.next(PadReady)
        assert os.path.realpath(pad.path) != old_port
        send_at_once(pad, simulator)
        assert places(heard.strokes(2)) == expected()


def test_a_port_that_was_open_before_opens_again():
    with SimulatedPad("topaz") as pad:
        for _ in range(2):
            with Listener(PadSettings("topaz", pad.path)) as heard:
                heard.until(len)
                assert heard.events == [PadReady("Topaz signature pad")]


def test_a_link_that_is_pointed_elsewhere_is_followed(tmp_path):
    link = tmp_path / "pad"
    with SimulatedPad("topaz", link), Listener(PadSettings("topaz", str(link))) as heard:
        heard.next(PadReady)
        link.unlink()
        with SimulatedPad("topaz", link):
            heard.next(PadAbsent)
            assert heard.next(PadReady)


def test_a_simulator_takes_over_a_dead_link_but_not_a_live_one(tmp_path):
    link = tmp_path / "pad"
    link.symlink_to(tmp_path / "gone")
    with SimulatedPad("topaz", link):
        assert link.is_char_device()
        with pytest.raises(PadError, match="File exists"), SimulatedPad("topaz", link):
            pass


def test_a_second_reader_is_refused_and_takes_no_bytes():
    """Field failure 4: a second process takes the bytes."""
    with SimulatedPad("topaz") as pad, Listener(PadSettings("topaz", pad.path)) as first:
        first.next(PadReady)
        with Listener(PadSettings("topaz", pad.path)) as second:
            assert "in use by another program" in (reason := second.next(PadAbsent).reason)
            assert "serial console" in reason
            send_at_once(pad, TopazSimulator())
            assert places(first.strokes(2)) == expected("topaz")


def test_an_unplugged_pad_causes_no_busy_loop_and_no_stream_of_news():
    """Field failure 8: a dead descriptor stays in the select set."""
    calls = []

    def count_calls(frame, event, _):
        if event == "c_call" and frame.f_code.co_filename == reader.__file__:
            calls.append(frame.f_lineno)

    threading.setprofile(count_calls)
    try:
        with SimulatedPad("topaz") as pad, Listener(PadSettings("topaz", pad.path)) as heard:
            heard.next(PadReady)
            pad.unplug()
            heard.next(PadAbsent)
            time.sleep(0.8)
    finally:
        threading.setprofile(None)
    assert 0 < len(calls) < 100
    assert len(heard.events) <= 1


def test_a_pen_last_seen_down_is_lifted_when_the_line_falls_silent():
    with SimulatedPad() as pad, Listener(PadSettings("summagraphics", pad.path)) as heard:
        heard.next(PadReady)
        heard.reader.show(Prompt())
        heard.next(PadListening)
        pad.play(scribble(0.05, count=1), burst_s=0.12)
        assert len(heard.strokes(1)[0]) == 5
        pad.send(bytes.fromhex("99 52 09 37 04") * 3)
        assert len(heard.strokes(1)[0]) == 3


@pytest.mark.parametrize("driver", ["summagraphics", "hid", "evdev", "wacom-stu"])
def test_a_path_that_is_no_such_device_is_explained_and_left_untouched(driver, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with Listener(PadSettings(driver, str(tmp_path / "notes"))) as heard:
        assert "not the kind of device" in heard.next(PadAbsent).reason
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"drive": "hid"}, "unknown field `drive`"),
        ({"driver": "wacom"}, "Invalid enum value 'wacom'"),
        ({"width_mm": 100}, "both width_mm and height_mm"),
        ({"driver": "topaz", "width_mm": 100, "height_mm": 50}, "scaled by lpi"),
        ({"driver": "summagraphics", "data_bits": 7}, "data_bits needs"),
        ({"baud": 9600}, "need driver"),
        ({"path": "/dev/\0"}, "path"),
    ],
)
def test_settings_that_cannot_work_are_refused(table, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        msgspec.convert(table, PadSettings)


def test_movement_is_passed_on_in_batches_and_a_landing_or_lift_at_once(monkeypatch):
    monkeypatch.setattr(reader, "MOVEMENT_BATCH_S", 1000)
    monkeypatch.setattr(reader, "QUIET_S", 1000)
    down, up = bytes.fromhex("c1 68 07 58 04"), bytes.fromhex("c0 68 07 58 04")
    with SimulatedPad("topaz") as pad, Listener(PadSettings("topaz", pad.path, rate_hz=100)) as heard:
        heard.next(PadReady)
        pad.send(down * 2)  # the spike filter keeps a first sample until it has seen the second
        heard.until(ink)
        pad.send(down * 3)
        time.sleep(0.05)
        assert len(heard.events) == 2
        pad.send(up)
        assert len(ink(heard.strokes(1)[0])) == 5


def test_a_byte_with_bad_parity_costs_its_packet_and_moves_no_ink():
    packet = bytes.fromhex("c1 68 07 58 04")
    with SimulatedPad("topaz") as pad, Listener(PadSettings("topaz", pad.path, rate_hz=100)) as heard:
        heard.next(PadReady)
        pad.send(packet * 3 + packet[:1])
        pad.send_with_bad_parity(b"\x78")  # a millimetre off, which is too little for the spike filter
        pad.send(packet[2:] + packet * 3)
        (stroke,) = heard.strokes(1)
    assert (len(stroke), len({sample.x for sample in stroke})) == (6, 1)


@pytest.mark.parametrize("data_bits", [7, 8])
def test_a_topaz_screen_keeps_ink_during_a_capture_and_is_wiped_after_it(data_bits):
    topaz = TopazSimulator(data_bits=data_bits)
    with SimulatedPad(topaz) as pad, Listener(PadSettings("topaz", pad.path, data_bits=data_bits)) as heard:
        for finish in (lambda: heard.reader.show("accept"), heard.reader.stop):
            heard.reader.show(Prompt())
            heard.next(PadListening)
            eventually(lambda: topaz.keeps_ink)
            send_at_once(pad, topaz)
            assert places(heard.strokes(2)) == expected("topaz")
            assert topaz.shows_ink
            finish()
            eventually(lambda: not topaz.shows_ink)


def test_ink_that_waits_for_the_rate_to_be_measured_still_comes_before_the_capture():
    with SimulatedPad() as pad, Listener(PadSettings("summagraphics", pad.path)) as heard:
        heard.next(PadReady)
        pad.send(bytes.fromhex("99 52 09 37 04") * 3)
        time.sleep(0.05)
        heard.reader.show(Prompt())
        heard.until(lambda events: of_kind(events, PadListening))
        assert len(ink(heard.events)) == 3
