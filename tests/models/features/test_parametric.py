"""Every feature on a figure whose value can be worked out by hand."""

from itertools import combinations, pairwise
from math import hypot, pi

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from penward.models import Signature, SignatureError
from penward.models.features import NAMES, extract, log_features
from penward.models.synthesis import SyntheticWriter


def drawn(*segments, rate=100, lift_s=0.5):
    """Each segment is its points as x + iy, one sample apart."""
    t, points, contact = [], [], []
    for segment in segments:
        start = t[-1] + lift_s if t else 0.0
        t += [*(start + np.arange(len(segment)) / rate), start + (len(segment) - 1) / rate]
        points += [*segment, segment[-1]]
        contact += [True] * len(segment) + [False]
    return Signature(t, np.real(points), np.imag(points), contact)


def through(*corners, step=1.0):
    """Straight lines at `step` mm a sample."""
    sides = [np.linspace(a, b, round(abs(b - a) / step), endpoint=False) for a, b in pairwise(corners)]
    return np.append(np.concatenate(sides), corners[-1])


def arc(centre, radius, start, stop):
    return centre + radius * np.exp(1j * np.linspace(start, stop, 201))


def thirds(family, *values):
    return {f"{family}{number}": value for number, value in enumerate(values, start=1)}


# In a box 90 by 30 at 100 mm/s: a slope 50 long, a bar 90 long and a hook 10 + 5 long.
STROKES = drawn(through(10, 50 + 30j), through(12j, 90 + 12j), through(70 + 25j, 70 + 15j, 75 + 15j))
# A bowl of radius 15, then an arch of radius 30.
CURVES = drawn(arc(15, 15, pi, 2 * pi), arc(60, 30, pi, 0))
ZIGZAG = drawn(through(0, 5 + 30j, 10 + 15j, 15 + 28j, 20 + 2j, 25 + 25j, 30 + 5j, 35 + 12j))
FENCE = drawn(through(0, 90), *(through(x - 5j, x + 5j) for x in (5.5, 15, 25.5, 45, 65, 85)))
TURN = np.exp(2j * pi * np.arange(100) / 100)
EPICYCLE = drawn(7 + 20 * TURN + 5j * TURN**2 - 3 * TURN**3 + 2 * TURN**4 + 9 / TURN)
# 50 mm of ink stand in the first of twelve columns, with 10 more from the bar.
ELL = drawn(through(50j, 0, 120))

BY_HAND = [
    (
        STROKES,
        {
            **{"TimT": 1.55 + 2 * 0.5, "PDTT": 1.55, "PDTF": 0.5, "PDTL": 0.15},
            **{"WidT": 90, "WidF": 40, "WidL": 5, "HigT": 30, "HigF": 30, "HigL": 10},
            **{"PDLT": 155, "PDLF": 50, "PDLL": 15, "LenT": 155 + hypot(50, 18) + hypot(20, 13)},
            **{"HtoW": 30 / 90, "WtoHF": 40 / 30, "WtoHL": 5 / 10, "LtoB": 10},
            **{"LStoW": 90 / 90, "SStoW": 15 / 90, "LStoP": 90 / 50, "NoST": 3},
            **thirds("NoSX", 2, 2, 2),
            **thirds("NoPX", 25 + 30, 25 + 30, 30 + 15),
            **thirds("SMVX", 55 * 100, 55 * 100, 45 * 100),
            **thirds("HDX", 55 / 155, 55 / 155, 45 / 155),
            **thirds("VDY", 50 / 3 / 155, (50 / 3 + 90 + 10) / 155, (50 / 3 + 5) / 155),
        },
    ),
    (
        CURVES,
        {
            **{"CVLT": 30 * pi, **thirds("CVLX", 0, 15 * pi, 15 * pi)},
            **{"CCLT": 15 * pi, **thirds("CCLX", 15 * pi, 0, 0)},
        },
    ),
    (ZIGZAG, thirds("NoCY", 2, 1, 3)),
    (FENCE, {"NoJT": 6, **thirds("NoJX", 3, 1, 2)}),
    (EPICYCLE, thirds("FFT", 20, 5, 3, 2)),
    (ELL, {"HWH1": (85 - 50) / 60, "HWH2": 85 / 60}),
]
CASES = {name: (figure, value) for figure, values in BY_HAND for name, value in values.items()}


