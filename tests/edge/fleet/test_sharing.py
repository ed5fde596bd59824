"""Whole services that share their writers by export and import."""

import asyncio
import io
import json

import msgspec
import pytest

from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.transfer_file import read_batches, write_batches
from penward.edge.protocol.errors import Refusal


def exported(desk):
    pages = [desk.ask("fleet/export")]
    while pages[-1]["next"] is not None:
        pages.append(desk.ask("fleet/export", after=pages[-1]["next"]))
    return [batch for page in pages for batch in page["batches"]]


def take_in(desk, batches):
    """The records changed, or else the error's code."""
    answers = [desk.respond("fleet/import", batch=batch, last=batch is batches[-1]) for batch in batches]
    errors = [answer["error"]["code"] for answer in answers if "error" in answer]
    return errors[0] if errors else sum(answer["data"]["changed"] for answer in answers)


def meet(one, other):
    take_in(other, exported(one))
    take_in(one, exported(other))
    assert one.ask("fleet/status")["digest"] == other.ask("fleet/status")["digest"]


def key_id(desk):
    return desk.ask("fleet/status")["id"]


@pytest.fixture
def key(desk):
    return desk.ask("fleet/create")["key"]


@pytest.fixture
def joined(new_desk, key):
    def make(name, stored=None):
        desk = new_desk(name, terminal=name)
        if stored:
            desk.add("ada", stored)
        desk.ask("fleet/join", key=key)
        return desk

    return make


@pytest.fixture
def other(desk, joined):
    other = joined("till-2")
    meet(desk, other)
    return other


def test_a_writer_from_before_the_fleet_signs_at_another_till(other, ada):
    assert other.verify(ada.genuine(0))["outcome"] == "accept"


def test_an_old_file_brings_back_neither_an_older_model_nor_an_erased_writer(desk, other, ada):
    old = exported(desk)
    other.teach(ada.genuine(0))
    meet(desk, other)
    assert take_in(desk, old) == 0
    assert desk.learned() == other.learned() != []

    desk.ask("erase", writer="ada")
    other.teach(ada.genuine(1))
    meet(other, desk)
    assert take_in(desk, old) == take_in(other, old) == 0
    assert desk.names() == other.names() == set()
    assert {decision["writer"] for decision in other.ask("history")["decisions"]} == {None}


def test_an_erasure_from_elsewhere_leaves_no_ciphertext(desk, other):
    [sealed] = other.store.database.rows("SELECT entry, content FROM records, attachments")
    assert all(blob[20:36] in other.on_disk() for blob in sealed)
    desk.ask("erase", writer="ada")
    meet(desk, other)
    assert not any(blob[20:36] in other.on_disk() for blob in sealed)


def test_a_damaged_model_is_mended_from_another_terminal(desk, other, ada):
    other.store.database.rows("UPDATE attachments SET content = zeroblob(100)")
    assert other.error("check")["code"] == "store_damaged"
    assert other.ask("check") == {"without_model": ["ada"]}
    assert other.ask("fleet/status")["digest"] != desk.ask("fleet/status")["digest"]
    meet(desk, other)
    assert other.verify(ada.genuine(0))["outcome"] == "accept"


@pytest.mark.parametrize("online", [True, False])
def test_confirmations_add_up_and_an_undo_takes_only_its_own(desk, other, ada, online):
    mistake = desk.teach(ada.genuine(0))
    for seed in (1, 2, 3):
        if online:
            meet(desk, other)
        other.teach(ada.genuine(seed))
    meet(desk, other)
    assert len(desk.references()) == len(other.references()) == 9
    assert desk.ask("confirm", decision=mistake, undo=True)["references"] == 8
    meet(desk, other)
    assert desk.learned() == other.learned()


def test_a_learned_signature_costs_the_fleet_under_3_kb(desk, ada):
    for seed in range(25):
        desk.teach(ada.genuine(seed))
    changes = []
    desk.store.writers.changed.listen(changes.append)
    desk.teach(ada.genuine(25))
    assert 500 < len(msgspec.msgpack.encode(changes)) < 2700  # the rest is for two envelopes


def test_an_accepted_signature_is_a_replay_at_a_terminal_that_joins_much_later(desk, joined, ada):
    for seed in range(45):
        desk.verify(ada.genuine(seed))
    late = joined("till-2")
    meet(desk, late)
    assert late.verify(ada.genuine(0))["reason"] == "replay"
    assert late.verify(ada.genuine(10).transformed(1.2))["reason"] == "replay"


def test_confirming_at_the_wrong_till_names_the_right_one(desk, other, ada):
    sale = desk.verify(ada.forgery(0))["id"]
    meet(desk, other)
    assert other.error("confirm", decision=sale)["advice"] == "ask terminal till-1"


