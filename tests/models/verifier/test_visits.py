"""Tries that are judged together, and what a model learns by itself."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from penward.models import TemplateUpdate, WriterModel
from penward.models.verifier.scoring import SELF_TAUGHT_REACH
from penward.models.verifier.template import pack_ink
from penward.models.verifier.weights import shipped
from tests.models.verifier.test_model import ADA, BEN, ada

GOOD, CALIBRATION = ADA.genuine(7), shipped().calibration
LIMIT = CALIBRATION.limit(0.05)


def at(distance):
    """A model to which every signature lies at this distance."""
    model = WriterModel.from_bytes(ada().to_bytes())
    model.scorer.distance = lambda _: distance
    return model


@cache
def imitations():
    return sorted(map(ADA.imitation, range(20)), key=ada().scorer.distance)


def test_a_reject_asks_for_another_try_and_then_for_staff():
    first = ada().verify(BEN.genuine(0))
    second = ada().verify(BEN.genuine(1), earlier=[first.alone])
    assert (first.next, second.next, ada().verify(GOOD).next) == ("sign_again", "call_staff", "done")
    assert first.update is second.update is None


@pytest.mark.parametrize("count", [1, 4])
def test_botched_tries_do_not_sink_a_good_one(count):
    verdict = ada().verify(GOOD, earlier=[0.0] * count)
    assert verdict.outcome == "accept"
    assert verdict.score < verdict.alone == ada().verify(GOOD).score


def test_a_narrow_pass_makes_up_for_one_narrow_miss_and_not_for_three():
    miss, model = at(LIMIT + 0.02).verify(GOOD).alone, at(LIMIT - 0.03)
    outcomes = [model.verify(GOOD, earlier=[miss] * count).outcome for count in (0, 1, 3)]
    assert outcomes == ["accept", "accept", "reject"]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1), max_size=5), st.floats(0.005, 0.1))
def test_earlier_tries_never_raise_a_score_and_the_threshold_decides(earlier, level):
    verdict = ada().verify(imitations()[0], level, earlier)
    assert verdict.score <= verdict.alone
    assert (verdict.outcome == "accept") == (verdict.score >= verdict.threshold)


@pytest.mark.parametrize("level", ["convenient", "standard"])
def test_only_a_clear_accept_is_learned_whatever_the_level(level):
    narrow, clear = (at(LIMIT - by).verify(GOOD, level) for by in (0.01, 0.2))
    assert (narrow.outcome, narrow.update) == ("accept", None)
    assert clear.update == TemplateUpdate(pack_ink(GOOD), "accepted")
    assert "ink" not in repr(clear)


def test_a_forger_who_is_learned_twenty_times_gains_a_bounded_amount():
    updates = [TemplateUpdate(pack_ink(each), "accepted") for each in reversed(imitations())]
    walked, latest = ada().with_updates(updates), imitations()[0]
    before, after = (model.scorer.distance(latest) for model in (ada(), walked))
    assert after == pytest.approx(before - SELF_TAUGHT_REACH + CALIBRATION.updated, abs=0.02)
    vouched = ada().with_updates([TemplateUpdate(updates[-1].ink, "confirmed")])
    assert vouched.scorer.distance(latest) < before - 0.3


def test_accepts_do_not_push_out_what_staff_confirmed():
    confirmed = ada().update_from(GOOD)
    accepts = [TemplateUpdate(pack_ink(ADA.genuine(seed, visit=1)), "accepted") for seed in range(12)]
    assert ada().with_updates([confirmed, *accepts]).updates == [confirmed, *accepts[-4:]]
    twice = [confirmed, TemplateUpdate(confirmed.ink, "accepted")]
    assert ada().with_updates(twice).updates == ada().with_updates(twice[::-1]).updates == [confirmed]
