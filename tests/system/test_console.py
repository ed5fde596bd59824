"""The console's server, called as a program or a stranger would call it."""

import json
import re
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from penward.drivers.simulators import SimulatedPad
from penward.edge.api.console.feed import MAX_PAGES
from penward.edge.api.console.tokens import Tokens
from penward.edge.protocol.errors import Refusal
from penward.edge.protocol.requests import MAX_PAYLOAD_BYTES
from penward.edge.settings import load_settings
from penward.models import enrol
from penward.models.synthesis import SyntheticWriter
from tests.system.console_rig import CUSTOMER_TOKEN, TOKEN, Console, events_until
from tests.system.rig import Terminal, eventually

ADA = SyntheticWriter(15)
REFERENCES = [ADA.genuine(number) for number in range(5)]


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    with SimulatedPad("summagraphics") as pad:
        settings = f'admin = ["erase"]\n[pad]\ndriver = "summagraphics"\npath = "{pad.path}"'
        console = Console(tmp_path_factory.mktemp("console"), settings)
        with console.stocked(["ada"], enrol(REFERENCES)):
            eventually(lambda: console.ask("status")["pad"] == "ready")
            yield console


@pytest.mark.parametrize(
    ("path", "body", "given", "status"),
    [
        ("/", None, {"token": ""}, 200),
        ("/events", None, {"token": ""}, 401),
        (f"/events?token={TOKEN}", None, {"token": ""}, 401),
        ("/v1/status", "{}", {"token": TOKEN + "é"}, 401),
        ("/v1/status", "{}", {"Origin": "http://shop.example"}, 403),
        ("/v1/status", "{}", {"Origin": "null"}, 403),
        ("/v1/status", "{}", {"Origin": "http://127.0.0.1"}, 403),
        ("/events", None, {"Host": "shop.example"}, 403),
        ("/", None, {"Host": "127.0.0.1.shop.example"}, 403),
        ("/../front.py", None, {}, 404),
    ],
)
def test_only_its_own_page_with_the_token_is_served(console, path, body, given, status):
    with console.call(path, body, **given) as response:
        assert response.status == status
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
        assert "Access-Control-Allow-Origin" not in response.headers


@pytest.mark.parametrize(
    ("action", "fields", "code"),
    [
        ("model", {"writer": "ada"}, "unknown_topic"),
        ("confirm", {"decision": "sale"}, "admin_off"),
        ("dispute", {"decision": "sale"}, "admin_off"),
        ("receipt", {"decision": "sale", "reference": True}, "admin_off"),
        ("backup", {}, "unknown_topic"),
        ("fleet%2Frekey", {}, "unknown_topic"),
        ("unlock", {"writer": "ada"}, "admin_off"),
        ("enrol", {"writer": "ada", "replace": True}, "admin_off"),
        ("verify", {"writer": "ada", "id": "sale-7"}, "bad_request"),
        ("verify", {"writer": "ada", "context": "receipt"}, "bad_request"),
        ("writers", {"limit": 10_001}, "bad_request"),
        ("vet", {"signatures": ["x" * MAX_PAYLOAD_BYTES]}, "too_large"),
        ("writers", {"limit": 1, "token": CUSTOMER_TOKEN}, "staff_only"),
        ("erase", {"writer": "ada", "token": CUSTOMER_TOKEN}, "staff_only"),
    ],
)
def test_whoever_stands_at_the_screen_gets_no_references_and_cannot_pass_for_a_till(
    console, action, fields, code
):
    assert console.post(action, **fields)["error"]["code"] == code


def test_the_routes_of_the_first_release_answer_as_they_did(console):
    body = json.dumps({"id": "console-nobody", "writer": "nobody"})
    for path, status in (("/ask/verify", 200), ("/v1/verify", 404)):
        with console.call(path, body) as response:
            assert (response.status, json.load(response)["error"]["code"]) == (status, "unknown_writer")
    with console.call("/ask/verify", body, token="") as response:
        assert response.status == 401


