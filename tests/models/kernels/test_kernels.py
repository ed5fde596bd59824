import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from penward.models import Signature, SignatureError, dtw
from penward.models.kernels import KERNELS, OFF_LINE, ON_LINE, describe, signals
from penward.models.kernels.ellipses import AXES, BRIGHTNESS, CENTRE, SPLITS, ellipse_tree
from penward.models.kernels.offline import tree_distance
from penward.models.kernels.picture import draw
from penward.models.synthesis import SyntheticWriter


def with_tilt(signature, azimuth=120.0):
    return signature.replace(azimuth=(azimuth + 5 * np.sin(signature.t)) % 360, altitude=55 + signature.t)


def signed(writer=0, seed=0):
    return with_tilt(SyntheticWriter(writer).genuine(seed))


def distances(a, b, kernels=None):
    kernels = kernels or KERNELS.values()
    first, second = describe(a, kernels), describe(b, kernels)
    return {kernel.name: kernel.distance(first[kernel.name], second[kernel.name]) for kernel in kernels}


def noticing(a, b):
    return {int(name[1:]) for name, distance in distances(a, b).items() if distance > 1e-3}


def line(count=101, **channels):
    t = np.arange(count) / 100
    return Signature(**{"t": t, "x": 40 * t, "y": 0 * t, "contact": np.ones(count), **channels})


def block(height, width):
    picture = np.zeros((256, 256), np.uint8)
    picture[100 : 100 + height, 50 : 50 + width] = 255
    return picture


def test_each_kernel_notices_the_components_that_table_1_gives_it():
    signature = signed()
    assert noticing(signature, signature.replace(x=signature.x + 30, t=signature.t + 5)) == set()
    assert noticing(signature, with_tilt(signature, 200)) == {3, 4, 9, 10, 11, 12}
    pressed = noticing(signature, signature.replace(pressure=signature.pressure / 2))
    assert pressed - {13, 14} == {5, 6, 9, 10, 11, 12, 15, 16}
    # Twice the size in the same time is the same shape, written faster.
    assert noticing(signature, signature.replace(x=2 * signature.x, y=2 * signature.y)) == {7, 8, 11, 12}


@given(st.integers(0, 50), st.integers(0, 50))
def test_distances_are_symmetric_and_rigidity_only_adds(first, second):
    a, b = signed(first), signed(second, seed=1)
    forth = distances(a, b)
    assert forth == pytest.approx(distances(b, a), rel=1e-4)
    assert all(forth[f"K{number}"] <= forth[f"K{number + 1}"] for number in range(1, 12, 2))
    assert forth["K16"] == pytest.approx((forth["K13"] + forth["K14"] + forth["K15"]) / 3)


@pytest.mark.parametrize(("name", "penalty"), [("K7", 3), ("K8", 6)])
def test_an_on_line_distance_is_dtw_relative_to_length_and_liveliness(name, penalty):
    a, b = (describe(signed(writer), ON_LINE)[name] for writer in (0, 1))
    liveliness = np.sqrt((a.var(axis=1).mean() + 0.1) * (b.var(axis=1).mean() + 0.1))
    expected = dtw(a.T, b.T, penalty) / np.sqrt((a.size + b.size) * liveliness)
    assert KERNELS[name].distance(a, b) == pytest.approx(expected, rel=1e-4)


def test_a_writer_is_nearer_to_themselves_than_to_others():
    own = [distances(signed(writer), signed(writer, 1)) for writer in range(6)]
    other = [distances(signed(writer), signed(writer + 6)) for writer in range(6)]
    for name in set(KERNELS) - {"K3", "K4"}:  # all are given one tilt
        assert np.mean([each[name] for each in own]) < np.mean([each[name] for each in other]), name


def test_eight_kernels_need_only_coordinates_and_contact():
    bare = signed().replace(pressure=None, azimuth=None, altitude=None)
    suited = [kernel for kernel in KERNELS.values() if kernel.suits(bare)]
    assert [kernel.name for kernel in suited] == ["K1", "K2", "K7", "K8", "K13", "K14", "K15", "K16"]
    assert max(distances(bare, signed(), suited[:4]).values()) == 0
    with pytest.raises(SignatureError, match="K5 needs a signature with pressure"):
        describe(bare, [KERNELS["K5"]])


def test_a_signature_with_no_ink_is_refused():
    with pytest.raises(SignatureError, match="no ink"):
        describe(line(contact=np.zeros(101)), OFF_LINE)


@given(st.lists(st.tuples(st.sampled_from([0, 0.01, 3]), st.integers(-2, 2), st.integers(0, 1)), max_size=8))
def test_dots_lines_and_stopped_clocks_give_finite_distances(points):
    steps, x, contact = np.array([(0, 0, 1), *points], dtype=float).T
    scrawl = with_tilt(Signature(np.cumsum(steps), x, 0 * x, contact, pressure=0 * x))
    assert np.isfinite(list(distances(scrawl, signed()).values())).all()


