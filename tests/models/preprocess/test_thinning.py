import numpy as np
import pytest

from benchmarks import alterations
from penward.models import enrol
from penward.models.evaluation.profile import pad_profile
from penward.models.preprocess.thinning import USUAL_GAP_MM, thinned, thinning_gap
from penward.models.synthesis import SyntheticWriter
from penward.models.verifier.template import pack_ink, unpack_ink
from tests.models.svc import svc_writers


def test_a_browsers_ink_is_recognised_and_no_pads_is(shared_data):
    rng = np.random.default_rng(0)
    for signatures in svc_writers(shared_data)[:15]:
        stored = unpack_ink(pack_ink(alterations.thinned(signatures[0], rng)))
        assert thinning_gap(stored) == pytest.approx(USUAL_GAP_MM, rel=0.3)
        assert not any(thinning_gap(pad(signatures[0], rng)) for pad in alterations.PADS.values())


@pytest.mark.parametrize("seed", range(5))
def test_thinning_keeps_the_strokes_and_happens_once(seed):
    whole = SyntheticWriter(seed).genuine(0)
    thin = thinned(whole)
    assert len(thin.strokes) == len(whole.strokes)
    assert thinning_gap(thin) >= USUAL_GAP_MM
    assert thinned(thin) is thin


def test_references_from_a_browser_accept_the_same_hand_on_a_pad(shared_data):
    rng, outcomes = np.random.default_rng(0), []
    for signatures in svc_writers(shared_data)[:8]:
        model = enrol([alterations.thinned(each, rng) for each in signatures[:5]])
        outcomes += [model.verify(pad_profile(each)).outcome for each in signatures[5:15]]
    assert outcomes.count("accept") > 0.9 * len(outcomes)
