"""The HTTP API of a real daemon with a simulated pad. Every exchange is held against its own document."""

import http.client
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

from penward.drivers.simulators import SimulatedPad
from penward.edge.api.http.actions import MAX_LARGE_BODIES
from penward.edge.api.http.connections import MAX_CONNECTIONS
from penward.edge.api.http.front import OFFERED
from penward.edge.capture.ink import to_samples
from penward.edge.cli.bench.gauges import memory_mb
from penward.edge.cli.demo.stage import free_port
from penward.edge.client import check_decision
from penward.edge.protocol.requests import MAX_PAYLOAD_BYTES
from penward.models.synthesis import SyntheticWriter
from tests.system.access_rig import Authority
from tests.system.rig import DOT, PATIENCE_S, Terminal, eventually

DOCS = Path(__file__).parents[2] / "docs"
TOKEN = "a-token-for-these-tests"
ADA = SyntheticWriter(1)
ADMIN = '["enrol", "confirm", "dispute", "erase", "unlock", "writers", "audit"]'


class Api:
    def __init__(self, folder, state, settings, tls=None):
        self.port, self.tls = free_port(), tls
        (folder / "http.token").write_text(f"\ufeff{TOKEN}\r\n")  # as Notepad saves it
        self.terminal = Terminal(folder, f'[http]\nport = {self.port}\ntoken_file = "http.token"\n{settings}')
        shutil.copytree(state, self.terminal.state)

    def wait(self):
        eventually(lambda: "the HTTP API is on port" in self.terminal.log.read_text())
        self.document = json.loads(self.fetch("GET", "/openapi.json")[1])

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE_S, context=self.tls)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)

    @contextmanager
    def open(self, method, path, body=None, token=TOKEN, **headers):
        with closing(self.connect()) as link:
            link.request(
                method, path, body, headers | ({"Authorization": f"Bearer {token}"} if token else {})
            )
            with link.getresponse() as answer:
                yield answer

    def fetch(self, *request, **options):
        with self.open(*request, **options) as answer:
            return answer, answer.read()

    def holds(self, message, schema):
        Draft202012Validator(schema | {"components": self.document["components"]}).validate(message)

    def post(self, action, expected=200, /, **fields):
        """The data or the error."""
        request, operation = (
            {"id": uuid.uuid4().hex} | fields,
            self.document["paths"][f"/v1/{action}"]["post"],
        )
        answer, body = self.fetch("POST", f"/v1/{action}", json.dumps(request))
        response, described = json.loads(body), operation["responses"][str(answer.status)]
        assert answer.status == expected, response
        if expected == 200:
            self.holds(request, operation["requestBody"]["content"]["application/json"]["schema"])
        else:
            described = self.document["components"]["responses"][described["$ref"].rpartition("/")[2]]
        self.holds(response, described["content"]["application/json"]["schema"])
        return response.get("error") or response["data"]

    @contextmanager
    def events(self, action, **fields):
        def read(answer):
            for line in answer:
                if line.startswith(b"event: "):
                    name, message = line[7:].strip().decode(), json.loads(answer.readline()[6:])
                    if name == "progress":
                        self.holds(message, {"$ref": "#/components/schemas/Progress"})
                    yield name, message

        with self.open("POST", f"/v1/{action}", json.dumps(fields), Accept="text/event-stream") as answer:
            yield answer.status, read(answer)


@pytest.fixture(scope="module")
def api(tmp_path_factory, enrolled_state):
    with SimulatedPad("summagraphics") as pad:
        settings = f'sent_ink = true\nadmin = {ADMIN}\n[pad]\ndriver = "summagraphics"\npath = "{pad.path}"'
        api = Api(tmp_path_factory.mktemp("http"), enrolled_state, settings)
        with api.terminal:
            api.pad = pad
            api.wait()
            eventually(lambda: api.post("status")["pad"] == "ready")
            yield api
            assert api.terminal.stop() == 0
    assert not re.search(f"Traceback|{TOKEN}", api.terminal.log.read_text())


def test_the_document_is_valid_and_offers_what_mqtt_does(api):
    validate(api.document)
    assert set(api.document["paths"]) == {"/metrics", "/openapi.json", *(f"/v1/{name}" for name in OFFERED)}
    assert not re.search(r'"(forgery_)?files?":', json.dumps(api.document))
    schema = {"$ref": "#/components/schemas/VerifyRequest", "components": api.document["components"]}
    for wrong in ({"signature": {"x": [1]}}, {"writer": ""}, {"colour": "red"}):
        assert not Draft202012Validator(schema).is_valid({"id": 1, "writer": "ada"} | wrong)


