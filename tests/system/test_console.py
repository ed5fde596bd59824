"""The console: in headless Chromium, and called as a stranger would call it."""

import json
import os
import re
import socket
import subprocess
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace

import pytest

from penward.drivers.simulators import SimulatedPad
from penward.edge.api.console.feed import MAX_PAGES
from penward.edge.api.console.tokens import Tokens
from penward.edge.capture.ink import to_samples
from penward.edge.cli.connection import connect
from penward.edge.protocol.errors import Refusal
from penward.edge.protocol.requests import MAX_PAYLOAD_BYTES
from penward.edge.settings import ConsoleSettings, load_settings
from penward.models.synthesis import SyntheticWriter
from tests.system.console_rig import CHROMIUM, TOKEN, Console, Screen, chromium, events_until, expect
from tests.system.rig import PENWARD, Terminal, eventually

ADA, STRANGER = SyntheticWriter(15), SyntheticWriter(500)
REFERENCES = [ADA.genuine(number) for number in range(5)]
CUSTOMER_TOKEN = Tokens.read(ConsoleSettings(token=TOKEN), Path()).customer


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with SimulatedPad("summagraphics") as pad:
        settings = f'admin = ["erase"]\n[pad]\ndriver = "summagraphics"\npath = "{pad.path}"'
        with Console(tmp_path_factory.mktemp("console"), settings) as console:
            console.ask("enrol", writer="ada", signatures=[one.to_json() for one in REFERENCES])
            eventually(lambda: console.ask("status")["pad"] == "ready")
            yield SimpleNamespace(console=console, pad=pad)


@pytest.fixture
def console(shop):
    return shop.console


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    with chromium() as running:
        yield running


@pytest.fixture
def open_screen(browser):
    screens = []

    def open_one(url, **options):
        screens.append(Screen(browser, url, **options))
        return screens[-1]

    yield open_one
    for screen in screens:
        screen.page.close()
    assert [fault for screen in screens for fault in screen.faults] == []


def test_a_writer_named_script_enrols_is_accepted_resists_a_forger_and_is_erased(console, open_screen):
    name, screen = "<script>alert(1)</script>", open_screen(console.url, has_touch=True)
    screen.shows("Pad ready")
    assert TOKEN not in screen.page.url
    screen.page.get_by_label("This screen").check()
    screen.enrol(name, REFERENCES)

    screen.press("Verify now")
    screen.shows(f"Signing as {name}")
    assert not screen.has_ink()
    screen.draw(ADA.genuine(10), "touch")
    eventually(screen.has_ink)
    screen.press("Done")
    screen.shows(f"The signature matches {name}.")
    screen.press("Sign again")
    screen.sign(STRANGER.genuine(0), "pen")
    screen.shows("Rejected")
    screen.shows("from the enrolled signature")
    decisions = console.ask("history")["decisions"][-2:]
    assert [(d["writer"], d["source"], d["outcome"]) for d in decisions] == [
        (name, "console", "accept"),
        (name, "console", "reject"),
    ]

    screen.press("Close")
    expect(screen.page.locator("#recent li").first).to_contain_text(name)
    screen.press("Decisions")
    expect(screen.page.locator("#decision-rows tr").first).to_contain_text(name)
    screen.press("Writers")
    screen.press(name)
    [model] = console.ask("writers", writer=name, details=True)["writers"]
    expect(screen.page.locator("#kernels li")).to_have_count(len(model["kernels"]))
    expect(screen.page.locator("#features li")).to_have_text(model["features"])
    assert screen.page.locator("script").count() == 1
    assert screen.page.evaluate("document.documentElement.scrollHeight") == 480
    screen.press("Erase")
    screen.press("Erase for good")
    screen.shows("1–1 of 1")
    assert not console.ask("writer", writer=name)["enrolled"]


def test_a_dot_is_asked_for_again_during_enrolment(console, open_screen):
    screen = open_screen(console.url)
    screen.page.get_by_label("This screen").check()
    screen.begin("Enrol", "hesitant")
    screen.page.locator("#sheet").click()
    screen.press("Done")
    screen.shows("Sign number 1 again")
    screen.press("Cancel")
    screen.shows("Take a signature")


