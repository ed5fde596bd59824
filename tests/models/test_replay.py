import hashlib
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import alterations
from penward.models import Signature
from penward.models.evaluation.profile import pad_profile
from penward.models.replay import CUT_OFFS, SKETCH_BYTES, fitting, is_copy, least_distances, sketch
from penward.models.synthesis import SyntheticWriter
from penward.models.synthesis.pads import rounded
from penward.models.synthesis.scribbles import PATTERNS, pattern
from tests.models.svc import svc_writers

RELEASED_BYTES = 480
CHANGES = alterations.COPIES | alterations.DISGUISES | alterations.COMBINED
# Of 45 copies, for the kinds that are known to be missed at times. Every other kind may lose one.
FEWEST_CAUGHT = {
    "jitter of 0.3 mm": 40,
    "1 mm ripple at 4 Hz": 42,
    "1 mm ripple at 8 Hz": 35,
    "1 mm ripple every 10 mm": 35,
    "ripple, last tenth cut, a dot": 41,
    "ripple, 60 Hz": 26,
    "first fifth cut, re-timed unevenly": 26,
    "ripple in time, re-timed unevenly": 26,
    "ripple in space, re-timed unevenly": 7,
}


@cache
def sketched_writers(shared_data):
    genuine = [list(map(pad_profile, writer[:20])) for writer in svc_writers(shared_data)]
    return [(own, list(map(sketch, own))) for own in genuine]


def margin(sketches):
    """How many times the cut-off the closest pair is."""
    each = [least_distances(one, sketches[:at] + sketches[at + 1 :]) for at, one in enumerate(sketches)]
    return (np.array(each) / list(CUT_OFFS.values())).min()


def test_no_two_real_genuine_signatures_come_near_to_being_copies(shared_data):
    assert min(margin(sketches) for _, sketches in sketched_writers(shared_data)) > 1.2


@pytest.mark.parametrize("height", [1, 0.1])
def test_no_two_synthetic_signatures_come_near_to_being_copies_however_flat(height):
    for writer in map(SyntheticWriter, range(10)):
        assert (
            margin([sketch(ink.replace(y=ink.y * height)) for ink in map(writer.genuine, range(10))]) > 1.15
        )


@pytest.mark.parametrize("name", PATTERNS)
def test_flat_steady_scribbles_are_not_copies_of_each_other(name):
    rng = np.random.default_rng(0)
    assert margin([sketch(pattern(name, 7, rng, size_mm=60 + 3j, unsteadiness=0.03)) for _ in range(10)]) > 1


@pytest.mark.parametrize("copy", CHANGES)
def test_altered_copies_are_caught_among_the_writers_other_signatures(shared_data, copy):
    rng = np.random.default_rng(0)
    caught = [
        is_copy(sketch(CHANGES[copy](own[3], rng)), seen) for own, seen in sketched_writers(shared_data)
    ]
    assert sum(caught) >= FEWEST_CAUGHT.get(copy, 44)


@given(st.integers(0, 1000), st.floats(0.3, 3), st.floats(-180, 180), st.floats(0.7, 1.4))
def test_a_copy_is_caught_at_any_size_angle_and_speed(seed, size, degrees, slowness):
    original = SyntheticWriter(seed).genuine(0)
    copy = alterations.posed(original, size, degrees).replace(t=original.t * slowness + 50)
    assert is_copy(sketch(copy), [sketch(original)])


def test_a_rippled_copy_is_found_among_72_sketches():
    rng = np.random.default_rng(0)
    own = [rounded(SyntheticWriter(5).genuine(seed)) for seed in range(72)]
    seen = list(map(sketch, own))
    assert sum(is_copy(sketch(alterations.rippled_in_time(one, 1, 2, rng)), seen) for one in own) >= 71


def test_sketches_of_release_0_1_0_work_beside_new_ones():
    first, second, third = map(SyntheticWriter(2).genuine, range(3))
    seen = [sketch(first)[:RELEASED_BYTES], sketch(second)]
    for original in (first, second):
        assert is_copy(sketch(original), seen)
        assert is_copy(sketch(alterations.trimmed(original, 0.02, 0.02)), seen)
        assert is_copy(sketch(original)[:RELEASED_BYTES], seen)
    assert not is_copy(sketch(third), seen)


def test_the_stored_format_does_not_change():
    stored = sketch(rounded(SyntheticWriter(0).genuine(0)))
    assert len(stored) == SKETCH_BYTES <= 900
    assert hashlib.sha256(stored[:RELEASED_BYTES]).hexdigest()[:16] == "2adaa4aedb71fc32"
    assert hashlib.sha256(stored[RELEASED_BYTES:]).hexdigest()[:16] == "bf283135e4f7783f"


@given(st.integers(0, 10**6), st.integers(1, 400), st.sampled_from([0, 1e-3, 0.01, 0.25]), st.floats(0, 1))
def test_any_ink_has_a_sketch_and_is_no_copy_of_a_signature(seed, count, period_s, touching):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(0, 2, (2, count)).cumsum(axis=1)
    odd = sketch(Signature(np.arange(count) * period_s, x, y, rng.random(count) < touching))
    own = sketch(SyntheticWriter(0).genuine(0))
    assert len(odd) == SKETCH_BYTES
    assert not is_copy(own, [odd])
    assert not is_copy(odd, [own])
    assert not is_copy(odd, [])


def test_the_smoother_agrees_with_a_dense_solve():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=30), rng.random(30)
    bends = np.diff(np.eye(30), 2, axis=0)
    expected = np.linalg.solve(np.diag(weights) + 7 * bends.T @ bends, weights * values)
    assert fitting._smoothed(weights * values, weights, 7.0) == pytest.approx(expected, abs=1e-4)
