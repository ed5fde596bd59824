"""One MQTT session, from CONNECT until the socket closes. It is never reopened.

paho runs on the event loop and not on its own thread, so there is no thread to die and no callback to race.
"""

import asyncio
import logging
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from penward.edge.broker.credentials import Credentials
from penward.edge.broker.limits import LARGEST_PACKET_BYTES, Limits
from penward.edge.protocol.requests import MAX_PAYLOAD_BYTES

log = logging.getLogger(__name__)

KEEPALIVE_S = 15  # a broker publishes the will after 1.5 times this, well within a customer's visit
ANSWER_S = 5.0  # enough for a TLS handshake over a mobile network
# Messages that wait for the window: 40 s of decisions at full speed, in memory that a 512 MB board can spare.
MAX_QUEUED, MAX_QUEUED_BYTES = 20_000, 32 * 2**20
# Above the limit on requests, so that one a little too large is told so, and not dropped by the broker.
MAX_INCOMING_BYTES = 4 * MAX_PAYLOAD_BYTES

# Mosquitto does not announce its `message_size_limit`. It refuses a larger message with this code in a
# PUBACK, where MQTT does not list it, so paho would hang up.
PACKET_TOO_LARGE = 0x95
ReasonCode.names[PACKET_TOO_LARGE]["Packet too large"].append(PacketTypes.PUBACK)


class Outgoing(NamedTuple):
    topic: str
    payload: bytes
    qos: int
    retain: bool
    correlation: bytes | None = None
    receipt: Callable[[bool], None] | None = None


# Topic, payload, retain flag, response topic and correlation data.
Delivery = Callable[[str, bytes, bool, str | None, bytes | None], None]


LARGE_MESSAGE_BYTES = 2**18
READS_AT_ONCE = 16  # so that requests which wait together can share a commit
REST_S = 0.005  # some turns of the event loop


class _Client(paho.Client):
    """paho reads many packets in one call. After a large one it rests, so that each is dealt with in turn."""

    resting_until = 0.0
    drained = False

    def _packet_read(self) -> MQTTErrorCode:
        resting = time.monotonic() < self.resting_until
        result = MQTTErrorCode.MQTT_ERR_AGAIN if resting else super()._packet_read()
        self.drained = result != MQTTErrorCode.MQTT_ERR_SUCCESS
        return result


