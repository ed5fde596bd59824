import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from penward.models import Signature, SignatureError
from penward.models.signature import MAX_POINTS

SOUND = {"t": [0, 0.1, 0.2, 0.3], "x": [1, 2, 50, 4], "y": [0, 7, 50, 1], "contact": [1, 1, 0, 1]}


def test_extents_are_those_of_the_ink_and_not_of_hovering():
    signature = Signature(**SOUND)
    assert (signature.duration_s, signature.width_mm, signature.height_mm) == (0.3, 3, 7)
    assert signature.strokes == [slice(0, 2), slice(3, 4)]


def test_arrays_are_read_only_copies():
    x = np.array(SOUND["x"], dtype=float)
    signature = Signature(**{**SOUND, "x": x, "pressure": [0, 1, 0, 0.5]})
    x[0] = 99
    assert signature.x[0] == 1
    assert not any(array.flags.writeable for array in signature.channels.values())


def test_time_that_runs_back_a_little_is_held():
    assert Signature(**{**SOUND, "t": [0, 0.1, 0.08, 0.3]}).t.tolist() == [0, 0.1, 0.1, 0.3]


def test_a_channel_is_dropped_by_replacing_it_with_none():
    signature = Signature(**SOUND, azimuth=[1, 2, 3, 4])
    assert list(signature.replace(azimuth=None).channels) == ["t", "x", "y", "contact"]


def test_repr_shows_no_ink():
    assert repr(Signature(**SOUND)) == "<Signature of 4 points>"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [1, 2, 3]}, "x has 3 values but t has 4"),
        ({"y": [0, np.nan, 0, 0]}, "y is NaN, null or infinite at point 2"),
        ({"t": [0, 1, 2, np.inf]}, "t is NaN, null or infinite at point 4"),
        ({"azimuth": [-np.inf, 0, 0, 0]}, "azimuth is NaN"),
        ({"x": ["a", 1, 2, 3]}, "x must be an array of numbers"),
        ({"x": None}, "x must be a flat array"),
        ({"x": [[1], [2], [3], [4]]}, "x must be a flat array"),
        ({"t": []}, "from 1 to 30000 points"),
        ({"t": np.zeros(MAX_POINTS + 1)}, "from 1 to 30000 points"),
        ({"t": [0, 100, 200, 300]}, "give t in seconds"),
        ({"t": [0, 1, 0.2, 2]}, "t runs backwards at point 3"),
        ({"x": [0, 1e308, -1e308, 0]}, "give x and y in millimetres"),
        ({"y": [-1e200] * 4}, "measure from the pad's corner"),
        ({"contact": [1, 2, 0, 1]}, "contact must be true or false"),
        ({"pressure": [0, 512, 0, 1]}, "pressure must lie between 0 and 1"),
    ],
)
def test_bad_arrays_are_refused_by_name(change, message):
    with pytest.raises(SignatureError, match=message):
        Signature(**{**SOUND, **change})


@given(st.lists(st.booleans(), min_size=1))
def test_strokes_are_the_separate_runs_of_contact(contact):
    zeros = [0] * len(contact)
    runs = "".join("x" if down else " " for down in contact).split()
    strokes = Signature(zeros, zeros, zeros, contact).strokes
    assert [contact[stroke] for stroke in strokes] == [[True] * len(run) for run in runs]
