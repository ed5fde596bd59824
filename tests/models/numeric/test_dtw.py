import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from penward.models import ModelsError, dtw
from penward.models.numeric.dtw import as_series, matched_cost, matched_pairs, warp_cost, warp_path


def plain_cost(a, b, penalty, power):
    table = np.full((len(a) + 1, len(b) + 1), np.inf)
    table[0, 0] = 0
    for i in range(len(a)):
        for j in range(len(b)):
            best = min(table[i, j], table[i, j + 1] + penalty, table[i + 1, j] + penalty)
            table[i + 1, j + 1] = best + (np.abs(a[i] - b[j]) ** power).sum()
    return table[-1, -1]


@st.composite
def pairs(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    channels = draw(st.integers(1, 9))
    lengths = draw(st.integers(1, 200)), draw(st.integers(1, 30))  # past 64, a lane has more than one block
    return tuple(rng.normal(size=(length, channels)) for length in draw(st.permutations(lengths)))


penalties = st.sampled_from([0.0, 0.3, 5.0])


@given(pairs(), penalties)
def test_dtw_equals_the_plain_recurrence(pair, penalty):
    assert dtw(*pair, penalty) == pytest.approx(np.sqrt(plain_cost(*pair, penalty, 2)), rel=1e-5)


@given(pairs(), penalties, st.booleans())
def test_the_path_is_whole_and_costs_the_least_sum(pair, penalty, absolute):
    a, b = pair
    power = 1 if absolute else 2
    cost, path = warp_path(as_series(a), as_series(b), penalty, absolute)
    steps = np.diff(path, axis=0)
    walked = (np.abs(a[path[:, 0]] - b[path[:, 1]]) ** power).sum() + penalty * (steps.sum(1) == 1).sum()
    assert path[[0, -1]].tolist() == [[0, 0], [len(a) - 1, len(b) - 1]]
    assert set(map(tuple, steps)) <= {(0, 1), (1, 0), (1, 1)}
    assert cost == warp_cost(as_series(a), as_series(b), penalty, absolute)
    assert [cost, walked] == pytest.approx([plain_cost(a, b, penalty, power)] * 2, rel=1e-5)


def test_a_large_offset_costs_no_precision():
    a, b = np.random.default_rng(0).normal(size=(2, 40, 3))
    assert dtw(a + 1e9, b + 1e9) == pytest.approx(dtw(a, b), rel=1e-5)


def test_lists_and_flat_arrays_are_taken():
    assert dtw([0, 1, 2], [0, 1, 1, 2]) == 0
    assert dtw([0, 1, 2], [0, 1, 1, 2], penalty=4) == 2


@pytest.mark.parametrize(
    ("a", "b", "penalty"),
    [
        ([], [1], 0),
        ([[1, 2]], [[1]], 0),
        ([1, np.nan, 1], [1, 1], 0),
        ([1], [1, np.inf], 0),
        ([1e30], [-1e30], 0),
        ([1], [1], -1),
    ],
)
def test_unusable_input_is_refused(a, b, penalty):
    with pytest.raises(ModelsError, match="dtw needs"):
        dtw(a, b, penalty)


@given(pairs(), st.sampled_from([0.0, 15.0]))
def test_the_matched_cost_of_bytes_is_the_mean_over_the_diagonal_steps(pair, penalty):
    pair = [np.rint(128 + 4 * each) for each in pair]  # no two frames are as much as 255 apart
    a, b = (as_series(each).astype(np.uint8) for each in pair)
    cost, path = warp_path(a, b, penalty, True)
    assert cost == plain_cost(*pair, penalty, 1)
    assert path.tolist() == warp_path(*map(as_series, pair), penalty, True)[1].tolist()
    diagonal = path[np.append(True, np.diff(path, axis=0).all(axis=1))]
    assert matched_pairs(a, b, penalty)[1].tolist() == diagonal.tolist()
    gaps = np.abs(pair[0][diagonal[:, 0]] - pair[1][diagonal[:, 1]]).sum(axis=1)
    assert matched_cost(a, b, penalty, 1e9) == pytest.approx(gaps.mean())
    whole = 2 * cost / (len(pair[0]) + len(pair[1]))
    assert matched_cost(a, b, penalty, 1.25) == pytest.approx(max(gaps.mean(), whole / 1.25))


@pytest.mark.parametrize("length", [256, 257, 513, 750])
def test_sums_of_bytes_neither_wrap_nor_overflow_on_long_series(length):
    low = np.zeros((16, length), np.uint8)
    assert warp_path(low, low + 12, 15.0, True)[0] == 16 * 12 * length
    assert warp_path(low, low + 200, 15.0, True)[0] == pytest.approx(255 * length, rel=0.02)
