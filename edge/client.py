"""A till's side of the MQTT interface: one call asks, waits, checks the proof and returns the decision."""

import base64
import queue
import socket
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import msgspec
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from penward.edge.broker.credentials import Credentials, explain
from penward.edge.protocol.decisions import Capture, Decision, check_decision
from penward.edge.protocol.errors import Fault, Mistake, Refusal
from penward.edge.protocol.proofs import KeyChange, check_signed, follow_keys
from penward.edge.protocol.requests import Ending, Picture
from penward.edge.settings import MqttSettings
from penward.models.verdict import Level

if TYPE_CHECKING:
    from penward.models import Signature

__all__ = ["Capture", "Decision", "MqttSettings", "Refusal", "Till", "check_decision"]

OnProgress = Callable[[dict[str, Any]], object]
_BROKEN = "the connection broke"


class _Status(msgspec.Struct):
    key_changes: tuple[KeyChange, ...] = ()


class Till:
    """Asks one terminal, one request at a time; `finish`, `clear` and `cancel` may come from any thread.

    `public_key` is what `penward key` printed on that terminal. Every failure is a `Refusal`.
    With `response_topic`, such as "response/checkout-1", answers come there and not to every till.
    """

    def __init__(
        self,
        terminal: str,
        public_key: str,
        broker: MqttSettings | None = None,
        patience_s: float = 10,
        *,
        response_topic: str | None = None,
    ) -> None:
        self.picture: bytes | None = None  # of the latest `verify` or `capture`, if it asked for one
        self.picture_error: Refusal | None = None  # why the broker could not carry it
        self._terminal = terminal
        self._keys = [public_key]  # the pinned key, then those that it vouches for
        self._broker = broker or MqttSettings()
        self._credentials = Credentials.read(self._broker)
        self._patience_s = patience_s
        self._prefix = f"penward/{terminal}/"
        self._topics = [self._prefix + "response", self._prefix + "progress"]
        self._properties: Properties | None = None
        if response_topic is not None:
            own = response_topic.removeprefix(self._prefix)
            if not (own.startswith("response/") and own.isprintable()) or set(own) & set("+#"):
                advice = 'give one under response/ with no wildcard, such as "response/checkout-1"'
                raise Mistake("bad_settings", f"{response_topic!r} cannot be a response topic", advice)
            # It still hears `response`, where a terminal that restarted says which requests it dropped.
            self._topics.append(self._prefix + own)
            self._properties = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
            self._properties.ResponseTopic = self._prefix + own
        self._client: paho.Client | None = None
        self._request_id: str | None = None
        self._inbox: queue.SimpleQueue[dict[str, Any] | str] = queue.SimpleQueue()

    def verify(
        self,
        writer: str,
        signature: Signature | None = None,
        *,
        context: str | None = None,
        level: Level | float | None = None,
        prompt: str | None = None,
        picture: Picture | None = None,
        picture_width: int | None = None,
        timeout_s: float = 30,
        end: Ending = "pause",
        on_progress: OnProgress | None = None,
    ) -> Decision:
        """The terminal's decision on the signature or, without one, on what the customer signs on the pad.

        `level` is a name or a false accept rate. With `picture`, `self.picture` then holds the file's bytes.
        """
        signed = {"writer": writer, "context": context, "prompt": prompt}
        options = {"level": level, "picture": picture, "picture_width": picture_width}
        return self._take("verify", Decision, signed, options | _ink(signature, timeout_s, end), on_progress)

    def capture(
        self,
        writer: str | None = None,
        signature: Signature | None = None,
        *,
        context: str | None = None,
        prompt: str | None = None,
        picture: Picture | None = None,
        picture_width: int | None = None,
        timeout_s: float = 30,
        end: Ending = "pause",
        on_progress: OnProgress | None = None,
    ) -> Capture:
        """As `verify`, for anyone's signature. It is not judged, so the record authorises nothing."""
        signed = {"writer": writer, "context": context, "prompt": prompt}
        options = {"picture": picture, "picture_width": picture_width}
        return self._take("capture", Capture, signed, options | _ink(signature, timeout_s, end), on_progress)

    def ask(self, topic: str, on_progress: OnProgress | None = None, **fields: Any) -> Any:
        """The `data` of the response to any request, such as `ask("request/writer", writer="c-1042")`."""
        self._request_id = fields.setdefault("id", uuid.uuid4().hex)
        payload, action = msgspec.json.encode(fields), topic.partition("/")[2]
        may_hold_pad = action in ("verify", "capture", "enrol")
        is_slow = may_hold_pad and fields.get("signature") is None
        wait_s = self._patience_s + fields.get("timeout_s", 30 if is_slow else 0)
        deadline = time.monotonic() + wait_s
        try:
            self._publish(self._connected(), topic, payload)
            while True:
                message = self._inbox.get(timeout=max(0, deadline - time.monotonic()))
                if isinstance(message, str):
                    # The same id again is safe: the terminal repeats its answer, and decides nothing twice.
                    self._publish(self._reconnected(deadline), topic, payload)
                elif message["id"] != self._request_id:
                    continue
                elif "stage" in message:
                    deadline = time.monotonic() + wait_s
                    if on_progress:
                        on_progress(message)
                elif message.get("request") == action:
                    may_hold_pad = False
                    if message["status"] == "ok":
                        return message["data"]
                    raise Refusal.from_json(message["error"])
        except queue.Empty:
            advice = "see that it is online, and that the broker's access list admits this till"
            raise Fault("no_answer", f"terminal {self._terminal} did not answer", advice) from None
        finally:
            if may_hold_pad:  # nobody is left to hear the verdict, so the next customer must not sign for it
                self.cancel()
            self._request_id = None

    def finish(self) -> None:
        self._press("finish")

    def clear(self) -> None:
        self._press("clear")

    def cancel(self) -> None:
        self._press("cancel")

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            client.on_disconnect = None
            client.disconnect()
            client.loop_stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, _kind: type | None, _error: BaseException | None, _trace: TracebackType | None
    ) -> None:
        self.close()

    def _take[Record: (Decision, Capture)](
        self,
        action: str,
        kind: type[Record],
        signed: dict[str, Any],
        options: dict[str, Any],
        on_progress: OnProgress | None,
    ) -> Record:
        """Ask for a signature. `signed` holds the fields that the terminal's record must repeat."""
        self.picture = self.picture_error = None
        signed = signed | {"id": uuid.uuid4().hex}
        # A terminal on 0.1.0 refuses a field that it does not know, even a null one.
        fields = {name: value for name, value in (signed | options).items() if value is not None}
        data = self.ask(f"request/{action}", on_progress, **fields)
        record = self._checked(data, kind)
        signed |= {"terminal": self._terminal, "source": "sent" if "signature" in fields else "pad"}
        if any(getattr(record, name) != value for name, value in signed.items()):
            problem = f"the terminal signed this {kind.NOUN} for another request"
            raise Fault("bad_proof", problem, "do not act on it")
        if drawn := data.get("picture"):
            self.picture = base64.b64decode(drawn) if options["picture"] == "png" else drawn.encode()
        if error := data.get("picture_error"):
            self.picture_error = Refusal.from_json(error)
        return record

    def _checked[Record: (Decision, Capture)](self, data: Any, kind: type[Record]) -> Record:
        """A proof that fails may be by a newer key. Anyone can send key changes, so each is checked too."""
        with suppress(Refusal):
            return check_signed(data, kind, self._keys)
        with suppress(Refusal, msgspec.ValidationError):
            changes = msgspec.convert(self.ask("request/status"), _Status).key_changes
            self._keys = follow_keys(self._keys[0], changes)
        return check_signed(data, kind, self._keys)

    def _press(self, button: str) -> None:
        client, request_id = self._client, self._request_id
        if client and request_id:
            self._publish(client, f"request/{button}", msgspec.json.encode({"id": request_id}))

    def _publish(self, client: paho.Client, topic: str, payload: bytes) -> None:
        client.publish(self._prefix + topic, payload, qos=1, properties=self._properties)

    def _reconnected(self, deadline: float) -> paho.Client:
        self.close()
        while True:
            try:
                return self._connected()
            except Refusal:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.25)

    def _connected(self) -> paho.Client:
        if self._client and self._client.is_connected():
            return self._client
        self.close()
        # A new client each time, as paho would send an old one's requests again however late it came back.
        protocol = paho.MQTTv5 if self._properties else paho.MQTTv311
        client = self._client = paho.Client(
            CallbackAPIVersion.VERSION2, protocol=protocol, reconnect_on_failure=False
        )
        inbox = self._inbox = queue.SimpleQueue()
        self._credentials.apply(client)

        def on_connect(_client: Any, _data: Any, _flags: Any, answer: ReasonCode, _more: Any) -> None:
            if answer.is_failure:
                inbox.put(f"it refused the connection ({answer})")
            else:
                client.subscribe([(topic, 1) for topic in self._topics])

        client.on_connect = on_connect
        client.on_subscribe = lambda *_: inbox.put({"id": None})
        client.on_disconnect = lambda *_: inbox.put(_BROKEN)
        client.on_message = self._receive
        try:
            client.connect(*self._broker.address)
            if isinstance(link := client.socket(), socket.socket):
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.loop_start()
            fault = inbox.get(timeout=self._patience_s)
        except (OSError, queue.Empty) as error:
            fault = explain(error) or "it did not answer"
        if isinstance(fault, str):
            self.close()
            advice = "`response_topic` needs a broker that speaks MQTT 5" if self._properties else None
            raise Fault("no_broker", "no broker at {}:{}: {}".format(*self._broker.address, fault), advice)
        return client

    def _receive(self, _client: Any, _data: Any, message: paho.MQTTMessage) -> None:
        try:
            decoded = msgspec.json.decode(message.payload, type=dict[str, Any])
        except ValueError, msgspec.DecodeError, RecursionError:
            return  # not the terminal's, and an exception here would end paho's thread
        if self._request_id is not None and decoded.get("id") == self._request_id:
            self._inbox.put(decoded)


def _ink(signature: Signature | None, timeout_s: float, end: Ending) -> dict[str, Any]:
    return {"timeout_s": timeout_s, "end": end} if signature is None else {"signature": signature.to_json()}
