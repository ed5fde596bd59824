"""A strict mock broker, and helpers that run `Broker` against it or against a real one."""

import asyncio
import functools
import inspect
from contextlib import asynccontextmanager, suppress

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers

from penward.edge.broker.connection import Broker
from penward.edge.settings import MqttSettings

WILL = "till/state", b"offline"
HIVEMQ = {"ReceiveMaximum": 10}
AWS = {"ReceiveMaximum": 100, "MaximumPacketSize": 149_504, "MaximumQoS": 1, "payload_bytes": 131_072}


def on_a_loop(test):
    """Lets pytest run a coroutine, and fails it if a callback raises."""

    @functools.wraps(test)
    def run(*args, **kwargs):
        errors = []

        async def watched():
            asyncio.get_running_loop().set_exception_handler(lambda _, error: errors.append(error))
            await test(*args, **kwargs)

        asyncio.run(watched())
        assert not errors

    run.__signature__ = inspect.signature(test)
    del run.__wrapped__
    return run


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.002)


@asynccontextmanager
async def running(port, client_id="till", will=WILL, wait=True):
    """A connected `Broker`, whose `drops` counts the connections that it has lost."""
    broker = Broker(MqttSettings(port=port), client_id, will)
    broker.drops = 0
    broker.changed.listen(lambda: setattr(broker, "drops", broker.drops + (not broker.connected)))
    task = asyncio.create_task(broker.run())
    try:
        await until(lambda: broker.connected or not wait)
        yield broker
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def settle(broker):
    """A broker answers in order, so after this it has dealt with all that came before."""
    receipts = []
    assert broker.publish("settle", b"", receipt=receipts.append)
    await until(lambda: receipts)


def packet(first_byte, body):
    return bytes([first_byte]) + VariableByteIntegers.encode(len(body)) + body


def split_text(body):
    end = 2 + int.from_bytes(body[:2])
    return body[2:end].decode(), body[end:]


class ViolationError(Exception):
    """Carries the reason code with which the client is thrown off."""


class StrictBroker:
    """Announces limits under paho's names for them, and disconnects a client that passes one.

    It acknowledges late, so that a client which ignores the window is always caught. It forwards nothing.
    """

    def __init__(self, payload_bytes=2**28, v5=True, refusal=0, **limits):
        self.payload_bytes, self.v5, self.refusal, self.limits = payload_bytes, v5, refusal, limits
        self.acknowledging = True
        self.taken, self.subscriptions, self.violations = [], [], []
        self.clients, self.most_in_flight = {}, 0

    async def __aenter__(self):
        self.server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.port = self.server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self.server.close()
        self.throw_off()
        await asyncio.sleep(0.01)

    def throw_off(self, reason=None, client_id=None):
        for each in [client_id] if client_id else list(self.clients):
            writer = self.clients.pop(each)
            if reason and self.v5:
                writer.write(packet(0xE0, bytes([reason, 0])))
            writer.close()

    async def _serve(self, reader, writer):
        in_flight, client_id = [], None
        try:
            client_id = self._connect((await self._read(reader))[1], writer)
            while client_id:
                first_byte, body = await self._read(reader)
                kind = first_byte >> 4
                if kind == PacketTypes.PUBLISH:
                    self._publish(first_byte, body, in_flight, writer)
                elif kind == PacketTypes.SUBSCRIBE:
                    self._subscribe(body, writer)
                elif kind == PacketTypes.UNSUBSCRIBE:
                    writer.write(packet(0xB0, body[:2] + b"\0\x11" * self.v5))
                elif kind == PacketTypes.PINGREQ:
                    writer.write(packet(0xD0, b""))
        except ViolationError as violation:
            self.violations.append(violation.args[0])
            self.throw_off(violation.args[0], client_id)
        except asyncio.IncompleteReadError, ConnectionError:
            pass
        if self.clients.get(client_id) is writer:
            del self.clients[client_id]
        writer.close()

    async def _read(self, reader):
        header = await reader.readexactly(2)
        while header[-1] & 0x80:
            header += await reader.readexactly(1)
        body = await reader.readexactly(VariableByteIntegers.decode(header[1:])[0])
        if len(header + body) > self.limits.get("MaximumPacketSize", 2**29):
            raise ViolationError(0x95)
        return header[0], body

    def _after_properties(self, body):
        return body[sum(VariableByteIntegers.decode(body)) :] if self.v5 else body

    def _unsupported(self, qos, retain):
        if qos > self.limits.get("MaximumQoS", 2):
            return 0x9B
        return 0x9A if retain and not self.limits.get("RetainAvailable", 1) else 0

    def _connect(self, body, writer):
        version, flags = body[6:8]
        if version == 5 and not self.v5:
            return writer.write(packet(0x20, b"\0\1"))
        if refusal := self.refusal or self._unsupported(flags >> 3 & 3, flags & 0x20):
            return writer.write(packet(0x20, bytes([0, refusal]) + b"\0" * self.v5))
        client_id, _ = split_text(self._after_properties(body[10:]))
        if client_id in self.clients:
            self.throw_off(0x8E, client_id)
        self.clients[client_id] = writer
        announced = Properties(PacketTypes.CONNACK)
        for name, value in self.limits.items():
            setattr(announced, name, value)
        writer.write(packet(0x20, b"\0\0" + announced.pack() * self.v5))
        return client_id

    def _subscribe(self, body, writer):
        topics, options = split_text(self._after_properties(body[2:]))
        if topics.startswith("$share/") and not self.limits.get("SharedSubscriptionAvailable", 1):
            raise ViolationError(0x9E)
        self.subscriptions.append(topics)
        writer.write(packet(0x90, body[:2] + b"\0" * self.v5 + bytes([options[0] & 3])))

    def _publish(self, first_byte, body, in_flight, writer):
        qos = first_byte >> 1 & 3
        topic, rest = split_text(body)
        payload = self._after_properties(rest[2 if qos else 0 :])
        if reason := self._unsupported(qos, first_byte & 1):
            raise ViolationError(reason)
        if len(payload) > self.payload_bytes:
            raise ViolationError(0x95)
        if qos:
            in_flight.append(rest[:2])
            self.most_in_flight = max(self.most_in_flight, len(in_flight))
            if len(in_flight) > self.limits.get("ReceiveMaximum", 2**16):
                raise ViolationError(0x93)
            if self.acknowledging:
                asyncio.get_running_loop().call_later(0.002, self._acknowledge, in_flight, writer)
        self.taken.append((topic, payload))

    def _acknowledge(self, in_flight, writer):
        if not writer.is_closing():
            writer.write(packet(0x40, in_flight.pop(0)))
