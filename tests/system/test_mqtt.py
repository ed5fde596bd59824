"""The daemon and a Mosquitto that comes and goes."""

import json
import signal
import time

from penward.edge.broker.connection import STALL_S
from penward.edge.cli.demo.stage import embedded_broker
from penward.edge.client import MqttSettings, Till
from penward.models import read_signature
from tests.system.rig import DOT, Mosquitto, Subscriber, eventually


def test_decisions_made_with_no_broker_go_out_in_order_when_there_is_one(
    tmp_path, mosquitto_installed, terminal_on
):
    broker = Mosquitto(tmp_path)
    with terminal_on(broker.port) as terminal:
        for last_seq in (150, 300):  # absent at the start, and then restarted
            for _ in range(150):
                terminal.ask("verify", writer="ada", signature=DOT)
            terminal.process.send_signal(signal.SIGSTOP)  # until the subscriber is there
            with broker, Subscriber(broker.port) as till:
                terminal.process.send_signal(signal.SIGCONT)
                till.wait("decision", seq=last_seq)
                assert [d["seq"] for d in till.messages("decision")] == list(
                    range(last_seq - 149, last_seq + 1)
                )
                page = till.ask("request/history", after=last_seq - 2)["data"]
                assert page["decisions"] == till.messages("decision")[-2:]
                eventually(lambda: terminal.ask("status")["undelivered"] == 0)
            eventually(lambda: terminal.ask("status")["broker"] == "disconnected")


def test_only_the_state_is_retained_and_the_will_says_offline(broker, terminal_on, synthetic_files):
    genuine = read_signature(synthetic_files[5]).to_json()
    with terminal_on(broker.port) as terminal, Subscriber(broker.port) as till:
        assert till.wait("state") == {"state": "online", "pad": "none"}
        response = till.ask("request/verify", writer="ada", signature=genuine)
        assert response["data"] == till.wait("decision", outcome="accept")
        assert till.ask("request/status")["data"]["decisions"]["accept"] == 1
        terminal.kill()
        till.wait("state", state="offline")
    with Subscriber(broker.port) as late:
        late.wait("state")
        assert late.heard == [("state", {"state": "offline", "pad": "none"})]


def test_requests_that_are_old_retained_stale_or_not_allowed_decide_nothing(broker, terminal_on):
    def request(request_id):
        return json.dumps({"id": request_id, "writer": "ada", "signature": DOT})

    terminal = terminal_on(broker.port, 'admin = ["writers"]')
    with Subscriber(broker.port) as till:
        terminal.start().on_broker().stop()
        till.publish("request/verify", request("while offline"))
        till.publish("request/verify", request("left retained"), retain=True)
        with terminal:
            terminal.on_broker()
            till.publish("request/verify", request("retained"), retain=True)
            assert till.wait("response", id="retained")["error"]["code"] == "retained"
            assert till.ask("admin/erase", writer="ada")["error"]["code"] == "admin_off"
            for topic in ("request/erase", "request/model", "admin/model"):
                assert till.ask(topic, writer="ada")["error"]["code"] == "unknown_topic"
            till.publish("request/verify", b"\xff\x00 not JSON")
            assert till.wait("response", id=None)["error"]["code"] == "bad_request"

            terminal.process.send_signal(signal.SIGSTOP)
            for number in range(100):  # more than the broker lets out at once
                till.publish("request/verify", request(f"stalled {number}"))
            time.sleep(STALL_S + 0.1)
            terminal.process.send_signal(signal.SIGCONT)
            assert till.wait("response", id="stalled 99")["error"]["code"] == "stale"
            assert (
                eventually(lambda: time.sleep(0.3) or till.ask("admin/writers").get("data"))["writers"][0][
                    "writer"
                ]
                == "ada"
            )
            assert terminal.ask("history")["decisions"] == []


def test_a_terminal_with_a_pad_takes_no_sent_ink_by_default(broker, terminal_on, tmp_path):
    pad = f'[pad]\ndriver = "summagraphics"\npath = "{tmp_path}/unplugged"'
    with terminal_on(broker.port, pad), Subscriber(broker.port) as till:
        assert till.wait("state") == {"state": "online", "pad": "absent"}
        assert till.ask("request/verify", writer="ada", signature=DOT)["error"]["code"] == "sent_ink_off"


def test_a_broker_that_speaks_only_mqtt_3_needs_no_setting(terminal_on, synthetic_files):
    with embedded_broker() as port, terminal_on(port) as terminal:
        key = terminal.on_broker().ask("status")["public_key"]
        with Till("till-1", key, MqttSettings(port=port)) as till:
            assert till.verify("ada", read_signature(synthetic_files[5])).outcome == "accept"
        assert "MQTTv311" in terminal.log.read_text()