def test_an_enrolment_with_an_outlier_may_be_replaced_at_once_and_no_other(console):
    steady = [each.to_json() for each in REFERENCES]
    unsteady = [*steady[:4], SyntheticWriter(500).genuine(0).to_json()]

    def replace(writer):
        return console.post("enrol", writer=writer, signatures=steady, replace=True)

    assert console.ask("enrol", writer="by command", signatures=unsteady)["outliers"]
    assert replace("by command")["error"]["code"] == "admin_off"
    assert console.post("enrol", writer="shaky", signatures=unsteady)["data"]["outliers"]
    assert replace("ada")["error"]["code"] == "admin_off"
    assert replace("shaky")["data"]["outliers"] == []
    assert replace("shaky")["error"]["code"] == "admin_off"


def test_no_page_is_sent_a_picture_and_the_customers_gets_no_name_or_score(console):
    with console.call("/events") as staff, console.call("/events", token=CUSTOMER_TOKEN) as customer:
        forgery = SyntheticWriter(501).genuine(0).to_json()
        assert "<svg" in console.ask("verify", writer="ada", signature=forgery, picture="svg")["picture"]
        for_staff, for_customer = events_until(staff, "ended"), events_until(customer, "ended")
    assert for_staff[-1]["data"]["writer"] == "ada" and "svg" not in json.dumps(for_staff)
    told = {"outcome": "reject", "reason": None, "next": for_staff[-1]["data"]["next"], "locked": False}
    assert for_customer[-1]["data"] == told and '"ada"' not in json.dumps(for_customer)


def test_a_page_that_goes_away_frees_the_pad_and_its_place(console):
    request = json.dumps({"id": "console-gone", "writer": "ada", "timeout_s": 200})
    with console.call("/events") as stream, console.call("/events", token=CUSTOMER_TOKEN) as customers:
        with closing(HTTPConnection("127.0.0.1", console.port)) as page:
            page.request("POST", "/v1/verify", request, {"Authorization": f"Bearer {TOKEN}"})
            assert events_until(stream, "progress")[-1]["writer"] == "ada"
            assert "writer" not in events_until(customers, "progress")[-1]
        assert events_until(stream, "ended")[-1]["error"]["code"] == "cancelled"

    def statuses():
        with ExitStack() as pages:
            return [pages.enter_context(console.call("/events")).status for _ in range(MAX_PAGES + 1)]

    eventually(lambda: statuses() == [200] * MAX_PAGES + [503])


def test_it_listens_on_loopback_alone_and_logs_no_token(console):
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listening = [row[1] for row in sockets if row[3] == "0A" and row[1].endswith(f":{console.port:04X}")]
    assert listening == [f"0100007F:{console.port:04X}"]
    with socket.create_connection(("127.0.0.1", console.port)) as link:
        link.sendall(f"GET / HTTP/1.1\r\nAuthorization Bearer {TOKEN}\r\n\r\n".encode())
        assert b" 400 " in link.recv(100)
    assert TOKEN not in console.log.read_text()


def test_it_is_off_and_its_server_unloaded_unless_set(tmp_path, console):
    def has_aiohttp(terminal):
        return "/aiohttp/" in Path(f"/proc/{terminal.process.pid}/maps").read_text()

    with Terminal(tmp_path) as plain:
        assert has_aiohttp(console) and not has_aiohttp(plain)
        assert plain.json("console")["error"]["code"] == "console_off"


def test_a_taken_port_stops_no_sale_and_the_token_is_made_once(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as squatter,
        Terminal(tmp_path, f"[console]\nport = {squatter.getsockname()[1]}") as terminal,
    ):
        eventually(lambda: "the console waits for its port" in terminal.log.read_text())
        assert terminal.ask("status")["writers"] == 0
        url = terminal.json("console")["url"]
    assert re.search(r"#token=[\w-]{32}$", url) and terminal.json("console")["url"] == url
    assert (terminal.state / "console.token").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('token = "short"', "16 to 256"),
        (f'token = "{TOKEN}"\ntoken_file = "empty"', "not both"),
        ('token_file = "empty"', "16 to 256"),
        ('token_file = "absent"', "check the path"),
        ('host = "0.0.0.0"', "unknown field `host`"),
        ('admin = ["backup"]', "backup"),
    ],
)
def test_unsafe_or_mistyped_settings_are_refused(tmp_path, line, complaint):
    (tmp_path / "empty").touch()
    with pytest.raises(Refusal, match=complaint):
        Tokens.read(load_settings(Terminal(tmp_path, f"[console]\n{line}").settings).console, tmp_path)