def test_a_writers_whole_life_keeps_to_the_document(api):
    signatures = [SyntheticWriter(2).genuine(seed).to_json() for seed in range(7)]
    assert api.post("enrol", writer="bo", signatures=signatures[:5])["references"] == 5
    request = {"id": "bo's sale", "writer": "bo", "signature": signatures[5], "picture": "svg"}
    decision = api.post("verify", **request)
    assert api.post("verify", **request) == decision
    assert check_decision(decision, api.post("status")["public_key"]).source == "http"
    assert decision["picture"].startswith("<svg")
    captured = api.post("capture", writer="bo", signature=signatures[6])
    assert api.post("confirm", decision=captured["id"], staff="Kim")["confirmed"]
    assert api.post("dispute", decision=decision["id"])["disputed"]
    assert api.post("history", writer="bo")["decisions"][0]["disputed"]["via"] == "http"
    assert api.post("history", stream="capture")["captures"][0]["confirmed"]["staff"] == "Kim"
    assert api.post("writer", writer="bo")["enrolled"] and not api.post("unlock", writer="bo")["locked"]
    assert len(api.post("writers", details=True)["writers"]) == 2
    assert api.post("erase", writer="bo") == {"erased": True}
    assert api.post("audit")["events"][-1]["action"] == "erase"


def test_each_error_has_its_status_code(api):
    assert api.post("verify", 400)["code"] == "bad_request"
    assert api.post("verify", 400, writer="ada", signature={"x": [1]})["code"] == "bad_signature"
    assert api.post("verify", 404, writer="nobody")["code"] == "unknown_writer"
    assert api.post("verify", 409, writer="ada", timeout_s=0.05)["code"] == "timeout"
    assert api.post("status", 413, staff="x" * MAX_PAYLOAD_BYTES)["code"] == "too_large"
    for method, path, status in (("POST", "/v1/backup", 404), ("GET", "/", 404), ("GET", "/v1/status", 405)):
        answer, body = api.fetch(method, path, "{}")
        assert (answer.status, json.loads(body)["status"]) == (status, "error")
    with api.events("verify", id="refused", writer="nobody") as (status, events):
        assert (status, [name for name, _ in events]) == (404, ["response"])


@pytest.mark.parametrize("token", [None, TOKEN[:-1], "é" * 20])
def test_nothing_is_served_without_the_token(api, token):
    for method, path in (("POST", "/v1/status"), ("GET", "/metrics"), ("GET", "/openapi.json")):
        answer, _ = api.fetch(method, path, '{"id": 1}', token)
        assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_a_malformed_request_is_not_quoted_in_the_log(api):
    with socket.create_connection(("127.0.0.1", api.port)) as link:
        link.sendall(f"POST /v1/status HTTP/1.1\r\nAuthorization Bearer {TOKEN}\r\n\r\n".encode())
        assert b" 400 " in link.recv(100)
    assert TOKEN not in api.terminal.log.read_text()


def test_progress_streams_and_the_buttons_work_from_another_connection(api):
    with api.events("verify", id="buttons", writer="ada", end="button") as (status, events):
        assert (status, next(events)) == (200, ("progress", {"id": "buttons", "stage": "waiting"}))
        assert api.post("capture", 409)["code"] == "busy"
        assert api.post("clear", id="buttons") == api.post("cancel", id="buttons") == {}
        name, response = list(events)[-1]
    assert (name, response["error"]["code"]) == ("response", "cancelled")
    assert api.post("finish", 409, id="buttons")["code"] == "no_capture"


def test_a_client_that_goes_away_cancels_its_own_capture_and_no_other(api):
    request = {"id": 2**53 - 1, "writer": "ada", "timeout_s": 600}
    with api.events("verify", **request) as (_, events):
        next(events)
        with closing(api.connect()) as repeat:
            repeat.request("POST", "/v1/verify", json.dumps(request), {"Authorization": f"Bearer {TOKEN}"})
            api.post("status")
        api.post("status")
        assert api.post("clear", id=request["id"]) == {}
    assert api.post("verify", 409, **request)["code"] == "cancelled"


def test_idle_connections_make_way_and_a_running_capture_does_not(api):
    with api.events("capture", id="kept", timeout_s=600) as (_, events), ExitStack() as idle:
        next(events)
        for _ in range(MAX_CONNECTIONS + 20):
            idle.enter_context(socket.create_connection(("127.0.0.1", api.port)))
        assert api.post("cancel", id="kept") == {}
        assert list(events)[-1][0] == "response"


