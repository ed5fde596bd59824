from types import SimpleNamespace

import numpy as np
import pytest

from penward.models import EnrolmentError, Verdict, enrol
from penward.models.evaluation.profile import pad_profile
from penward.models.synthesis import SyntheticWriter
from penward.models.synthesis.scribbles import PATTERNS, pattern, scribble
from penward.models.verifier.strangers import check_against_strangers
from tests.models.svc import svc_writers

NAME = [SyntheticWriter(3).genuine(seed) for seed in range(5)]


def always(outcome, references):
    return SimpleNamespace(references=references, verify=lambda *_: Verdict(outcome, 0.5, 0.5))


def test_five_unrelated_scribbles_are_refused():
    rng = np.random.default_rng(1)
    with pytest.raises(EnrolmentError, match="sign the same way each time"):
        enrol([scribble(rng) for _ in range(5)])


@pytest.mark.parametrize("name", PATTERNS)
@pytest.mark.parametrize(("cycles", "unsteadiness"), [(5.5, 0.04), (9, 0.1)])
def test_plain_patterns_are_refused(name, cycles, unsteadiness):
    rng = np.random.default_rng(0)
    references = [pattern(name, cycles, rng, unsteadiness=unsteadiness) for _ in range(5)]
    with pytest.raises(EnrolmentError, match=r"strangers? "):
        enrol(references)


def test_unrelated_references_are_refused_however_strict_the_score():
    names = [SyntheticWriter(seed).genuine(0) for seed in range(5)]
    with pytest.raises(EnrolmentError, match="too unlike each other"):
        check_against_strangers(always("reject", names))


def test_a_model_that_accepts_anything_is_refused_however_good_the_references():
    check_against_strangers(always("reject", NAME))
    with pytest.raises(EnrolmentError):
        check_against_strangers(always("accept", NAME))


@pytest.mark.parametrize(
    "botched", [scribble(np.random.default_rng(0)), pattern("zigzag", 6, np.random.default_rng(0))]
)
def test_one_botched_reference_in_five_enrols_as_an_outlier(botched):
    assert enrol([botched, *NAME[:4]]).outliers == [0]


def test_the_shapes_of_real_and_synthetic_writers_are_never_refused(shared_data):
    rng = np.random.default_rng(0)
    for own in svc_writers(shared_data):
        for count in (3, 3, 5):
            drawn = [pad_profile(own[index]) for index in rng.choice(20, count, replace=False)]
            check_against_strangers(always("reject", drawn))
    for writer in map(SyntheticWriter, range(40)):
        check_against_strangers(always("reject", [writer.genuine(0, visit) for visit in range(3)]))


def test_real_writers_models_keep_the_probes_out(shared_data):
    for own in svc_writers(shared_data)[::5]:
        assert len(enrol([own[0], own[9], own[15]]).references) == 3
