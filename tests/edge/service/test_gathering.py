"""Whom a model is made from, what it keeps, and which copies it knows."""

import pytest

from penward.models.synthesis import SyntheticWriter
from penward.models.verifier.template import pack_ink
from tests.edge.fleet.test_sharing import meet

OWN, STRANGER, THIRD = (SyntheticWriter(seed).genuine for seed in (50, 150, 151))


def capture(desk, signature, writer="bo"):
    return desk.ask("capture", writer=writer, signature=signature.to_json())["id"]


def gather(desk, *signatures):
    ids = [capture(desk, signature) for signature in signatures]
    for each in ids:
        desk.ask("confirm", decision=each)
    return ids


def enrol(desk, signatures, writer="bo", **fields):
    return desk.ask("enrol", writer=writer, signatures=[each.to_json() for each in signatures], **fields)


def enrolled(desk):
    return desk.ask("writer", writer="bo")["enrolled"]


def held(desk):
    return set(desk.model("bo").packed_references)


def packed(*signatures):
    return set(map(pack_ink, signatures))


def is_replay(desk, signature, writer="ada"):
    desk.ask("unlock", writer=writer)
    return desk.verify(signature, writer)["reason"] == "replay"


@pytest.mark.parametrize("others", [[STRANGER(3)], [STRANGER(3), STRANGER(4)], [STRANGER(3), THIRD(3)]])
def test_gathering_goes_on_until_three_agree_and_leaves_the_others_out(desk, others):
    for signature in (OWN(1), *others, OWN(2)):
        gather(desk, signature)
        assert not enrolled(desk)
    gather(desk, OWN(3))
    assert enrolled(desk)
    assert held(desk) == packed(OWN(1), OWN(2), OWN(3))
    assert desk.verify(STRANGER(9), "bo")["outcome"] == "reject"


def test_captures_from_a_till_that_was_cut_off_are_judged_before_they_are_learned(desk, new_desk):
    other = new_desk("other", terminal="till-2")
    other.ask("fleet/join", key=desk.ask("fleet/create")["key"])
    gather(desk, OWN(1), OWN(2), OWN(3))
    gather(other, STRANGER(1), OWN(4))
    meet(desk, other)
    assert held(desk) == held(other) == packed(*map(OWN, range(1, 5)))


def test_captures_that_make_no_model_are_not_enrolled_and_are_not_tried_at_each_question(desk, monkeypatch):
    gather(desk, OWN(1), STRANGER(1), THIRD(1))
    monkeypatch.setattr(desk.service.terminal.worker, "run", None)
    assert not enrolled(desk)
    assert desk.ask("writer", writer="bo")["references_needed"]


def test_captures_that_meet_from_two_tills_are_enrolled_when_a_till_asks(desk, new_desk):
    other = new_desk("other", terminal="till-2")
    other.ask("fleet/join", key=desk.ask("fleet/create")["key"])
    gather(desk, OWN(1), OWN(2))
    gather(other, OWN(3))
    meet(desk, other)
    assert enrolled(desk)


def test_an_enrolment_stores_no_outlier_and_may_be_done_again(desk):
    answer = enrol(desk, [OWN(1), OWN(2), STRANGER(3)])
    assert (answer["outliers"], answer["references"], enrolled(desk)) == ([2], 2, False)
    assert enrol(desk, [OWN(1), OWN(2), OWN(3)], replace=True)["outliers"] == []
    assert desk.verify(OWN(9), "bo")["outcome"] == "accept"
    assert enrol(desk, [OWN(1), STRANGER(3), OWN(2), OWN(3), OWN(4)], replace=True)["outliers"] == [1]
    assert held(desk) == packed(*map(OWN, range(1, 5)))


def test_a_capture_that_is_undone_and_confirmed_again_makes_the_model_again(desk):
    *_, third = gather(desk, OWN(1), OWN(2), OWN(3))
    desk.ask("confirm", decision=third, undo=True)
    assert not enrolled(desk)
    assert desk.error("confirm", decision=capture(desk, OWN(3)))["code"] == "bad_references"
    assert desk.ask("confirm", decision=third)["enrolled"]
    assert desk.verify(OWN(9), "bo")["outcome"] == "accept"


def test_a_named_capture_is_known_for_a_copy_but_can_be_confirmed(desk, ada):
    taken = capture(desk, ada.genuine(0), "ada")
    assert is_replay(desk, ada.genuine(0))
    assert desk.ask("confirm", decision=taken)["references"] == 6

    early = capture(desk, ada.genuine(1), "later")
    enrol(desk, ada.references, "later")
    assert is_replay(desk, ada.genuine(1), "later")
    assert desk.ask("confirm", decision=early)["references"] == 6


def test_copies_are_known_across_a_replacement_and_not_across_an_erasure(desk, ada):
    desk.verify(ada.genuine(0))
    desk.ask("dispute", decision=desk.verify(ada.genuine(1))["id"])
    for start in (10, 20):
        enrol(desk, map(ada.genuine, range(start, start + 3)), "ada", replace=True)
    assert all(is_replay(desk, each) for each in (*map(ada.genuine, (0, 1, 10)), *ada.references))
    desk.ask("erase", writer="ada")
    enrol(desk, map(ada.genuine, range(30, 33)), "ada")
    assert not is_replay(desk, ada.genuine(0))


def test_references_that_updates_displaced_are_still_known(desk, ada):
    for seed in range(9):
        desk.teach(ada.genuine(seed))
    assert all(is_replay(desk, each) for each in ada.references)


def test_sales_push_out_no_confirmation_and_nothing_pushes_out_a_founding_capture(new_desk):
    desk = new_desk(learn=True)
    first, *_ = gather(desk, OWN(1), OWN(2), OWN(3))
    desk.teach(OWN(4), "bo")
    for seed in range(5, 30):
        desk.verify(OWN(seed), "bo")
    assert packed(OWN(4)) < held(desk)
    assert len(desk.ask("export", writer="bo")["signatures"]["references"]) == len(held(desk)) == 8
    for seed in range(30, 52):
        desk.teach(OWN(seed), "bo")
    desk.restart(confirm_hours=0)
    assert desk.ask("dispute", decision=first)["known_forgery"]
    assert not packed(OWN(1)) & held(desk)
