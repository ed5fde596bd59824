"""Two bridged Mosquittos whose bridge can be cut, and a listener to all that a fleet says."""

import asyncio
import threading
from contextlib import suppress

from tests.system.rig import Mosquitto, Subscriber, eventually


class Cable:
    """Carries TCP from a port of its own to another on loopback, unless it is cut."""

    def __init__(self, far_port):
        self._far_port, self._whole, self._ends = far_port, True, set()
        self.bytes_carried = 0
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._connect, "127.0.0.1", 0))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self.port = self._server.sockets[0].getsockname()[1]

    async def _connect(self, near_reader, near_writer):
        self._ends.add(near_writer)
        with suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._far_port)
            self._ends.add(far_writer)
            await asyncio.gather(self._carry(near_reader, far_writer), self._carry(far_reader, near_writer))
        near_writer.close()

    async def _carry(self, reader, writer):
        with suppress(OSError):
            while self._whole and (data := await reader.read(65536)) and self._whole:
                self.bytes_carried += len(data)
                writer.write(data)
                await writer.drain()
        writer.close()

    def cut(self):
        async def sever():
            self._whole = False
            while self._ends:
                self._ends.pop().transport.abort()

        asyncio.run_coroutine_threadsafe(sever(), self._loop).result()

    def mend(self):
        self._whole = True

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._server.close)
        self.cut()
        eventually(lambda: not asyncio.all_tasks(self._loop))
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def bridged_brokers(folder, stack, limit=""):
    """A shop's broker, the head office's, and the cable between them."""
    office = stack.enter_context(Mosquitto(folder, f"allow_anonymous true\n{limit}"))
    cable = stack.enter_context(Cable(office.port))
    settings = (
        "allow_anonymous true",
        limit,
        "connection office",
        f"address 127.0.0.1:{cable.port}",
        "topic penward/fleet/# both 1",
        "cleansession true",
        "restart_timeout 1",
    )
    return stack.enter_context(Mosquitto(folder, "\n".join(settings))), office, cable


class Listener(Subscriber):
    """Keeps the fleet's messages as the broker sees them."""

    def __init__(self, port):
        super().__init__(port, "fleet")

    def _hear(self, _client, _data, message):
        self.heard.append((message.topic.removeprefix(self.prefix), message.payload))


def in_step(*terminals):
    """Wait until they hold the same records, and each has heard from another."""

    def agreed():
        states = [terminal.ask("fleet/status") for terminal in terminals]
        heard = all(state["last_heard_s"] is not None for state in states)
        return heard and len({state["digest"] for state in states}) == 1

    eventually(agreed)
