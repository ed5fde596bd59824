"""The daemon on a disk that fills, a store that rots, and a restart at a bad moment."""

import os
import resource
import socket
import sqlite3
from contextlib import closing

from penward.drivers.simulators import SimulatedPad
from penward.edge.store.folder import STORE_FILE
from penward.models import read_signature
from tests.system.rig import DOT, PATIENCE_S, Mosquitto, Subscriber, Terminal, eventually

PASSPHRASE = "correct horse battery\n"


def test_a_disk_that_takes_no_more_gives_no_decision_and_then_recovers(broker, terminal_on, synthetic_files):
    genuine = read_signature(synthetic_files[5]).to_json()
    with terminal_on(broker.port) as terminal, Subscriber(broker.port) as till:
        terminal.on_broker()
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(terminal.process.pid, resource.RLIMIT_FSIZE, (0, unlimited))
        for _ in range(3):
            assert (
                till.ask("request/verify", writer="ada", signature=genuine)["error"]["code"] == "store_failed"
            )
        resource.prlimit(terminal.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        decision = till.ask("request/verify", writer="ada", signature=genuine)["data"]
        assert (decision["seq"], decision["outcome"]) == (1, "accept")
        assert till.wait("decision") == decision


def test_a_rotten_decision_holds_up_no_other_and_a_restore_saves_all_that_is_sound(
    tmp_path, broker, terminal_on
):
    terminal, saved = terminal_on(broker.port), tmp_path / "backup"
    made = [terminal.ask("verify", writer="ada", signature=DOT) for _ in range(2)]
    terminal.cli("backup", saved, stdin=PASSPHRASE)
    made += [terminal.ask("verify", writer="ada", signature=DOT) for _ in range(2)]
    with closing(sqlite3.connect(terminal.state / STORE_FILE)) as store, store:
        store.execute("UPDATE journal SET entry = randomblob(300) WHERE seq = 2 AND stream = 'decision'")

    with Subscriber(broker.port) as till, terminal:
        till.wait("decision", seq=4)
        assert [decision["seq"] for decision in till.messages("decision")] == [1, 3, 4]
        assert "not replaced" in terminal.cli("backup", saved, stdin=PASSPHRASE).stderr
        assert "stop the service" in terminal.cli("restore", saved, stdin=PASSPHRASE).stderr
    assert terminal.cli("restore", saved, stdin=PASSPHRASE).returncode == 0
    assert terminal.ask("history", epoch=made[0]["epoch"])["decisions"] == made
    terminal.ask("check")

    assert list(terminal.state.glob("damaged*"))
    terminal.ask("erase", writer="ada")
    assert {path.name for path in terminal.state.iterdir()} == {
        STORE_FILE,
        "store.key",
        "penward.sock",
        "penward.witness",
    }


def test_a_capture_cut_off_while_the_broker_is_away_is_answered_after_the_restart(
    tmp_path, mosquitto_installed, terminal_on
):
    broker = Mosquitto(tmp_path)
    with SimulatedPad() as pad:
        terminal = terminal_on(broker.port, f'[pad]\ndriver = "summagraphics"\npath = "{pad.path}"')
        with terminal:
            with broker, Subscriber(broker.port) as till:
                till.wait("state", pad="ready")
                till.wait("progress", id=till.send("request/verify", id="sale", writer="ada"))
            eventually(lambda: terminal.ask("status")["broker"] == "disconnected")
            assert terminal.stop() == 0
        with broker, Subscriber(broker.port) as till, terminal:
            assert till.wait("response", id="sale")["error"]["code"] == "interrupted"


def test_systemd_hears_ready_then_the_heartbeat_then_stopping(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(name := f"\0penward-test-{os.getpid()}")
        systemd.settimeout(PATIENCE_S)
        environment = {"NOTIFY_SOCKET": name.replace("\0", "@"), "WATCHDOG_USEC": "900000"}
        with Terminal(tmp_path, environment=environment) as terminal:
            assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            terminal.process.terminate()
            eventually(lambda: systemd.recv(99) == b"STOPPING=1")
            assert terminal.process.wait(PATIENCE_S) == 0
