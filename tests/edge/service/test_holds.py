"""A dispute holds its evidence wherever it is made and however it is restored, and ink lasts its hours."""

from itertools import permutations

import pytest

from penward.edge.evidence.sealing import new_key_pair
from penward.edge.store.folder import STORE_FILE
from penward.edge.store.restore import rebuild
from tests.edge.fleet.test_sharing import exported, meet, take_in
from tests.edge.store.test_restore import restored

EVIDENCE_KEY = new_key_pair()[0]


def with_evidence(desk, *sales):
    return [sale for sale in sales if desk.ask("evidence", decision=sale)["sealed_ink"]]


def shown_disputed(desk):
    return [row["id"] for row in desk.ask("history", before=0)["decisions"] if "disputed" in row]


def disputes(desk):
    events = desk.ask("audit", before=0)["events"]
    return [(event["action"], event["via"]) for event in events if "dispute" in event["action"]]


def inks(desk):
    return desk.store.database.value("SELECT count(*) FROM kept_ink")


def sell_twice(desk, ada):
    desk.add()
    for seed, sale in enumerate(("fraud", "fair")):
        desk.verify(ada.genuine(seed), id=sale)


@pytest.mark.parametrize("confirm_hours", [24, 0], ids=["a known forgery", "a hold alone"])
def test_backups_in_any_order_hold_what_was_last_disputed(new_desk, ada, confirm_hours):
    desk = new_desk(evidence_key=EVIDENCE_KEY, confirm_hours=confirm_hours)
    sell_twice(desk, ada)
    desk.ask("dispute", decision="fair")
    monday = desk.backup()
    desk.ask("dispute", decision="fraud"), desk.ask("dispute", decision="fair", undo=True)
    tuesday = desk.backup()
    desk.ask("erase", writer="ada")
    wednesday = desk.backup()

    restored(desk, monday)
    assert (with_evidence(desk, "fraud", "fair"), inks(desk)) == (["fraud"], 0)
    orders = [*permutations((monday, tuesday)), *permutations((monday, wednesday))]
    for number, backups in enumerate(orders):
        spare = new_desk(f"spare-{number}")
        for backup in backups:
            restored(spare, backup)
        if wednesday not in backups:
            spare.ask("erase", writer="ada")
        assert with_evidence(spare, "fraud", "fair") == shown_disputed(spare) == ["fraud"]
        assert (disputes(spare), inks(spare)) == (disputes(desk), 0)


def test_a_hold_survives_the_rebuilding_of_a_store(new_desk, ada):
    desk = new_desk(evidence_key=EVIDENCE_KEY, confirm_hours=0)
    sell_twice(desk, ada)
    desk.ask("dispute", decision="fraud")
    desk.stop()
    with (desk.folder / STORE_FILE).open("r+b") as store:
        store.write(bytes(4096))
    rebuild(desk.folder)
    desk.restart()
    desk.ask("erase", writer="ada")
    assert with_evidence(desk, "fraud", "fair") == ["fraud"]


@pytest.fixture
def tills(new_desk, ada):
    """The first has made two sales and learned them, and the second has heard."""
    one, other = (new_desk(name, terminal=name, evidence_key=EVIDENCE_KEY) for name in ("a", "b"))
    other.ask("fleet/join", key=one.ask("fleet/create")["key"])
    sell_twice(one, ada)
    for sale in ("fraud", "fair"):
        one.ask("confirm", decision=sale)
    meet(one, other)
    return one, other


def test_a_dispute_at_another_till_holds_the_evidence_and_its_undoing_releases_it(tills):
    one, other = tills
    answer = other.ask("dispute", decision="fraud")
    assert (answer["evidence_held"], answer["terminal"]) == (False, "a")
    assert "terminal a" in answer["advice"]
    assert other.error("dispute", decision="fraud")["terminal"] == "a"
    other.ask("dispute", decision="fair")
    stale = exported(other)
    meet(one, other)
    assert shown_disputed(one) == ["fraud", "fair"]
    other.ask("dispute", decision="fair", undo=True)
    meet(one, other)
    take_in(one, stale)
    assert disputes(one) == [("dispute", "fleet"), ("dispute", "fleet"), ("undo dispute", "fleet")]
    other.ask("erase", writer="ada")
    meet(one, other)
    assert with_evidence(one, "fraud", "fair") == shown_disputed(one) == ["fraud"]
    one.ask("dispute", decision="fraud", undo=True)
    assert not with_evidence(one, "fraud")


