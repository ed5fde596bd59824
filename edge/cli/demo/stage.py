"""What the demo runs on: an embedded broker, and the daemon as a process of its own."""

import asyncio
import logging
import socket
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from penward.edge.protocol.errors import Fault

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


@contextmanager
def daemon(settings: Path, when_ready: str) -> Iterator["subprocess.Popen[bytes]"]:
    """Run `penward run`, from when it logs those words until the block ends."""
    log = settings.with_name("daemon.log")
    command = [sys.executable, "-P", "-m", "penward.edge", "--config", str(settings), "run"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + STARTING_S
            while when_ready not in log.read_text():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise Fault("internal", f"the daemon did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()
            process.wait()  # Popen's own exit hardly waits after Ctrl-C
