"""The office as it is typed and as its page shows it, with real daemons, Mosquitto and Chromium."""

import json
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest

from penward.edge.evidence.file import check_evidence
from penward.edge.evidence.sealing import new_key_pair
from penward.edge.store.store import Store
from rigs.office.process import Office
from tests.system.console_rig import CHROMIUM, Screen, chromium, expect
from tests.system.rig import DOT, MOSQUITTO, Mosquitto, Terminal, eventually

NAME = "<b>Ada</b> Lovelace"
RECIPIENT, IDENTITY = new_key_pair()


def stocked(terminal, ada):
    terminal.state.mkdir()
    with closing(Store.open(terminal.state)) as store, store.transaction():
        for name in (NAME, "bo"):
            store.writers.enrol(name, ada.enrolment, terminal.name)
    return terminal


@pytest.fixture(scope="module")
def chain(tmp_path_factory, ada):
    """A till on default settings, and a van of its fleet that has the office's key and no network."""
    if MOSQUITTO is None:
        pytest.skip("Mosquitto is not installed")
    folder = tmp_path_factory.mktemp("chain")
    (folder / "identity").write_text(IDENTITY)
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder))
        office = Office(folder / "office", broker.port, office='identity_file = "../identity"')
        keys = f'office_key = "{office.run("key").strip()}"\nevidence_key = "{RECIPIENT}"'
        van = stocked(Terminal(folder / "van", keys, "van"), ada)
        till = stack.enter_context(stocked(Terminal(folder / "till", f"[mqtt]\nport = {broker.port}"), ada))
        van.ask("fleet/join", key=till.ask("fleet/create")["key"])
        sales = [till.ask("verify", writer="bo", signature=DOT)]
        for each in (till, van):
            office.run("trust", each.name, each.ask("status")["public_key"])
        stack.enter_context(office)
        sales.append(till.ask("verify", writer=NAME, signature=ada.forgery(0).to_json(), context="\x1b[2J£5"))
        sales.append(van.ask("verify", id="sale-1", writer=NAME, signature=ada.genuine(0).to_json()))
        van.ask("dispute", decision="sale-1", staff="Sam")
        assert van.cli("fleet", "export", folder / "out").returncode == 0
        office.run("import", folder / "out")
        eventually(lambda: office.read("decisions") == sales)
        till.ask("erase", writer="bo")
        eventually(lambda: office.read("erasures"))
        yield SimpleNamespace(folder=folder, office=office, van=van, sales=sales)
        assert office.stop() == 0


def test_the_commands_search_open_a_sale_and_acknowledge_by_file(chain):
    office, van, saved = chain.office, chain.van, chain.folder / "saved"
    assert office.read("decisions", "--writer", NAME, "--outcome", "reject") == [chain.sales[1]]
    listed = office.run("decisions")
    assert "(erased)" in listed and "£5" in listed and "\x1b" not in listed
    assert office.run("audit", "--csv", "--action", "dispute").count("Sam") == 1
    assert "Sam" in office.run("sale", "sale-1")
    office.run("evidence", "sale-1", "--output", saved)
    assert check_evidence(json.loads(saved.read_text()), [van.ask("status")["public_key"]]).opened(IDENTITY)
    assert [line.split()[:3] for line in office.run("terminals").splitlines()[2:]] == [
        ["till-1", "True", "False"],
        ["van", "True", "True"],
    ]
    assert office.run("refusals", "till-1").split()[-5:] == ["0", "1", "1", "100%", "#" * 20 + "+" * 20]
    assert office.run("erasures").split()[-2:] == ["1", "van"]
    assert van.ask("status")["unacknowledged"] > 0
    office.run("export", saved)
    assert van.json("fleet", "import", saved)["unacknowledged"] == 0


@pytest.mark.parametrize(
    ("action", "body", "headers", "status"),
    [
        ("search", "{}", {}, 200),
        ("search", "{}", {"Authorization": "Bearer not-the-offices-token"}, 401),
        ("search", "{}", {"Origin": "http://elsewhere.example"}, 403),
        ("search", '{"limit": 1000000}', {}, 400),
        ("search", '{"since": "yesterday"}', {}, 400),
        ("sale", '{"terminal": "van", "sale": "no such"}', {}, 404),
        ("outcomes", '{"terminal": "no such"}', {}, 404),
        ("erase", '{"writer": "bo"}', {}, 404),
    ],
)
def test_the_page_only_reads_and_has_the_consoles_guards(chain, action, body, headers, status):
    with closing(HTTPConnection("127.0.0.1", chain.office.port)) as link:
        token = chain.office.page.partition("#token=")[2]
        link.request("POST", f"/v1/{action}", body, {"Authorization": f"Bearer {token}"} | headers)
        assert link.getresponse().status == status


def test_the_page_in_a_browser(chain):
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed")
    with chromium() as browser:
        screen = Screen(browser, chain.office.page, viewport={"width": 1200, "height": 800})
        page, rows = screen.page, screen.page.locator("#sale-list button")
        expect(rows).to_have_count(3)
        screen.check_usable()
        page.get_by_label("Writer").fill(NAME)
        expect(rows).to_have_count(2)
        page.get_by_label("Outcome").select_option("Accepted")
        expect(rows).to_have_count(1)
        rows.click()
        expect(page.get_by_alt_text("This signature")).to_be_visible()
        screen.shows("Dispute by Sam"), screen.shows("On hold"), screen.shows(NAME), screen.check_usable()
        with page.expect_download() as download:
            screen.press("Save the evidence")
        saved = json.loads(download.value.path().read_text())
        assert check_evidence(saved, [chain.van.ask("status")["public_key"]]).opened(IDENTITY)

        screen.press("Terminals")
        screen.shows("2 of 2 decisions in 30 days"), screen.shows("by file"), screen.check_usable()
        screen.press("van")
        screen.shows("0 of 1 decision in 30 days")
        screen.press("Erasures")
        expect(page.locator("#erasure-list .badge")).to_have_text("van")
        screen.check_usable()
        page.goto(chain.office.page + "0")
        screen.shows("penward office page")
        assert screen.faults == []
