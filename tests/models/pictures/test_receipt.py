import io
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from penward.models.errors import ModelsError
from penward.models.pictures.receipt import draw
from penward.models.signature import Signature


def loops(along):
    """A looped line 50 mm wide, sampled at these places from 0 to 1."""
    x, y = 45 * along + 5 * np.sin(40 * along), 8 * np.cos(40 * along) * (1 - along / 2)
    return Signature(np.arange(len(along)) / 100, x, y, np.ones(len(along)))


def ink(x, y, contact):
    return Signature(np.linspace(0, 1, len(x)), x, y, contact)


def dots(signature, width=None):
    return ~np.asarray(Image.open(io.BytesIO(draw(signature, "png", width))))


def strokes(signature):
    moves = ElementTree.fromstring(draw(signature, "svg"))[0].get("d").split("M")[1:]
    return [np.array(re.findall(r"-?\d+", move), float).view(complex) for move in moves]


EVEN = loops(np.linspace(0, 1, 300))


@pytest.mark.parametrize("kind", ["svg", "png"])
def test_timing_pressure_pauses_and_hovering_leave_no_trace(kind):
    held = np.repeat(np.arange(300), 1 + np.arange(300) % 3)
    x, y, times = np.append(EVEN.x[held], 99), np.append(EVEN.y[held], 99), np.linspace(0, 1, 601)
    copy = Signature(9 * times**2, x, y, np.arange(601) < 600, pressure=times)
    assert draw(copy, kind) == draw(EVEN, kind)


def test_a_copy_written_and_sampled_at_another_pace_gives_the_same_picture():
    uneven = loops(np.linspace(0, 1, 400) ** 2)
    [one], [other] = strokes(EVEN), strokes(uneven)
    assert len(one) == len(other)
    assert np.abs(one - other).max() < 4000 / 384 / 3  # a third of a printer's dot
    assert (dots(EVEN) ^ dots(uneven)).sum() < 0.05 * dots(EVEN).sum()
    steps = np.abs(np.diff(other))
    assert steps.std() < 0.03 * steps.mean()


def test_a_fast_circle_is_no_polygon():
    circle = 10 * np.exp(np.linspace(0, 2j * np.pi, 15))
    [line] = strokes(ink(circle.real, circle.imag, np.ones(15)))
    radii = np.abs(line - line.mean())[15:-15]
    assert np.ptp(radii) < 0.012 * radii.mean()  # straight chords would sag by 2.5%


def test_a_slow_circle_from_a_coarse_pad_is_no_staircase():
    circle = np.round(10 * np.exp(np.linspace(0, 2j * np.pi, 400)) / 0.254) * 0.254
    steps = np.diff(strokes(ink(circle.real, circle.imag, np.ones(400)))[0])
    assert np.abs(np.angle(steps[1:] / steps[:-1], deg=True)).max() < 20  # the samples turn by up to 90


@pytest.mark.parametrize("width", [None, 128, 577, 2048])
def test_a_png_is_one_bit_cropped_and_as_wide_as_asked(width):
    picture = Image.open(io.BytesIO(draw(EVEN, "png", width)))
    assert (picture.mode, picture.width) == ("1", width or 384)
    rows, columns = np.nonzero(dots(EVEN, width))
    margins = [rows.min(), columns.min(), picture.height - 1 - rows.max(), picture.width - 1 - columns.max()]
    assert 0 < min(margins) <= max(margins) < 0.02 * picture.width


def test_a_dot_is_kept_the_right_way_up_and_a_lift_is_not_drawn():
    dotted = ink([0, 40, 20, 10], [0, 0, 5, 10], [1, 1, 0, 1])
    assert [len(stroke) > 2 for stroke in strokes(dotted)] == [True, False]
    rows, columns = np.nonzero(dots(dotted)[:-12])
    assert 4 <= len(rows) <= 12
    assert (rows.mean(), columns.mean()) == pytest.approx((6, 99), abs=1)


@given(
    st.integers(0, 2**32), st.integers(1, 60), st.sampled_from([0, 1e-7, 40, 9000]), st.sampled_from([0, 40])
)
def test_any_ink_is_drawn_whole_inside_a_square(seed, points, width_mm, height_mm):
    x, y, touch = np.random.default_rng(seed).random((3, points)).round(1)
    signature = ink(x * width_mm + 1e8, y * height_mm, np.append(True, touch[1:] > 0.3))
    picture = dots(signature)
    assert picture.any() and picture.shape[0] <= picture.shape[1] == 384
    assert not (picture[[0, -1]].any() or picture[:, [0, -1]].any())
    assert len(strokes(signature)) == len(signature.strokes)


def test_the_longest_scribble_makes_a_bounded_picture():
    x, y = np.random.default_rng(0).random((2, 30_000)) * 9000
    for contact in (np.ones(30_000), np.arange(30_000) % 2):
        assert len(draw(ink(x, y, contact), "svg")) < 400_000


@pytest.mark.parametrize("width", [0, -1, 127, 2049, 384.5, True, "384"])
def test_a_bad_size_is_refused_with_the_good_ones(width):
    with pytest.raises(ModelsError, match="from 128 to 2048"):
        draw(EVEN, "png", width)


def test_another_kind_and_an_empty_page_are_refused():
    with pytest.raises(ModelsError, match='"svg" or "png"'):
        draw(EVEN, "jpeg")
    with pytest.raises(ModelsError, match="no ink"):
        draw(EVEN.replace(contact=np.zeros(300)), "svg")


def test_drawing_loads_no_plotter_or_compiler():
    program = """
import sys
from penward.models.pictures.receipt import Signature, draw
for kind in ("svg", "png"):
    draw(Signature([0], [0], [0], [1]), kind)
    print(*{"PIL", "matplotlib", "numba", "scipy"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-P", "-c", program], text=True) == "\nPIL\n"
