"""Who may reach the broker, and what each may do there: TLS, passwords, certificates and the access list."""

import asyncio
import queue
import signal
from contextlib import ExitStack

import pytest
from paho.mqtt import client as paho

from penward.edge.api.mqtt.home_assistant import discovery
from penward.edge.broker.connection import Broker
from penward.edge.client import MqttSettings, Refusal, Till
from penward.edge.fleet.messages import OFFICE
from penward.edge.protocol.office import POLL_TOPIC, REPORT_TOPIC
from penward.models import read_signature
from tests.system.access_rig import ACCESS_LIST, Authority, write_passwords
from tests.system.rig import DOT, PATIENCE_S, Mosquitto, Subscriber, eventually

TERMINALS = ("till-1", "till-2")  # only the first is in a fleet, and has a till and a shop's bridge
USERS = (*TERMINALS, "checkout-1", "admin", "monitor", "office", "shop-1", "homeassistant")

pytestmark = pytest.mark.usefixtures("mosquitto_installed")


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path, "shop")


@pytest.fixture
def passwords(tmp_path):
    return f"password_file {write_passwords(tmp_path / 'passwords', USERS)}\n"


def fault(port, **settings):
    """Why the terminal's own client cannot connect, or nothing if it can."""

    async def connect():
        broker = Broker(MqttSettings(port=port, **settings), "trial")
        attempt = asyncio.create_task(broker.connect_once())
        while not (broker.connected or attempt.done()):
            await asyncio.sleep(0.01)
        return broker.fault

    return asyncio.run(connect())


def test_a_password_goes_over_tls_and_a_wrong_one_is_named(tmp_path, authority, passwords):
    (secret := tmp_path / "secret").write_bytes(b"till-1 secret\r\n")
    with Mosquitto(tmp_path, authority.listener() + passwords) as broker:
        assert not fault(broker.port, ca_file=authority.file, username="till-1", password_file=secret)
        assert "password" in fault(broker.port, ca_file=authority.file, username="till-1", password="guess")
        assert "password" in fault(broker.port, ca_file=authority.file)
        assert "TLS" in fault(broker.port, username="till-1", password_file=secret)


def test_a_client_certificate_must_come_from_the_brokers_authority(tmp_path, authority):
    settings = authority.listener() + "require_certificate true\nuse_identity_as_username true"
    with Mosquitto(tmp_path, settings) as broker:
        assert not fault(broker.port, ca_file=authority.file, **authority.issue("till-1"))
        assert "certificate" in fault(broker.port, ca_file=authority.file)
        stranger = Authority(tmp_path, "other").issue("till-1")
        assert "certificate" in fault(broker.port, ca_file=authority.file, **stranger)


@pytest.mark.parametrize(
    ("certificate", "advice"),
    [({"address": "127.0.0.2"}, "`host`"), ({"from_day": 7}, "clock"), ({"from_day": -7}, "clock")],
)
def test_a_brokers_certificate_for_another_name_or_date_is_refused(tmp_path, authority, certificate, advice):
    with Mosquitto(tmp_path, authority.listener(**certificate) + "allow_anonymous true") as broker:
        assert advice in fault(broker.port, ca_file=authority.file)


def test_a_broker_that_no_trusted_authority_vouches_for_is_refused(tmp_path, authority):
    with Mosquitto(tmp_path, authority.listener() + "allow_anonymous true") as broker:
        assert "`ca_file`" in fault(broker.port, tls=True)
        assert "`ca_file`" in fault(broker.port, ca_file=Authority(tmp_path, "other").file)


def test_a_file_that_cannot_be_read_is_named_at_the_start(tmp_path):
    with pytest.raises(Refusal, match="ca_file"):
        Broker(MqttSettings(ca_file=tmp_path / "absent"), "trial")


def test_a_shop_works_on_certificates_under_the_access_list(
    tmp_path, authority, terminal_on, synthetic_files
):
    rules = f"require_certificate true\nuse_identity_as_username true\nacl_file {ACCESS_LIST}"
    files = "".join(f'{name} = "{path}"\n' for name, path in authority.issue("till-1").items())
    with (
        Mosquitto(tmp_path, authority.listener() + rules) as broker,
        terminal_on(broker.port, f'{files}ca_file = "{authority.file}"\nadmin = ["erase"]') as terminal,
    ):
        key = terminal.on_broker().ask("status")["public_key"]

        def log_in(user, patience_s):
            link = MqttSettings(port=broker.port, ca_file=authority.file, **authority.issue(user))
            return Till("till-1", key, link, patience_s)

        with log_in("checkout-1", PATIENCE_S) as till:
            assert till.verify("ada", read_signature(synthetic_files[5])).outcome == "accept"
        with log_in("checkout-1", 1) as till, pytest.raises(Refusal):
            till.ask("admin/erase", writer="ada")
        with log_in("admin", PATIENCE_S) as administrator:
            assert administrator.ask("admin/erase", writer="ada") == {"erased": True}
        eventually(lambda: terminal.ask("status")["undelivered"] == 0)