class Session:
    def __init__(self, address: tuple[str, int], credentials: Credentials, client_id: str, v5: bool) -> None:
        self.v5 = v5
        self.limits = Limits()
        self.answer: int | None = None  # the CONNACK's reason code, which is 0 if the broker accepted
        self.farewell: int | None = None  # the reason code of the broker's DISCONNECT, if it sent one
        self.ended = asyncio.Event()
        self.on_message: Delivery = lambda *_: None
        self._address = address
        self._loop = asyncio.get_running_loop()
        self._in_flight: dict[int, tuple[paho.MQTTMessageInfo, Outgoing]] = {}
        self._queue: deque[Outgoing] = deque()
        self._queued_bytes = 0
        self._answered = asyncio.Event()
        self._socket: socket.socket | None = None
        self._writing = False
        protocol = paho.MQTTv5 if v5 else paho.MQTTv311
        self._client = _Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False
        )
        self._client.connect_timeout = ANSWER_S
        self._client.max_inflight_messages = 0  # paho cannot change its window once the broker names one
        credentials.apply(self._client)

    async def open(self, will: Outgoing | None = None) -> bool:
        """Whether the broker accepted. Raises OSError or ValueError if it cannot be reached."""
        client = self._client
        if will:
            client.will_set(will.topic, will.payload, will.qos, will.retain)
        properties = self._properties(PacketTypes.CONNECT, "MaximumPacketSize", MAX_INCOMING_BYTES)
        await asyncio.to_thread(client.connect, *self._address, KEEPALIVE_S, properties=properties)
        if not isinstance(link := client.socket(), socket.socket):
            return False
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.on_connect = self._on_connect
        client.on_disconnect = self._on_disconnect
        client.on_subscribe = self._on_subscribe
        client.on_unsubscribe = lambda *_: self._answered.set()
        client.on_publish = self._on_publish
        client.on_message = self._on_message
        client.on_socket_close = lambda *_: self._end()
        self._socket = link
        self._loop.add_reader(link, self._read)
        self._tick()
        try:
            await self._await_answer()
        finally:
            if self.answer != 0:
                self._end()
        return self.answer == 0

    def close(self) -> None:
        """Say goodbye, so that the broker discards the will."""
        if self._socket:
            self._client.disconnect()
            self._end()

    async def responds(self) -> bool:
        """Whether the broker still answers here. Any client may unsubscribe from what it never had."""
        if self._socket:
            self._answered.clear()
            self.unsubscribe("penward")
            return await self._await_answer()
        return False

    def subscribe(self, topics: str) -> None:
        if self.v5:
            live_only = SubscribeOptions(qos=self.limits.qos, retainAsPublished=True, retainHandling=2)
            self._client.subscribe(topics, options=live_only)
        else:
            self._client.subscribe(topics, self.limits.qos)
        self._watch_writes()

    def unsubscribe(self, topics: str) -> None:
        self._client.unsubscribe(topics)
        self._watch_writes()

    @property
    def unacknowledged(self) -> int:
        return len(self._in_flight) + len(self._queue)

    def publish(self, message: Outgoing) -> bool:
        """Send the message, or queue it behind the window. False if the queue is full."""
        if not message.qos or len(self._in_flight) < self.limits.window:
            self._send(message)
        elif len(self._queue) < MAX_QUEUED and self._queued_bytes + _size(message) <= MAX_QUEUED_BYTES:
            self._queue.append(message)
            self._queued_bytes += _size(message)
        else:
            return False
        return True

    def _send(self, message: Outgoing) -> None:
        properties = self._properties(PacketTypes.PUBLISH, "CorrelationData", message.correlation)
        while True:
            sent = self._client.publish(*message[:4], properties)
            if sent.rc != MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:  # the packet ids wrapped onto one in use
                break
        if message.qos:
            self._in_flight[sent.mid] = sent, message
        self._watch_writes()

    def _acknowledge(self, packet_id: int, answer: ReasonCode) -> None:
        sent, message = self._in_flight.get(packet_id, (None, None))
        # paho also reports each QoS 0 message, whose id may equal that of one in flight.
        if not (sent and message and sent.is_published()):
            return
        del self._in_flight[packet_id]
        if answer.value == PACKET_TOO_LARGE:
            self.limits = self.limits.below(len(message.payload))
            log.error("the broker refused %d bytes as too large: raise its limit", len(message.payload))
        if self._queue and self._socket:
            self._queued_bytes -= _size(self._queue[0])
            self._send(self._queue.popleft())
        if message.receipt:
            message.receipt(not answer.is_failure)

    def _properties(self, packet_type: int, name: str, value: object) -> Properties | None:
        if value is None or not self.v5:
            return None
        properties = Properties(packet_type)  # type: ignore[no-untyped-call]
        setattr(properties, name, value)
        return properties

    async def _await_answer(self) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(ANSWER_S):
                await self._answered.wait()
        return self._answered.is_set() and not self.ended.is_set()

    def _tick(self) -> None:
        """Let paho send its pings, and notice when they go unanswered."""
        if self._socket:
            self._client.loop_misc()
            self._watch_writes()
            self._loop.call_later(1, self._tick)

    def _read(self) -> None:
        try:
            for _ in range(READS_AT_ONCE):
                self._client.loop_read()
                if self._client.drained or not self._socket:
                    break
            while isinstance(self._socket, ssl.SSLSocket) and self._socket.pending():
                self._client.resting_until = 0  # the socket will not ask again for what it has decrypted
                self._client.loop_read()
        except Exception:  # paho raises all sorts on a packet that it cannot parse
            log.exception("the broker sent something unreadable")
            self._end()
        self._watch_writes()

    def _write(self) -> None:
        self._client.loop_write()
        self._watch_writes()

    def _watch_writes(self) -> None:
        if self._socket and self._writing != self._client.want_write():
            self._writing = not self._writing
            if self._writing:
                self._loop.add_writer(self._socket, self._write)
            else:
                self._loop.remove_writer(self._socket)

    def _end(self) -> None:
        if link := self._socket:
            self._socket = None
            self._loop.remove_reader(link)
            self._loop.remove_writer(link)
            link.close()
        self._answered.set()
        self.ended.set()

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, answer: ReasonCode, announced: Any) -> None:
        self.answer = answer.value
        if self.v5:
            self.limits = Limits(
                getattr(announced, "ReceiveMaximum", 2**16 - 1),
                getattr(announced, "MaximumPacketSize", LARGEST_PACKET_BYTES),
                min(getattr(announced, "MaximumQoS", 1), 1),
                bool(getattr(announced, "RetainAvailable", True)),
                bool(getattr(announced, "SharedSubscriptionAvailable", True)),
            )
        self._answered.set()

    def _on_disconnect(self, _client: Any, _data: Any, flags: Any, reason: ReasonCode, _more: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self.farewell = reason.value

    def _on_subscribe(
        self, _client: Any, _data: Any, _id: int, answers: list[ReasonCode], _more: Any
    ) -> None:
        if any(answer.is_failure for answer in answers):
            log.error("the broker refused a subscription: its access list must let this terminal read")

    def _on_publish(self, _client: Any, _data: Any, packet_id: int, answer: ReasonCode, _more: Any) -> None:
        # Later, since paho holds its locks during a callback and a receipt may publish.
        self._loop.call_soon(self._acknowledge, packet_id, answer)

    def _on_message(self, _client: Any, _data: Any, message: paho.MQTTMessage) -> None:
        response_topic = getattr(message.properties, "ResponseTopic", None)
        correlation = getattr(message.properties, "CorrelationData", None)
        correlation = None if correlation is None else bytes(correlation)
        if len(message.payload) > LARGE_MESSAGE_BYTES:
            self._client.resting_until = time.monotonic() + REST_S
        self.on_message(
            message.topic, bytes(message.payload), bool(message.retain), response_topic, correlation
        )


def _size(message: Outgoing) -> int:
    return len(message.payload) + len(message.correlation or b"")
