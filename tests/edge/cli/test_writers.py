"""The command line's list of writers comes from an index of names, and must agree with the store."""

from types import SimpleNamespace

from penward.edge.cli import records
from penward.edge.service.actions import writers
from penward.edge.store.lockout import FREE_REJECTS


def test_the_list_agrees_with_the_store_across_pages_erasures_and_locks(desk, ada, monkeypatch):
    monkeypatch.setattr(writers, "MAX_PAGE", 2)
    terminal = SimpleNamespace(ask=desk.ask)
    for name in ('Zoë "Z", Lee\\', "gone", "gone too", "last, ", "gone last"):
        desk.add(name)
    assert len(records.all_names(terminal)[0]) == 6
    for name in ("gone", "gone too", "gone last"):
        desk.ask("erase", writer=name)
    desk.ask("enrol", writer="begun", signatures=[ada.genuine(0).to_json()], partial=True)
    for number in range(FREE_REJECTS):
        desk.verify(ada.forgery(number))

    names, unusual = records.all_names(terminal)
    stored = desk.ask("writers")["writers"]
    assert names == [each["writer"] for each in stored] == ["ada", 'Zoë "Z", Lee\\', "last, ", "begun"]
    assert (unusual["ada"]["locked"], unusual["begun"]) == (True, stored[-1])
    assert stored[1:3] == [{"writer": name, **records._USUAL} for name in names[1:3]]
    assert len(unusual) == 2
