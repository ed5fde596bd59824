from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.alterations import PADS, kept
from penward.models import (
    EnrolmentError,
    ModelsError,
    Signature,
    TemplateUpdate,
    UnlikeError,
    WriterModel,
    enrol,
)
from penward.models.errors import ModelFormatError
from penward.models.evaluation.profile import pad_profile
from penward.models.evaluation.rates import equal_error_rate
from penward.models.features import NAMES
from penward.models.synthesis import SyntheticWriter
from penward.models.verifier.reasons import REASONS
from penward.models.verifier.scoring import log_distance
from penward.models.verifier.template import VERSION, Template
from penward.models.verifier.weights import UNBOUNDED, shipped
from tests.models.svc import svc_writers

ADA, BEN = SyntheticWriter(1), SyntheticWriter(2)
REFERENCES = [ADA.genuine(seed) for seed in range(5)]


def tilted(ink, azimuth=120):
    return ink.replace(azimuth=azimuth + ink.x - ink.x.min(), altitude=50 + (ink.y - ink.y.min()) / 2)


@cache
def ada():
    return enrol(REFERENCES)


@pytest.fixture(scope="module")
def real(shared_data):
    """The shipped weights have seen these writers, so their scores guard against breakage and no more."""
    return [(enrol(list(map(pad_profile, each[:5]))), each) for each in svc_writers(shared_data)[:12]]


def test_the_writer_is_accepted_and_others_are_rejected_with_a_reason():
    assert ada().verify(ADA.genuine(0, visit=1)).outcome == "accept"
    for forgery in (ADA.imitation(0), BEN.genuine(0)):
        verdict = ada().verify(forgery)
        assert (verdict.outcome, verdict.reason in REASONS) == ("reject", True)
        assert 0 <= verdict.score < verdict.threshold


def test_a_dot_is_a_retry_and_teaches_nothing():
    dot = Signature(np.arange(50) / 100, np.zeros(50), np.zeros(50), np.ones(50))
    assert ada().verify(dot).outcome == "retry"
    with pytest.raises(UnlikeError, match="poor capture"):
        ada().updated(dot)


def test_each_level_is_stricter_than_the_last():
    levels = ["convenient", 0.07, "standard", 0.03, "strict", 0.005]
    thresholds = [ada().verify(REFERENCES[0], level).threshold for level in levels]
    assert (np.diff([0, *thresholds, 1]) > 0).all()
    assert ada().verify(REFERENCES[0], 0.05) == ada().verify(REFERENCES[0])


@pytest.mark.parametrize("level", ["lax", "0.05", 5, 0.004, 0.11, float("nan"), True, None])
def test_what_is_no_level_is_refused_with_advice(level):
    with pytest.raises(ModelsError, match="not a level: give convenient") as raised:
        ada().verify(REFERENCES[0], level)
    assert raised.value.advice.endswith("from 0.005 to 0.1")


def test_a_signature_that_is_only_upside_down_is_a_retry():
    verdict = ada().verify(ADA.genuine(7).transformed(0, 1))
    assert (verdict.outcome, verdict.reason, verdict.next) == ("retry", "upside down", "sign_again")


def test_the_features_tell_most_strangers_and_change_no_outcome(real):
    never = msgspec.structs.replace(shipped().calibration, stranger=-UNBOUNDED)
    inks, ended = [pad_profile(signatures[10]) for _, signatures in real], []
    for model, _ in real:
        whole = WriterModel(Template.from_bytes(model.to_bytes()), replace(shipped(), calibration=never))
        verdicts = [(model.verify(ink), whole.verify(ink)) for ink in inks]
        assert all(short.outcome == full.outcome for short, full in verdicts)
        ended.append([short.score != full.score for short, full in verdicts])
    assert not np.diagonal(ended).any()
    assert np.mean(ended) > 0.7


def test_real_writers_are_told_from_their_forgers(real):
    genuine, forged = (
        [model.verify(pad_profile(each)).score for model, signatures in real for each in signatures[part]]
        for part in (slice(10, 20), slice(20, 40))
    )
    assert equal_error_rate(genuine, forged) < 0.07


