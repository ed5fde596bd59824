"""Sample times from a serial line, with the clock passed in."""

import math
import random
from itertools import groupby, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from penward.drivers.decoding import Arrival, CleanDecoder
from penward.drivers.events import PenSample, SamplesLost
from penward.drivers.settings import PadSettings
from penward.drivers.simulators.serial_pads import SummagraphicsSimulator, TopazSimulator
from tests.drivers.support import extent, ink, of_kind, scribble, strokes

SIGNATURE = scribble(stroke_s=0.9, pause_s=0.25, count=3)


def decode(pad, arrivals, **settings):
    decoder = CleanDecoder(pad.identity, PadSettings(pad.identity.driver, **settings))
    return list(decoder.replay(arrivals))


def written(pad, samples=SIGNATURE, start=0.0):
    return [Arrival(start + t, chunks) for t, chunks in pad.reports(samples)]


def in_bursts(arrivals, burst_s, jitter_s=0.0, seed=0):
    """As a USB adapter delivers them, to a host that is sometimes late."""
    rng, last = random.Random(seed), 0.0
    for tick, burst in groupby(arrivals, key=lambda arrival: math.ceil(arrival.t / burst_s)):
        last = max(last, tick * burst_s + rng.uniform(0, jitter_s))
        yield Arrival(last, [chunk for arrival in burst for chunk in arrival.chunks])


def at_once(arrivals, t):
    return [Arrival(t, [chunk for arrival in arrivals for chunk in arrival.chunks])]


def steps(stroke):
    return [later.t - earlier.t for earlier, later in pairwise(stroke)]


def pauses(readings):
    return [later[0].t - earlier[-1].t for earlier, later in pairwise(strokes(readings))]


@pytest.mark.parametrize("silent", [False, True])
@pytest.mark.parametrize("burst_s", [0.001, 0.016, 0.05, 0.12])
@pytest.mark.parametrize("rate", [100, 110])
def test_bursts_leave_samples_evenly_spaced_and_pauses_whole(rate, burst_s, silent):
    """Field failure 6: an FTDI adapter delivers bytes in clumps."""
    pad = SummagraphicsSimulator(rate, silent_when_lifted=silent)
    readings = decode(pad, in_bursts(written(pad), burst_s, jitter_s=0.004))
    assert len(strokes(readings)) == 3
    for stroke in strokes(readings)[1:]:
        assert steps(stroke) == pytest.approx([1 / rate] * len(steps(stroke)))
    assert pauses(readings) == pytest.approx([0.26, 0.26], abs=0.025)
    assert extent(readings, "t") == pytest.approx(3.19, abs=0.07)


@pytest.mark.parametrize("seed", range(5))
def test_a_busy_host_does_not_change_the_measured_rate(seed):
    pad = SummagraphicsSimulator()
    readings = decode(pad, in_bursts(written(pad), 0.01, jitter_s=0.025, seed=seed))
    assert extent(readings, "t") == pytest.approx(3.19, abs=0.04)
    assert len(strokes(readings)) == 3


@pytest.mark.parametrize("pause_s", [0.08, 0.2, 1.5])
@pytest.mark.parametrize("burst_s", [0.001, 0.016])
def test_a_pad_that_goes_silent_with_the_pen_down_has_lifted_it(pause_s, burst_s):
    pad = SummagraphicsSimulator()
    apart = [sample._replace(x=sample.x + 6 * (sample.t > 0.6)) for sample in scribble(0.6, pause_s)]
    touching = [arrival for arrival in written(pad, apart) if arrival.chunks[0][0] & 1]
    readings = decode(pad, in_bursts(touching, burst_s))
    assert pauses(readings) == pytest.approx([pause_s + 0.01], abs=0.02)
    assert not readings[-1].contact


@pytest.mark.parametrize("gap_s", [0.5, 2.5, 10])
def test_signatures_sent_faster_than_real_time_keep_their_rhythm_and_are_never_backdated(gap_s):
    pad = SummagraphicsSimulator()
    short = scribble()
    found = strokes(decode(pad, at_once(written(pad, short), 50) + at_once(written(pad, short), 50 + gap_s)))
    assert [stroke[-1].t - stroke[0].t for stroke in found] == pytest.approx([0.59] * 4)
    assert found[1][0].t - found[0][-1].t == pytest.approx(0.26)
    assert found[0][0].t == 50
    assert found[2][0].t == pytest.approx(max(50 + gap_s, 51.46))