def test_many_of_the_largest_bodies_at_once_take_little_memory(api):
    def send(number):
        pieces = [b'{"id": "large %d", "writer": "ada", "signature": ' % number, padding, b"}"]
        # Without a length, the body goes in chunks.
        length = {"Content-Length": sum(map(len, pieces))} if number % 2 else {}
        return api.fetch("POST", "/v1/verify", pieces, **length)[0].status

    padding = json.dumps(DOT).encode().ljust(MAX_PAYLOAD_BYTES - 100)
    before_mb = memory_mb(api.terminal.process.pid, peak=True)
    with ThreadPoolExecutor(20) as threads:
        statuses = list(threads.map(send, range(20)))
    assert statuses.count(200) >= MAX_LARGE_BODIES and set(statuses) <= {200, 503}
    assert memory_mb(api.terminal.process.pid, peak=True) - before_mb < 80  # they come to 160 MB


def test_the_metrics_are_the_counters_of_status_and_the_monitors_token_opens_nothing_else(api):
    page = (DOCS / "monitoring.md").read_text()
    command = re.search(r"```shell\n(.*)", page)[1].replace("/etc/penward/http.token", "plain.token")
    (api.terminal.folder / "plain.token").write_text(TOKEN + "\n")
    subprocess.run(["bash", "-c", command], cwd=api.terminal.folder, check=True)
    token = (api.terminal.folder / "penward.token").read_text().strip()
    assert api.fetch("POST", "/v1/status", '{"id": 1}', token)[0].status == 401
    api.post("verify", writer="ada", signature=DOT)
    status, text = api.post("status"), api.fetch("GET", "/metrics", token=token)[1].decode()
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    for counter in ("decisions", "errors"):
        counted = {key[1]: value for key, value in samples.items() if key[0] == f"penward_{counter}_total"}
        assert counted == status[counter] != {}
    assert samples["penward_decision_seconds_bucket", "+Inf"] == sum(status["decisions"].values())
    assert samples["penward_decision_seconds_sum",] > 0
    assert samples["penward_writers",] == status["writers"]
    assert samples["penward_pad", "ready"] == samples["penward_broker", "none"] == 1
    assert samples["penward_info", "till-1", status["version"]] == 1
    assert set(re.findall(r"^\| `(penward_\w+)` ", page, re.MULTILINE)) == {
        re.sub("_(bucket|sum|count)$", "", key[0]) for key in samples if key[0].startswith("penward")
    }


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
@pytest.mark.parametrize("pinned", ["the terminal's key", "another key"])
def test_the_manuals_till_in_node_asks_and_checks_the_proof(api, tmp_path, pinned):
    script, right = tmp_path / "till.mjs", pinned == "the terminal's key"
    script.write_text(re.search(r"```js\n(.*?)```", (DOCS / "http.md").read_text(), re.DOTALL)[1])
    environment = os.environ | {
        "PENWARD_URL": f"http://127.0.0.1:{api.port}",
        "PENWARD_TOKEN": TOKEN,
        "PENWARD_KEY": api.post("status")["public_key"] if right else "11" * 32,
    }
    command, pipe = ["node", script, "ada", "reçu 9"], subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdout=pipe, stderr=pipe, text=True) as node:
        assert node.stdout.readline() == "waiting\n"
        api.pad.play(to_samples(ADA.genuine(5 + right)))
        said, complaint = node.communicate(timeout=PATIENCE_S)
    if right:
        assert (node.returncode, said.split()) == (0, ["signing", "accept"]), complaint
    else:
        assert node.returncode and "Error: bad proof" in complaint and "accept" not in said


def test_over_tls_with_the_default_rights(tmp_path, enrolled_state):
    authority = Authority(tmp_path, "shop")
    files = "".join(f'{name} = "{path}"\n' for name, path in authority.issue("till-1").items())
    pad = f'[pad]\ndriver = "summagraphics"\npath = "{tmp_path}/absent"'
    api = Api(tmp_path, enrolled_state, files + pad, ssl.create_default_context(cafile=authority.file))
    with api.terminal, ExitStack() as idle:
        api.wait()
        for _ in range(MAX_CONNECTIONS + 20):  # none of these begins its handshake
            idle.enter_context(socket.create_connection(("127.0.0.1", api.port)))
        assert "[http]" in api.post("erase", 403, writer="ada")["advice"]
        assert api.post("verify", 403, writer="ada", signature=DOT)["code"] == "sent_ink_off"
        assert api.post("verify", 503, writer="ada")["code"] == "pad_absent"
        assert api.terminal.stop() == 0
    assert "Traceback" not in api.terminal.log.read_text()