def test_rejects_at_two_tills_add_up_and_an_unlock_spreads(desk, other, ada):
    for seed, till in enumerate([desk, desk, desk, other, other]):
        assert till.verify(ada.forgery(seed))["outcome"] == "reject"
    meet(desk, other)
    locking = exported(desk)
    assert (
        desk.error("verify", writer="ada")["code"] == other.error("verify", writer="ada")["code"] == "locked"
    )
    other.ask("unlock", writer="ada")
    meet(desk, other)
    take_in(desk, locking)
    assert desk.verify(ada.genuine(0))["outcome"] == "accept"


def test_a_name_that_is_enrolled_anew_inherits_no_lockout(desk, other, ada, namesake):
    for seed in range(5):
        other.verify(ada.forgery(seed))
    desk.ask("erase", writer="ada")
    desk.add("ada", namesake)
    meet(desk, other)
    assert [till.ask("writer", writer="ada")["locked"] for till in (desk, other)] == [False, False]


def test_an_erasure_during_a_replacement_stands(desk, ada):
    def asking(action, **fields):
        return desk.service.ask(
            action, json.dumps({"id": action, "writer": "ada", **fields}).encode(), desk.caller
        )

    async def both():
        signatures = [each.to_json() for each in ada.references]
        return await asyncio.gather(asking("enrol", replace=True, signatures=signatures), asking("erase"))

    assert desk.run(both())[0]["error"]["code"] == "erased"
    assert desk.names() == set()


@pytest.mark.parametrize("same_signatures", [True, False])
def test_a_writer_erased_before_the_fleet_was_made_does_not_return(
    desk, new_desk, ada, namesake, same_signatures
):
    joining = new_desk("till-2", terminal="till-2")
    joining.add("ada", ada.enrolment if same_signatures else namesake)
    desk.ask("erase", writer="ada")
    joining.ask("fleet/join", key=desk.ask("fleet/create")["key"])
    meet(joining, desk)
    assert desk.names() == joining.names() == set()


def test_two_enrolments_under_one_name_are_refused_until_one_replaces_both(desk, joined, ada, namesake):
    rival = joined("till-2", namesake)
    meet(desk, rival)
    for till in (desk, rival):
        assert till.ask("fleet/status")["conflicts"] == [{"writer": "ada", "terminals": ["till-1", "till-2"]}]
        assert till.ask("writer", writer="ada")["conflict"]
        assert till.error("verify", writer="ada", signature=ada.genuine(0).to_json())["code"] == "conflict"

    desk.add()
    late = joined("till-3", namesake)
    meet(late, desk)
    assert late.ask("status")["fleet"]["conflicts"] == 0
    assert late.verify(ada.genuine(0))["outcome"] == "accept"


def test_copies_of_one_enrolment_are_no_conflict_and_pool_what_they_learn(desk, joined, ada):
    copy = joined("till-2", ada.enrolment)
    desk.teach(ada.genuine(0)), copy.teach(ada.genuine(1))
    meet(desk, copy)
    assert len(copy.references()) == 7


def test_a_spare_restored_from_an_old_backup_rejoins_and_revives_nobody(desk, other, key, new_desk, ada):
    desk.teach(ada.genuine(0))
    saved, spare = desk.backup(), new_desk("spare")
    other.ask("erase", writer="ada")
    assert spare.restore(saved)["data"]["fleet_key"] == "unconfirmed"
    assert spare.learned() == desk.learned()
    meet(spare, other)
    spare.restore(saved)
    assert spare.names() == other.names() == set()
    spare.ask("fleet/join", key=key)
    assert spare.ask("fleet/status")["key"] == "current"


def test_a_backup_from_before_joining_rolls_nothing_back(desk, ada):
    saved = desk.backup()
    desk.ask("fleet/create")
    desk.teach(ada.genuine(0))
    taught, status = desk.learned(), desk.ask("fleet/status")
    desk.restore(saved)
    assert (desk.learned(), desk.ask("fleet/status")) == (taught, status)


def test_a_backup_brings_back_no_old_key_and_no_other_fleets_writers(desk, key, new_desk):
    saved = desk.backup()
    rekeyed = desk.ask("fleet/rekey")["id"]
    desk.restore(saved)
    desk.restart()
    assert key_id(desk) == rekeyed
    assert desk.error("fleet/join", key=key)["code"] == "key_retired"

    stranger = new_desk("stranger")
    stranger.ask("fleet/create")
    assert stranger.restore(saved)["error"]["code"] == "other_fleet"
    assert stranger.names() == set()


