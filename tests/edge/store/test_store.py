"""What the store keeps, hides, forgets and refuses."""

import os
import shutil
import sqlite3
import stat
import time
from contextlib import closing
from pathlib import Path

import pytest

from penward.edge.client import Refusal, check_decision
from penward.edge.protocol.errors import Fault
from penward.edge.service.upkeep import tidy
from penward.edge.store import database
from penward.edge.store.folder import STORE_FILE, refuse_if_volatile
from penward.edge.store.numbering import WITNESS_FILE
from penward.edge.store.schema import MIGRATIONS
from penward.edge.store.store import Store
from penward.edge.store.vault import KEY_FILE
from tests.system.rig import DOT

NAME = "Zebediah Quixote"


def test_no_file_shows_a_name_a_model_or_a_context_and_none_is_open_to_others(desk, ada):
    desk.add(NAME)
    desk.verify(ada.genuine(0), writer=NAME, id=f"sale for {NAME}", context="receipt 4711")
    for secret in (NAME.encode(), b"receipt 4711", ada.enrolment.model[100:132]):
        assert secret not in desk.on_disk()
    assert {stat.S_IMODE(path.stat().st_mode) for path in desk.folder.iterdir()} == {0o600}


def test_erasure_leaves_not_even_the_ciphertext_and_the_decisions_keep_their_place(new_desk, ada):
    desk = new_desk()
    desk.add(NAME)
    request = {"id": "sale", "writer": NAME, "signature": ada.genuine(0).to_json()}
    desk.ask("verify", **request)
    desk.ask("confirm", decision="sale")
    desk.verify(ada.genuine(1), writer=NAME)
    columns = "attachments.content kept_ink.ink records.entry templates.template writers.name journal.entry"
    queries = ("SELECT {1} FROM {0}".format(*column.split(".")) for column in columns.split())
    sealed = [blob for query in queries for (blob,) in desk.store.database.rows(query)]
    pieces = [blob[start : start + 16] for blob in sealed for start in range(0, len(blob) - 16, 200)]
    files = desk.on_disk()
    assert sum(piece in files for piece in pieces) > 0.9 * len(pieces)  # the rest straddle two pages

    desk.ask("erase", writer=NAME)
    files = desk.on_disk()
    assert not any(piece in files for piece in pieces)
    undelivered = [entry.json for entry in desk.store.journal.undelivered("decision", 0, 10)]
    decisions = [check_decision(message, desk.store.public_key) for message in undelivered]
    assert [(d.seq, d.outcome, d.writer) for d in decisions] == [(1, "accept", None), (2, "accept", None)]
    assert desk.error("verify", **request)["code"] == "id_used"


def test_a_record_moved_to_another_writer_does_not_open(desk, ada):
    desk.add("bo")
    desk.store.database.rows("UPDATE records SET entry = (SELECT entry FROM records WHERE position = 1)")
    assert desk.error("verify", writer="bo", signature=ada.genuine(0).to_json())["code"] == "store_damaged"


def test_a_full_disk_gives_errors_and_no_decision_until_there_is_room(desk, ada):
    announced = []
    desk.service.terminal.recorded.listen(announced.append)
    desk.store.database.rows("VACUUM")
    desk.store.database.rows("PRAGMA max_page_count = 1")
    error = desk.error("verify", writer="ada", signature=ada.genuine(0).to_json())
    assert (error["code"], error["kind"], announced) == ("store_failed", "fault", [])
    assert "disk space" in error["advice"]
    desk.store.database.rows("PRAGMA max_page_count = 100000")
    decision = desk.verify(ada.genuine(0))
    assert (decision["seq"], decision["outcome"]) == (1, "accept")


