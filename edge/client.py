"""A till's side of the MQTT interface: one call asks, waits, checks the proof and returns the decision."""

import queue
import socket
import time
import uuid
from collections.abc import Callable
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import msgspec
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from penward.edge.broker.credentials import Credentials, explain
from penward.edge.protocol.decisions import Decision, check_decision
from penward.edge.protocol.errors import Fault, Refusal
from penward.edge.protocol.requests import Ending
from penward.edge.settings import MqttSettings
from penward.models.verdict import Level

if TYPE_CHECKING:
    from penward.models import Signature

__all__ = ["Decision", "MqttSettings", "Refusal", "Till", "check_decision"]

OnProgress = Callable[[dict[str, Any]], object]
_BROKEN = "the connection broke"


class Till:
    """Asks one terminal, one request at a time; `finish`, `clear` and `cancel` may come from any thread.

    `public_key` is what `penward key` printed on that terminal. Every failure is a `Refusal`.
    """

    def __init__(
        self, terminal: str, public_key: str, broker: MqttSettings | None = None, patience_s: float = 10
    ) -> None:
        self._terminal = terminal
        self._public_key = public_key
        self._broker = broker or MqttSettings()
        self._credentials = Credentials.read(self._broker)
        self._patience_s = patience_s
        self._prefix = f"penward/{terminal}/"
        self._client: paho.Client | None = None
        self._request_id: str | None = None
        self._inbox: queue.SimpleQueue[dict[str, Any] | str] = queue.SimpleQueue()

    def verify(
        self,
        writer: str,
        signature: "Signature | None" = None,
        *,
        context: str | None = None,
        level: Level | None = None,
        timeout_s: float = 30,
        end: Ending = "pause",
        on_progress: OnProgress | None = None,
    ) -> Decision:
        """The terminal's decision on the signature or, without one, on what the customer signs on the pad."""
        request = {"id": uuid.uuid4().hex, "writer": writer, "context": context, "level": level}
        capture = (
            {"timeout_s": timeout_s, "end": end} if signature is None else {"signature": signature.to_json()}
        )
        decision = check_decision(
            self.ask("request/verify", on_progress, **request, **capture), self._public_key
        )
        asked = self._terminal, request["id"], writer, context, "pad" if signature is None else "sent"
        if (decision.terminal, decision.id, decision.writer, decision.context, decision.source) != asked:
            raise Fault(
                "bad_proof", "the terminal signed this decision for another request", "do not act on it"
            )
        return decision

    def ask(self, topic: str, on_progress: OnProgress | None = None, **fields: Any) -> Any:
        """The `data` of the response to any request, such as `ask("request/writer", writer="c-1042")`."""
        self._request_id = fields.setdefault("id", uuid.uuid4().hex)
        payload, action = msgspec.json.encode(fields), topic.partition("/")[2]
        wait_s = self._patience_s + fields.get("timeout_s", 30 if action == "enrol" else 0)
        deadline = time.monotonic() + wait_s
        may_hold_pad = action in ("verify", "enrol")
        try:
            self._connected().publish(self._prefix + topic, payload, qos=1)
            while True:
                message = self._inbox.get(timeout=max(0, deadline - time.monotonic()))
                if isinstance(message, str):
                    # The same id again is safe: the terminal repeats its answer, and decides nothing twice.
                    self._reconnected(deadline).publish(self._prefix + topic, payload, qos=1)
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

    def _press(self, button: str) -> None:
        client, request_id = self._client, self._request_id
        if client and request_id:
            client.publish(f"{self._prefix}request/{button}", msgspec.json.encode({"id": request_id}), qos=1)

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
        client = self._client = paho.Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        inbox = self._inbox = queue.SimpleQueue()
        self._credentials.apply(client)

        def on_connect(_client: Any, _data: Any, _flags: Any, answer: ReasonCode, _more: Any) -> None:
            if answer.is_failure:
                inbox.put(f"it refused the connection ({answer})")
            else:
                client.subscribe([(self._prefix + "response", 1), (self._prefix + "progress", 1)])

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
            raise Fault("no_broker", "no broker at {}:{}: {}".format(*self._broker.address, fault))
        return client

    def _receive(self, _client: Any, _data: Any, message: paho.MQTTMessage) -> None:
        try:
            decoded = msgspec.json.decode(message.payload, type=dict[str, Any])
        except (ValueError, msgspec.DecodeError, RecursionError):
            return  # not the terminal's, and an exception here would end paho's thread
        if self._request_id is not None and decoded.get("id") == self._request_id:
            self._inbox.put(decoded)