@pytest.mark.parametrize("speed", [1.5, 3, 20])
def test_a_signature_played_at_several_times_its_speed_keeps_its_duration(speed):
    pad = SummagraphicsSimulator()
    readings = decode(pad, [Arrival(t / speed, chunks) for t, chunks in written(pad)])
    assert extent(readings, "t") == pytest.approx(3.19)


def test_a_stalled_reader_catches_up_without_bending_time():
    pad = SummagraphicsSimulator()
    decoder = CleanDecoder(pad.identity, PadSettings())
    arrivals = written(pad)
    stalled = arrivals[:50] + at_once(arrivals[50:200], 2.0) + arrivals[200:]
    readings = [reading for t, chunks in stalled for reading in decoder.feed(chunks, t)]
    assert steps(readings) == pytest.approx([0.01] * 320)


def test_a_pad_with_a_fast_crystal_does_not_drift_from_the_clock():
    pad = SummagraphicsSimulator(102)
    hovering = [PenSample(t, 0, 0, False) for t in (0, 60)]
    readings = decode(pad, written(pad, hovering) + written(pad, start=60.02))
    assert ink(readings)[0].t == pytest.approx(60.02, abs=0.02)


@pytest.mark.parametrize("burst_s", [0.016, 0.12])
@pytest.mark.parametrize("rate", [60, 200, 340])
def test_an_undocumented_rate_is_measured_within_the_first_signature(rate, burst_s):
    pad = TopazSimulator(rate)
    readings = decode(pad, in_bursts(written(pad), burst_s))
    assert [stroke[-1].t - stroke[0].t for stroke in strokes(readings)] == pytest.approx([0.9] * 3, rel=0.06)


@pytest.mark.parametrize("burst_s", [0.001, 0.016])
def test_an_undocumented_rate_is_measured_from_strokes_that_are_all_short(burst_s):
    pad = TopazSimulator(200)
    readings = decode(pad, in_bursts(written(pad, scribble(0.15, 0.08, count=6)), burst_s))
    assert extent(readings, "t") == pytest.approx(1.295, rel=0.03)


def test_a_rate_in_the_settings_is_used_as_it_is():
    pad = TopazSimulator(200)
    assert extent(decode(pad, at_once(written(pad), 0), rate_hz=200), "t") == pytest.approx(3.19, abs=0.01)


def test_noise_in_place_of_packets_is_a_hole_but_noise_between_them_is_not():
    pad = SummagraphicsSimulator()
    arrivals = written(pad)
    garbled = [Arrival(t, [b"\xff" * 5]) for t, _ in arrivals[30:45]]
    assert len(of_kind(decode(pad, arrivals[:30] + garbled + arrivals[45:]), SamplesLost)) == 1
    assert decode(pad, arrivals[:30] + at_once(garbled, 0.295) + arrivals[30:]) == decode(pad, arrivals)


def test_endless_noise_does_not_keep_the_pen_down():
    pad = SummagraphicsSimulator()
    decoder = CleanDecoder(pad.identity, PadSettings())
    noise = [Arrival(0.3 + i / 100, [b"\xff" * 5]) for i in range(50)]
    readings = [reading for t, chunks in written(pad)[:30] + noise for reading in decoder.feed(chunks, t)]
    assert isinstance(readings[-2], SamplesLost)
    assert not readings[-1].contact


@given(st.lists(st.tuples(st.floats(0, 0.5), st.integers(1, 200)), min_size=1))
def test_times_never_run_backwards(reads):
    pad = SummagraphicsSimulator(silent_when_lifted=True)
    (data,) = [b"".join(chunks) for _, chunks in at_once(written(pad), 0)]
    arrivals, now = [], 0.0
    for wait, size in reads:
        now += wait
        arrivals.append(Arrival(now, [data[:size]]))
        data = data[size:]
    assert all(step >= 0 for step in steps(decode(pad, arrivals)))


@pytest.mark.parametrize("silent", [False, True])
@pytest.mark.parametrize("burst_s", [0.001, 0.016])
@pytest.mark.parametrize("stroke_s", [0.15, 0.3, 0.9])
@pytest.mark.parametrize("rate", [100, 110])
def test_the_first_signature_is_timed_at_the_tablets_own_rate(rate, stroke_s, burst_s, silent):
    pad = SummagraphicsSimulator(rate, silent_when_lifted=silent)
    readings = decode(pad, in_bursts(written(pad, scribble(stroke_s, 0.1, 4)), burst_s, jitter_s=0.002))
    assert {round(1 / step) for stroke in strokes(readings) for step in steps(stroke)} == {rate}
