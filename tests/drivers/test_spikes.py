import pytest

from penward.drivers.events import PenSample, SamplesLost
from penward.drivers.spikes import SpikeFilter
from penward.edge.capture.ink import to_samples
from tests.drivers.support import ink, scribble
from tests.models.svc import svc_writers


def along_x(*xs, contact=True):
    return [PenSample(i / 100, x, 0, contact) for i, x in enumerate(xs)]


def test_a_jump_of_one_sample_is_removed():
    """Field failure 10: a touch panel's x goes 158, 591, 153 when pressure dips."""
    assert [sample.x for sample in SpikeFilter().feed(along_x(15.8, 59.1, 15.3))] == [15.8, 15.55, 15.3]


def test_a_jump_as_the_pen_lands_or_lifts_is_removed():
    samples = [*along_x(59.1, 15, 16, 17, 59.1), PenSample(0.05, 59.1, 0, False)]
    assert [sample.x for sample in ink(SpikeFilter().feed(samples))] == [15, 15, 16, 17, 17]


def test_no_real_signature_is_changed(shared_data):
    for writer in svc_writers(shared_data):
        for signature in writer[::4]:
            samples, spikes = to_samples(signature), SpikeFilter()
            assert spikes.feed(samples) + spikes.flush() == samples


def test_a_stray_touch_while_the_pen_hovers_leaves_no_ink():
    samples = along_x(10, 90, 10, contact=False)
    samples[1] = samples[1]._replace(contact=True)
    assert not any(sample.contact for sample in SpikeFilter().feed(samples))


@pytest.mark.parametrize(
    "xs", [(0, 1, 4, 9, 15, 19, 20, 19, 14, 7), (0, 0, 30, 30, 31)], ids=["cusp", "step"]
)
def test_fast_writing_is_left_alone(xs):
    assert SpikeFilter().feed(along_x(*xs)) == along_x(*xs)


def test_ordinary_samples_and_any_lift_pass_at_once():
    spikes = SpikeFilter()
    first, second, *rest = scribble()
    assert spikes.feed([first, second]) == [first, second]
    for sample in [*rest, PenSample(2, 500, 500, False)]:
        assert spikes.feed([sample]) == [sample]


def test_a_held_sample_comes_out_before_news_of_a_hole():
    readings = [*along_x(0, 50), SamplesLost(0.1)]
    assert SpikeFilter().feed(readings) == readings