def test_old_history_goes_but_never_an_undelivered_decision(desk, ada, monkeypatch):
    for seed in range(3):
        desk.verify(ada.genuine(seed))
    with desk.store.transaction():
        desk.store.journal.mark_delivered([1, 3])
    desk.pass_time(monkeypatch, 89 * 86_400)
    assert len(desk.ask("history")["decisions"]) == 3
    desk.pass_time(monkeypatch, 2 * 86_400)
    desk.verify(ada.genuine(3))
    assert [decision["seq"] for decision in desk.ask("history")["decisions"]] == [2, 4]


def test_ink_expires_though_the_checkpoint_fails_and_the_failure_is_told(desk, ada, monkeypatch, caplog):
    def fail():
        raise Fault("store_failed", "the card is worn out")

    desk.verify(ada.genuine(0))
    desk.store.database.rows("UPDATE kept_ink SET at = at - 90000")
    monkeypatch.setattr(desk.store.database, "checkpoint", fail)
    for _ in range(3):
        tidy(desk.service.terminal, expire=True)
    assert desk.store.database.value("SELECT count(*) FROM kept_ink") == 0
    assert desk.ask("status")["upkeep_fault"] == "the card is worn out"
    assert caplog.text.count("worn out") == 1
    monkeypatch.undo()
    tidy(desk.service.terminal, expire=True)
    assert desk.ask("status")["upkeep_fault"] is None


def test_a_newer_format_is_refused_by_name(tmp_path):
    Store.open(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / STORE_FILE)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(Refusal, match="format 99"):
        Store.open(tmp_path)


def test_a_migration_runs_once_and_one_that_fails_changes_nothing(desk, monkeypatch):
    monkeypatch.setattr(database, "MIGRATIONS", (*MIGRATIONS, "CREATE TABLE later (x); SELECT nonsense;"))
    with pytest.raises(Refusal):
        desk.restart()
    monkeypatch.setattr(database, "MIGRATIONS", (*MIGRATIONS, "CREATE TABLE later (x);"))
    desk.restart()
    desk.restart()
    assert desk.store.database.value("PRAGMA user_version") == len(MIGRATIONS) + 1
    assert desk.names() == {"ada"}


def test_the_key_can_be_a_credential_and_a_missing_or_wrong_one_is_never_replaced(tmp_path, monkeypatch):
    state, credentials = tmp_path / "state", tmp_path / "credentials"
    state.mkdir(), credentials.mkdir()
    (credentials / KEY_FILE).write_bytes(b"k" * 32)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(credentials))
    Store.open(state).close()
    (credentials / KEY_FILE).write_bytes(b"x" * 32)
    with pytest.raises(Refusal, match="does not open"):
        Store.open(state)
    (state / STORE_FILE).rename(tmp_path / STORE_FILE)
    with pytest.raises(Refusal, match="is gone"):
        Store.open(state)
    (tmp_path / STORE_FILE).rename(state / STORE_FILE)
    monkeypatch.delenv("CREDENTIALS_DIRECTORY")
    with pytest.raises(Refusal, match="key is missing"):
        Store.open(state)
    assert not (state / KEY_FILE).exists()


def test_the_check_misses_a_key_that_was_deleted_under_the_service(desk):
    (desk.folder / KEY_FILE).unlink()
    assert "penward backup" in desk.error("check")["advice"]


@pytest.mark.parametrize("also_gone", [(), (WITNESS_FILE,), (KEY_FILE,)])
def test_a_deleted_store_is_never_a_fresh_start_unless_that_is_asked_for(desk, also_gone):
    desk.stop()
    for name in (STORE_FILE, *also_gone):
        (desk.folder / name).unlink()
    for _ in range(2):
        with pytest.raises(Refusal, match=r"penward restore.*penward init"):
            desk.restart()
    Store.create(desk.folder)
    desk.restart()
    assert desk.names() == set()
    with pytest.raises(Refusal, match="has a store"):
        Store.create(desk.folder)


def test_a_first_start_that_is_cut_off_after_making_its_key_starts_again(tmp_path):
    (tmp_path / WITNESS_FILE).touch()
    (tmp_path / KEY_FILE).write_bytes(os.urandom(32))
    with closing(Store.open(tmp_path)) as store:
        assert store.writers.roll.count() == 0


