"""A sale settled: tries judged together, learning, levels, and disputes."""

import pytest

from penward.models import WriterModel
from penward.models.verifier.template import pack_ink
from tests.edge.fleet.test_sharing import meet


@pytest.fixture
def shop(new_desk):
    """On the default settings."""
    desk = new_desk(learn=True)
    desk.add()
    return desk


def scores(model, signatures):
    """As the library gives them for one visit."""
    verdicts = []
    for signature in signatures:
        verdicts.append(model.verify(signature, earlier=[verdict.alone for verdict in verdicts]))
    return [round(verdict.score, 6) for verdict in verdicts]


def test_a_visits_tries_are_judged_as_the_library_judges_them_even_across_a_restart(desk, ada):
    visit = [ada.writer.imitation(0), ada.writer.imitation(1), ada.genuine(0)]
    decisions = []
    for signature in visit:
        decisions.append(desk.verify(signature))
        desk.restart()
    assert [decision["score"] for decision in decisions] == scores(
        WriterModel.from_bytes(ada.enrolment.model), visit
    )
    assert decisions[2]["score"] != scores(ada.model, visit[2:])[0]
    assert [decision["next"] for decision in decisions[:2]] == ["sign_again", "call_staff"]


@pytest.mark.parametrize("ending", ["unlock", "time"])
def test_a_visit_ends_with_an_unlock_or_with_time(desk, ada, monkeypatch, ending):
    desk.verify(ada.writer.imitation(0))
    desk.ask("unlock", writer="ada") if ending == "unlock" else desk.pass_time(monkeypatch, 601)
    assert [desk.verify(ada.genuine(0))["score"]] == scores(ada.model, [ada.genuine(0)])


def test_a_replay_does_not_speak_for_the_next_try(desk, ada):
    assert desk.verify(ada.references[1])["reason"] == "replay"
    assert [desk.verify(ada.writer.imitation(0))["score"]] == scores(ada.model, [ada.writer.imitation(0)])


def test_ink_that_would_match_if_turned_is_a_retry_that_counts_towards_the_lockout(desk, ada):
    decisions = [desk.verify(ada.genuine(seed).transformed(0, 1)) for seed in range(5)]
    assert {(decision["outcome"], decision["reason"]) for decision in decisions} == {("retry", "upside down")}
    assert [decision["next"] for decision in decisions[3:]] == ["sign_again", "call_staff"]
    assert desk.ask("writer", writer="ada")["locked"]


def test_straight_lines_are_retries_and_lock_nobody(desk):
    line = {"t": [n / 100 for n in range(80)], "x": list(range(80)), "y": [0] * 80, "contact": [True] * 80}
    assert {desk.ask("verify", writer="ada", signature=line)["outcome"] for _ in range(6)} == {"retry"}


def test_clear_accepts_are_learned_unless_that_is_turned_off(shop, ada):
    for seed in range(3):
        shop.verify(ada.genuine(seed))
    assert 0 < (learned := len(shop.learned())) <= 3
    shop.restart(learn=False)
    shop.verify(ada.genuine(3))
    assert len(shop.learned()) == learned


@pytest.mark.parametrize(
    ("asked", "used"),
    [(None, "standard"), (0.02, "0.02"), ("strict", "strict"), (0.1, "standard"), ("convenient", "standard")],
)
def test_the_response_says_which_level_was_used(desk, ada, asked, used):
    decision = desk.verify(ada.genuine(0), level=asked)
    expected = ada.model.verify(ada.genuine(0), asked if used == str(asked) else "standard")
    assert (decision["level"], decision["threshold"]) == (used, round(expected.threshold, 6))


@pytest.mark.parametrize("level", [0.001, 2, "lax"])
def test_a_level_out_of_range_is_refused(desk, level):
    assert "level" in desk.error("verify", writer="ada", level=level)["message"]


def test_a_dispute_unlearns_across_the_fleet_after_the_ink_expired_and_can_be_undone(
    desk, new_desk, ada, monkeypatch
):
    other, fraud = new_desk("other", terminal="till-2"), ada.genuine(0)
    other.ask("fleet/join", key=desk.ask("fleet/create")["key"])
    sale, unlearned = desk.teach(fraud), desk.verify(ada.genuine(1))["id"]
    desk.pass_time(monkeypatch, 21 * 86_400)
    assert desk.error("dispute", decision=unlearned)["code"] == "no_ink"

    assert desk.ask("dispute", decision=sale)["known_forgery"]
    assert desk.error("dispute", decision=sale)["code"] == "already_disputed"
    assert desk.error("confirm", decision=sale)["code"] == "disputed"
    meet(desk, other)
    assert (other.learned(), other.model().forgeries) == ([], [pack_ink(fraud)])
    assert "disputed" in desk.ask("history", decision=sale)["decisions"][0]

    other.ask("dispute", decision=sale, undo=True)
    meet(desk, other)
    assert (desk.learned(), desk.model().forgeries) == ([pack_ink(fraud)], [])
    assert desk.error("dispute", decision=sale, undo=True)["code"] == "not_disputed"


def test_enrolment_takes_known_forgeries_and_a_dispute_adds_to_them(new_desk, ada):
    desk, forgeries = new_desk(), [ada.writer.imitation(seed) for seed in range(3)]
    sent = {"signatures": ada.references, "forgeries": forgeries[:2]}
    desk.ask(
        "enrol", writer="ada", **{name: [each.to_json() for each in some] for name, some in sent.items()}
    )
    desk.ask("dispute", decision=desk.verify(forgeries[2])["id"])
    assert desk.model().forgeries == list(map(pack_ink, forgeries))
    assert desk.verify(ada.genuine(0))["outcome"] == "accept"
