"""What the demo runs on: an embedded broker, and the daemon as a process of its own."""

import asyncio
import logging
import socket
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from penward.edge.cli.connection import connect
from penward.edge.protocol.decisions import Decision
from penward.edge.protocol.errors import Fault
from penward.edge.settings import load_settings
from penward.models.verdict import Outcome

ON_BROKER = "connected to the broker"
STARTING_S = 300  # the first start compiles the kernels, which is slow on a small board


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def embedded_broker() -> Iterator[int]:
    """An MQTT 3.1.1 broker on loopback, by its port."""
    from amqtt.broker import Broker

    for name in ("amqtt", "transitions", "asyncio"):  # they report the terminal's first try, with MQTT 5
        logging.getLogger(name).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="amqtt")
    port, loop = free_port(), asyncio.new_event_loop()

    async def start() -> Broker:
        broker = Broker(
            {
                "listeners": {"default": {"type": "tcp", "bind": f"127.0.0.1:{port}"}},
                "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
            }
        )
        await broker.start()
        return broker

    threading.Thread(target=loop.run_forever, daemon=True).start()
    broker = asyncio.run_coroutine_threadsafe(start(), loop).result()
    try:
        yield port
    finally:
        asyncio.run_coroutine_threadsafe(broker.shutdown(), loop).result()
        loop.call_soon_threadsafe(loop.stop)


def command(settings: Path, *words: str) -> list[str]:
    return [sys.executable, "-P", "-m", "penward.edge", "--config", str(settings), *words]


@contextmanager
def daemon(settings: Path, when_ready: str, *group: str) -> Iterator[subprocess.Popen[bytes]]:
    """Run `penward run`, or a group's `run`, from when it logs those words until the block ends."""
    log = settings.with_suffix(".log")
    with (
        log.open("w") as output,
        subprocess.Popen(command(settings, *group, "run"), stdout=output, stderr=output) as process,
    ):

        def is_ready() -> bool:
            if process.poll() is not None:
                raise Fault("internal", f"the daemon did not start:\n{log.read_text()}")
            return when_ready in log.read_text()

        try:
            wait_until(is_ready, "the daemon to start", STARTING_S)
            yield process
        finally:
            process.terminate()
            process.wait()  # Popen's own exit hardly waits after Ctrl-C


def ask(settings: Path, action: str, **fields: Any) -> Any:
    """As a command on that terminal would."""
    with connect(load_settings(settings)) as service:
        return service.ask(action, **fields)


def wait_until(holds: Callable[[], object], what: str, patience_s: float = 60) -> None:
    deadline = time.monotonic() + patience_s
    while not holds():
        if time.monotonic() > deadline:
            raise Fault("internal", f"the demo waited {patience_s:g} s for {what}", "please report this")
        time.sleep(0.05)


def show_decision(decision: Decision, expected: Outcome) -> None:
    why = f" ({decision.reason}), and next: {decision.next}" if decision.reason else ""
    click.echo(f"  -> {decision.outcome}{why}")
    if decision.outcome != expected:
        raise Fault("internal", f"the demo expected {expected}", "please report this")