def test_half_a_signature_is_not_the_whole(real):
    for model, signatures in real:
        for each in signatures[5:8]:
            for half in (slice(len(each) // 2), slice(len(each) // 2, None)):
                assert model.verify(kept(each, half)).outcome != "accept"


def test_writers_end_with_different_kernels_and_features(real):
    assert len({len(model.kernels) for model, _ in real}) > 1
    assert len({len(model.features) for model, _ in real}) > 3
    assert len({frozenset(model.kernels) for model, _ in real}) > 2
    assert len({frozenset(model.features) for model, _ in real}) > 10


@pytest.mark.parametrize("pad", PADS)
def test_another_pad_barely_moves_the_score(real, pad):
    rng = np.random.default_rng(0)
    moves = [
        model.verify(PADS[pad](each, rng)).score - model.verify(pad_profile(each)).score
        for model, signatures in real
        for each in signatures[16:24]
    ]
    assert np.mean(np.abs(moves)) < 0.06


def test_leaving_out_pressure_never_raises_the_score(shared_data):
    gains = []
    for signatures in svc_writers(shared_data)[:3]:
        model, without = enrol(signatures[:5]), enrol([ink.replace(pressure=None) for ink in signatures[:5]])
        for each in signatures[10:]:
            stripped = model.verify(each.replace(pressure=None)).score
            assert without.verify(each).score == pytest.approx(stripped, rel=1e-3)
            gains.append(model.verify(each).score - stripped)
    assert min(gains) >= 0 < max(gains)


def test_a_steady_pressure_is_not_used():
    steady = enrol([each.replace(pressure=0.5 * each.contact) for each in REFERENCES])
    assert set(ada().kernels) - set(steady.kernels) == {"L6"}


def test_an_unpruned_model_keeps_every_kernel_and_feature():
    whole = WriterModel.from_bytes(enrol(list(map(tilted, REFERENCES)), prune=False).to_bytes())
    assert set(whole.kernels) == set(shipped().kernels)
    assert sorted(whole.features) == sorted(NAMES)
    assert [whole.verify(each).outcome for each in (ADA.genuine(9), BEN.genuine(0))] == ["accept", "reject"]


def test_the_reference_that_does_not_fit_is_named():
    assert ada().outliers == []
    assert enrol([BEN.genuine(0), *REFERENCES[:4]]).outliers == [0]
    assert enrol([*REFERENCES[:2], BEN.genuine(0)]).outliers == [2]


@pytest.mark.parametrize(
    ("references", "message"),
    [
        (REFERENCES[:2], "3 to 12"),
        ([ADA.genuine(seed) for seed in range(13)], "3 to 12"),
        ([*REFERENCES, REFERENCES[1]], "signature 6 is the same"),
        ([*REFERENCES, Signature(*[np.arange(99) / 100 * k for k in (1, 50, 9)], np.ones(99))], "too simple"),
        ([SyntheticWriter(seed).genuine(0) for seed in range(5)], "too unlike each other"),
    ],
)
def test_unsafe_references_are_refused(references, message):
    with pytest.raises(EnrolmentError, match=message):
        enrol(references)


def test_learning_is_bounded_and_keeps_some_of_the_enrolment():
    model = ada()
    for seed in range(15):
        model = model.updated(ADA.genuine(seed, visit=1))
    assert len(model.references) == 12
    assert [each.to_json() for each in model.references[:3]] == [
        each.to_json() for each in ada().references[:3]
    ]
    later = ADA.genuine(99, visit=1)
    gain = ada().scorer.distance(later) - model.scorer.distance(later)
    assert gain + shipped().calibration.updated > 0
    assert len(ada().references) == 5


def test_learning_refuses_a_stranger_and_takes_the_same_ink_once():
    with pytest.raises(UnlikeError, match="too unlike"):
        ada().updated(BEN.genuine(0))
    assert len(ada().updated(ADA.genuine(7)).updated(ADA.genuine(7)).references) == 6


def test_a_rejected_signature_can_be_taught_from_a_pad_without_pressure():
    near = (ADA.imitation(seed).replace(pressure=None) for seed in range(200))
    rejected = next(each for each in near if 0.002 < ada().verify(each).score < 0.3)
    taught = WriterModel.from_bytes(ada().updated(rejected).to_bytes())
    assert taught.verify(rejected).outcome == "accept"
    assert taught.verify(ADA.genuine(9)).outcome == "accept"


def test_an_overridden_reference_counts_for_less_as_the_nearest():
    def distance(distances, overridden=()):
        return log_distance(distances, range(3), overridden)

    assert distance([4, 5, 1]) < distance([4, 5, 1], [2]) < distance([4, 5, 4])
    assert distance([1, 5, 4], [2]) == distance([1, 5, 4])


def test_a_stored_model_scores_exactly_as_before():
    loaded = WriterModel.from_bytes(ada().to_bytes())
    assert loaded.verify(ADA.genuine(8)) == ada().verify(ADA.genuine(8))
    assert (loaded.kernels, loaded.features, loaded.stale) == (ada().kernels, ada().features, False)
    assert loaded.to_bytes() == enrol(REFERENCES).to_bytes()


def test_other_weights_rebuild_a_model_from_its_references():
    older = replace(shipped(), scales=dict(reversed(shipped().scales.items())))
    loaded = WriterModel.from_bytes(enrol(REFERENCES, weights=older).to_bytes())
    assert loaded.stale
    assert loaded.verify(ADA.genuine(8)) == ada().verify(ADA.genuine(8))
    assert loaded.rebuilt().to_bytes() == ada().to_bytes()


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(ModelFormatError, match="upgrade"):
        WriterModel.from_bytes(b"PWM\x09")


@given(st.integers(0, 2000))
def test_a_model_that_is_cut_off_is_refused(length):
    with pytest.raises(ModelFormatError):
        WriterModel.from_bytes(ada().to_bytes()[:length])


def test_a_changed_threshold_rebuilds_nothing_and_an_older_version_is_stale():
    stricter = msgspec.structs.replace(shipped().calibration, unlike=0.9)
    stored = enrol(REFERENCES, weights=replace(shipped(), calibration=stricter)).to_bytes()
    assert not WriterModel.from_bytes(stored).stale
    older = msgspec.structs.replace(Template.from_bytes(stored), version=VERSION - 1)
    assert WriterModel.from_bytes(older.to_bytes()).stale


def test_updates_replace_those_held_and_taking_them_all_back_restores_the_enrolment():
    updates = [ada().update_from(ADA.genuine(seed, visit=1)) for seed in range(12)]
    assert {each.origin for each in updates} == {"confirmed"}
    learned = ada().with_updates(updates)
    assert learned.with_updates([*updates[:2], updates[1]]).updates == updates[:2]
    assert learned.with_updates([]).to_bytes() == ada().to_bytes()
    assert ada().with_updates([TemplateUpdate(ada().enrolled[0], "confirmed")]).updates == []
