"""Pictures, captures, enrolling as you go, evidence, the audit trail, and a person's rights."""

import base64
import io
import json

import msgspec
import pytest
from PIL import Image

from penward.edge.evidence.checking import check_file
from penward.edge.evidence.ink import ink_digest
from penward.edge.evidence.sealing import new_key_pair
from penward.edge.protocol.audit import AuditEvent
from penward.edge.protocol.decisions import Capture
from penward.edge.protocol.proofs import check_signed
from penward.edge.service.upkeep import tidy
from tests.edge.fleet.test_sharing import meet
from tests.system.rig import DOT


def capture(desk, signature, **fields):
    return desk.ask("capture", signature=signature.to_json(), **fields)


def gather(desk, signature, writer="new", **fields):
    return desk.ask("confirm", decision=capture(desk, signature, writer=writer)["id"], **fields)


def broadcasts(desk):
    return b"".join(entry.json for entry in desk.store.journal.page(0, 1000))


def test_a_picture_is_in_the_response_alone_and_can_be_drawn_until_the_ink_expires(desk, ada, monkeypatch):
    svg = desk.verify(ada.genuine(0), picture="svg", id="sale")["picture"]
    png = desk.verify(ada.forgery(0), picture="png", picture_width=576)["picture"]
    assert svg.startswith("<svg") and Image.open(io.BytesIO(base64.b64decode(png))).width == 576
    assert b"picture" not in broadcasts(desk)
    assert desk.ask("receipt", decision="sale")["picture"] == svg
    assert "has no decision" in desk.error("receipt", decision="sael")["message"]
    desk.pass_time(monkeypatch, 25 * 3600)
    assert "expires" in desk.error("receipt", decision="sale")["advice"]


def test_a_bad_size_is_refused_before_anything_is_decided(desk, ada):
    error = desk.error(
        "verify", writer="ada", signature=ada.genuine(0).to_json(), picture="png", picture_width=10**6
    )
    assert (error["kind"], "2048" in error["message"], desk.ask("history")["decisions"]) == (
        "mistake",
        True,
        [],
    )


def test_a_capture_takes_anyones_signature_and_has_a_stream_of_its_own(desk, ada):
    desk.verify(ada.genuine(0))
    captured = capture(desk, ada.forgery(0), context="parcel 7", prompt="Sign for 2 parcels")
    signed = check_signed(captured, Capture, [desk.store.public_key])
    assert (signed.seq, signed.writer, signed.ink_sha256) == (1, None, ink_digest(ada.forgery(0)))
    assert desk.verify(ada.genuine(1))["seq"] == 2
    assert desk.ask("history", stream="capture")["captures"] == [captured]
    assert desk.error("confirm", decision=captured["id"])["code"] == "no_writer"
    assert desk.error("capture", signature=DOT)["code"] == "bad_signature"


@pytest.mark.parametrize("online", [True, False])
def test_the_third_confirmed_capture_makes_a_model_at_whichever_tills(new_desk, ada, online):
    tills = [new_desk(name, terminal=name) for name in ("till-1", "till-2", "till-3")]
    key = tills[0].ask("fleet/create")["key"]
    for till in tills[1:]:
        till.ask("fleet/join", key=key)
    for number, till in enumerate(tills):
        if online and number:
            meet(tills[number - 1], till)
        assert gather(till, ada.genuine(number))["enrolled"] == (online and number == 2)
    assert tills[0].ask("writer", writer="new")["references_needed"] == 2
    assert "of the 3" in tills[0].error("verify", writer="new", signature=ada.genuine(5).to_json())["message"]
    for till in (*tills[1:], tills[1]):
        meet(tills[0], till)
    assert [till.verify(ada.genuine(5 + n), "new")["outcome"] for n, till in enumerate(tills[:2])] == [
        "accept"
    ] * 2
    meet(tills[0], tills[1])
    assert (
        tills[0].ask("writer", writer="new").items()
        >= {"enrolled": True, "conflict": False, "references": 3}.items()
    )


