from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from penward.models import Signature
from penward.models.kernels import KERNELS
from penward.models.kernels.neural.bank import INPUTS
from penward.models.kernels.neural.functions import FUNCTIONS, time_functions
from penward.models.kernels.neural.network import OUTPUT_STEP, Network
from penward.models.preprocess.alignment import Aligner, most_typical
from penward.models.preprocess.resampling import (
    CONTACT,
    LONGEST_LIFT_S,
    MOST_SAMPLES,
    RATE_HZ,
    X,
    paced_duration_s,
    track,
)
from penward.models.synthesis import SyntheticWriter
from penward.models.verifier.weights import SHIPPED, Weights, shipped


def plain_convolution(frames, matrix, dilation=1):
    taps = len(matrix) // frames.shape[1]
    padded = np.pad(frames, [(taps // 2 * dilation,) * 2, (0, 0)])
    windows = np.hstack([padded[tap * dilation :][: len(frames)] for tap in range(taps)])
    return windows @ matrix[:-1] + matrix[-1]


def plain_network(network, functions):
    hidden = np.maximum(plain_convolution(functions.T, network.stem), 0)
    hidden = (hidden[::2] + hidden[1::2]) / 2
    for depth, block in enumerate(network.blocks):
        hidden = hidden + np.maximum(plain_convolution(hidden, block, 2**depth), 0)
    return plain_convolution(hidden, network.head).T


@given(st.integers(1, 40), st.integers(2, 14), st.integers(1, 3))
def test_the_network_equals_its_plain_twin(frames, inputs, blocks):
    rng = np.random.default_rng([frames, inputs])
    shapes = (7 * inputs + 1, 32), (blocks, 3 * 32 + 1, 32), (33, 16), (inputs, 2 * frames)
    *matrices, functions = (rng.normal(0, 0.2, shape).astype(np.float32) for shape in shapes)
    network = Network(*matrices)
    expected = np.clip(128 + plain_network(network, functions) / OUTPUT_STEP, 0, 255)
    assert network.forward(functions) == pytest.approx(expected, abs=0.51)


def line(t, contact=None):
    return Signature(t, 50 * np.arange(len(t)) / 100, 0 * t, np.ones(len(t)) if contact is None else contact)


def test_a_repeated_time_stamp_makes_no_leap():
    t = np.arange(100) / 100
    t[50:] -= 0.01
    steps = np.diff(track(line(t))[X])[5:-5]
    assert steps == pytest.approx(steps.mean(), rel=0.02)


def test_a_long_lift_is_cut_short_and_marked():
    t = np.arange(101) / 100 + 30 * (np.arange(101) > 50)
    ink = line(t, np.arange(101) != 50)
    assert paced_duration_s(ink) == pytest.approx(0.96 + LONGEST_LIFT_S, abs=0.02)
    assert (1 - track(ink)[CONTACT]).sum() / RATE_HZ == pytest.approx(LONGEST_LIFT_S, abs=0.02)


def test_the_longest_ink_gives_a_bounded_track():
    assert track(line(np.arange(12_000) / 100)).shape[1] == MOST_SAMPLES


@given(st.integers(0, 10_000), st.integers(1, 60))
def test_any_ink_gives_finite_functions(seed, count):
    rng = np.random.default_rng(seed)
    t, x, y = (np.cumsum(rng.choice([0, 0, scale], count)) for scale in (0.01, 1, -300))
    functions = time_functions(Signature(t, x, y, np.append(rng.random(count - 1) < 0.6, True)))
    assert len(functions) == len(FUNCTIONS)
    assert np.isfinite(functions).all()


def test_the_functions_ignore_place_and_size():
    ink = SyntheticWriter(3).genuine(0)
    moved = ink.replace(x=2 * ink.x + 500, y=2 * ink.y - 40)
    assert time_functions(moved) == pytest.approx(time_functions(ink), abs=1e-3)


@given(st.floats(0.5, 2), st.floats(-0.2, 0.2), st.complex_numbers(max_magnitude=0.1))
def test_posing_undoes_size_turn_and_slant(size, turn, skew):
    ink = SyntheticWriter(3).genuine(0)
    back = Aligner(ink).aligned(ink.transformed(size * np.exp(1j * turn), size * skew))
    assert np.std((back.x - ink.x) + 1j * (back.y - ink.y)) < 0.03 * ink.width_mm


def test_a_stranger_is_never_the_template():
    own = [SyntheticWriter(3).genuine(seed) for seed in range(3)]
    assert most_typical([SyntheticWriter(4).genuine(0), *own]) != 0


def test_the_shipped_weights_have_measured_every_kernel():
    assert list(shipped().kernels) == [*KERNELS, *INPUTS], "run `make train`"


def test_a_kernel_that_training_has_not_measured_is_left_out(tmp_path):
    scales = {name: scale for name, scale in shipped().scales.items() if name not in ("K1", "L1")}
    networks = {name: network for name, network in shipped().networks.items() if name in scales}
    replace(shipped(), scales=scales, networks=networks).save(tmp_path / "earlier.npz")
    assert Weights.load(tmp_path / "earlier.npz").kernels.keys() == scales.keys()


def test_the_shipped_weights_are_small_and_survive_saving(tmp_path):
    assert SHIPPED.stat().st_size < 500_000
    shipped().save(tmp_path / "copy.npz")
    assert Weights.load(tmp_path / "copy.npz").id == shipped().id
