"""One connection to the broker, made again whenever it breaks.

paho runs on the event loop and not on its own thread, so there is no thread to die and no callback to race.
Each connection gets a new client and a clean session: nothing stale is queued, at either end.
"""

import asyncio
import logging
import socket
import ssl
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from penward.edge.broker.credentials import Credentials, explain
from penward.edge.protocol.events import Event
from penward.edge.protocol.requests import MAX_PAYLOAD_BYTES
from penward.edge.settings import MqttSettings

log = logging.getLogger(__name__)

KEEPALIVE_S = 15
HANDSHAKE_S = 5.0
FIRST_RETRY_S, LONGEST_RETRY_S = 0.1, 2.0
STALL_S = 5.0  # after the loop has stood still this long, whatever the socket holds is stale
_BACKLOG_GAP_S = 0.25
MAX_QUEUED = 20_000
_UNSUPPORTED_VERSION = 0x84


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    stale: bool


class Broker:
    def __init__(self, settings: MqttSettings, client_id: str, will: tuple[str, bytes] | None = None) -> None:
        self.connected = False
        self.fault = "not connected yet"
        self.changed: Event[[]] = Event()
        self._settings = settings
        self._credentials = Credentials.read(settings)
        self._client_id = client_id
        self._will = will
        self._handlers: dict[str, Event[[Message]]] = {}
        self._receipts: dict[int, Callable[[bool], None] | None] = {}
        self._client: paho.Client | None = None
        self._descriptor = -1
        self._writing = False
        self._answer: ReasonCode | None = None
        self._ended = asyncio.Event()
        self._ticked_at = self._resumed_at = self._stale_until = 0.0

    def subscribe(self, topics: str, handler: Callable[[Message], None]) -> None:
        """It lasts through reconnections. The broker's retained messages are not asked for."""
        self._handlers.setdefault(topics, Event()).listen(handler)
        if self._client and self.connected:
            self._ask_for(self._client, topics)
            self._watch_writes()

    def unsubscribe(self, topics: str) -> None:
        del self._handlers[topics]
        if self._client and self.connected:
            self._client.message_callback_remove(topics)
            self._client.unsubscribe(topics)
            self._watch_writes()

    def publish(
        self,
        topic: str,
        payload: bytes,
        retain: bool = False,
        receipt: Callable[[bool], None] | None = None,
        qos: int = 1,
    ) -> bool:
        """Send, or return False. `receipt` hears whether the broker took it, if the link holds."""
        if not (self._client and self.connected):
            return False
        sent = self._client.publish(topic, payload, qos=qos, retain=retain)
        if sent.rc != MQTTErrorCode.MQTT_ERR_SUCCESS:
            return False
        if qos:
            self._receipts[sent.mid] = receipt
        self._watch_writes()
        return True

    async def run(self) -> None:
        """Stay connected until cancelled."""
        retry_s = FIRST_RETRY_S
        while True:
            await self.connect_once()
            retry_s = FIRST_RETRY_S if self._accepted else min(2 * retry_s, LONGEST_RETRY_S)
            await asyncio.sleep(retry_s)

    async def connect_once(self) -> None:
        """Connect with the newest protocol that the broker speaks, and return when that ends."""
        for protocol in (MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311):
            self._answer = None
            try:
                client = await asyncio.to_thread(self._dial, protocol)
            except (OSError, ValueError) as error:
                self._note_fault(explain(error))
                return
            await self._serve(client)
            # A 3.1.1 broker either says that it does not know version 5, or just hangs up.
            if self._answer is not None and self._answer.value != _UNSUPPORTED_VERSION:
                break
        if self._accepted:
            self._note_fault("the connection broke")
        elif self._answer is None:
            self._note_fault("it hung up without an answer: see whether it wants TLS or a client certificate")
        else:
            self._note_fault(f"it refused the connection ({self._answer}): check the name and password")

    async def drain(self, timeout_s: float) -> None:
        """Wait until the broker has answered all that was published."""
        deadline = time.monotonic() + timeout_s
        while self.connected and self._receipts and time.monotonic() < deadline:
            await asyncio.sleep(0.005)

    @property
    def _accepted(self) -> bool:
        return self._answer is not None and not self._answer.is_failure

    def _note_fault(self, fault: str) -> None:
        if fault != self.fault:  # weeks offline must not fill the log
            log.warning("no broker at %s:%d: %s", *self._settings.address, fault)
        self.fault = fault

    def _dial(self, protocol: MQTTProtocolVersion) -> paho.Client:
        client = paho.Client(
            CallbackAPIVersion.VERSION2, self._client_id, protocol=protocol, reconnect_on_failure=False
        )
        client.connect_timeout = HANDSHAKE_S
        client.max_queued_messages = MAX_QUEUED
        self._credentials.apply(client)
        if self._will:
            client.will_set(*self._will, qos=1, retain=True)
        if protocol == MQTTProtocolVersion.MQTTv5:
            limits = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            # Above our own limit, so that a request a little too large is told so and not just dropped.
            limits.MaximumPacketSize = 4 * MAX_PAYLOAD_BYTES
            client.connect(*self._settings.address, KEEPALIVE_S, clean_start=True, properties=limits)
        else:
            client.connect(*self._settings.address, KEEPALIVE_S)
        return client

    async def _serve(self, client: paho.Client) -> None:
        link = client.socket()
        if not isinstance(link, socket.socket):
            return
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_publish = self._on_publish
        client.on_socket_close = lambda *_: self._detach()
        self._client, self._descriptor = client, link.fileno()
        self._ended.clear()
        asyncio.get_running_loop().add_reader(self._descriptor, self._read, client, link)
        self._watch_writes()
        try:
            await self._keep_alive(client)
        finally:
            if self.connected:
                client.disconnect()
            self._detach()
            link.close()

    async def _keep_alive(self, client: paho.Client) -> None:
        started = self._ticked_at = time.monotonic()
        while self.connected or (self._answer is None and time.monotonic() < started + HANDSHAKE_S):
            try:
                await asyncio.wait_for(self._ended.wait(), 1)
                return
            except TimeoutError:
                self._note_time()
                client.loop_misc()
                self._watch_writes()

    def _note_time(self) -> None:
        now = time.monotonic()
        if now - self._ticked_at > STALL_S:
            self._resumed_at, self._stale_until = now, now + _BACKLOG_GAP_S
        self._ticked_at = now

    def _read(self, client: paho.Client, link: socket.socket) -> None:
        self._note_time()
        try:
            client.loop_read()
            while self._client and isinstance(link, ssl.SSLSocket) and link.pending():
                client.loop_read()
        except Exception:  # paho raises all sorts on a packet that it cannot parse
            log.exception("the broker sent something unreadable")
            self._detach()
        self._write()

    def _write(self) -> None:
        if self._client and self._client.want_write():
            self._client.loop_write()
        self._watch_writes()

    def _watch_writes(self) -> None:
        wanted = bool(self._client and self._client.want_write())
        if wanted and not self._writing:
            asyncio.get_running_loop().add_writer(self._descriptor, self._write)
        elif self._writing and not wanted:
            asyncio.get_running_loop().remove_writer(self._descriptor)
        self._writing = wanted

    def _detach(self) -> None:
        if self._client is None:
            return
        self._client.on_socket_close = None
        self._client = None
        self._watch_writes()
        asyncio.get_running_loop().remove_reader(self._descriptor)
        self._receipts.clear()
        self._ended.set()
        if self.connected:
            self.connected = False
            self.changed()

    def _on_connect(
        self, client: paho.Client, _data: Any, _flags: Any, answer: ReasonCode, _more: Any
    ) -> None:
        self._answer = answer
        if answer.is_failure:
            return
        for topics in self._handlers:
            self._ask_for(client, topics)
        self.connected, self.fault = True, ""
        log.info("connected to the broker with %s", client.protocol.name)
        self.changed()

    def _ask_for(self, client: paho.Client, topics: str) -> None:
        client.message_callback_add(topics, self._delivery(self._handlers[topics]))
        if client.protocol == MQTTProtocolVersion.MQTTv5:
            live_only = SubscribeOptions(qos=1, retainAsPublished=True, retainHandling=2)
            client.subscribe(topics, options=live_only)
        else:
            client.subscribe(topics, qos=1)

    def _on_subscribe(
        self, _client: Any, _data: Any, _mid: int, answers: list[ReasonCode], _more: Any
    ) -> None:
        if any(answer.is_failure for answer in answers):
            log.error("the broker refused a subscription: its access list must let this terminal read")

    def _on_publish(self, _client: Any, _data: Any, mid: int, answer: ReasonCode, _more: Any) -> None:
        # Later, since paho holds its locks during a callback and the receipt may well publish.
        if receipt := self._receipts.pop(mid, None):
            asyncio.get_running_loop().call_soon(receipt, not answer.is_failure)

    def _delivery(self, handler: Event[[Message]]) -> Callable[[paho.Client, Any, paho.MQTTMessage], None]:
        def deliver(_client: paho.Client, _data: Any, message: paho.MQTTMessage) -> None:
            now = time.monotonic()
            if stale := now < self._stale_until:  # what the broker held back follows close behind
                self._stale_until = min(now + _BACKLOG_GAP_S, self._resumed_at + STALL_S)
            received = Message(message.topic, bytes(message.payload), bool(message.retain), stale)
            asyncio.get_running_loop().call_soon(handler, received)

        return deliver
