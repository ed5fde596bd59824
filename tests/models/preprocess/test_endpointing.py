import numpy as np
import pytest

from benchmarks import alterations
from benchmarks.ink_rules import lifts
from penward.models import Signature
from penward.models.preprocess.endpointing import LONGEST_WAIT_S, PATIENCE, ClosingHabit, closing_pause
from penward.models.synthesis import SyntheticWriter
from tests.models.svc import svc_writers

WRITER = SyntheticWriter(3)
REFERENCES = [WRITER.genuine(seed) for seed in range(5)]


def dotted(signature, pause):
    """With a last dot, made after a pause."""
    t = signature.t[-1] + np.array([pause / 2, pause, pause + 0.01])
    dot = {"t": t, "x": [signature.x[-1]] * 3, "y": [signature.y[-1] + 3] * 3, "contact": [False, True, True]}
    return Signature(**{name: np.append(signature.channels[name], more) for name, more in dot.items()})


def test_real_later_signatures_get_a_short_wait_and_are_not_cut_short(shared_data):
    last_waits = []
    for writer in svc_writers(shared_data):
        habit = ClosingHabit.of(writer[:5])
        for signature in writer[10:20]:
            *earlier, (whole, _) = lifts(signature)
            assert all(closing_pause(habit, ink) > pause for ink, pause in earlier)
            last_waits.append(closing_pause(habit, whole))
    assert np.median(last_waits) <= 0.2


@pytest.mark.parametrize("size", [0.5, 2])
@pytest.mark.parametrize("share", [0.1, 0.4, 0.7])
def test_the_start_of_a_signature_gets_a_long_wait_at_any_size(size, share):
    habit, whole = ClosingHabit.of(REFERENCES), alterations.posed(WRITER.genuine(9), size)
    assert closing_pause(habit, alterations.kept(whole, slice(int(share * len(whole))))) >= 1.5
    assert closing_pause(habit, whole) < 0.6


def test_a_writer_who_pauses_before_a_last_dot_is_waited_for():
    habit = ClosingHabit.of([dotted(reference, 0.8) for reference in REFERENCES])
    assert closing_pause(habit, WRITER.genuine(9)) > 1.1


def test_the_wait_is_bounded_however_long_the_writer_pauses():
    habit = ClosingHabit.of([dotted(reference, 20) for reference in REFERENCES])
    assert closing_pause(habit, WRITER.genuine(9)) == LONGEST_WAIT_S


@pytest.mark.parametrize("contact", [True, False])
def test_a_stray_touch_gets_a_long_wait(contact):
    assert (
        closing_pause(ClosingHabit.of(REFERENCES), Signature([0], [1], [1], [contact]))
        >= PATIENCE.unfinished_s
    )
