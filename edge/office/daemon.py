"""One office process. Any number may run on one database."""

import asyncio
import logging
import secrets
import signal
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from penward.edge.broker.connection import Broker
from penward.edge.office import writers
from penward.edge.office.database import open_database
from penward.edge.office.front import OfficeFront
from penward.edge.office.gathering import Gathering
from penward.edge.office.trust import office_key
from penward.edge.runtime.systemd import notify
from penward.edge.settings import MqttSettings, OfficeSettings, Settings

log = logging.getLogger(__name__)

Part = Callable[[], Coroutine[Any, Any, object]]  # runs until it is cancelled


async def run(settings: Settings, page: bool = True) -> None:
    """Serve until SIGTERM or SIGINT."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    engine = open_database(settings)
    broker = Broker(settings.mqtt or MqttSettings(), f"penward-office-{secrets.token_hex(4)}")
    parts: list[Part] = [stop.wait, broker.run, Gathering(engine, broker, office_key(engine)).run]
    parts.append(partial(writers.serve, settings, engine))
    if page:
        parts.append(OfficeFront(settings.office or OfficeSettings(), engine).run)
    tasks = [asyncio.create_task(part()) for part in parts]
    notify("READY=1")
    log.info("the office is ready. `penward office page` prints the address of its page")
    ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    engine.dispose()
    for task in ended:
        task.result()  # a part that died takes the process with it
