"""The till's client on a real broker, against a terminal whose answers the test writes."""

import json
import queue
import socket

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from penward.edge.cli.demo.stage import free_port
from penward.edge.client import Decision, MqttSettings, Refusal, Till
from penward.edge.protocol.proofs import KeyChange
from penward.models import Signature
from tests.system.rig import PATIENCE_S, Mosquitto, Subscriber

KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))
PUBLIC_KEY = KEY.public_key().public_bytes_raw().hex()
OTHER_KEY = Ed25519PrivateKey.from_private_bytes(bytes([1] * 32))
OTHER_PUBLIC_KEY = OTHER_KEY.public_key().public_bytes_raw().hex()
INK = Signature([0, 0.01], [0, 1], [0, 1], [True, True])


@pytest.fixture(scope="module")
def port(tmp_path_factory, mosquitto_installed):
    with Mosquitto(tmp_path_factory.mktemp("client")) as broker:
        yield broker.port


def answering(port, answers, key_changes=()):
    """A terminal that publishes `answers(request)` on `response` for each verification."""

    def answer(client, _data, message):
        for response in answers(json.loads(message.payload)):
            client.publish("penward/till-1/response", msgspec.json.encode(response), qos=1)

    def status(client, _data, message):
        response = {"id": json.loads(message.payload)["id"], "request": "status", "status": "ok"}
        data = {"public_key": OTHER_PUBLIC_KEY, "key_changes": key_changes}
        client.publish("penward/till-1/response", msgspec.json.encode(response | {"data": data}), qos=1)

    def prepare(client):
        client.message_callback_add("penward/till-1/request/verify", answer)
        client.message_callback_add("penward/till-1/request/status", status)

    return Subscriber(port, prepare=prepare)


def accepting(request, key=KEY, altered=None, **signed):
    fields = {"id": request["id"], "writer": request["writer"], "context": request.get("context")}
    fields |= {"epoch": "e", "seq": 1, "terminal": "till-1", "source": "sent", "outcome": "accept"}
    fields |= {"score": 0.9, "threshold": 0.5, "reason": None, "time": "2026-01-01", "time_trusted": True}
    data = msgspec.to_builtins(Decision(**fields | signed).signed(key)) | (altered or {})
    return {"id": request["id"], "request": "verify", "status": "ok", "data": data}


def refusal_of(port, **options):
    with Till("till-1", PUBLIC_KEY, MqttSettings(port=port), **options) as till:
        with pytest.raises(Refusal) as caught:
            till.verify("ada", INK, context="receipt 9")
        return caught.value


def test_it_passes_over_noise_and_other_tills_answers(port):
    def answers(request):
        return ["noise", accepting(request | {"id": "another"}, score=0.6), accepting(request)]

    with answering(port, answers), Till("till-1", PUBLIC_KEY, MqttSettings(port=port)) as till:
        decision = till.verify("ada", INK, context="receipt 9")
    assert (decision.outcome, decision.score, decision.context) == ("accept", 0.9, "receipt 9")


@pytest.mark.parametrize(
    "fault",
    [
        {"key": OTHER_KEY},
        {"outcome": "reject", "altered": {"outcome": "accept"}},
        {"id": "an earlier sale"},
        {"writer": "bo"},
        {"context": "receipt 8"},
        {"prompt": "Pay 1.00"},
        {"terminal": "till-2"},
        {"source": "console"},
    ],
    ids=lambda fault: next(iter(fault)),
)
def test_an_accept_that_is_not_this_terminals_word_on_this_request_is_refused(port, fault):
    with answering(port, lambda request: [accepting(request, **fault)]):
        assert refusal_of(port).code == "bad_proof"


def test_the_terminals_error_keeps_its_code_and_details(port):
    error = {"code": "locked", "message": "wait", "retry_after_s": 30}
    with answering(port, lambda request: [accepting(request) | {"status": "error", "error": error}]):
        assert refusal_of(port).to_json() == error | {"kind": "fault", "advice": None}


@pytest.mark.parametrize("changes", ["self-signed", "not a list"])
def test_a_new_key_that_the_pinned_one_did_not_vouch_for_is_refused(port, changes):
    change = KeyChange(terminal="till-1", old_key=PUBLIC_KEY, new_key=OTHER_PUBLIC_KEY, time="2026-01-01")
    changes = [change.signed(OTHER_KEY)] if changes == "self-signed" else changes
    with answering(port, lambda request: [accepting(request, OTHER_KEY)], changes):
        assert refusal_of(port).code == "bad_proof"


def test_a_plain_request_has_only_the_fields_that_a_terminal_on_0_1_0_knows(port):
    def answers(request):
        asked.append(set(request))
        return [accepting(request)]

    asked = []
    with answering(port, answers), Till("till-1", PUBLIC_KEY, MqttSettings(port=port)) as till:
        till.verify("ada", INK, context="receipt 9", level="strict")
    assert asked == [{"id", "writer", "context", "level", "signature"}]


@pytest.mark.parametrize("topic", ["checkout-1", "response", "response/#", "decision/x", "response/\0"])
def test_a_response_topic_that_no_terminal_would_answer_on_is_refused_at_once(topic):
    with pytest.raises(Refusal, match="response/checkout-1"):
        Till("till-1", PUBLIC_KEY, response_topic=topic)


def test_a_missing_broker_and_a_silent_terminal_are_told_apart(port):
    assert refusal_of(free_port()).code == "no_broker"
    assert refusal_of(port, patience_s=1).code == "no_answer"


def test_a_till_that_stops_waiting_does_not_leave_the_pad_armed(port):
    heard = queue.SimpleQueue()

    def arm(client, _data, message):
        request = json.loads(message.payload)
        heard.put((message.topic.rpartition("/")[2], request["id"]))
        client.publish("penward/till-1/progress", json.dumps({"id": request["id"], "stage": "waiting"}))

    def interrupt(_progress):
        raise KeyboardInterrupt

    with (
        Subscriber(port, prepare=lambda client: client.message_callback_add("penward/till-1/request/#", arm)),
        Till("till-1", PUBLIC_KEY, MqttSettings(port=port)) as till,
    ):
        with pytest.raises(KeyboardInterrupt):
            till.verify("ada", on_progress=interrupt)
        _, sale = heard.get(timeout=PATIENCE_S)
        assert heard.get(timeout=PATIENCE_S) == ("cancel", sale)


def test_after_a_break_it_asks_again_under_the_same_id(port):
    ids = []

    def answers(request):
        ids.append(request["id"])
        if len(ids) == 1:
            till._client.socket().shutdown(socket.SHUT_RDWR)
        return [accepting(request)] * (len(ids) - 1)

    with answering(port, answers), Till("till-1", PUBLIC_KEY, MqttSettings(port=port)) as till:
        assert [till.verify("ada", INK).id] * 2 == ids