def test_only_files_that_penward_made_are_removed(desk):
    theirs = (
        "penward.db.old penward.db.bak draft.db snapshot-monday.db damaged-card.txt damaged-0123abcd.db.keep"
    )
    ours = "snapshot-0123456789abcdef.db snapshot-0123456789abcdef.db-wal damaged-0123abcd.db"
    desk.stop()
    for name in (*theirs.split(), *ours.split()):
        (desk.folder / name).write_bytes(b"kept")
    (desk.folder / STORE_FILE).unlink()
    Store.create(desk.folder)
    desk.restart()
    desk.add()
    desk.ask("erase", writer="ada")
    assert {path.name for path in desk.folder.iterdir() if path.read_bytes() == b"kept"} == set(
        theirs.split()
    )


def test_an_emptied_store_is_damage_and_never_a_fresh_start(tmp_path):
    Store.open(tmp_path).close()
    (tmp_path / STORE_FILE).write_bytes(b"")
    with pytest.raises(Refusal, match="damaged"):
        Store.open(tmp_path)


def test_a_store_that_is_deleted_under_the_service_gives_no_accept(desk, ada):
    (desk.folder / STORE_FILE).unlink()
    assert desk.error("verify", writer="ada", signature=ada.genuine(0).to_json())["code"] == "store_damaged"


@pytest.mark.parametrize(
    ("mounts", "refused"),
    [
        (["/ ext4"], False),
        (["/ overlay"], True),
        (["/ overlay", r"/var/lib/my\040till ext4"], False),
        (["/ overlay", r"/var/lib/my\040till ext4", r"/var/lib/my\040till overlay"], True),
        (["/ ext4", "/var tmpfs"], True),
        (["/ ext4", "/var/lib/my tmpfs"], False),
    ],
)
def test_a_folder_that_the_next_boot_would_lose_is_known(monkeypatch, mounts, refused):
    table = "".join("36 35 98:0 / {} rw shared:1 - {} source rw\n".format(*mount.split()) for mount in mounts)
    monkeypatch.setattr(Path, "read_bytes", lambda _: table.encode())
    try:
        refuse_if_volatile(Path("/var/lib/my till"))
    except Refusal as refusal:
        assert refused and refusal.code == "store_volatile"
    else:
        assert not refused


def numbers(desk, count):
    return [
        (d["epoch"], d["seq"])
        for d in (desk.ask("verify", writer="ada", signature=DOT) for _ in range(count))
    ]


def test_a_restart_carries_on_the_epoch(desk):
    [(epoch, _)] = numbers(desk, 1)
    desk.restart()
    assert numbers(desk, 1) == [(epoch, 2)]


@pytest.mark.parametrize("how", ["new files", "overwritten", "the store alone", "another boot"])
def test_a_rolled_back_folder_never_gives_a_number_twice(desk, tmp_path, how):
    given = numbers(desk, 2)
    desk.stop()
    shutil.copytree(desk.folder, image := tmp_path / "image")
    desk.restart()
    if how != "another boot":  # a card image keeps every file as it was, so only the boot tells
        given += numbers(desk, 2)
    desk.stop()
    time.sleep(0.03)
    if how == "new files":
        shutil.rmtree(desk.folder)
    if how == "the store alone":
        shutil.copy2(image / STORE_FILE, desk.folder)
    elif how == "another boot":
        witness = desk.folder / WITNESS_FILE
        _, _, *rest = witness.read_text().split()
        place = witness.read_text().split()[0]
        witness.write_text(" ".join(["0" + place, str(time.time_ns()), *rest]))
    else:
        shutil.copytree(image, desk.folder, dirs_exist_ok=True)
    desk.restart()
    assert not {epoch for epoch, _ in numbers(desk, 2)} & {epoch for epoch, _ in given}
    assert len(desk.ask("history", epoch=given[0][0])["decisions"]) == 2
