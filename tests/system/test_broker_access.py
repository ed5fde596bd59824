"""Who may reach the broker, and what each may do there: TLS, passwords, certificates and the access list."""

import asyncio
import datetime
import ipaddress
import queue
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from paho.mqtt import client as paho

from penward.edge.broker.connection import Broker
from penward.edge.client import MqttSettings, Refusal, Till
from penward.models import read_signature
from tests.system.rig import DOT, PATIENCE_S, Mosquitto, Subscriber, eventually

ACCESS_LIST = Path(__file__).parents[2] / "systemd" / "mosquitto.acl"
USERS = ("till-1", "till-2", "checkout-1", "admin")

pytestmark = pytest.mark.usefixtures("mosquitto_installed")


class Authority:
    def __init__(self, folder, name):
        self.folder, self.name, self.key = folder, name, None
        self.file = self.issue(name)["cert_file"]

    def issue(self, name, address="127.0.0.1", from_day=-1):
        """The first certificate is the authority's own."""
        key = ec.generate_private_key(ec.SECP256R1())
        first, self.key = self.key is None, self.key or key
        start = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=from_day)
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, self.name))
        certificate = (
            x509.CertificateBuilder(
                issuer,
                subject,
                key.public_key(),
                x509.random_serial_number(),
                start,
                start + datetime.timedelta(2),
            )
            .add_extension(x509.BasicConstraints(ca=first, path_length=None), critical=True)
            .add_extension(x509.KeyUsage(True, *[False] * 4, first, *[False] * 3), critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), False)
            .add_extension(
                x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))]), False
            )
            .sign(self.key, hashes.SHA256())
        )
        files = {f"{kind}_file": self.folder / f"{self.name}-{name}.{kind}" for kind in ("cert", "key")}
        pem = serialization.Encoding.PEM
        files["cert_file"].write_bytes(certificate.public_bytes(pem))
        files["key_file"].write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        return files

    def listener(self, **options):
        files = self.issue("broker", **options)
        return f"cafile {self.file}\ncertfile {files['cert_file']}\nkeyfile {files['key_file']}\n"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path, "shop")


@pytest.fixture
def passwords(tmp_path):
    path = tmp_path / "passwords"
    path.write_text("".join(f"{user}:{user} secret\n" for user in USERS))
    subprocess.run(["mosquitto_passwd", "-U", path], check=True)
    return f"password_file {path}\n"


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


def test_the_access_list_grants_each_role_its_own_topics_and_no_others(tmp_path, passwords):
    told = {"till-1": {"checkout-1", "admin"}, "till-2": {"admin"}}
    expected = {("till-1", "fleet/1/all", "till-1")}
    for terminal, askers in told.items():
        expected |= {(asker, f"{terminal}/request/verify", terminal) for asker in askers}
        expected |= {
            ("admin", f"{terminal}/admin/enrol", terminal),
            (terminal, f"{terminal}/status", "admin"),
        }
        for topic in ("response", "progress", "decision", "state"):
            expected |= {(terminal, f"{terminal}/{topic}", asker) for asker in askers}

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
            client.on_message = lambda _, reader, sent: heard.add(
                (sent.payload.decode(), sent.topic[8:], reader)
            )
            client.connect("127.0.0.1", broker.port)
            client.loop_start()
            stack.callback(client.loop_stop), stack.callback(client.disconnect)
            settle(client)
        for user, client in clients.items():
            for topic in {topic for _, topic, _ in expected}:
                client.publish(f"penward/{topic}", user)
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
