"""What the store keeps, hides, forgets and refuses."""

import sqlite3
import stat
from contextlib import closing

import pytest

from penward.edge.client import Refusal, check_decision
from penward.edge.store import STORE_FILE, Store, database, snapshots
from penward.edge.store.schema import MIGRATIONS
from tests.system.rig import DOT

NAME = "Zebediah Quixote"


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def snapshot(desk, path):
    snapshots.write(desk.store, path)
    return path, desk.store.vault.key


def restore(desk, saved):
    return desk.run(snapshots.restore(desk.store, desk.service.terminal.replica, *saved))


def names(desk):
    return {entry["writer"] for entry in desk.ask("writers")["writers"]}


def test_no_file_shows_a_name_a_model_or_a_context_and_none_is_open_to_others(desk, ada):
    desk.add(NAME)
    desk.verify(ada.genuine(0), writer=NAME, id=f"sale for {NAME}", context="receipt 4711")
    for secret in (NAME.encode(), b"receipt 4711", ada.enrolment.model[100:132]):
        assert secret not in on_disk(desk.folder)
    assert {stat.S_IMODE(path.stat().st_mode) for path in desk.folder.iterdir()} == {0o600}


def test_erasure_leaves_not_even_the_ciphertext_and_the_decisions_keep_their_place(desk, ada):
    desk.add(NAME)
    request = {"id": "sale", "writer": NAME, "signature": ada.genuine(0).to_json()}
    desk.ask("verify", **request)
    desk.ask("confirm", decision="sale")
    desk.verify(ada.genuine(1), writer=NAME)
    columns = {"sketches": "sketch", "kept_ink": "ink", "lessons": "lesson", "decisions": "decision"}
    rows = desk.store.database.rows
    sealed = [row[0] for table, column in columns.items() for row in rows(f"SELECT {column} FROM {table}")]
    sealed += rows("SELECT name, enrolment FROM writers JOIN models ON id = writer WHERE id = 2")[0]
    pieces = [blob[start : start + 16] for blob in sealed for start in range(0, len(blob) - 16, 200)]
    files = on_disk(desk.folder)
    assert sum(piece in files for piece in pieces) > 0.9 * len(pieces)  # the rest straddle two pages

    desk.ask("erase", writer=NAME)
    files = on_disk(desk.folder)
    assert not any(piece in files for piece in pieces)
    undelivered = [entry.json for entry in desk.store.decisions.undelivered(0, 10)]
    decisions = [check_decision(message, desk.store.public_key) for message in undelivered]
    assert [(d.seq, d.outcome, d.writer) for d in decisions] == [(1, "accept", None), (2, "accept", None)]
    assert desk.error("verify", **request)["code"] == "id_used"


def test_a_model_moved_to_another_writer_does_not_open(desk, ada):
    desk.add("bo")
    desk.store.database.rows("UPDATE models SET enrolment = (SELECT enrolment FROM models WHERE writer = 1)")
    assert desk.error("verify", writer="bo", signature=ada.genuine(0).to_json())["code"] == "store_damaged"


def test_a_full_disk_gives_errors_and_no_decision_until_there_is_room(desk, ada):
    announced = []
    desk.service.terminal.decided.listen(announced.append)
    desk.store.database.rows("PRAGMA max_page_count = 1")
    error = desk.error("verify", writer="ada", signature=ada.genuine(0).to_json())
    assert (error["code"], announced) == ("store_failed", [])
    assert "disk space" in error["message"]
    desk.store.database.rows("PRAGMA max_page_count = 100000")
    decision = desk.verify(ada.genuine(0))
    assert (decision["seq"], decision["outcome"]) == (1, "accept")


def test_old_history_goes_but_never_an_undelivered_decision(desk, ada, monkeypatch):
    for seed in range(3):
        desk.verify(ada.genuine(seed))
    with desk.store.transaction():
        desk.store.decisions.mark_delivered([1, 3])
    desk.pass_time(monkeypatch, 89 * 86_400)
    assert len(desk.ask("history")["decisions"]) == 3
    desk.pass_time(monkeypatch, 2 * 86_400)
    desk.verify(ada.genuine(3))
    assert [decision["seq"] for decision in desk.ask("history")["decisions"]] == [2, 4]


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
    assert names(desk) == {"ada"}


def test_the_key_can_be_a_credential_and_a_missing_or_wrong_one_is_never_replaced(tmp_path, monkeypatch):
    state, credentials = tmp_path / "state", tmp_path / "credentials"
    state.mkdir(), credentials.mkdir()
    (credentials / "store.key").write_bytes(b"k" * 32)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(credentials))
    Store.open(state).close()
    (credentials / "store.key").write_bytes(b"x" * 32)
    with pytest.raises(Refusal, match="does not open"):
        Store.open(state)
    monkeypatch.delenv("CREDENTIALS_DIRECTORY")
    with pytest.raises(Refusal, match="key is missing"):
        Store.open(state)
    assert [path.name for path in state.iterdir()] == [STORE_FILE]