def test_the_signal_of_a_steady_line_has_its_speed_whatever_the_pads_rate():
    for signature in (line(), line(201, t=np.arange(201) / 200, x=np.arange(201) / 5)):
        rows = signals.signal(signature)
        assert rows.shape == (signals.ROWS, 101)
        np.testing.assert_allclose(rows[signals.VELOCITY[0], 4:-4] * signals.VELOCITY_UNIT, 40, rtol=1e-5)
        np.testing.assert_allclose(rows[signals.ACCELERATION, 4:-4], 0, atol=1e-5)


@pytest.mark.parametrize(("pause", "kept"), [(0.2, 0.2), (30, 0.3)])
def test_a_pen_lift_keeps_its_time_up_to_a_limit(pause, kept):
    t = np.arange(101) / 100 + (pause - 0.02) * (np.arange(101) > 50)
    rows = signals.signal(line(t=t, contact=np.arange(101) != 50))
    assert rows.shape[1] == pytest.approx((0.98 + kept) * signals.RATE_HZ, abs=1.1)


def test_what_the_pen_does_in_the_air_is_ignored():
    signature = signed()
    assert not signature.contact.all()
    assert noticing(signature, signature.replace(y=signature.y + 20 * ~signature.contact)) == set()


def test_tilt_does_not_jump_at_north():
    west, east = (line(azimuth=np.full(101, angle), altitude=np.full(101, 50)) for angle in (359, 1))
    assert distances(west, east, [KERNELS["K3"]])["K3"] < 0.15


def test_the_picture_has_pressure_as_brightness_and_even_ink_without_it():
    ramp = draw(line(pressure=np.linspace(0, 1, 101)))
    assert ramp.shape == (256, 256)
    np.testing.assert_allclose(ramp[127, [3, 128, 252]], [1, 128, 255], atol=3)
    assert set(np.unique(draw(line()))) == {0, 255}


def test_the_picture_is_upright_and_has_no_ink_between_strokes():
    steps = np.arange(101)
    picture = draw(line(y=10.0 * (steps > 50), contact=abs(steps - 50) > 10))
    assert picture[128:, :100].any()
    assert picture[:128, 156:].any()
    assert not picture[:, 108:148].any()


def test_the_tree_of_a_bar_is_its_halves_and_quarters():
    tree = ellipse_tree(block(8, 128), depth=2)
    pixel = 1 / np.sqrt((128**2 + 8**2) / 12)  # in the root's size
    assert tree[SPLITS, 1:].tolist() == [1, 1, 1, 0, 0, 0, 0]
    np.testing.assert_allclose(tree[CENTRE[0], 1:] / pixel, [0, -32, 32, -48, -16, 16, 48], atol=1e-3)
    np.testing.assert_allclose(tree[AXES, 4] / pixel, np.array([32, 8, 0]) / np.sqrt(12), atol=1e-3)
    assert (tree[BRIGHTNESS, 1:] == 1).all()


def test_a_centre_is_weighted_by_brightness():
    picture = block(2, 100)
    picture[:, 100:] //= 5
    tree = ellipse_tree(picture, depth=1)
    # The centre is a third of the way along, so the far half has 17 bright columns and 50 dim ones.
    np.testing.assert_allclose(tree[BRIGHTNESS[0], 1:], [0.6, 1, (17 + 50 / 5) / 67], atol=1e-6)


def test_turning_a_signature_a_little_hardly_moves_its_tree():
    signature = signed()
    turned = (signature.x + 1j * signature.y) * np.exp(0.3j)
    moved = distances(signature, signature.replace(x=turned.real, y=turned.imag), OFF_LINE)
    assert moved["K13"] < distances(signature, signed(1), OFF_LINE)["K13"] / 4


def test_equation_13_sums_over_the_end_nodes_that_both_trees_have():
    a, b = np.zeros((2, 7, 8), np.float32)
    a[SPLITS, 1:4] = b[SPLITS, 1:3] = 1  # b ends at node 3, where a goes on
    b[CENTRE[0], 1:] = [100, 100, 3, 8, 16, 100, 100]
    b[CENTRE[1], 3] = 4
    assert tree_distance(1.0, 0.0, 0.0, a, b) == pytest.approx(5 / 2 + 8 / 4 + 16 / 4)
    assert tree_distance(0.0, 0.5, 0.5, a, b) == 0


def test_measuring_imports_no_solver():
    script = """
import sys
sys.modules.update(scipy=None, cvxopt=None)  # importing either now fails
from penward.models import Signature
from penward.models.kernels import KERNELS, describe
kernels = [KERNELS["K1"], KERNELS["K16"]]
a, b = (describe(Signature([0, 0.1, 0.2], [0, 1, 5], [0, y, 0], [1, 1, 1]), kernels) for y in (1, -3))
assert all(kernel.distance(a[kernel.name], b[kernel.name]) > 0 for kernel in kernels)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
