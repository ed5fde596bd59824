"""Prints the CPU time that `Broker` takes for a message on Mosquitto: python -m tests.edge.broker.cpu"""

import asyncio
import subprocess
import tempfile
import time

from tests.edge.broker.rig import running, settle, until
from tests.system.rig import Mosquitto

MESSAGES = 10_000
PAYLOAD = b"x" * 400  # about the size of a decision


async def measure(port):
    heard = []
    async with running(port) as broker:
        started = time.process_time()
        for _ in range(MESSAGES):
            assert broker.publish("out", PAYLOAD, receipt=bool)
        await broker.drain(60)
        print(f"sent and acknowledged: {(time.process_time() - started) / MESSAGES * 1e6:.0f} µs")

        broker.subscribe("$share/office/+/decision", heard.append)
        await settle(broker)
        command = f"mosquitto_pub -h 127.0.0.1 -p {port} -q 1 -t till/decision --repeat {MESSAGES} -m"
        started = time.process_time()
        with subprocess.Popen([*command.split(), PAYLOAD]):
            await until(lambda: len(heard) == MESSAGES)
        print(f"received and acknowledged: {(time.process_time() - started) / MESSAGES * 1e6:.0f} µs")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(folder, "allow_anonymous true\nmax_queued_messages 0") as server,
    ):
        asyncio.run(measure(server.port))
