import subprocess
import sys

import pytest

from penward.models import enrol
from penward.models.synthesis import SyntheticWriter
from penward.models.verifier.orientation import ORIENTATION_REASONS, orientation_fault
from tests.models.svc import svc_writers

WRITER = SyntheticWriter(1)
FAULTS = [
    ("upside down", lambda x, y: (x, -y)),
    ("upside down", lambda x, y: (-x, -y)),
    ("mirrored", lambda x, y: (-x, y)),
    ("axes swapped", lambda x, y: (y, x)),
    ("axes swapped", lambda x, y: (-y, x)),
    ("axes swapped", lambda x, y: (y, -x)),
    ("axes swapped", lambda x, y: (-y, -x)),
]


def moved(signature, change):
    x, y = change(signature.x, signature.y)
    return signature.replace(x=x, y=y)


@pytest.fixture(scope="module")
def fault_of():
    model = enrol([WRITER.genuine(seed) for seed in range(5)])
    return lambda ink: orientation_fault(
        ink, model.references[0], lambda each: model.verify(each).outcome == "accept"
    )


@pytest.mark.parametrize(("reason", "change"), FAULTS)
def test_each_wrong_orientation_is_named_for_the_writers_own_ink_alone(fault_of, reason, change):
    assert fault_of(moved(WRITER.genuine(7), change)) == reason
    assert fault_of(moved(SyntheticWriter(2).genuine(0), change)) is None
    assert reason in ORIENTATION_REASONS


def test_real_upright_ink_is_seldom_scored_again_and_reversed_ink_is_put_right(shared_data):
    rescored = corrected = 0
    for reference, *others in svc_writers(shared_data):
        rescored += sum(bool(orientation_fault(ink, reference, lambda _: True)) for ink in others)
        for ink, (reason, change) in zip(others[9:], FAULTS, strict=False):
            corrected += orientation_fault(moved(ink, change), reference, lambda _: True) == reason
    assert rescored < 0.02 * 45 * 39
    assert corrected > 0.98 * 45 * len(FAULTS)


def test_the_reasons_are_imported_without_numpy():
    script = "import sys, penward.models.verifier.orientation; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
