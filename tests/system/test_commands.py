"""The command line, as a script would call it."""

import json
import os
import shutil
import sqlite3
import stat
import tempfile
from contextlib import closing, nullcontext
from pathlib import Path

import pytest

from penward.edge.store.folder import SOCKET, STORE_FILE
from tests.system.rig import Terminal

PASSPHRASE = "correct horse battery\n"


@pytest.fixture(params=["alone", "beside the daemon"])
def terminal(request, tmp_path):
    terminal = Terminal(tmp_path / ("a long folder name " * 6))  # longer than a socket's path may be
    with nullcontext() if request.param == "alone" else terminal:
        yield terminal


def test_a_writers_whole_life(terminal, synthetic_files, tmp_path):
    *references, genuine, forgery = synthetic_files
    (dot := tmp_path / "dot.json").write_text('{"t": [0], "x": [0], "y": [0], "contact": [1]}')
    (cut_off := tmp_path / "cut off.json").write_bytes(genuine.read_bytes()[:500])
    assert terminal.json("enrol", "ada", *references)["references"] == 5
    assert "--replace" in terminal.cli("enrol", "ada", *references).stderr

    files = [genuine, forgery, dot, cut_off, tmp_path / "absent"]
    results = [terminal.cli("verify", "ada", file, "--id", file.stem) for file in files]
    assert [result.returncode for result in results] == [0, 1, 3, 2, 2]
    assert "cut off.json" in results[3].stderr
    assert terminal.json("verify", "bo", genuine)["error"]["code"] == "unknown_writer"
    assert terminal.json("confirm", genuine.stem)["references"] == 6
    assert terminal.json("plot", "ada", forgery, "-o", tmp_path / "ada.png") == {
        "picture": str(tmp_path / "ada.png")
    }
    assert (tmp_path / "ada.png").read_bytes().startswith(b"\x89PNG")
    assert [entry["writer"] for entry in terminal.json("writers")] == ["ada"]

    saved = tmp_path / "backup"
    assert terminal.cli("backup", saved, stdin=PASSPHRASE).returncode == 0
    assert terminal.cli("erase", "ada").returncode == 0
    assert (
        terminal.json("restore", saved, stdin=PASSPHRASE).items() >= {"writers": 0, "complete": True}.items()
    )
    assert [(d["outcome"], d["writer"]) for d in terminal.json("history", "--limit", 2)] == [
        ("reject", None),
        ("retry", None),
    ]
    assert terminal.cli("history").stdout.count("(erased)") == 3


def test_a_backup_mends_a_damaged_store_and_a_bad_backup_changes_nothing(tmp_path, synthetic_files):
    terminal, saved = Terminal(tmp_path), tmp_path / "backup"
    terminal.cli("enrol", "ada", *synthetic_files[:5])
    key = terminal.cli("key").stdout
    assert "8 characters" in terminal.cli("backup", saved).stderr
    terminal.cli("backup", saved, stdin=PASSPHRASE)
    assert b"SQLite" not in saved.read_bytes()

    spare = Terminal(tmp_path / "spare")
    assert "passphrase is wrong" in spare.cli("restore", saved, stdin="another one\n").stderr
    (short := tmp_path / "short").write_bytes(saved.read_bytes()[:-100])
    assert "cut off" in spare.cli("restore", short, stdin=PASSPHRASE).stderr
    assert spare.json("writers") == []

    (terminal.state / STORE_FILE).write_bytes(os.urandom(8192))
    assert terminal.json("verify", "ada", synthetic_files[5])["error"]["code"] == "store_damaged"
    assert "penward restore" in terminal.cli("doctor").stdout
    assert (
        terminal.json("restore", saved, stdin=PASSPHRASE).items() >= {"writers": 1, "complete": True}.items()
    )
    assert terminal.cli("verify", "ada", synthetic_files[5]).returncode == 0
    assert terminal.cli("key").stdout == key