def test_a_till_that_missed_a_rekey_learns_it_and_verifies_nobody_until_it_joins(desk, other, key, ada):
    stale = exported(other)
    new_key = desk.ask("fleet/rekey")["key"]
    desk.ask("erase", writer="ada")
    assert take_in(desk, stale) == "other_fleet"
    assert take_in(other, exported(desk)) == "key_retired"
    other.restart()
    assert other.ask("status")["fleet"]["key"] == "retired"
    assert other.error("verify", writer="ada", signature=ada.genuine(0).to_json())["code"] == "key_retired"
    assert other.error("fleet/join", key=key)["code"] == "key_retired"
    other.ask("fleet/join", key=new_key)
    meet(other, desk)
    assert desk.names() == other.names() == set()


def test_a_revocation_gives_the_new_key_to_all_but_the_stolen_terminal(desk, other, joined):
    stolen, van = joined("stolen"), joined("van")
    meet(stolen, desk), meet(van, other)
    assert desk.error("fleet/revoke", terminal="stolem")["code"] == "unknown_terminal"
    assert desk.ask("fleet/revoke", terminal="stolen")["members"] == ["till-2"]
    desk.add("newcomer")
    meet(desk, other)
    meet(other, van)  # the revoker never met the van
    assert key_id(van) == key_id(desk)
    assert van.names() == {"ada", "newcomer"}
    assert {take_in(stolen, exported(till)) for till in (desk, other, van)} == {"key_retired"}
    assert stolen.names() == {"ada"}


@pytest.mark.parametrize("disguise", ["name", "identity"])
def test_a_stolen_terminal_gets_nothing_by_meeting_a_late_member_in_disguise(
    desk, other, joined, key, disguise
):
    stolen = joined("stolen")
    meet(stolen, desk)
    desk.ask("fleet/revoke", terminal="stolen")
    stolen.restart(terminal="till-9")
    if disguise == "identity":
        stolen.ask("fleet/leave"), stolen.ask("fleet/join", key=key)
    take_in(other, exported(stolen))
    meet(desk, other)
    assert other.ask("fleet/status")["members"] == ["till-1"]
    assert take_in(stolen, exported(other)) == "key_retired"


def test_a_revoked_terminal_cannot_hand_the_fleet_a_key_of_its_own(desk, other, joined):
    stolen = joined("stolen")
    meet(stolen, desk), meet(stolen, other)
    current = desk.ask("fleet/revoke", terminal="stolen")["id"]
    stolen.ask("fleet/revoke", terminal="till-2")
    assert take_in(desk, exported(stolen)) == "other_fleet"
    assert (key_id(desk), desk.ask("fleet/status")["key"]) == (current, "current")


@pytest.mark.parametrize("second", ["lost-1", "lost-2"])
def test_two_revocations_made_apart_end_in_one_key_that_neither_lost_terminal_has(
    desk, other, joined, second
):
    lost = {name: joined(name) for name in ("lost-1", "lost-2")}
    for till in lost.values():
        meet(till, desk), meet(till, other)
    desk.ask("fleet/revoke", terminal="lost-1"), other.ask("fleet/revoke", terminal=second)
    for _ in range(2):
        take_in(other, exported(desk)), take_in(desk, exported(other))
    assert key_id(desk) == key_id(other)
    for name in {"lost-1", second}:
        assert {take_in(lost[name], exported(till)) for till in (desk, other)} == {"key_retired"}


def test_a_terminal_is_in_one_fleet_until_it_leaves(desk, key):
    stranger = FleetKey.make().text
    assert desk.error("fleet/create")["code"] == desk.error("fleet/join", key=stranger)["code"] == "in_fleet"
    assert key.encode() not in desk.on_disk()
    desk.ask("fleet/leave")
    assert desk.error("fleet/export")["code"] == "no_fleet"
    assert (
        desk.ask("fleet/join", key=stranger)["writers"] == desk.ask("fleet/export", after=0)["records"] == 1
    )


def test_a_key_survives_wrapping_and_capitals_but_not_a_slip():
    key = FleetKey(b"s" * 16, b"k" * 32)
    assert FleetKey.parse(f'"{key.text[:40]}\r\n  {key.text[40:].upper()}"\n') == key
    for spoilt in ("", key.text[:-1], key.text[:30] + "a" + key.text[31:]):
        with pytest.raises(Refusal, match="fleet key"):
            FleetKey.parse(spoilt)


def test_a_file_that_is_damaged_anywhere_gives_no_batch():
    def opened(content):
        file = io.BytesIO(content)
        file.name = "writers.fleet"
        return read_batches(file)

    file = io.BytesIO()
    write_batches(file, [b"first", b"second"])
    whole = file.getvalue()
    assert list(opened(whole)) == [b"first", b"second"]
    cut = [whole[:length] for length in range(len(whole))]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole))]
    for spoilt in [*cut, *flipped, whole + whole]:
        with pytest.raises(Refusal, match=r"writers\.fleet is"):
            opened(spoilt)