def test_the_paper_names_58_features():
    assert len(set(NAMES)) == len(NAMES) == 58


@pytest.mark.parametrize("name", NAMES)
def test_a_feature_has_the_value_worked_out_by_hand(name):
    figure, value = CASES[name]
    assert extract(figure, [name]) == pytest.approx([value], rel=1e-4, abs=1e-6)


def test_straight_ink_is_neither_convex_nor_concave():
    assert extract(drawn(through(3 + 1j, 43.7 + 31.1j)), ["CVLT", "CCLT"]).tolist() == [0, 0]


def test_a_resting_pens_jitter_makes_no_junction_or_crossing():
    jitter = 50 + np.random.default_rng(0).uniform(-0.2, 0.2, (60, 2)) @ [1, 1j]
    figure = drawn([*through(0, 50), *jitter, *through(51, 100)])
    assert extract(figure, ["NoJT", "NoCY1", "NoCY2", "NoCY3"]).tolist() == [0, 0, 0, 0]


@given(st.integers(0, 10_000), st.integers(4, 70))
def test_junctions_equal_a_plain_count_over_all_pairs(seed, count):
    # Alternating sides keep every step longer than the grain.
    points = np.random.default_rng(seed).uniform(0, 50, (count, 2)) @ [1, 1j] + 55 * (np.arange(count) % 2)

    def straddles(line, other):
        sides = [((end - line[0]) / (line[1] - line[0])).imag for end in other]
        return sides[0] * sides[1] < -1e-12

    crossings = sum(straddles(a, b) and straddles(b, a) for a, b in combinations(pairwise(points), 2))
    assert extract(drawn(points), ["NoJT"]) == crossings


@given(st.lists(st.sampled_from(NAMES), unique=True, max_size=5))
def test_a_subset_equals_those_columns_of_the_whole(names):
    signature = SyntheticWriter(1).genuine(0)
    assert extract(signature, names).tolist() == [extract(signature)[NAMES.index(name)] for name in names]


def test_position_start_time_pressure_and_hover_change_nothing():
    signature = SyntheticWriter(2).genuine(0)
    hover = 40 * ~signature.contact
    moved = Signature(signature.t + 1000, signature.x + 300 + hover, signature.y - 70, signature.contact)
    assert extract(moved) == pytest.approx(extract(signature), rel=1e-6, abs=1e-6)


@given(st.integers(0, 5), st.floats(0.5, 2), st.floats(-pi, pi))
def test_normalised_features_ignore_size_and_rotation(writer, size, angle):
    signature = SyntheticWriter(writer).genuine(0)
    turned = (signature.x + 1j * signature.y) * size * np.exp(1j * angle)
    changed = extract(signature.replace(x=turned.real, y=turned.imag), normalised=True)
    assert changed == pytest.approx(extract(signature, normalised=True), rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("rate", [60, 240])
def test_the_sample_rate_barely_matters(rate):
    def loops(rate):
        t = np.arange(2 * rate + 1) / rate
        return drawn(25 * t + 12 * np.exp(10j * t), rate=rate)

    assert log_features(loops(rate)) == pytest.approx(log_features(loops(100)), abs=0.03)


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 1e-12, 0.004, 0.01, 2]), st.integers(0, 3), st.integers(0, 3), st.booleans()
        ),
        max_size=12,
    ),
    st.booleans(),
)
def test_dots_lines_and_stopped_clocks_give_finite_features(samples, normalised):
    steps, x, y, contact = zip(*samples, (0, 0, 0, True), strict=True)
    values = extract(Signature(np.cumsum(steps), x, y, contact), normalised=normalised)
    assert np.isfinite(values).all()
    assert values.min() >= -1e-9


def test_no_ink_and_unknown_names_are_refused():
    with pytest.raises(SignatureError, match="never touched"):
        extract(Signature([0, 1], [0, 1], [0, 1], [False, False]))
    with pytest.raises(ValueError, match="no such feature: Width"):
        extract(STROKES, ["TimT", "Width"])
