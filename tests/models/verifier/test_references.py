"""What is measured on the references is kept, and changes no score."""

import pytest

from penward.models import TemplateUpdate, WriterModel, enrol
from penward.models.preprocess.thinning import thinned
from penward.models.verifier import scoring
from penward.models.verifier.template import pack_ink
from tests.models.verifier.test_model import ADA, BEN, ada

QUERIES = [ADA.genuine(7), thinned(ADA.genuine(8)), *map(ADA.imitation, range(3)), BEN.genuine(0)]
UPDATES = [TemplateUpdate(pack_ink(ADA.genuine(seed, visit=1)), "confirmed") for seed in range(9)]


@pytest.fixture(autouse=True)
def every_kernel(monkeypatch):
    monkeypatch.setattr(scoring, "_CLEAR_BY", 100)


def distances(model):
    return list(map(model.scorer.distance, QUERIES))


def afresh(model, measures=b""):
    return WriterModel.from_bytes(model.to_bytes(), measures)


def test_stored_measures_give_the_same_scores_as_references_come_and_go():
    model = afresh(ada())
    for updates in ([], UPDATES[:2], UPDATES[1::-1], UPDATES, UPDATES[4:]):
        model = afresh(model.with_updates(updates), model.measures())
        assert distances(model) == distances(afresh(model))
        assert len(model.measures()) < 50_000


def test_a_model_with_its_measures_describes_only_the_query_and_a_new_reference(monkeypatch):
    monkeypatch.undo()
    model = afresh(ada())
    model.verify(QUERIES[0])
    described, original = [], scoring.Descriptions
    monkeypatch.setattr(scoring, "Descriptions", lambda ink: described.append(ink) or original(ink))
    afresh(model.with_updates(UPDATES[:1]), model.measures()).verify(QUERIES[0])
    assert len(described) == 2


def test_measures_against_another_anchor_are_not_used():
    other = enrol([*(ADA.genuine(seed, visit=1) for seed in range(3)), *ada().references[1:3]])
    other = other.with_updates(TemplateUpdate(ink, "confirmed") for ink in ada().enrolled)
    assert other.enrolled[0] != ada().enrolled[0]
    distances(other)
    assert distances(afresh(ada(), other.measures())) == distances(afresh(ada()))


def test_unreadable_measures_are_made_again():
    assert distances(afresh(ada(), b"junk")) == distances(afresh(ada()))
