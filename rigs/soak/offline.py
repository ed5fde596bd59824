"""A long time with no broker, and then the backlog."""

import random
import signal
import statistics
import threading
import time
from itertools import islice
from pathlib import Path

from penward.edge.cli.bench.gauges import memory_mb
from penward.edge.cli.connection import connect
from penward.edge.settings import load_settings
from penward.edge.store.folder import STORE_FILE
from rigs.soak.audit import Json, audit_history, audit_log, audit_store, outcomes, require
from rigs.soak.traffic import Customer, patiently, verifications
from tests.system.rig import PATIENCE_S, Mosquitto, Subscriber, Terminal

DECISIONS = 100_000
POOR_SHARE = 0.8  # a retry takes the same road through the store and outbox, and costs less to make
FLAT_MB = 5


def run(folder: Path, scale: float, rng: random.Random) -> Json:
    broker, tenth = Mosquitto(folder), round(DECISIONS * scale / 10)
    with Terminal(folder, f"[mqtt]\nport = {broker.port}") as terminal:
        pid, made, memory = terminal.process.pid, [], []
        requests = verifications([Customer(seed).enrol(terminal.ask) for seed in (1, 2, 3)], POOR_SHARE, rng)
        with connect(load_settings(terminal.settings)) as service:
            for _ in range(10):
                made += [patiently(service, "verify", **each) for each in islice(requests, tenth)]
                memory.append(memory_mb(pid))
        require(terminal.ask("status")["undelivered"] == len(made), "every decision waits in the outbox")
        store_mb = (terminal.state / STORE_FILE).stat().st_size / 1e6

        # Held for a moment, or the terminal could reach the broker before there is anyone to deliver to.
        terminal.process.send_signal(signal.SIGSTOP)
        with broker, Subscriber(broker.port) as till:
            terminal.process.send_signal(signal.SIGCONT)
            began, live_s = time.monotonic(), []
            till.wait("state", state="online")
            while not live_s or terminal.ask("status")["undelivered"]:
                require(time.monotonic() < began + PATIENCE_S + len(made) / 50, "the backlog drains")
                memory.append(memory_mb(pid))
                live_s.append(_live_request_s(till))
                time.sleep(1)
            drained_s = time.monotonic() - began
            till.wait("decision", seq=len(made))
        require(terminal.stop() == 0, "the daemon stops cleanly")

    heard = till.messages("decision")
    require(heard == made, f"all {len(made):,} arrive once and in order, but {len(heard):,} came")
    require(
        max(memory) - memory[0] < FLAT_MB,
        f"memory is flat, but it went {memory[0]:.0f} to {max(memory):.0f} MB",
    )
    audit_history(made, heard)
    audit_store(terminal.state)
    audit_log(terminal.log)
    return {
        "decisions made offline": f"{len(made):,} ({outcomes(made)})",
        "heard by the subscriber, once and in order": f"{len(heard):,} in {drained_s:.0f} s",
        "memory after a tenth, after all, at its highest": (
            f"{memory[0]:.1f}, {memory[9]:.1f}, {max(memory):.1f} MB"
        ),
        "a live request meanwhile, median": f"{1000 * statistics.median(live_s):.0f} ms",
        "size of the store": f"{store_mb:.0f} MB",
    }


def _live_request_s(till: Subscriber) -> float:
    answered = threading.Event()
    till.client.message_callback_add(till.prefix + "response", lambda *_: answered.set())
    began = time.monotonic()
    till.send("request/writer", writer="nobody")
    require(answered.wait(PATIENCE_S), "a live request is answered while the backlog goes out")
    return time.monotonic() - began
