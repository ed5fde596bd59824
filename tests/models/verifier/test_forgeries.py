"""Known forgeries, as negatives for the Relevance Kernel Machine."""

import pytest

from penward.models import EnrolmentError, TemplateUpdate, WriterModel, enrol
from penward.models.evaluation.profile import pad_profile
from penward.models.evaluation.rates import equal_error_rate
from penward.models.verifier.template import pack_ink
from tests.models.svc import svc_writers
from tests.models.verifier.test_model import ADA, REFERENCES, ada, tilted

FORGED = [ADA.imitation(seed) for seed in range(11)]


def test_known_forgeries_part_real_writers_from_their_forgers_further(shared_data):
    scores = {False: ([], []), True: ([], [])}
    for signatures in svc_writers(shared_data)[:4]:
        inks = list(map(pad_profile, signatures))
        for knowing, (genuine, forged) in scores.items():
            model = enrol(inks[:5], forgeries=inks[20::4] if knowing else [])
            genuine += [model.verify(each).score for each in inks[10:20]]
            forged += [model.verify(each).score for each in inks[21::2]]
    assert sum(scores[True][1]) < sum(scores[False][1]) / 2
    assert equal_error_rate(*scores[True]) <= equal_error_rate(*scores[False])


def test_the_papers_kernels_are_chosen_and_a_missing_channel_never_helps():
    forged = [tilted(each, 160) for each in FORGED]
    model = WriterModel.from_bytes(enrol(list(map(tilted, REFERENCES)), forgeries=forged[:5]).to_bytes())
    assert {"K11", "L1"} <= set(model.kernels)
    assert sum(model.kernels.values()) == pytest.approx(1)
    assert model.rebuilt().to_bytes() == model.to_bytes()
    for whole in (tilted(ADA.genuine(8)), forged[7]):
        untilted = whole.replace(azimuth=None, altitude=None)
        distances = [
            model.scorer.distance(each) for each in (whole, untilted, untilted.replace(pressure=None))
        ]
        assert distances == sorted(distances)


def test_a_dispute_unlearns_outlasts_updates_and_can_be_undone():
    fraud = min(FORGED, key=ada().scorer.distance)
    good = ada().update_from(ADA.genuine(7))
    misled = ada().with_updates([TemplateUpdate(pack_ink(fraud), "confirmed"), good])
    disputed = misled.with_forgeries([pack_ink(fraud)])
    assert (disputed.updates, disputed.forgeries) == ([good], [pack_ink(fraud)])
    later = disputed.with_updates(misled.updates).updated(ADA.genuine(8))
    assert later.scorer.distance(fraud) > ada().scorer.distance(fraud) + 0.5
    assert [model.verify(fraud).outcome for model in (misled, later)] == ["accept", "reject"]
    assert later.verify(ADA.genuine(9)).outcome == "accept"
    assert disputed.with_forgeries([]).with_updates([]).to_bytes() == ada().to_bytes()


def test_one_forgery_makes_nothing_easier_to_accept():
    disputed = ada().with_forgeries([pack_ink(FORGED[0])])
    for each in (*FORGED[1:5], ADA.genuine(8)):
        assert disputed.scorer.distance(each) >= ada().scorer.distance(each)


@pytest.mark.parametrize(
    ("forgeries", "message"),
    [
        (FORGED, "10 forgeries at most"),
        ([FORGED[0], REFERENCES[2]], "forgery 2 is the same as a reference"),
        ([FORGED[0].replace(contact=0 * FORGED[0].t)], "forgery 1 is a poor capture"),
    ],
)
def test_forgeries_that_cannot_be_used_are_refused(forgeries, message):
    with pytest.raises(EnrolmentError, match=message):
        enrol(REFERENCES, forgeries=forgeries)
