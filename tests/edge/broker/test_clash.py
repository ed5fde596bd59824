"""Two clients with one id, and the ordinary mishaps that must not be taken for that."""

import asyncio

import pytest

from penward.edge.broker import clash, connection
from tests.edge.broker.rig import StrictBroker, on_a_loop, running, until


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(clash, "FIRST_WAIT_S", 0.01)
    monkeypatch.setattr(connection, "FIRST_RETRY_S", 0.01)


@pytest.mark.parametrize("v5", [True, False])
@on_a_loop
async def test_both_clients_see_the_clash_log_it_once_and_back_off(caplog, v5):
    async with StrictBroker(v5=v5) as mock, running(mock.port) as one, running(mock.port) as other:
        await until(lambda: one.clash and other.clash)
        before = one.drops
        await asyncio.sleep(0.5)
        assert one.drops - before <= 2
        assert one.clash and other.clash
        assert caplog.text.count("give each its own `terminal` name") == 2
        await until(lambda: "`terminal` name" in one.fault + other.fault)


@on_a_loop
async def test_the_clash_ends_and_the_witness_leaves_once_the_other_client_is_gone(monkeypatch):
    async with StrictBroker(v5=False) as mock, running(mock.port) as one:
        async with running(mock.port):
            await until(lambda: one.clash)
        for module in (clash, connection):
            monkeypatch.setattr(module, "QUIET_S", 0.2)
        await until(lambda: one.connected and not one.clash and list(mock.clients) == ["till"])


@pytest.mark.parametrize(("v5", "reason"), [(True, None), (True, 0x8B), (False, None)])
@on_a_loop
async def test_restarts_too_quick_to_refuse_a_connection_are_no_clash(v5, reason):
    async with StrictBroker(v5=v5) as mock, running(mock.port) as broker:
        for restarts in range(1, 9):
            mock.throw_off(reason)
            await until(lambda: broker.drops == restarts and broker.connected)  # noqa: B023
            assert not broker.clash


@on_a_loop
async def test_one_takeover_is_no_clash():
    async with StrictBroker() as mock, running(mock.port) as broker:
        mock.throw_off(clash.SESSION_TAKEN_OVER)
        await until(lambda: broker.drops and broker.connected)
        assert not broker.clash


@on_a_loop
async def test_a_broker_that_hangs_up_on_a_message_is_no_clash():
    async with StrictBroker(v5=False, payload_bytes=10) as mock, running(mock.port) as broker:
        broker.changed.listen(lambda: broker.publish("decision", bytes(11)))
        broker.changed()
        await until(lambda: broker.drops > clash.TAKEOVERS + 2)
        assert not broker.clash
