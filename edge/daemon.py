"""Wiring the parts together: the daemon, and the same service for one command where no daemon runs."""

import asyncio
import logging
import os
import signal
import socket
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from functools import partial
from typing import Any

from penward.edge.api.local.front import LocalFront
from penward.edge.protocol.actions import ACTIONS
from penward.edge.protocol.errors import Fault, Refusal
from penward.edge.runtime.memory import return_large_blocks
from penward.edge.runtime.systemd import heartbeat_s, notify
from penward.edge.runtime.warm_up import warm_up
from penward.edge.service.actions.writers import index_names
from penward.edge.service.dispatch import Service, handler_of
from penward.edge.service.terminal import Terminal
from penward.edge.service.upkeep import tidy
from penward.edge.settings import Settings
from penward.edge.store.folder import SCRATCH_FILES, refuse_if_volatile, remove_own
from penward.edge.store.store import Store

log = logging.getLogger(__name__)

EXPIRE_EVERY_S = 10

Part = Callable[[], Coroutine[Any, Any, object]]  # runs until it is cancelled


@asynccontextmanager
async def open_service(settings: Settings) -> AsyncIterator[Service]:
    """The caller holds the state folder's lock."""
    with closing(Store.open(settings.state_dir)) as store:
        remove_own(settings.state_dir, SCRATCH_FILES)  # a copy that a crash left would outlive every erasure
        service = Service(Terminal(settings, store))
        tidy(service.terminal, expire=True)
        try:
            yield service
        finally:
            await service.close()
            service.terminal.pad.stop()


async def run(settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT. The caller holds the state folder's lock."""
    from penward.edge.api.mqtt.front import MqttFront
    from penward.edge.fleet import link
    from penward.edge.service.reporting import Reporter

    if "STATE_DIRECTORY" in os.environ:  # which systemd sets for the installed service
        refuse_if_volatile(settings.state_dir)
    return_large_blocks()
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with open_service(settings) as service:
        parts: list[Part] = [
            stop.wait,
            *(partial(each, service.terminal) for each in (_heartbeat, _read_names)),
        ]
        if settings.mqtt:
            front = MqttFront(service, settings.mqtt)
            Reporter(service.terminal, front.broker)
            parts += [front.run, partial(link.serve, service.terminal.fleet, front.broker)]
        if settings.http:
            from penward.edge.api.http.front import HttpFront

            parts.append(HttpFront(service, settings.http).run)
        if settings.console:
            from penward.edge.api.console.front import ConsoleFront

            parts.append(ConsoleFront(service, settings.console).run)
        service.terminal.pad.start()
        for action in ACTIONS:
            handler_of(action)
        warm_up()
        await service.terminal.pad.first_news()
        async with LocalFront(service).listening():
            tasks = [asyncio.create_task(part()) for part in parts]
            notify("READY=1")
            log.info("terminal %s is ready", settings.terminal)
            ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            notify("STOPPING=1")
            await service.close()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            for task in ended:
                task.result()  # a part that died takes the daemon with it, and systemd starts it again


@contextmanager
def serving_alone(settings: Settings, link: socket.socket) -> Iterator[None]:
    """Serve one connection on a thread. The block must close the connection's other end."""

    async def serve() -> None:
        try:
            async with open_service(settings) as service:
                await LocalFront(service).serve(link)
        finally:
            link.close()

    with ThreadPoolExecutor(1) as thread:
        serving = thread.submit(asyncio.run, serve())
        try:
            yield
        finally:
            serving.result()  # if the store would not open, that is the error worth reporting


async def _read_names(terminal: Terminal) -> None:
    """So that the first listing or search need not. One that comes to a damaged name reports it."""
    with suppress(Refusal):
        await index_names(terminal)
    await asyncio.Future()


async def _heartbeat(terminal: Terminal) -> None:
    """The watchdog is fed from the working loop, so a loop that hangs is restarted."""
    interval_s, expired_at = heartbeat_s(), time.monotonic()
    while terminal.pad.healthy:
        notify("WATCHDOG=1")
        terminal.wall_clock.trusted()  # it knows of a jump only if it looked before
        await asyncio.sleep(interval_s)
        due = time.monotonic() > expired_at + EXPIRE_EVERY_S
        tidy(terminal, expire=due)
        if due:
            expired_at = time.monotonic()
    raise Fault("internal", "the pad's reader died", "please report it with the daemon's log")