def test_an_old_signature_is_the_first_reference_and_an_undone_capture_leaves_the_model(new_desk, ada):
    desk = new_desk()
    desk.ask("enrol", writer="new", signatures=[ada.genuine(0).to_json()], partial=True, consent="form 12")
    copy = capture(desk, ada.genuine(0), writer="new")["id"]
    assert desk.error("confirm", decision=copy)["code"] == "bad_references"
    gather(desk, ada.genuine(1))
    third = gather(desk, ada.genuine(2))
    assert (
        desk.ask("writers", details=True)["writers"][0].items()
        >= {"enrolled": True, "consent": "form 12"}.items()
    )
    assert (
        desk.ask("confirm", decision=third["decision"], undo=True).items()
        >= {"enrolled": False, "references": 2}.items()
    )
    assert desk.error("verify", writer="new", signature=ada.genuine(5).to_json())["code"] == "unknown_writer"
    assert gather(desk, ada.genuine(3))["references"] == 3


def test_evidence_outlives_the_ink_and_only_what_is_disputed_outlives_erasure(new_desk, ada, monkeypatch):
    public, private = new_key_pair()
    desk = new_desk(evidence_key=public)
    desk.add()
    for sale, seed in (("fraud", 0), ("fair", 1)):
        desk.verify(ada.genuine(seed), id=sale)
    with desk.store.transaction():
        desk.store.journal.mark_delivered([1, 2])
    desk.pass_time(monkeypatch, 21 * 86_400)
    assert (
        desk.ask("dispute", decision="fraud").items()
        >= {"evidence_held": True, "known_forgery": False}.items()
    )
    desk.ask("erase", writer="ada")
    assert desk.ask("evidence", decision="fair")["sealed_ink"] is None
    desk.pass_time(monkeypatch, 100 * 86_400)
    [checked] = check_file(
        json.dumps(desk.ask("evidence", decision="fraud")).encode(), [desk.store.public_key], private
    )
    assert (checked.ink.record.writer, checked.ink.record.ink_sha256) == ("ada", ink_digest(ada.genuine(0)))
    desk.ask("dispute", decision="fraud", undo=True)
    assert desk.store.database.value("SELECT count(*) FROM evidence") == 0


def test_with_no_evidence_key_no_ink_is_kept_past_its_hours(desk, ada, monkeypatch):
    desk.verify(ada.genuine(0)), capture(desk, ada.forgery(0))
    desk.pass_time(monkeypatch, 25 * 3600)
    assert [
        desk.store.database.value(f"SELECT count(*) FROM {table}") for table in ("evidence", "kept_ink")
    ] == [0, 0]


def test_all_that_staff_do_is_in_a_signed_gapless_trail(new_desk, ada):
    desk, signatures, sam = new_desk(), [each.to_json() for each in ada.references], {"staff": "Sam"}
    desk.ask("enrol", writer="ada", signatures=signatures, **sam)
    desk.ask("enrol", writer="ada", signatures=signatures, replace=True, **sam)
    sale = desk.verify(ada.genuine(0))["id"]
    for action, undo in (
        ("confirm", False),
        ("confirm", True),
        ("dispute", False),
        ("dispute", True),
        ("confirm", False),
    ):
        desk.ask(action, decision=sale, undo=undo, **sam)
    assert desk.ask("history")["decisions"][0]["confirmed"].items() >= {"staff": "Sam", "via": "mqtt"}.items()
    for action in ("receipt", "evidence"):
        desk.ask(action, decision=sale, **sam)
    for action in ("model", "export", "unlock", "erase"):
        desk.ask(action, writer="ada", **sam)
    for action in ("fleet/create", "fleet/export", "fleet/rekey", "new_key"):
        desk.ask(action, **sam)
    keys = [change.old_key for change in desk.store.key_changes]
    events = [check_signed(event, AuditEvent, keys) for event in desk.ask("audit")["events"]]
    assert ", ".join(event.action for event in events) == (
        "enrol, replace, confirm, undo confirm, dispute, undo dispute, confirm, view ink, export evidence, "
        "view ink, export writer, unlock, erase, fleet create, fleet export, fleet rekey, "
        "change signing key"
    )
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert {(event.staff, event.via, event.writer) for event in events} == {("Sam", "mqtt", None)}
    desk.restore(desk.backup())
    assert [event["action"] for event in desk.ask("audit", before=0, limit=2)["events"]] == [
        "backup",
        "restore",
    ]


