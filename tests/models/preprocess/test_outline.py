import numpy as np
import pytest

from penward.models import Signature
from penward.models.preprocess.outline import outline


def test_points_are_evenly_spaced_and_say_when_the_pen_passed():
    t = np.linspace(0, 2, 401)
    line = outline(Signature(t, 10 * t**2, 0 * t + 3, t >= 0), 8)
    places = line.centre + line.radius * line.points
    assert places == pytest.approx(2.5 + 5 * np.arange(8) + 3j, abs=0.4)
    assert line.seconds == pytest.approx(np.sqrt(places.real / 10), abs=0.07)


def test_a_lift_is_a_straight_line_that_takes_no_time():
    line = outline(Signature([0, 1, 2, 9, 10], [0, 10, 99, 20, 30], [0, 0, 99, 0, 0], [1, 1, 0, 1, 1]), 6)
    assert line.inked.tolist() == [True, True, False, False, True, True]
    assert not line.points.imag.any()
    assert line.seconds[2] == line.seconds[3] == 1
