"""`Till` against a real terminal, through Mosquitto with the shipped access list and with 0.1.0's."""

import json
import posixpath
import re
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from penward.edge.api.mqtt.home_assistant import discovery
from penward.edge.client import MqttSettings, Refusal, Till
from penward.models import Signature
from penward.models.synthesis import SyntheticWriter
from tests.system.brokers import NATS, Nats
from tests.system.rig import DOT, PATIENCE_S, Mosquitto, Subscriber, Terminal, eventually

ROOT = Path(__file__).parents[2]
ACCESS_LIST = (ROOT / "systemd" / "mosquitto.acl").read_text()
# Release 0.1.0's list granted no topic under response/, and neither `capture` nor `audit`.
OLD_ACCESS_LIST = re.sub(
    r"(?m)^.*/(capture|audit|response/.*)$", "", ACCESS_LIST.replace("%u/response/#", "%u/response")
)
USERS = ("till-1", "checkout-1", "admin", "homeassistant")
PACKET_BYTES = 128 * 1024
ADA = SyntheticWriter(1)


@contextmanager
def open_shop(folder, state, access_list, settings=""):
    (passwords := folder / "passwords").write_text("".join(f"{user}:secret\n" for user in USERS))
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True)
    (rules := folder / "rules").write_text(access_list)
    options = f"password_file {passwords}\nacl_file {rules}\nmax_packet_size {PACKET_BYTES}"
    with Mosquitto(folder, options) as broker:
        login = f'port = {broker.port}\nusername = "till-1"\npassword = "secret"'
        terminal = Terminal(folder, f'[mqtt]\n{login}\nadmin = ["writers", "unlock"]\n{settings}')
        shutil.copytree(state, terminal.state)

        def till(user, **options):
            link = MqttSettings(port=broker.port, username=user, password="secret")
            return Till("till-1", key, link, PATIENCE_S, **options)

        def listener(user):
            return Subscriber(broker.port, prepare=lambda client: client.username_pw_set(user, "secret"))

        with terminal:
            key = terminal.on_broker().ask("status")["public_key"]
            yield SimpleNamespace(broker=broker, terminal=terminal, till=till, listener=listener)


@pytest.fixture(scope="module")
def shop(tmp_path_factory, enrolled_state, mosquitto_installed):
    folder = tmp_path_factory.mktemp("rights")
    with open_shop(folder, enrolled_state, ACCESS_LIST, "home_assistant = true") as shop:
        yield shop


def test_an_administrators_answer_does_not_reach_a_till(shop):
    with (
        shop.listener("checkout-1") as checkout,
        shop.till("admin", response_topic="response/admin") as admin,
    ):
        assert admin.ask("admin/writers", id="private")["writers"][0]["writer"] == "ada"
        checkout.ask("request/status", id="later")
        assert [body["id"] for topic, body in checkout.heard if topic.startswith("response")] == ["later"]


@pytest.mark.parametrize("topic", ["decision", "audit", "status", "office/report", "../till-2/response"])
def test_a_till_cannot_have_an_answer_published_as_something_else(shop, topic):
    reply_to = posixpath.normpath(f"penward/till-1/{topic}")
    with shop.listener("checkout-1") as checkout:
        command = f"mosquitto_pub -V 5 -p {shop.broker.port} -u checkout-1 -P secret -q 1".split()
        asking = ["-t", "penward/till-1/request/status", "-m", json.dumps({"id": topic})]
        subprocess.run([*command, *asking, "-D", "publish", "response-topic", reply_to], check=True)
        assert checkout.wait("response", id=topic)["status"] == "ok"


def test_a_picture_is_in_the_tills_own_response_and_never_broadcast(shop):
    with (
        shop.listener("admin") as other,
        shop.till("checkout-1", response_topic="response/checkout-1") as till,
    ):
        decision = till.verify("ada", ADA.genuine(5), prompt="Pay 9.50", picture="png")
        assert (decision.outcome, decision.prompt, till.picture[:4]) == ("accept", "Pay 9.50", b"\x89PNG")
        captured = till.capture(signature=ADA.genuine(6), context="parcel 7", picture="svg")
        assert (captured.writer, captured.context, till.picture[:4]) == (None, "parcel 7", b"<svg")
        other.wait("decision", id=decision.id), other.wait("capture", id=captured.id)
        assert not re.search("picture|<svg|iVBOR", json.dumps(other.heard))
        till.verify("ada", Signature(**DOT))
        assert till.picture is None