def test_history_is_found_by_writer_id_outcome_and_date_and_paged_by_bytes(desk, ada):
    def ids(**filters):
        return [decision["id"] for decision in desk.ask("history", **filters)["decisions"]]

    desk.add("bo")
    today = desk.verify(ada.genuine(0), id="a")["time"][:10]
    desk.verify(ada.forgery(0), id="b"), desk.verify(ada.genuine(0), "bo", id="c")
    assert (ids(writer="ada"), ids(outcome="accept"), ids(decision="b")) == (["a", "b"], ["a", "c"], ["b"])
    assert (ids(since=today, writer="bo"), ids(until="2020-01-01"), ids(until=today)[0]) == (["c"], [], "a")
    assert "not a date" in desk.error("history", since="01/02/2027")["message"]

    for number in range(30):
        desk.ask("verify", id=number, writer="ada", signature=DOT, context="é" * 4000)
    desk.caller = desk.caller._replace(page_bytes=50_000)
    found, before = [], 0
    while before is not None:
        page = desk.ask("history", outcome="retry", before=before, limit=10_000)
        assert len(msgspec.json.encode(page)) < 50_000
        found, before = page["decisions"] + found, page["next"]
    assert [decision["id"] for decision in found] == list(range(30))
    page = desk.ask("history", limit=10_000)
    assert page["more"] and len(msgspec.json.encode(page)) < 50_000


def test_an_export_holds_all_of_a_person_and_an_erasure_takes_it(desk, ada):
    (
        desk.teach(ada.genuine(0)),
        capture(desk, ada.genuine(1), writer="ada"),
        capture(desk, ada.forgery(0), writer="visitor"),
    )
    held = desk.ask("export", writer="ada")
    assert {kind: len(some) for kind, some in held["signatures"].items()} == {
        "recent": 2,
        "references": 6,
        "disputed": 0,
    }
    assert held["enrolled_at"] <= held["last_seen"]
    for name in ("ada", "visitor"):
        desk.ask("erase", writer=name)
        assert desk.error("export", writer=name)["code"] == "unknown_writer"
    assert b'"ada"' not in broadcasts(desk) and b"visitor" not in broadcasts(desk)
    assert desk.store.database.value("SELECT count(*) FROM kept_ink") == 0


def test_the_idle_are_erased_but_not_by_a_terminal_that_is_cut_off_from_its_fleet(new_desk, ada, monkeypatch):
    alone, member = (new_desk(name, erase_idle_days=30) for name in ("alone", "member"))
    member.ask("fleet/create")
    for desk in (alone, member):
        desk.add("idle"), desk.add()
    alone.pass_time(monkeypatch, 20 * 86_400)
    alone.verify(ada.genuine(0))
    alone.pass_time(monkeypatch, 11 * 86_400)
    member.restart()
    tidy(member.service.terminal, expire=True)
    assert (alone.names(), member.names()) == ({"ada"}, {"ada", "idle"})
    assert [(event["action"], event["via"]) for event in alone.ask("audit")["events"]] == [
        ("erase", "upkeep")
    ]


@pytest.mark.parametrize("typed", ["Zoë  Lee", "Zoë\u00a0Lee", "Zoe\u0308 Lee", " Zoë Lee"])
def test_a_name_that_looks_like_another_is_never_created(desk, ada, typed):
    desk.add("Zoë Lee")
    signatures = [each.to_json() for each in ada.references]
    errors = [
        desk.error("verify", writer=typed),
        desk.error("enrol", writer=typed, signatures=signatures, replace=True),
        desk.error("capture", writer=typed, signature=signatures[0]),
    ]
    assert [error["code"] for error in errors] == ["unknown_writer", "look_alike", "look_alike"]
    assert all("Zoë Lee" in error["message"] for error in errors)
    desk.add(typed)  # as release 0.1.0 could have
    assert desk.verify(ada.genuine(0), typed)["outcome"] == "accept"
