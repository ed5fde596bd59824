"""The core of the MQTT interface, on Mosquitto and on NATS."""

import signal

from penward.edge.broker import clash, connection
from penward.edge.client import MqttSettings, Till
from penward.models import read_signature
from tests.edge.broker.rig import on_a_loop, running, settle, until
from tests.system.rig import DOT, Subscriber, eventually


def test_a_terminal_delivers_its_backlog_answers_a_till_and_leaves_a_will(
    each_broker, terminal_on, synthetic_files
):
    terminal = terminal_on(each_broker.port)
    for _ in range(25):  # more than the window
        terminal.ask("verify", writer="ada", signature=DOT)
    with Subscriber(each_broker.port) as listener, terminal:
        listener.wait("decision", seq=25)
        assert [decision["seq"] for decision in listener.messages("decision")] == list(range(1, 26))
        with Till(
            "till-1", terminal.ask("status")["public_key"], MqttSettings(port=each_broker.port)
        ) as till:
            assert till.verify("ada", read_signature(synthetic_files[5])).outcome == "accept"
        eventually(lambda: terminal.ask("status")["undelivered"] == 0)
        terminal.kill()
        listener.wait("state", state="offline")
    with Subscriber(each_broker.port) as late:
        assert late.wait("state")["state"] == "offline"


@on_a_loop
async def test_a_shared_subscription_hears_a_large_message(each_broker):
    heard = []
    async with running(each_broker.port) as broker:
        broker.subscribe("$share/office/+/decision", heard.append)
        payload = bytes(min(broker.max_payload, 2**20))
        assert broker.publish("till/decision", payload)
        await until(lambda: heard)
        assert (heard[0].topic, heard[0].payload, broker.drops) == ("till/decision", payload, 0)


@on_a_loop
async def test_a_retained_message_is_never_taken_for_a_live_one(each_broker):
    heard = []
    async with running(each_broker.port) as broker:
        broker.publish("till/request", b"left", retain=True)
        await settle(broker)
        broker.subscribe("till/request", heard.append)
        broker.publish("till/request", b"live")
        await until(lambda: b"live" in [message.payload for message in heard])
        assert [message.payload for message in heard if not message.retained] == [b"live"]


@on_a_loop
async def test_restarts_are_no_clash_and_a_second_terminal_of_the_same_name_is(each_broker, monkeypatch):
    monkeypatch.setattr(clash, "TAKEOVERS", 1)  # not even one restart may count
    monkeypatch.setattr(connection, "FIRST_RETRY_S", 0.02)
    async with running(each_broker.port) as one:
        for restarts, how in enumerate([signal.SIGTERM, signal.SIGKILL] * 2, 1):
            each_broker.stop(how)  # the loop is held up meanwhile, so no connection is ever refused
            each_broker.start()
            await until(lambda: one.drops == restarts and one.connected)  # noqa: B023
            assert not one.clash
        async with running(each_broker.port, wait=False) as other:
            await until(lambda: one.clash or other.clash)