def test_a_level_may_be_a_false_accept_rate(shop):
    with shop.till("checkout-1") as till:
        assert float(till.verify("ada", ADA.genuine(7), level=0.02).level) == 0.02


def test_a_till_follows_two_changes_of_key_from_its_first_pin(shop):
    with shop.till("checkout-1") as till:
        for _ in range(2):
            new_key = shop.terminal.ask("new_key")["public_key"]
            assert till.verify("ada", Signature(**DOT)).is_signed_by(new_key)


def test_a_long_history_comes_in_pages_that_the_broker_takes(shop):
    with shop.till("checkout-1") as till:
        first = till.verify("ada", Signature(**DOT)).seq
        for _ in range(399):
            till.ask("request/verify", writer="ada", signature=DOT)
        pages = [till.ask("request/history", after=first - 1, limit=400)]
        while pages[-1]["more"]:
            pages.append(till.ask("request/history", after=pages[-1]["decisions"][-1]["seq"], limit=400))
    assert len(pages) > 1
    assert [row["seq"] for page in pages for row in page["decisions"]] == list(range(first, first + 400))
    assert shop.terminal.log.read_text().count("connected to the broker") == 1


def test_home_assistant_finds_sensors_that_read_what_the_terminal_publishes(shop):
    jinja2, configs = pytest.importorskip("jinja2"), {}

    def hear(_client, _data, message):
        configs[message.topic] = json.loads(message.payload)

    with shop.listener("homeassistant") as home, shop.till("checkout-1") as till:
        home.client.message_callback_add("homeassistant/#", hear)
        home.client.subscribe("homeassistant/#")
        eventually(lambda: len(configs) == 8)
        status = till.ask("request/status")
        published = {"penward/till-1/state": home.wait("state"), "penward/till-1/status": status}

    def shown(template, topic):
        return jinja2.Template(template, undefined=jinja2.StrictUndefined).render(value_json=published[topic])

    assert {
        topic.split("/")[3]: shown(config["value_template"], config["state_topic"])
        for topic, config in configs.items()
    } == {"online": "online", "pad": "none", "writers": "1"} | {
        name: str(count)
        for name, count in [
            *status["decisions"].items(),
            ("errors", sum(status["errors"].values())),
            ("undelivered", status["undelivered"]),
        ]
    }
    available = [each for config in configs.values() for each in config.get("availability", ())]
    assert {shown(each["value_template"], each["topic"]) for each in available} == {"online"}
    assert len({config["unique_id"] for config in configs.values()}) == len(configs)


def test_any_terminals_name_gives_discovery_topics_of_its_own():
    topics = [topic for name in ("till 1", "till_1", "till.1", "レジ") for topic, _ in discovery(name, "p/")]
    assert len(set(topics)) == len(topics)
    assert all(re.fullmatch(r"homeassistant(/[a-zA-Z0-9_-]+){3}/config", topic) for topic in topics)


def test_an_access_list_from_0_1_0_holds_up_no_decision(tmp_path, enrolled_state, mosquitto_installed):
    with ExitStack() as stack:
        shop = stack.enter_context(open_shop(tmp_path, enrolled_state, OLD_ACCESS_LIST))
        admin, heard = stack.enter_context(shop.till("admin")), stack.enter_context(shop.listener("admin"))
        for seed in range(15):  # more of each than an outbox has in flight
            admin.ask("admin/unlock", writer="ada")
            admin.capture(signature=ADA.genuine(seed))
            heard.wait("decision", id=admin.verify("ada", Signature(**DOT)).id)
        eventually(lambda: admin.ask("request/status")["undelivered"] == 15)
        assert admin.ask("request/status")["undelivered_audit"] >= 15
        assert not heard.messages("capture") and not heard.messages("audit")


@pytest.mark.skipif(NATS is None, reason="NATS is not installed")
def test_a_response_topic_on_a_3_1_1_broker_is_an_error_and_not_a_broadcast(tmp_path):
    with Nats(tmp_path) as broker, pytest.raises(Refusal, match="MQTT 5"):
        Till("till-1", "", MqttSettings(port=broker.port), response_topic="response/a").ask("request/status")
