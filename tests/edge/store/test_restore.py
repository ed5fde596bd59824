"""Restoring and salvage lose nothing that can be read, and let nobody back in."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from penward.edge.client import Refusal, check_decision
from penward.edge.protocol.proofs import follow_keys
from penward.edge.store.folder import STORE_FILE
from penward.edge.store.restore import rebuild
from penward.models.synthesis import SyntheticWriter
from tests.system.rig import DOT

PAGE = 4096


def restored(desk, backup, **fields):
    response = desk.restore(backup, **fields)
    assert response["status"] == "ok", response
    return response["data"]


def decisions(desk):
    return desk.ask("history", before=0, limit=1000)["decisions"]


def test_a_new_board_has_the_key_history_lockouts_and_memory_of_replays(desk, new_desk, ada):
    desk.add("bo")
    accepted = desk.verify(ada.genuine(0))
    for seed in range(5):
        desk.verify(ada.forgery(seed), writer="bo")
    spare = new_desk("spare")
    assert restored(spare, desk.backup())["signing_key"]

    assert spare.ask("history", epoch=accepted["epoch"])["decisions"] == desk.ask("history")["decisions"]
    assert spare.ask("status")["undelivered"] == 6
    assert spare.ask("writer", writer="bo")["locked"]
    assert spare.error("verify", writer="ada", id=accepted["id"])["code"] == "id_used"
    replayed = check_decision(spare.verify(ada.genuine(0)), desk.store.public_key)
    assert (replayed.reason, replayed.seq) == ("replay", 1)
    assert replayed.epoch != accepted["epoch"]


def test_restoring_over_a_live_store_keeps_its_erasures_and_its_gains(desk, ada):
    desk.add("returned"), desk.ask("erase", writer="returned"), desk.add("returned")
    desk.add("erased")
    desk.verify(ada.genuine(0), writer="erased")
    saved = desk.backup()
    desk.ask("erase", writer="erased")
    desk.add("newcomer")
    desk.verify(ada.genuine(1), writer="newcomer")

    restored(desk, saved)
    assert desk.names() == {"ada", "returned", "newcomer"}
    assert [decision["writer"] for decision in decisions(desk)] == [None, "newcomer"]


@pytest.mark.parametrize("order", [1, -1])
def test_mondays_and_tuesdays_backups_end_the_same_in_either_order(desk, new_desk, ada, order):
    desk.add("erased")
    desk.verify(ada.genuine(0), writer="erased"), desk.verify(ada.genuine(0))
    monday = desk.backup()
    desk.ask("erase", writer="erased")
    desk.verify(ada.genuine(1))
    spare = new_desk("spare")
    for backup in [monday, desk.backup()][::order]:
        restored(spare, backup)
    assert spare.names() == {"ada"}
    assert [decision["writer"] for decision in decisions(spare)] == [None, "ada", "ada"]
    assert spare.verify(ada.genuine(1))["reason"] == "replay"


def test_an_old_backup_brings_back_no_old_holder_and_no_undone_signature(desk, ada, namesake):
    desk.add("card")
    mistake = desk.teach(ada.genuine(0))
    saved = desk.backup()
    desk.add("card", namesake)
    desk.ask("confirm", decision=mistake, undo=True)
    restored(desk, saved)
    assert desk.learned() == []
    assert desk.verify(ada.genuine(1), writer="card")["outcome"] == "reject"
    assert desk.verify(SyntheticWriter(2).genuine(9), writer="card")["outcome"] == "accept"


def test_a_customer_who_enrols_on_the_spare_outlives_an_older_erasure(desk, new_desk):
    desk.ask("erase", writer="ada")
    saved, spare = desk.backup(), new_desk("spare")
    spare.add()
    restored(spare, saved)
    assert spare.names() == {"ada"}


@pytest.mark.parametrize(("name", "in_use"), [("till-2", False), ("till-2", True), ("till-1", True)])
def test_another_terminals_backup_replaces_no_signing_key_unless_asked(desk, new_desk, ada, name, in_use):
    desk.verify(ada.genuine(0))
    other, saved = new_desk("other", terminal=name), desk.backup()
    if in_use:
        other.add("bo")
    key, answer = other.store.public_key, restored(other, saved)
    assert (other.store.public_key, answer["signing_key"], answer["terminal"]) == (key, False, "till-1")
    assert "ada" in other.names()
    assert len(decisions(other)) == (name == "till-1")
    restored(other, saved, take_key=True)
    assert (other.store.public_key, len(decisions(other))) == (desk.store.public_key, 1)


def test_a_new_signing_key_is_vouched_for_and_no_backup_takes_it_back(desk, new_desk, ada):
    pinned, before = desk.store.public_key, desk.backup()
    new = desk.ask("new_key")["public_key"]
    assert follow_keys(pinned, desk.store.key_changes) == [pinned, new]
    check_decision(desk.verify(ada.genuine(0)), new)
    spare = new_desk("spare")
    for backup in (before, desk.backup(), before):
        restored(spare, backup)
    assert spare.store.public_key == new


@pytest.mark.parametrize(
    "column", ["records.entry", "attachments.content", "journal.entry", "secrets.secret"]
)
def test_a_rotten_row_is_found_by_the_check_and_costs_a_restore_no_other(desk, new_desk, ada, column):
    desk.add("bo")
    desk.verify(ada.genuine(0))
    sound = desk.verify(ada.genuine(0), writer="bo")
    desk.ask("check")
    desk.store.database.rows("UPDATE {} SET {} = randomblob(99) WHERE rowid = 1".format(*column.split(".")))
    saved, spare = desk.backup(), new_desk("spare")
    assert desk.error("check")["code"] == "store_damaged"

    assert not restored(spare, saved)["complete"]
    spare.ask("check")
    assert decisions(spare)[-1] == sound
    assert spare.verify(ada.genuine(1), writer="bo")["outcome"] == "accept"


@pytest.mark.parametrize("column", ["records.entry", "attachments.content", "writers.name", "journal.entry"])
def test_a_rotten_row_stops_neither_a_new_enrolment_nor_an_erasure(desk, ada, column):
    def rot():
        desk.store.database.rows("UPDATE {} SET {} = ?".format(*column.split(".")), b"\xfe" * 99)

    desk.verify(ada.genuine(0))
    rot()
    desk.add()
    assert desk.verify(ada.genuine(1))["outcome"] == "accept"
    rot()
    desk.ask("erase", writer="ada")
    assert b"\xfe" * 99 not in desk.on_disk()


def test_a_rotten_outline_blocks_nobody(desk, ada):
    desk.verify(ada.forgery(0))
    desk.store.database.rows("UPDATE attachments SET content = randomblob(99) WHERE rowid > 1")
    assert desk.verify(ada.genuine(1))["outcome"] == "accept"


@pytest.mark.slow
def test_whichever_page_is_lost_only_its_own_rows_go_and_nobody_comes_back(desk, ada, namesake, tmp_path):
    for name in ("erased", "card"):
        desk.add(name)
    desk.verify(ada.genuine(0), writer="erased")
    saved, key = desk.backup(), desk.store.public_key
    desk.ask("erase", writer="erased")
    desk.add("card", namesake), desk.add("newcomer")
    for _ in range(20):
        desk.ask("verify", writer="ada", signature=DOT)
    history = decisions(desk)
    desk.stop()
    shutil.copytree(desk.folder, sound := tmp_path / "sound")
    content = (sound / STORE_FILE).read_bytes()
    with closing(sqlite3.connect(sound / STORE_FILE)) as connection:
        query = "SELECT seq, substr(entry, 1, 28) FROM journal WHERE stream = 'decision'"
        page_of = {seq: content.index(start) // PAGE for seq, start in connection.execute(query)}

    for page in range(len(content) // PAGE):
        shutil.rmtree(desk.folder)
        shutil.copytree(sound, desk.folder)
        (desk.folder / STORE_FILE).write_bytes(
            content[: page * PAGE] + bytes(PAGE) + content[(page + 1) * PAGE :]
        )
        rebuild(desk.folder)
        desk.restart()
        restored(desk, saved)
        kept = decisions(desk)
        assert {d["seq"] for d in history} - {d["seq"] for d in kept} <= {
            s for s in page_of if page_of[s] == page
        }
        assert desk.ask("status")["undelivered"] == len(kept), page
        assert desk.store.public_key == key
        assert desk.names() >= {"ada", "card"} and "erased" not in desk.names(), page
        assert "erased" not in {decision["writer"] for decision in kept}
        models = desk.store.writers.enrolled_models(desk.store.writers.find("card"))
        assert models in ([namesake], []), page
        desk.stop()


def test_salvage_reads_what_only_the_write_ahead_log_holds(desk, new_desk, ada, tmp_path):
    made = desk.verify(ada.genuine(0))
    shutil.copytree(desk.folder, tmp_path / "crashed")
    with (tmp_path / "crashed" / STORE_FILE).open("r+b") as store:
        store.write(bytes(PAGE))
    rebuild(tmp_path / "crashed")
    mended = new_desk("crashed")
    assert decisions(mended) == [made]
    assert mended.ask("confirm", decision=made["id"])["references"] == 6


def test_a_damaged_store_must_be_mended_before_it_takes_a_backup(desk, ada):
    saved = desk.backup()
    desk.store.database.rows("UPDATE records SET entry = randomblob(99)")
    with pytest.raises(Refusal, match="stop the service"):
        raise Refusal.from_json(desk.restore(saved)["error"])