def test_both_screens_follow_the_pad_and_the_customers_shows_no_name_or_score(shop, open_screen):
    staff = open_screen(shop.console.url)
    customer = open_screen(shop.console.url.replace(TOKEN, CUSTOMER_TOKEN))
    customer.shows("Welcome")
    with shop.console.call("/events", token=CUSTOMER_TOKEN) as stream:
        with connect(load_settings(shop.console.settings)) as till:
            till.send("verify", {"id": "sale", "writer": "ada", "end": "button", "timeout_s": 200})
            customer.shows("Please sign")
            shop.pad.play(to_samples(STRANGER.genuine(1)))
            eventually(lambda: staff.has_ink() and customer.has_ink())
            customer.press("Done")
            assert till.receive()["outcome"] == "reject"
        events = events_until(stream, "ended")
    staff.shows("Threshold")
    expect(customer.page.locator("#result-title")).to_have_text("Rejected")
    assert not customer.has_ink()
    assert events[-1]["data"] == {"outcome": "reject", "reason": None}
    assert '"ada"' not in json.dumps(events)
    points = [point for event in events if event["event"] == "ink" for point in event["points"] if point]
    assert {len(point) for point in points} == {2}


def test_the_demo_prints_an_address_that_works_and_leaves_nothing_behind(open_screen, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    command = [*PENWARD, "demo", "--console"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            url = next(line.strip() for line in demo.stdout if "http://" in line)
            screen = open_screen(url.partition("#")[0])
            screen.shows("This page needs its token")
            screen.page.goto(url)
            screen.shows("Take a signature")
            assert list(tmp_path.iterdir())
        finally:
            demo.terminate()
        assert demo.wait() == 0
    screen.shows("The terminal is not answering")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("path", "body", "given", "status"),
    [
        ("/", None, {"token": ""}, 200),
        ("/events", None, {"token": ""}, 401),
        (f"/events?token={TOKEN}", None, {"token": ""}, 401),
        ("/ask/status", "{}", {"token": TOKEN + "é"}, 401),
        ("/ask/status", "{}", {"Origin": "http://shop.example"}, 403),
        ("/ask/status", "{}", {"Origin": "null"}, 403),
        ("/ask/status", "{}", {"Origin": "http://127.0.0.1"}, 403),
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
        ("confirm", {}, "unknown_topic"),
        ("backup", {}, "unknown_topic"),
        ("fleet%2Frekey", {}, "unknown_topic"),
        ("unlock", {"writer": "ada"}, "admin_off"),
        ("enrol", {"writer": "ada", "replace": True}, "admin_off"),
        ("verify", {"writer": "ada", "id": "sale-7"}, "bad_request"),
        ("verify", {"writer": "ada", "context": "receipt"}, "bad_request"),
        ("writers", {"limit": 10_000}, "bad_request"),
        ("vet", {"signatures": ["x" * MAX_PAYLOAD_BYTES]}, "too_large"),
        ("writers", {"limit": 1, "token": CUSTOMER_TOKEN}, "staff_only"),
        ("erase", {"writer": "ada", "token": CUSTOMER_TOKEN}, "staff_only"),
    ],
)
def test_whoever_stands_at_the_screen_gets_no_references_and_cannot_pass_for_a_till(
    console, action, fields, code
):
    assert console.post(action, **fields)["error"]["code"] == code


def test_a_page_that_goes_away_frees_the_pad_and_its_place(console):
    request = json.dumps({"id": "console-gone", "writer": "ada", "timeout_s": 200})
    with console.call("/events") as stream:
        with closing(HTTPConnection("127.0.0.1", console.port)) as page:
            page.request("POST", "/ask/verify", request, {"Authorization": f"Bearer {TOKEN}"})
            events_until(stream, "progress")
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
        ('admin = ["confirm"]', "confirm"),
    ],
)
def test_unsafe_or_mistyped_settings_are_refused(tmp_path, line, complaint):
    (tmp_path / "empty").touch()
    with pytest.raises(Refusal, match=complaint):
        Tokens.read(load_settings(Terminal(tmp_path, f"[console]\n{line}").settings).console, tmp_path)
