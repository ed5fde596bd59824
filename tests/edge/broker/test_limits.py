"""No caller can get the terminal thrown off a broker that enforces its limits."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from penward.edge.broker import session
from penward.edge.broker.limits import Limits
from tests.edge.broker.rig import AWS, HIVEMQ, StrictBroker, on_a_loop, packet, running, settle, until


@pytest.mark.parametrize(
    ("rules", "window"),
    [(HIVEMQ, 10), ({"ReceiveMaximum": 1}, 1), (AWS, 100), ({}, 100), ({"v5": False}, 20)],
)
@on_a_loop
async def test_a_backlog_arrives_whole_and_in_order_within_the_receive_maximum(rules, window):
    backlog, receipts = [b"%d" % number for number in range(min(400, 40 * window))], []
    async with StrictBroker(**rules) as mock, running(mock.port) as broker:
        for payload in backlog:
            assert broker.publish("decision", payload, receipt=receipts.append)
        await broker.drain(30)
        await until(lambda: len(receipts) == len(backlog))
        assert [payload for _, payload in mock.taken] == backlog
        assert all(receipts)
        assert (broker.window, mock.most_in_flight, broker.drops) == (window, window, 0)


@pytest.mark.parametrize(("size", "fitting"), [(1, 50), (1000, 20)])
@on_a_loop
async def test_the_queue_behind_the_window_is_bounded_by_count_and_by_bytes(monkeypatch, size, fitting):
    monkeypatch.setattr(session, "MAX_QUEUED", 50)
    monkeypatch.setattr(session, "MAX_QUEUED_BYTES", 20_000)
    async with StrictBroker(**HIVEMQ) as mock, running(mock.port) as broker:
        for _ in range(2):  # the room comes back
            assert sum(broker.publish("t", bytes(size)) for _ in range(99)) == broker.window + fitting
            await broker.drain(30)


@on_a_loop
async def test_what_was_unacknowledged_when_the_link_broke_gets_no_receipt_and_is_not_sent_again():
    receipts = []
    async with StrictBroker(**HIVEMQ) as mock, running(mock.port) as broker:
        mock.acknowledging = False
        for _ in range(30):
            broker.publish("t", b"", receipt=receipts.append)
        await until(lambda: len(mock.taken) == 10)
        mock.acknowledging = True
        mock.throw_off()
        await until(lambda: broker.drops and broker.connected)
        await settle(broker)
        assert (len(mock.taken), receipts) == (11, [])


@pytest.mark.parametrize(
    ("rules", "largest"),
    [(AWS, 131_072), ({"MaximumPacketSize": 4096}, 3696), ({"v5": False, "payload_bytes": 131_072}, 131_072)],
)
@on_a_loop
async def test_the_largest_payload_goes_and_a_larger_one_is_refused_and_logged_once(caplog, rules, largest):
    async with StrictBroker(**rules) as mock, running(mock.port) as broker:
        assert broker.max_payload == largest
        assert broker.publish("t" * 256, bytes(largest), correlation=bytes(128))
        for qos in (0, 1):
            assert not broker.publish("history", bytes(largest + 1), qos=qos)
        assert caplog.text.count(f"larger than the {largest:,} bytes") == 1
        assert not broker.publish("t", bytes(largest), correlation=bytes(20_000))
        await settle(broker)
        assert (len(mock.taken), broker.drops) == (2, 0)


@given(
    st.integers(1, 40_000),
    st.integers(1, 140).map(lambda length: "é" * length),
    st.integers(0, 600),
    st.integers(0, 600),
)
def test_a_message_without_an_objection_fits_the_packet_limit(limit, topic, spare, correlation):
    payload = bytes(max(0, limit - spare))
    if not Limits(packet_bytes=limit).objection(topic, payload, bytes(correlation)):
        properties = packet(0, bytes(3 + correlation))[1:]
        assert len(packet(0x32, bytes(4) + topic.encode() + properties + payload)) <= limit


@on_a_loop
async def test_a_broker_without_retain_gets_the_state_unretained():
    async with StrictBroker(RetainAvailable=0) as mock, running(mock.port) as broker:
        assert broker.publish("state", b"online", retain=True)
        await settle(broker)
        assert (mock.taken[0], broker.fault, broker.drops) == (("state", b"online"), "", 0)


@on_a_loop
async def test_a_broker_without_qos_1_carries_responses_and_gives_no_receipt():
    receipts = []
    async with StrictBroker(MaximumQoS=0, RetainAvailable=0) as mock, running(mock.port) as broker:
        assert not broker.publish("decision", b"1", receipt=receipts.append)
        assert broker.publish("response", b"2", retain=True)
        await until(lambda: mock.taken)
        assert (mock.taken, receipts, broker.window, broker.drops) == ([("response", b"2")], [], 0, 0)
        assert "QoS 1" in broker.fault


@pytest.mark.parametrize("rules", [{"SharedSubscriptionAvailable": 0}, {"v5": False}])
@on_a_loop
async def test_a_broker_that_cannot_share_a_subscription_is_asked_for_the_plain_one(rules):
    async with StrictBroker(**rules) as mock, running(mock.port) as broker:
        broker.subscribe("$share/office/+/decision", print)
        await settle(broker)
        assert (mock.subscriptions, broker.drops) == (["+/decision"], 0)


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [(0x86, "password"), (0x85, "client id till"), (0x89, "busy"), (0x97, "Quota"), (0x9A, "Retain")],
)
@on_a_loop
async def test_only_a_refusal_of_the_password_blames_the_password(refusal, cause):
    async with StrictBroker(refusal=refusal) as mock, running(mock.port, wait=False) as broker:
        await until(lambda: "refused" in broker.fault)
        assert cause in broker.fault
        assert ("password" in broker.fault) == (cause == "password")
