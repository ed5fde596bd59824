"""Packets as the protocol descriptions give them, with no simulator in between where one can be avoided."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from penward.drivers.decoding import Arrival, CleanDecoder
from penward.drivers.interfaces import Identity
from penward.drivers.settings import PadSettings
from penward.drivers.simulators import simulator_for
from penward.drivers.simulators.serial_pads import SummagraphicsSimulator
from tests.drivers.support import extent, ink, scribble, strokes


def decode(driver, data, reply=b"", **settings):
    decoder = CleanDecoder(Identity(driver, "pad", description=reply), PadSettings(driver, **settings))
    return list(decoder.replay([Arrival(0, [bytes.fromhex(data) if isinstance(data, str) else data])]))


@pytest.mark.parametrize(
    "packet", ["99 52 09 37 04", "9B 52 09 37 04", b"1234,0567,1\r\n", b"1234,567,3\r\n"]
)
def test_a_summagraphics_tip_lands_where_the_packet_says(packet):
    (sample,) = ink(decode("summagraphics", packet))
    assert sample[1:] == pytest.approx((12.34 * 25.4, 5.67 * 25.4, True, None, None, None))


@pytest.mark.parametrize("flags", ["98", "9A", "D9"], ids=["hover", "barrel", "out of range"])
def test_other_summagraphics_flags_leave_no_ink(flags):
    assert not ink(decode("summagraphics", f"{flags} 52 09 37 04"))


def test_a_pen_out_of_range_lifts_where_it_was_and_is_reported_once():
    down, lift = decode("summagraphics", "99 52 09 37 04" + " D8 00 00 00 00" * 9)
    assert lift[1:4] == (down.x, down.y, False)


def test_a_tablet_that_keeps_500_lpi_is_told_by_its_size():
    (sample,) = ink(decode("summagraphics", "99 52 09 37 04", reply=bytes.fromhex("98 70 2E 70 2E")))
    assert sample.x == pytest.approx(1234 / 500 * 25.4)


def test_topaz_counts_410_to_the_inch_downwards_and_its_pressure_holds_for_what_follows():
    model, noise, pressure = "88 01 02 03 04", "C1 7F 1F 7F 1F", "DD 00 00 7F 03"
    first, second = ink(decode("topaz", f"{model} C1 68 07 58 04 {noise} {pressure} C1 69 07 5A 04"))
    assert first.x == pytest.approx(1000 / 410 * 25.4)
    assert second.y - first.y == pytest.approx(-2 / 410 * 25.4)
    assert (first.pressure, second.pressure) == (None, 511 / 1023)


def test_one_false_pressure_packet_does_not_stay_for_ever():
    samples = ink(decode("topaz", "dc 00 00 00 04" + "c1 68 07 58 04" * 150))
    assert (samples[0].pressure, samples[-1].pressure) == (512 / 1023, None)


def test_lpi_in_the_settings_scales_a_clipgem():
    assert ink(decode("topaz", "C1 68 07 58 04", lpi=275))[0].x == pytest.approx(1000 / 275 * 25.4)


@pytest.mark.parametrize("seed", range(20))
def test_bursts_of_noise_cost_no_ink_and_add_none(seed):
    rng = random.Random(seed)
    packets = [chunks[0] for _, chunks in SummagraphicsSimulator().reports(scribble())]
    clean = decode("summagraphics", b"".join(packets))
    for place in (120, 70, 30, 0):
        packets.insert(place, rng.randbytes(40))
    noisy = decode("summagraphics", b"".join(packets))
    assert len(strokes(noisy)) == 2
    assert {sample[1:] for sample in ink(noisy)} >= {sample[1:] for sample in ink(clean)}
    assert (extent(noisy, "x"), extent(noisy, "y")) == (extent(clean, "x"), extent(clean, "y"))


@pytest.mark.parametrize("pad", ["summagraphics", SummagraphicsSimulator(ascii_only=True), "topaz", "evdev"])
@given(cuts=st.lists(st.floats(0, 1)), noise=st.binary(max_size=48), place=st.floats(0, 1))
def test_splitting_a_byte_stream_anywhere_changes_nothing(pad, cuts, noise, place):
    pad = simulator_for(pad)
    data = b"".join(chunks[0] for _, chunks in pad.reports(scribble(0.1, 0.05, pressure=0.5)))
    data = data[: int(place * len(data))] + noise + data[int(place * len(data)) :]

    def decoded(ends):
        pieces = [Arrival(9.0, [data[start:end]]) for start, end in zip([0, *ends], ends, strict=False)]
        return list(CleanDecoder(pad.identity, PadSettings()).replay(pieces))

    whole = decoded([len(data)])
    assert decoded([*sorted(int(cut * len(data)) for cut in cuts), len(data)]) == whole
    assert decoded(range(1, len(data) + 1)) == whole


@pytest.mark.parametrize(
    "packet", ["45 28 0F 18 09", "31 68 4F 58 49"], ids=["bit 6 set first", "bit 6 clear first"]
)
def test_a_7_bit_topaz_has_six_bits_of_a_coordinate_in_each_byte(packet):
    assert (
        ink(decode("topaz", f"{packet[6:]} {packet * 3}", data_bits=7))[0][1:4]
        == ink(decode("topaz", "C1 68 07 58 04"))[0][1:4]
    )