def test_a_restored_terminal_keeps_its_key_history_lockouts_and_memory_of_replays(
    desk, new_desk, ada, tmp_path
):
    desk.add("bo")
    accepted = desk.verify(ada.genuine(0))
    for seed in range(5):
        desk.verify(ada.forgery(seed), writer="bo")
    spare = new_desk("spare")
    restore(spare, snapshot(desk, tmp_path / "copy"))

    assert spare.ask("history", epoch=accepted["epoch"])["decisions"] == desk.ask("history")["decisions"]
    assert spare.ask("status")["undelivered"] == 6
    assert spare.ask("writer", writer="bo")["locked"]
    assert spare.error("verify", writer="ada", id=accepted["id"])["code"] == "id_used"
    replayed = check_decision(spare.verify(ada.genuine(0)), desk.store.public_key)
    assert (replayed.reason, replayed.seq) == ("replay", 1)
    assert replayed.epoch != accepted["epoch"]


def test_restoring_over_a_live_store_keeps_its_erasures_and_its_gains(desk, ada, tmp_path):
    desk.add("returned"), desk.ask("erase", writer="returned"), desk.add("returned")
    desk.add("erased")
    epoch = desk.verify(ada.genuine(0), writer="erased")["epoch"]
    saved = snapshot(desk, tmp_path / "copy")
    desk.ask("erase", writer="erased")
    desk.add("newcomer")
    desk.verify(ada.genuine(1), writer="newcomer")

    restore(desk, saved)
    assert names(desk) == {"ada", "returned", "newcomer"}
    assert [d["writer"] for d in desk.ask("history", epoch=epoch)["decisions"]] == [None, "newcomer"]


def test_an_erasure_travels_in_a_backup_and_holds_against_an_older_one(desk, new_desk, ada, tmp_path):
    epoch = desk.verify(ada.genuine(0))["epoch"]
    older = snapshot(desk, tmp_path / "older")
    desk.ask("erase", writer="ada")
    newer = snapshot(desk, tmp_path / "newer")
    spare = new_desk("spare")
    restore(spare, newer)
    restore(spare, older)
    assert names(spare) == set()
    assert [d["writer"] for d in spare.ask("history", epoch=epoch)["decisions"]] == [None]


def test_an_emptied_store_is_damage_and_never_a_fresh_start(tmp_path):
    Store.open(tmp_path).close()
    (tmp_path / STORE_FILE).write_bytes(b"")
    with pytest.raises(Refusal, match="damaged"):
        Store.open(tmp_path)


def test_a_store_that_is_deleted_under_the_service_gives_no_accept(desk, ada):
    (desk.folder / STORE_FILE).unlink()
    assert desk.error("verify", writer="ada", signature=ada.genuine(0).to_json())["code"] == "store_damaged"


@pytest.mark.parametrize(
    "column",
    ["writers.name", "models.enrolment", "sketches.sketch", "decisions.decision", "erasures.name_hash"],
)
def test_a_rotten_record_is_found_by_the_check_and_costs_a_restore_no_other(
    desk, new_desk, ada, tmp_path, column
):
    desk.add("bo"), desk.add("gone"), desk.ask("erase", writer="gone")
    desk.verify(ada.genuine(0))
    sound = desk.verify(ada.genuine(0), writer="bo")
    desk.ask("check")
    desk.store.database.rows("UPDATE {} SET {} = randomblob(99) WHERE rowid = 1".format(*column.split(".")))
    assert desk.error("check")["code"] == "store_damaged"

    spare = new_desk("spare")
    assert not restore(spare, snapshot(desk, tmp_path / "copy"))["complete"]
    spare.ask("check")
    assert spare.ask("history", epoch=sound["epoch"])["decisions"][-1] == sound
    assert spare.verify(ada.genuine(1), writer="bo")["outcome"] == "accept"


def test_what_lies_on_both_sides_of_a_ruined_page_is_salvaged(desk, new_desk, ada, tmp_path):
    for _ in range(100):
        epoch = desk.ask("verify", writer="ada", signature=DOT)["epoch"]
    path, key = snapshot(desk, tmp_path / "copy")
    content = bytearray(path.read_bytes())
    start = content.index(desk.store.database.value("SELECT decision FROM decisions WHERE seq = 50")) & ~4095
    content[start : start + 4096] = bytes(4096)
    path.write_bytes(content)

    spare = new_desk("spare")
    assert not restore(spare, (path, key))["complete"]
    lost = set(range(1, 101)) - {d["seq"] for d in spare.ask("history", epoch=epoch)["decisions"]}
    assert 50 in lost
    assert lost < set(range(40, 60))


def test_a_rotten_decision_does_not_stand_in_the_way_of_an_erasure(desk, ada):
    desk.verify(ada.genuine(0))
    desk.store.database.rows("UPDATE decisions SET decision = ?", rotten := b"\xfe" * 99)
    desk.ask("erase", writer="ada")
    assert rotten not in on_disk(desk.folder)