def jobs():
    """For each topic, who must write it and who must read it."""
    members = {"till-1", "shop-1", "office"}
    yield "penward/fleet/1/all", members, members
    yield "penward/fleet/1/to/till-1", members, {"till-1", "shop-1"}
    yield "penward/fleet/1/to/till-2", members, set()
    yield f"penward/fleet/1/to/{OFFICE}", members, {"office"}
    yield f"penward/fleet/1/to/{OFFICE}/process", members, {"office"}
    yield "homeassistant/status", {"homeassistant"}, {"homeassistant"}
    for name in USERS:  # nobody else may pose as a terminal under its own name
        own = {name} & set(TERMINALS)
        till, bridge = ({"checkout-1"}, {"shop-1"}) if name == "till-1" else (set(), set())
        admin, office, monitor, home = (
            {each} - {name} for each in ("admin", "office", "monitor", "homeassistant")
        )
        for topic, writers, readers in (
            ("request/verify", till | admin, own),
            ("admin/enrol", admin, own),
            ("response", own, till | admin),
            ("response/checkout-1", own, till),
            ("response/admin", own, admin),
            ("progress", own, till | admin),
            ("decision", own | bridge, till | admin | office),
            ("capture", own | bridge, till | admin | office),
            ("audit", own | bridge, admin | office),
            ("state", own | bridge, till | admin | office | monitor | home),
            ("status", own, admin | monitor | home),
            (POLL_TOPIC, office, own | bridge),
            (REPORT_TOPIC, own | bridge, office),
        ):
            yield f"penward/{name}/{topic}", writers, readers
        yield next(discovery(name, ""))[0], own | {"homeassistant"}, {"homeassistant"}


def test_the_access_list_grants_each_role_its_own_topics_and_no_others(tmp_path, passwords):
    expected = {
        (writer, topic, reader)
        for topic, writers, readers in jobs()
        for writer in writers
        for reader in readers
    }
    heard, receipts = set(), queue.SimpleQueue()
    with Mosquitto(tmp_path, f"{passwords}acl_file {ACCESS_LIST}") as broker, ExitStack() as stack:
        clients = {user: paho.Client(paho.CallbackAPIVersion.VERSION2, userdata=user) for user in USERS}

        def settle(client):
            """The broker answers a subscription only after all that it had for this client."""
            client.subscribe("#")
            receipts.get(timeout=PATIENCE_S)

        for user, client in clients.items():
            client.username_pw_set(user, f"{user} secret")
            client.on_subscribe = lambda *_: receipts.put(None)
            client.on_message = lambda _, reader, sent: heard.add((sent.payload.decode(), sent.topic, reader))
            client.connect("127.0.0.1", broker.port)
            client.loop_start()
            stack.callback(client.loop_stop), stack.callback(client.disconnect)
            settle(client)
        for user, client in clients.items():
            for topic in (topic for topic, _, _ in jobs()):
                client.publish(topic, user)
            settle(client)
        for client in clients.values():
            settle(client)
    assert heard == expected


def test_a_decision_that_the_broker_refuses_stays_in_the_outbox_until_it_is_allowed(tmp_path, terminal_on):
    (rules := tmp_path / "rules").write_text("topic readwrite #\ntopic deny penward/till-1/decision\n")
    with (
        Mosquitto(tmp_path, f"allow_anonymous true\nacl_file {rules}") as broker,
        Subscriber(broker.port) as till,
        terminal_on(broker.port) as terminal,
    ):
        terminal.on_broker()
        made = [till.ask("request/verify", writer="ada", signature=DOT)["data"] for _ in range(15)]
        eventually(lambda: "the broker refuses" in terminal.log.read_text())
        assert terminal.ask("status")["undelivered"] == 15
        rules.write_text("topic readwrite #\n")
        broker.process.send_signal(signal.SIGHUP)
        till.wait("decision", seq=15)
        assert till.messages("decision") == made
        eventually(lambda: terminal.ask("status")["undelivered"] == 0)
