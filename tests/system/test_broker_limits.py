"""`Broker` on Mosquitto's own options for each limit, and on what MQTT 5 adds."""

import json

import pytest
from paho.mqtt import client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from tests.edge.broker.rig import on_a_loop, running, settle, until
from tests.system.rig import DOT, Mosquitto, Subscriber

pytestmark = pytest.mark.usefixtures("mosquitto_installed")


def mosquitto(folder, options=""):
    return Mosquitto(folder, f"allow_anonymous true\n{options}")


@on_a_loop
async def test_the_window_and_packet_size_are_mosquittos(tmp_path):
    heard = []
    with mosquitto(tmp_path, "max_inflight_messages 3\nmax_packet_size 2000") as server:
        async with running(server.port) as broker:
            assert (broker.window, broker.max_payload) == (3, 1600)
            broker.subscribe("t", lambda message: heard.append(message.payload))
            sent = [bytes([number]) * broker.max_payload for number in range(100)]
            assert not broker.publish("t", bytes(2000))
            assert all(broker.publish("t", payload) for payload in sent)
            await until(lambda: len(heard) == len(sent))
            assert (heard, broker.drops) == (sent, 0)


@on_a_loop
async def test_a_size_limit_that_mosquitto_does_not_announce_is_learnt(tmp_path):
    receipts = []
    with mosquitto(tmp_path, "message_size_limit 3000") as server:
        async with running(server.port) as broker:
            for _ in range(3):
                assert broker.publish("t", bytes(min(5000, broker.max_payload)), receipt=receipts.append)
                await settle(broker)
            assert (receipts, broker.drops) == ([False, False, True], 0)


@on_a_loop
async def test_a_topic_for_which_mosquitto_would_hang_up_is_not_sent(tmp_path):
    with mosquitto(tmp_path) as server:
        async with running(server.port) as broker:
            for topic in ("", "a/#", "a/+/b", "a\0", "a\x7f", "\ud800", "\uffff", "/" * 250, "a" * 70_000):
                assert not broker.publish(topic, b"")
            assert broker.publish("caisse/reçu", b"")
            await settle(broker)
            assert broker.drops == 0


@pytest.mark.parametrize("response_topic", ["till/replies", "till/#"])
@on_a_loop
async def test_the_response_topic_and_correlation_data_travel_both_ways(tmp_path, response_topic):
    heard, properties = [], Properties(PacketTypes.PUBLISH)
    properties.ResponseTopic, properties.CorrelationData = response_topic, b"\0\xff"
    with mosquitto(tmp_path) as server:
        async with running(server.port) as broker:
            broker.subscribe("t", heard.append)
            await settle(broker)
            broker.publish("t", b"")
            broker.publish("t", b"", correlation=b"\1")
            await until(lambda: len(heard) == 2)
            asker = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=paho.MQTTv5)
            asker.connect("127.0.0.1", server.port)
            asker.publish("t", properties=properties)
            await until(lambda: len(heard) == 3 or broker.drops)
            assert [message[-2:] for message in heard] == [
                (None, None),
                (None, b"\1"),
                (response_topic, b"\0\xff"),
            ]


@on_a_loop
async def test_a_shared_subscription_divides_the_messages_among_its_members(tmp_path):
    first, second = [], []
    with mosquitto(tmp_path) as server:
        async with running(server.port, "one") as one, running(server.port, "other") as other:
            for member, heard in ((one, first), (other, second)):
                member.subscribe("$share/office/+/decision", heard.append)
                await settle(member)
            for number in range(20):
                one.publish("till/decision", bytes([number]))
            await until(lambda: len(first + second) == 20)
            assert first and second
            assert len({message.payload for message in first + second}) == 20


@pytest.mark.parametrize(("options", "undelivered"), [("retain_available false", 0), ("max_qos 0", 1)])
def test_a_terminal_answers_without_retain_or_qos_1_and_keeps_what_is_unacknowledged(
    tmp_path, terminal_on, options, undelivered
):
    with mosquitto(tmp_path, options) as server, Subscriber(server.port) as till:
        with terminal_on(server.port) as terminal:
            till.wait("state", state="online")
            request = {"id": "sale", "writer": "ada", "signature": DOT}
            till.client.publish(till.prefix + "request/verify", json.dumps(request), qos=0)
            assert till.wait("response", id="sale")["data"]["seq"] == 1
            assert terminal.stop() == 0
        assert terminal.ask("status")["undelivered"] == undelivered
        assert ("allow QoS 1" in terminal.log.read_text()) == bool(undelivered)
        assert "password" not in terminal.log.read_text()
