"""The whole system: a pad on a pseudo-terminal, the daemon as a process, and Mosquitto."""

import json
import signal
import subprocess
import threading
import time
from types import SimpleNamespace

import pytest

from penward.drivers.simulators import SimulatedPad
from penward.edge.capture.ink import to_samples
from penward.edge.client import MqttSettings, Refusal, Till
from penward.models import enrol, read_signature
from penward.models.synthesis import SyntheticWriter
from tests.system.rig import PENWARD, Mosquitto, Subscriber, Terminal, eventually

ADA = SyntheticWriter(1)


@pytest.fixture(scope="module")
def shop(tmp_path_factory, mosquitto_installed):
    folder = tmp_path_factory.mktemp("shop")
    with Mosquitto(folder) as broker, SimulatedPad("summagraphics") as pad, Subscriber(broker.port) as till:
        settings = (
            f'[pad]\ndriver = "summagraphics"\npath = "{pad.path}"\n'
            f'[mqtt]\nport = {broker.port}\nsent_ink = true\nadmin = ["enrol"]'
        )
        with Terminal(folder, settings) as terminal:
            till.wait("state", state="online", pad="ready")
            terminal.ask("enrol", writer="ada", signatures=[ADA.genuine(n).to_json() for n in range(5)])
            yield SimpleNamespace(broker=broker, pad=pad, till=till, terminal=terminal)


def arm(shop, writer="ada", **fields):
    request_id = shop.till.send("request/verify", writer=writer, **fields)
    shop.till.wait("progress", id=request_id, stage="waiting")
    return request_id


def sign(shop, signature):
    shop.pad.play(to_samples(signature))


def press_ok(shop, request_id):
    time.sleep(0.4)  # as a hand moves from the pen to the button
    shop.till.send("request/finish", id=request_id)


def answer(shop, request_id, action="verify"):
    return shop.till.wait("response", id=request_id, request=action)


def test_a_real_signature_scores_alike_through_the_library_the_command_line_mqtt_and_the_pad(shop, svc_file):
    references = [read_signature(svc_file(3, number)) for number in range(1, 6)]
    model = enrol(references)
    for interface in ("file", "sent", "pad"):  # a writer each, or the later ones would be replays
        shop.terminal.ask("enrol", writer=interface, signatures=[each.to_json() for each in references])
    for number, outcome in ((6, "accept"), (26, "reject")):
        signature = read_signature(path := svc_file(3, number))
        verdict = model.verify(signature)
        request_id = arm(shop, "pad")
        sign(shop, signature)
        decisions = [
            shop.till.wait("decision", id=request_id),
            shop.terminal.json("verify", "file", path),
            shop.till.ask("request/verify", writer="sent", signature=signature.to_json())["data"],
        ]
        assert [decision["source"] for decision in decisions] == ["pad", "file", "sent"]
        assert {verdict.outcome, *(decision["outcome"] for decision in decisions)} == {outcome}
        assert [decision["score"] for decision in decisions[1:]] == pytest.approx(
            [verdict.score] * 2, abs=1e-4
        )
        assert decisions[0]["score"] == pytest.approx(verdict.score, abs=0.1)  # the pad has 100 dpi
        if verdict.update:  # the terminal learns a clear accept by itself
            model = model.with_updates([verdict.update])
    stages = [progress["stage"] for progress in shop.till.messages("progress", id=request_id)]
    assert stages == ["waiting", "signing"]


def test_enrolment_on_the_pad_asks_again_for_a_dot(shop):
    bo = SyntheticWriter(15)  # a quick signer, as the pad plays in real time
    request_id = shop.till.send("admin/enrol", writer="bo", count=3, end="button")
    for turn, samples in enumerate(
        [to_samples(bo.genuine(0))[:2], *(to_samples(bo.genuine(n)) for n in range(3))]
    ):
        shop.till.wait("progress", turn + 1, id=request_id, stage="waiting")
        shop.pad.play(samples)
        press_ok(shop, request_id)
    assert answer(shop, request_id, "enrol")["data"]["references"] == 3
    assert [again["step"] for again in shop.till.messages("progress", id=request_id, stage="again")] == [1]
    assert (
        shop.till.ask("request/verify", writer="bo", signature=bo.genuine(9).to_json())["data"]["score"] > 0.3
    )