def test_mending_a_damaged_store_keeps_each_newer_model_that_is_still_sound(tmp_path, synthetic_files):
    terminal, saved = Terminal(tmp_path, "learn = false"), tmp_path / "backup"
    for name in ("ada", "bo"):
        terminal.cli("enrol", name, *synthetic_files[:3])
    decision = terminal.json("verify", "ada", synthetic_files[5])
    terminal.cli("backup", saved, stdin=PASSPHRASE)
    terminal.cli("enrol", "bo", "--replace", *synthetic_files[:4])
    with closing(sqlite3.connect(terminal.state / STORE_FILE, isolation_level=None)) as store:
        store.execute("UPDATE records SET entry = randomblob(99) WHERE position = 1")
    terminal.cli("restore", saved, stdin=PASSPHRASE)
    listed = terminal.json("writers", "--details")
    assert {entry["writer"]: entry["references"] for entry in listed} == {"ada": 3, "bo": 4}
    assert terminal.json("history") == [decision]


def test_a_store_that_is_moved_away_is_left_alone_and_only_a_restore_or_init_makes_another(
    tmp_path, enrolled_state
):
    terminal, saved = Terminal(tmp_path), tmp_path / "backup"
    shutil.copytree(enrolled_state, terminal.state)
    terminal.cli("backup", saved, stdin=PASSPHRASE)
    (terminal.state / "store.key").write_bytes(os.urandom(32))
    assert "move the store away" in terminal.cli("writers").stderr
    old = (terminal.state / STORE_FILE).rename(terminal.state / "penward.db.old")
    [store] = [finding for finding in terminal.json("doctor") if finding["check"] == "store"]
    assert not store["ok"] and "penward init" in store["fix"]
    assert terminal.json("restore", saved, stdin=PASSPHRASE)["writers"] == 1
    assert terminal.json("init")["error"]["code"] == "store_exists"
    (terminal.state / STORE_FILE).unlink()
    assert terminal.cli("init").returncode == 0
    assert (terminal.ask("status")["writers"], old.exists()) == (0, True)


def test_the_installed_service_refuses_a_folder_in_memory():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        result = Terminal(folder, environment={"STATE_DIRECTORY": folder}).cli("run")
    assert (result.returncode, "store_volatile" in result.stderr) == (2, True)


def test_a_second_daemon_is_told_so_and_only_the_group_may_reach_the_first(tmp_path):
    with Terminal(tmp_path) as terminal:
        second = terminal.cli("run")
        assert (second.returncode, "already running" in second.stderr) == (2, True)
        assert stat.S_IMODE((terminal.state / SOCKET).stat().st_mode) == 0o660
        assert stat.S_IMODE(terminal.state.stat().st_mode) & 0o067 == 0


def test_doctor_names_each_fault_with_its_fix(tmp_path, broker):
    terminal = Terminal(tmp_path, f"[mqtt]\nport = {broker.port}")
    assert terminal.cli("doctor").returncode == 0
    broker.stop()
    terminal.configure(f'[mqtt]\nport = {broker.port}\n[pad]\ndriver = "hid"\npath = "{tmp_path}/none"')
    result = terminal.cli("doctor", "--json")
    faults = {finding["check"]: finding["fix"] for finding in json.loads(result.stdout) if not finding["ok"]}
    assert (result.returncode, faults.keys()) == (2, {"pad", "broker"})
    assert all(faults.values())
    terminal.configure("levle = 1")
    assert "levle" in terminal.cli("doctor").stdout


def test_help_and_commands_beside_the_daemon_load_no_numerics(tmp_path, synthetic_files):
    with Terminal(tmp_path, environment={"PYTHONPROFILEIMPORTTIME": "1"}) as terminal:
        terminal.cli("enrol", "ada", *synthetic_files[:5])
        for arguments in (["--help"], ["writers"], ["verify", "ada", synthetic_files[5]]):
            result = terminal.cli(*arguments)
            assert (result.returncode, "click" in result.stderr, "numpy" in result.stderr) == (0, True, False)
        libraries = Path(f"/proc/{terminal.process.pid}/maps").read_text()
        assert "llvmlite" in libraries
        assert not any(name in libraries for name in ("/scipy", "cvxopt", "matplotlib", "torch"))