def test_a_dispute_at_the_sales_own_till_is_recorded_once_and_can_be_undone_at_another(tills):
    one, other = tills
    assert "advice" not in one.ask("dispute", decision="fraud")
    meet(one, other)
    other.ask("dispute", decision="fraud", undo=True)
    meet(one, other)
    assert disputes(one) == [("dispute", "mqtt"), ("undo dispute", "fleet")]
    one.ask("erase", writer="ada")
    assert not with_evidence(one, "fraud")


def test_a_dispute_is_heard_though_the_enrolment_has_been_replaced(tills, namesake):
    one, other = tills
    other.ask("dispute", decision="fraud")
    one.add("ada", namesake)
    take_in(one, exported(other))
    one.ask("erase", writer="ada")
    assert with_evidence(one, "fraud", "fair") == ["fraud"]


def test_another_tills_sale_with_the_same_id_is_not_held(tills, ada):
    one, other = tills
    other.verify(ada.genuine(5), id="fraud"), other.ask("dispute", decision="fraud")
    meet(one, other)
    one.ask("erase", writer="ada")
    assert not (with_evidence(one, "fraud") or shown_disputed(one))


def test_a_spare_that_hears_of_a_dispute_before_it_has_the_sale_holds_it(tills, new_desk):
    one, other = tills
    key = other.ask("fleet/rekey")["key"]
    backup = one.backup()
    other.ask("dispute", decision="fraud")
    spare = new_desk("spare", terminal="a")
    spare.ask("fleet/join", key=key)
    take_in(spare, exported(other))
    restored(spare, backup, take_key=True)
    spare.ask("erase", writer="ada")
    assert with_evidence(spare, "fraud", "fair") == shown_disputed(spare) == ["fraud"]


def test_ink_outlasts_a_replacement_and_a_restore_but_never_teaches_the_new_model(
    desk, new_desk, ada, namesake
):
    desk.verify(ada.genuine(0), id="old")
    monday = desk.backup()
    desk.add("ada", namesake)
    spares = []
    for number, backups in enumerate([*permutations((monday, desk.backup()))]):
        spares.append(new_desk(f"spare-{number}"))
        for backup in backups:
            restored(spares[-1], backup)
    for each in (desk, *spares):
        assert each.ask("receipt", decision="old")["picture"].startswith("<svg")
        assert "enrolled again" in each.error("confirm", decision="old")["message"]
        assert each.ask("dispute", decision="old")["known_forgery"]
        assert each.ask("dispute", decision="old", undo=True)["references"] == 5


def test_a_new_board_has_the_days_ink_for_what_is_left_of_the_day(desk, new_desk, ada, monkeypatch):
    desk.verify(ada.genuine(0), id="sale")
    desk.ask("capture", id="parcel", signature=ada.forgery(0).to_json())
    desk.ask("capture", id="visit", signature=ada.forgery(1).to_json(), writer="visitor")
    backup, spare = desk.backup(), new_desk("spare")
    restored(spare, backup)
    for sale in ("sale", "parcel", "visit"):
        assert spare.ask("receipt", decision=sale) == desk.ask("receipt", decision=sale)
    assert spare.ask("confirm", decision="sale")["references"] == 6
    spare.ask("erase", writer="visitor")
    restored(spare, backup)
    assert (spare.error("receipt", decision="visit")["code"], inks(spare)) == ("no_ink", 2)
    spare.pass_time(monkeypatch, 25 * 3600)
    restored(spare, backup)
    assert inks(spare) == 0