def test_one_capture_runs_at_a_time_and_can_be_cleared_and_finished(shop):
    request_id = arm(shop, end="button")
    assert shop.till.ask("request/verify", writer="ada")["error"]["code"] == "busy"
    shop.pad.play(to_samples(SyntheticWriter(500).genuine(1))[:60])
    time.sleep(0.4)
    assert shop.till.ask("request/clear", id=request_id)["status"] == "ok"
    shop.till.wait("progress", 2, id=request_id, stage="waiting")
    sign(shop, ADA.genuine(20))
    press_ok(shop, request_id)
    assert answer(shop, request_id)["data"]["outcome"] == "accept"
    assert shop.till.ask("request/cancel", id=request_id)["error"]["code"] == "no_capture"


def test_a_capture_that_is_cancelled_or_times_out_decides_nothing(shop):
    cancelled = arm(shop)
    shop.till.send("request/cancel", id=cancelled)
    assert answer(shop, cancelled)["error"]["code"] == "cancelled"
    timed_out = arm(shop, timeout_s=0.3)
    assert answer(shop, timed_out)["error"]["code"] == "timeout"
    assert not shop.till.messages("decision", id=cancelled) + shop.till.messages("decision", id=timed_out)


def test_an_unplug_in_mid_signature_is_a_retry_and_the_pad_comes_back(shop):
    request_id = arm(shop)
    shop.pad.play(to_samples(ADA.genuine(21))[:60])
    shop.pad.unplug()
    assert shop.till.wait("decision", id=request_id)["outcome"] == "retry"
    shop.till.wait("state", state="online", pad="absent")
    assert shop.till.ask("request/verify", writer="ada")["error"]["code"] == "pad_absent"
    shop.pad.replug()
    eventually(lambda: shop.till.messages("state")[-1]["pad"] == "ready")


def test_the_client_follows_a_capture_and_can_cancel_one(shop):
    broker, key = MqttSettings(port=shop.broker.port), shop.terminal.ask("status")["public_key"]

    def customer(progress):
        if progress["stage"] == "waiting":
            sign(shop, ADA.genuine(22))

    with Till("till-1", key, broker) as till:
        decision = till.verify("ada", context="receipt 9", on_progress=customer)
        assert (decision.outcome, decision.context) == ("accept", "receipt 9")
        with pytest.raises(Refusal, match="cancelled"):
            till.verify("ada", on_progress=lambda _: threading.Thread(target=till.cancel).start())


def test_a_command_that_is_interrupted_frees_the_pad(shop):
    command = [*PENWARD, "--config", shop.terminal.settings, "verify", "ada", "--id", "abandoned"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline() == "Sign on the pad.\n"
        process.kill()
    eventually(
        lambda: shop.till.ask("request/verify", writer="ada", timeout_s=0.1)["error"]["code"] == "timeout"
    )


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_capture_cut_off_by_a_restart_is_answered_and_never_armed_again(shop, how):
    request_id = arm(shop)
    assert shop.terminal.stop(how) == (0 if how == signal.SIGTERM else -how)
    eventually(lambda: shop.till.messages("state")[-1]["state"] == "offline")
    shop.terminal.start().on_broker()
    assert answer(shop, request_id)["error"]["code"] == "interrupted"
    again = shop.till.ask("request/verify", id=request_id, writer="ada")
    assert again["status"] == "error"
    assert len(shop.till.messages("progress", id=request_id)) == 1


def test_with_no_daemon_a_command_reads_the_pad_itself(shop):
    shop.terminal.stop()
    command = [*PENWARD, "--config", shop.terminal.settings, "verify", "ada", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline() == "Sign on the pad.\n"
        sign(shop, ADA.genuine(25))
        decision = json.load(process.stdout)
    assert (process.returncode, decision["source"]) == (0, "pad")
    shop.terminal.start()
    assert shop.till.wait("decision", id=decision["id"]) == decision


def test_the_log_holds_no_name_and_no_fault(shop):
    log = shop.terminal.log.read_text()
    assert "pad ready" in log
    assert "ada" not in log.replace("adapter", "") and "Traceback" not in log
