"""The connection to the broker, made again whenever it breaks, and kept within the broker's limits.

Each connection starts a clean session, so nothing stale is queued at either end.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from paho.mqtt.matcher import MQTTMatcher
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from penward.edge.broker.clash import QUIET_S, Clash
from penward.edge.broker.credentials import Credentials, explain
from penward.edge.broker.limits import Limits
from penward.edge.broker.session import Outgoing, Session
from penward.edge.protocol.events import Event
from penward.edge.settings import MqttSettings

log = logging.getLogger(__name__)

# A restarted broker is found at once, and one that stays away is found within a customer's patience.
FIRST_RETRY_S, LONGEST_RETRY_S = 0.1, 2.0
STALL_S = 5.0  # if the process stood still this long, the till has given up on the requests that waited
BACKLOG_GAP_S = 0.25  # what the broker held back during a stall arrives with shorter gaps than this

# MQTT 5's reason codes. paho translates those of 3.1.1 into these.
UNSUPPORTED_VERSION, BAD_CLIENT_ID, BAD_PASSWORD, NOT_AUTHORISED = 0x84, 0x85, 0x86, 0x87
RETAIN_UNSUPPORTED, QOS_UNSUPPORTED = 0x9A, 0x9B
ADVICE = {
    BAD_CLIENT_ID: "the broker must allow the client id {}",
    BAD_PASSWORD: "check the name and password",
    NOT_AUTHORISED: "check the name and password",
}
NO_QOS_1 = "it acknowledges nothing, so decisions stay in the outbox: allow QoS 1 on the broker"
CLASH = "another client has this terminal's name: give each its own `terminal` name"


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    stale: bool  # it waited while this process stood still
    response_topic: str | None = None
    correlation: bytes | None = None


class Broker:
    def __init__(self, settings: MqttSettings, client_id: str, will: tuple[str, bytes] | None = None) -> None:
        self.fault = "not connected yet"  # while connected, it is empty unless the broker lacks QoS 1
        self.changed: Event[[]] = Event()
        self._address = settings.address
        self._credentials = Credentials.read(settings)
        self._client_id = client_id
        self._will = will
        self._handlers: dict[str, Event[[Message]]] = {}
        self._routes = MQTTMatcher()  # type: ignore[no-untyped-call]
        self._session: Session | None = None
        self._last_limits = Limits()
        self._clash = Clash(client_id)
        self._last_objection = self._logged_fault = ""
        self._ticked_at = self._resumed_at = self._stale_until = 0.0

    @property
    def connected(self) -> bool:
        return self._session is not None

    @property
    def _limits(self) -> Limits:
        return self._session.limits if self._session else self._last_limits

    @property
    def max_payload(self) -> int:
        """The largest payload that may be published. Between connections it is the last one's."""
        return self._limits.max_payload

    @property
    def window(self) -> int:
        """How many QoS 1 messages may be in flight. It is 0 on a broker without QoS 1."""
        return self._limits.window

    @property
    def clash(self) -> bool:
        """Whether another client with this client id keeps taking the session over."""
        return self._clash.active

    def subscribe(self, topics: str, handler: Callable[[Message], None]) -> None:
        """The subscription lasts through reconnections. Retained messages are not asked for."""
        self._handlers.setdefault(topics, Event()).listen(handler)
        self._route()
        if self._session:
            self._session.subscribe(self._as_supported(topics))

    def unsubscribe(self, topics: str) -> None:
        del self._handlers[topics]
        self._route()
        if self._session and self._as_supported(topics) not in map(self._as_supported, self._handlers):
            self._session.unsubscribe(self._as_supported(topics))

    def publish(
        self,
        topic: str,
        payload: bytes,
        retain: bool = False,
        receipt: Callable[[bool], None] | None = None,
        qos: int = 1,
        correlation: bytes | None = None,
    ) -> bool:
        """Send, or return False. `receipt` hears whether the broker took the message, if the link holds.

        Retain and QoS 1 are dropped where the broker lacks them. A message that wants a receipt is then not
        sent, as none could come.
        """
        session, limits = self._session, self._limits
        if session is None or session.ended.is_set() or (receipt and not limits.qos):
            return False
        message = Outgoing(
            topic, payload, min(qos, limits.qos), retain and limits.retain, correlation, receipt
        )
        objection = limits.objection(topic, payload, correlation)
        if not objection and session.publish(message):
            return True
        objection = f"{topic[:100]!r} is not sent: {objection or 'too many wait for the broker already'}"
        if objection != self._last_objection:  # a caller that retries must not fill the log
            log.error("a message on %s", objection)
        self._last_objection = objection
        return False

    async def run(self) -> None:
        """Stay connected until cancelled."""
        retry_s = FIRST_RETRY_S
        try:
            while True:
                started = time.monotonic()
                if ended := await self.connect_once():
                    wait_s = await self._clash.judge(ended, time.monotonic() - started, self._new_witness)
                    retry_s = max(wait_s, FIRST_RETRY_S)
                else:
                    retry_s = min(2 * retry_s, LONGEST_RETRY_S)
                if self.clash and ended:
                    self.fault = CLASH
                await asyncio.sleep(retry_s)
        finally:
            self._clash.dismiss_witness()

    async def connect_once(self) -> Session | None:
        """Connect, and serve until the session ends. Returns it, or None if there was none."""
        try:
            session = await self._negotiate()
        except (OSError, ValueError) as error:
            self._note_fault(explain(error))
            return None
        if session.answer is None:
            self._note_fault("it hung up without an answer: its log may ask for TLS or a client certificate")
            return None
        if session.answer:
            reason = ReasonCode(PacketTypes.CONNACK, identifier=session.answer)
            advice = ADVICE.get(session.answer, "see the broker's log").format(self._client_id)
            self._note_fault(f"it refused the connection ({reason}): {advice}")
            return None
        await self._serve(session)
        return session

    async def drain(self, timeout_s: float) -> None:
        """Wait until the broker has answered all that was published."""
        deadline = time.monotonic() + timeout_s
        while self._session and self._session.unacknowledged and time.monotonic() < deadline:
            await asyncio.sleep(0.005)

    async def _negotiate(self) -> Session:
        """Ask for MQTT 5 and a retained QoS 1 will, and then do without each that the broker refuses."""
        v5, qos, retain = True, 1, True
        while True:
            session = Session(self._address, self._credentials, self._client_id, v5)
            await session.open(Outgoing(*self._will, qos, retain) if self._will else None)
            if retain and session.answer == RETAIN_UNSUPPORTED:
                retain = False
            elif qos and session.answer == QOS_UNSUPPORTED:
                qos = 0
            elif v5 and session.answer in (UNSUPPORTED_VERSION, None):  # some 3.1.1 brokers just hang up
                v5 = False
            else:
                return session

    def _new_witness(self, v5: bool) -> Session:
        return Session(self._address, self._credentials, f"{self._client_id}-{secrets.token_hex(3)}", v5)

    async def _serve(self, session: Session) -> None:
        self._session = session
        started = self._ticked_at = time.monotonic()
        session.on_message = self._deliver
        try:
            for topics in self._handlers:
                session.subscribe(self._as_supported(topics))
            self._announce(session)
            while not session.ended.is_set():
                with suppress(TimeoutError):
                    async with asyncio.timeout(1):
                        await session.ended.wait()
                if self._note_time() > started + QUIET_S:
                    self._clash.dismiss_witness()
            if session.farewell is None:
                self._note_fault("the connection broke")
            else:
                reason = ReasonCode(PacketTypes.DISCONNECT, identifier=session.farewell)
                self._note_fault(f"it ended the connection ({reason})")
        finally:
            session.close()
            self._session, self._last_limits = None, session.limits
            self.changed()

    def _announce(self, session: Session) -> None:
        self.fault = "" if session.limits.qos else NO_QOS_1
        if not self.clash:  # the clash was logged, and its endless reconnections are not
            self._logged_fault = ""
            log.info("connected to the broker with %s", "MQTTv5" if session.v5 else "MQTTv311")
            if self.fault:
                log.error("the broker lacks QoS 1: %s", self.fault)
            if not session.limits.retain:
                log.warning("the broker retains nothing, so a late subscriber misses this terminal's state")
        self.changed()

    def _note_fault(self, fault: str) -> None:
        if fault != self._logged_fault and not self.clash:  # weeks offline must not fill the log
            log.warning("no broker at %s:%d: %s", *self._address, fault)
            self._logged_fault = fault
        self.fault = fault

    def _note_time(self) -> float:
        """Called at least once a second, so a longer gap means that the process stood still."""
        now = time.monotonic()
        if now - self._ticked_at > STALL_S:
            self._resumed_at, self._stale_until = now, now + BACKLOG_GAP_S
        self._ticked_at = now
        return now

    def _as_supported(self, topics: str) -> str:
        """Where subscriptions cannot be shared, each member of a group hears every message."""
        return topics if self._limits.shared_subscriptions else _unshared(topics)

    def _route(self) -> None:
        self._routes = MQTTMatcher()  # type: ignore[no-untyped-call]
        for plain in set(map(_unshared, self._handlers)):
            self._routes[plain] = [
                each for topics, each in self._handlers.items() if _unshared(topics) == plain
            ]

    def _deliver(
        self,
        topic: str,
        payload: bytes,
        retained: bool,
        response_topic: str | None,
        correlation: bytes | None,
    ) -> None:
        now = self._note_time()
        if stale := now < self._stale_until:
            self._stale_until = min(now + BACKLOG_GAP_S, self._resumed_at + STALL_S)
        message = Message(topic, payload, retained, stale, response_topic, correlation)
        for handlers in self._routes.iter_match(topic):  # type: ignore[no-untyped-call]
            for handler in handlers:
                asyncio.get_running_loop().call_soon(handler, message)


def _unshared(topics: str) -> str:
    """The filter within `$share/GROUP/filter`."""
    return topics.split("/", 2)[2] if topics.startswith("$share/") else topics
