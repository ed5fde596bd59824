import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import alterations
from penward.models import Signature
from penward.models.replay import COPY_DISTANCE, SKETCH_BYTES, is_copy, least_distance, sketch
from penward.models.synthesis import SyntheticWriter
from tests.models.svc import svc_writers


def closest(signatures):
    sketches = list(map(sketch, signatures))
    return min(
        least_distance(one, sketches[:index] + sketches[index + 1 :]) for index, one in enumerate(sketches)
    )


def test_no_two_real_genuine_signatures_come_near_to_being_copies(shared_data):
    assert min(closest(writer[:20]) for writer in svc_writers(shared_data)) > 1.25 * COPY_DISTANCE


def test_no_two_synthetic_signatures_come_near_to_being_copies():
    for writer in map(SyntheticWriter, range(10)):
        assert closest([writer.genuine(seed) for seed in range(20)]) > 1.25 * COPY_DISTANCE


@pytest.mark.parametrize("copy", alterations.COPIES)
def test_altered_copies_are_caught_among_the_writers_other_signatures(shared_data, copy):
    rng = np.random.default_rng(0)
    caught = [
        is_copy(sketch(alterations.COPIES[copy](writer[3], rng)), list(map(sketch, writer[:10])))
        for writer in svc_writers(shared_data)
    ]
    assert sum(caught) >= (38 if copy == "jitter of 0.3 mm" else 43)


@given(st.integers(0, 1000), st.floats(0.3, 3), st.floats(-180, 180), st.floats(0.7, 1.4))
def test_a_copy_is_caught_at_any_size_angle_and_speed(seed, size, degrees, slowness):
    original = SyntheticWriter(seed).genuine(0)
    copy = alterations.posed(original, size, degrees).replace(t=original.t * slowness + 50)
    assert is_copy(sketch(copy), [sketch(original)])


def test_nothing_is_a_copy_of_nothing_or_of_a_dot():
    own, dot = sketch(SyntheticWriter(0).genuine(0)), sketch(Signature([0], [1], [1], [True]))
    assert len(own) == len(dot) == SKETCH_BYTES
    assert not is_copy(own, [])
    assert not is_copy(own, [dot])
    assert not is_copy(dot, [own])
