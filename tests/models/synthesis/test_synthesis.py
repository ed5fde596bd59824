import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from penward.models import Signature, SignatureError
from penward.models.preprocess.outline import Figure
from penward.models.preprocess.quality import capture_fault
from penward.models.synthesis import SyntheticWriter, imitate
from tests.models.svc import svc_writers


def misfit(a, b):
    return Figure.of(a).aligned(Figure.of(b))[0]


def test_the_same_seeds_give_the_same_ink_and_others_do_not():
    assert SyntheticWriter(4).genuine(1).to_json() == SyntheticWriter(4).genuine(1).to_json()
    assert SyntheticWriter(4).imitation(1).to_json() == SyntheticWriter(4).imitation(1).to_json()
    assert SyntheticWriter(4).genuine(1).to_json() != SyntheticWriter(4).genuine(2).to_json()


@given(st.integers(0, 10**6), st.integers(0, 100))
def test_every_writer_and_forger_makes_sound_ink_of_a_real_size(writer, seed):
    for signature in (SyntheticWriter(writer).genuine(seed), SyntheticWriter(writer).imitation(seed)):
        assert capture_fault(signature) is None
        assert 0.7 < signature.duration_s < 20
        assert 15 < signature.width_mm < 200


def test_likeness_falls_from_one_visit_to_the_next_to_a_forger_to_a_stranger():
    misfits = []
    for seed in range(30):
        writer = SyntheticWriter(seed)
        others = (
            writer.genuine(1),
            writer.genuine(1, visit=1),
            writer.imitation(0),
            SyntheticWriter(99).genuine(0),
        )
        misfits.append([misfit(writer.genuine(0), other) for other in others])
    assert (np.diff(np.median(misfits, axis=0)) > 0).all()


def test_imitations_of_real_signatures_keep_their_channels_and_are_slower(shared_data):
    rng = np.random.default_rng(0)
    pairs = [(writer[0], imitate(writer[0], rng)) for writer in svc_writers(shared_data)]
    assert all(forgery.channels.keys() == genuine.channels.keys() for genuine, forgery in pairs)
    assert 1.1 < np.median([forgery.duration_s / genuine.duration_s for genuine, forgery in pairs]) < 1.6


def test_a_dot_cannot_be_imitated():
    with pytest.raises(SignatureError, match="too little ink"):
        imitate(Signature([0], [1], [1], [True]), np.random.default_rng(0))
