"""Whole services that share their writers by export and import."""

import io

import pytest

from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.transfer_file import read_batches, write_batches
from penward.edge.protocol.errors import Refusal
from penward.edge.service.worker import enrolment_of
from penward.models import enrol
from penward.models.synthesis import SyntheticWriter
from tests.edge.store.test_store import names, on_disk, restore, snapshot


def exported(desk):
    pages = [desk.ask("fleet/export")]
    while pages[-1]["next"]:
        pages.append(desk.ask("fleet/export", after=pages[-1]["next"]))
    return [page["batch"] for page in pages]


def take_in(desk, batches):
    return sum(desk.ask("fleet/import", batch=batch)["changed"] for batch in batches)


def meet(one, other):
    take_in(other, exported(one))
    take_in(one, exported(other))
    assert one.ask("fleet/status")["digest"] == other.ask("fleet/status")["digest"]


def teach(desk, signature):
    decision = desk.verify(signature)["id"]
    desk.ask("confirm", decision=decision)
    return decision


def model(desk):
    return desk.ask("model", writer="ada")


@pytest.fixture
def key(desk):
    return desk.ask("fleet/create")["key"]


@pytest.fixture
def joined(new_desk, key):
    def make(name, enrolment=None):
        desk = new_desk(name)
        desk.restart(terminal=name)
        if enrolment:
            with desk.store.transaction():
                desk.store.writers.put("ada", enrolment)
        desk.ask("fleet/join", key=key)
        return desk

    return make


@pytest.fixture
def other(desk, joined):
    other = joined("till-2")
    meet(desk, other)
    return other


@pytest.fixture(scope="module")
def namesake():
    return enrolment_of(enrol([SyntheticWriter(2).genuine(seed) for seed in range(5)]))


def test_a_writer_from_before_the_fleet_signs_at_another_till(other, ada):
    assert other.verify(ada.genuine(0))["outcome"] == "accept"


def test_an_old_file_brings_back_neither_an_older_model_nor_an_erased_writer(desk, other, ada):
    untaught, old = model(desk), exported(desk)
    teach(other, ada.genuine(0))
    meet(desk, other)
    assert take_in(desk, old) == 0
    assert model(desk) == model(other) != untaught

    desk.ask("erase", writer="ada")
    teach(other, ada.genuine(1))
    meet(other, desk)
    assert take_in(desk, old) == take_in(other, old) == 0
    assert names(desk) == names(other) == set()
    assert {decision["writer"] for decision in other.ask("history")["decisions"]} == {None}


def test_an_erasure_from_elsewhere_leaves_no_ciphertext(desk, other):
    [sealed] = other.store.database.rows("SELECT entry, enrolment FROM fleet_records, models")
    assert all(blob[20:36] in on_disk(other.folder) for blob in sealed)
    desk.ask("erase", writer="ada")
    meet(desk, other)
    assert not any(blob[20:36] in on_disk(other.folder) for blob in sealed)


def test_a_damaged_model_is_mended_by_the_next_change_elsewhere(desk, other, ada):
    other.store.database.rows("UPDATE models SET enrolment = zeroblob(100)")
    teach(desk, ada.genuine(0))
    meet(desk, other)
    assert model(other) == model(desk)


def test_an_undone_confirmation_beats_the_lessons_built_on_it(desk, other, ada):
    untaught, mistake = model(desk), teach(desk, ada.genuine(0))
    meet(desk, other)
    teach(other, ada.genuine(1)), teach(other, ada.genuine(2))
    desk.ask("confirm", decision=mistake, undo=True)
    meet(desk, other)
    assert model(desk) == model(other) == untaught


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


def test_two_enrolments_under_one_name_are_refused_until_one_replaces_both(desk, joined, ada, namesake):
    rival = joined("till-2", namesake)
    meet(desk, rival)
    for till in (desk, rival):
        assert till.ask("fleet/status")["conflicts"] == [{"writer": "ada", "terminals": ["till-1", "till-2"]}]
        assert till.ask("writer", writer="ada")["conflict"]
        assert till.error("verify", writer="ada", signature=ada.genuine(0).to_json())["code"] == "conflict"

    rival.ask("fleet/leave")
    assert rival.error("fleet/create")["code"] == "conflict"
    desk.ask("enrol", writer="ada", replace=True, signatures=[one.to_json() for one in ada.references])
    late = joined("till-3", namesake)
    meet(late, desk)
    assert late.ask("status")["fleet"]["conflicts"] == 0
    assert late.verify(ada.genuine(0))["outcome"] == "accept"


def test_copies_of_one_enrolment_are_no_conflict(desk, joined, ada):
    copy = joined("till-2", ada.enrolment)
    meet(desk, copy)
    assert copy.verify(ada.genuine(0))["outcome"] == "accept"


def test_a_spare_restored_from_an_old_backup_rejoins_and_revives_nobody(desk, other, new_desk, ada, tmp_path):
    teach(desk, ada.genuine(0))
    saved = snapshot(desk, tmp_path / "copy")
    other.ask("erase", writer="ada")
    spare = new_desk("spare")
    restore(spare, saved)
    assert model(spare) == model(desk)
    meet(spare, other)
    assert names(spare) == names(other) == set()
    restore(spare, saved)
    assert names(spare) == set()


def test_a_backup_from_before_joining_rolls_nothing_back(desk, ada, tmp_path):
    saved = snapshot(desk, tmp_path / "copy")
    desk.ask("fleet/create")
    teach(desk, ada.genuine(0))
    taught, status = model(desk), desk.ask("fleet/status")
    restore(desk, saved)
    assert (model(desk), desk.ask("fleet/status")) == (taught, status)


def test_a_backup_brings_back_no_old_key_and_no_other_fleets_writers(desk, key, new_desk, tmp_path):
    saved = snapshot(desk, tmp_path / "copy")
    rekeyed = desk.ask("fleet/rekey")["id"]
    restore(desk, saved)
    desk.restart()
    assert desk.ask("fleet/status")["id"] == rekeyed

    stranger = new_desk("stranger")
    stranger.ask("fleet/create")
    with pytest.raises(Refusal, match="another fleet"):
        restore(stranger, saved)
    assert names(stranger) == set()


def test_a_new_key_shuts_out_the_old_and_keeps_the_erasures(desk, other):
    desk.ask("erase", writer="ada")
    new_key = desk.ask("fleet/rekey")["key"]
    assert other.error("fleet/import", batch=exported(desk)[0])["code"] == "other_fleet"
    other.ask("fleet/join", key=new_key)
    meet(other, desk)
    assert names(desk) == names(other) == set()


def test_a_terminal_is_in_one_fleet_until_it_leaves(desk, key):
    stranger = FleetKey.make().text
    assert desk.error("fleet/create")["code"] == desk.error("fleet/join", key=stranger)["code"] == "in_fleet"
    assert key.encode() not in on_disk(desk.folder)
    desk.ask("fleet/leave")
    assert desk.error("fleet/export")["code"] == "no_fleet"
    assert desk.ask("fleet/join", key=stranger)["writers"] == desk.ask("fleet/export")["records"] == 1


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
