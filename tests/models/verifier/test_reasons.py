import numpy as np
import pytest

from benchmarks import alterations
from penward.models.verifier.reasons import Manner, main_difference
from tests.models.svc import svc_writers


def broken_up(signature):
    return signature.replace(contact=signature.contact & (np.arange(len(signature)) % 12 != 6))


CHANGES = {
    "speed": lambda ink: ink.replace(t=ink.t * 2),
    "rhythm": lambda ink: ink.replace(t=ink.t + 0.11 * np.sin(8 * ink.t)),
    "pauses": lambda ink: ink.replace(t=ink.t + np.cumsum(~ink.contact)),
    "stroke count": broken_up,
    "proportions": lambda ink: ink.replace(x=ink.x * 1.6),
    "shape": lambda ink: ink.replace(x=-ink.x),
}


@pytest.fixture(scope="module")
def writers(shared_data):
    return [(Manner.of(writer[:5]), writer[5]) for writer in svc_writers(shared_data)]


@pytest.mark.parametrize("reason", CHANGES)
def test_the_trait_that_was_changed_is_the_one_named(writers, reason):
    named = [main_difference(manner, CHANGES[reason](signature)) for manner, signature in writers]
    assert named.count(reason) >= 0.7 * len(writers)


def test_another_name_differs_in_shape_whatever_its_speed(writers):
    strangers = [CHANGES["speed"](signature) for _, signature in writers[1:] + writers[:1]]
    named = [main_difference(manner, ink) for (manner, _), ink in zip(writers, strangers, strict=True)]
    assert named.count("shape") >= 43


def test_size_and_position_change_no_reason(writers):
    for manner, signature in writers:
        assert main_difference(manner, alterations.posed(signature, 2)) == main_difference(manner, signature)
