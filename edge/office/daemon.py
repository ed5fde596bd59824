"""One office process. Any number may run on one database."""

import asyncio
import logging
import secrets
import signal

from penward.edge.broker.connection import Broker
from penward.edge.office.database import open_database
from penward.edge.runtime.systemd import notify
from penward.edge.settings import MqttSettings, Settings

log = logging.getLogger(__name__)


async def run(settings: Settings) -> None:
    """Serve until SIGTERM or SIGINT."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    engine = open_database(settings)
    broker = Broker(settings.mqtt or MqttSettings(), f"penward-office-{secrets.token_hex(4)}")
    tasks = [asyncio.create_task(part) for part in (stop.wait(), broker.run())]
    notify("READY=1")
    log.info("the office is ready")
    ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    engine.dispose()
    for task in ended:
        task.result()  # a part that died takes the process with it
