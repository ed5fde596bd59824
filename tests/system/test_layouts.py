"""The settings in docs/layouts.md, on real Mosquittos, with each link cut."""

import json
import re
import shutil
import ssl
from contextlib import ExitStack
from pathlib import Path
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

import pytest

from penward.drivers.simulators import SimulatedPad
from penward.edge.capture.ink import to_samples
from penward.edge.cli.demo.stage import free_port
from penward.edge.client import MqttSettings, Till
from penward.edge.office.database import open_database
from penward.edge.office.search import Search, search
from penward.edge.office.trust import office_key, trust
from penward.edge.settings import load_settings
from penward.models.synthesis import SyntheticWriter
from rigs.office.process import Office
from tests.system.access_rig import ACCESS_LIST, Authority, write_passwords
from tests.system.fleet_rig import Cable, in_step
from tests.system.rig import PATIENCE_S, Mosquitto, Terminal, eventually

PAGE = (Path(__file__).parents[2] / "docs" / "layouts.md").read_text()
BLOCKS = dict(re.findall(r"^```\w*\n# ([^:\n]+):[^\n]*\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))
ADA = SyntheticWriter(15)  # a quick signer, as the pad plays in real time
TOKEN = "a-token-for-the-till"

pytestmark = pytest.mark.usefixtures("mosquitto_installed")


def pasted(title, changes):
    """A block of the page, with this machine's names in place of the page's."""
    return re.sub("|".join(map(re.escape, changes)), lambda found: str(changes[found[0]]), BLOCKS[title])


class Premises:
    """Starts what the page describes, with /etc/mosquitto in a folder of its own."""

    def __init__(self, folder, stack):
        self.folder, self.start = folder, stack.enter_context
        self.authority = Authority(folder, "chain")
        (folder / "certs").mkdir()
        self._certify(folder / "certs", "broker")
        write_passwords(folder / "passwords", ("till-1", "till-2", "van-1", "shop-1", "office", "admin"))
        rules = ACCESS_LIST.read_text()
        in_fleet = re.search(r"^user till-1\n.*?\n\n", rules, re.DOTALL | re.MULTILINE)[0]
        repeated = (in_fleet.replace("till-1", name) for name in ("till-2", "van-1"))
        (folder / "penward.acl").write_text("\n".join([rules, *repeated]))

    def _certify(self, folder, name):
        shutil.copy(self.authority.file, folder / "ca.crt")
        for file, suffix in zip(self.authority.issue(name).values(), ("crt", "key"), strict=True):
            shutil.copy(file, folder / f"{name}.{suffix}")

    def broker(self, title, bridge=""):
        broker = Mosquitto(self.folder)
        ports = {"8883": f"{broker.port} 127.0.0.1", "1883": broker.port}
        own = pasted(title, {"/etc/mosquitto": self.folder} | ports)
        broker.settings.write_text(f"user root\n{own}{bridge}")
        return self.start(broker)

    def bridge(self, name, cable):
        far = {"broker.office.example:8883": f"127.0.0.1:{cable.port}", "PASSWORD": f"{name} secret"}
        return pasted("The bridge", far | {"/etc/mosquitto": self.folder, "shop-1": name})

    def terminal(self, title, name, port, top=""):
        terminal = Terminal(self.folder / name, name=name)
        terminal.pad, terminal.port = self.start(SimulatedPad("summagraphics")), free_port()
        own = {
            "till-1": name,
            "8724": terminal.port,
            '"auto"': f'"summagraphics"\npath = "{terminal.pad.path}"',
        }
        self._certify(terminal.folder, "terminal")
        (terminal.folder / "http.token").write_text(TOKEN)
        self._configure(terminal, top + pasted(title, own | self._addresses(port)))
        return self.start(terminal)

    def office(self, port):
        office = Office(self.folder / "office", port)
        shutil.copy(self.authority.file, office.folder / "ca.crt")
        self._configure(office, pasted("Head office", {"8725": office.port} | self._addresses(port)))
        return office

    def _addresses(self, port):
        hosts = dict.fromkeys(("broker.shop.example", "broker.office.example", "0.0.0.0"), "127.0.0.1")
        return hosts | {"8883": port, "1883": port, "/var/lib/penward": "state"}

    def _configure(self, process, settings):
        process.settings.write_text(settings)
        process.state = load_settings(process.settings).state_dir
        (process.folder / "mqtt.password").write_text(f"{process.name} secret")

    def sell_over_http(self, terminal, writer, number):
        """The decision on a signature made on the pad."""
        trusting = ssl.create_default_context(cafile=self.authority.file)
        request = Request(
            f"https://127.0.0.1:{terminal.port}/v1/verify",
            json.dumps({"id": f"sale-{number}", "writer": writer}).encode(),
            {"Authorization": f"Bearer {TOKEN}", "Accept": "text/event-stream"},
        )
        with build_opener(ProxyHandler({}), HTTPSHandler(context=trusting)).open(request) as events:
            for line in events:
                if line.startswith(b"data:"):
                    sign_when_asked(terminal, number)(event := json.loads(line.removeprefix(b"data:")))
        return event["data"]


@pytest.fixture
def premises(tmp_path):
    with ExitStack() as stack:
        yield Premises(tmp_path, stack)


def sign_when_asked(terminal, number):
    def on_progress(progress):
        if progress.get("stage") == "waiting":
            terminal.pad.play(to_samples(ADA.genuine(number)))

    return on_progress


def enrol(terminal, name):
    terminal.ask("enrol", writer=name, signatures=[ADA.genuine(number).to_json() for number in range(5)])


def knows(terminal, name):
    return terminal.ask("writer", writer=name)["enrolled"]


def test_a_shop_sells_while_a_terminal_cannot_reach_the_broker(premises):
    broker = premises.broker("The shop's broker")
    cable = premises.start(Cable(broker.port))
    near, far = (
        premises.terminal("Each terminal of the shop", name, port)
        for name, port in (("till-1", broker.port), ("till-2", cable.port))
    )
    far.ask("fleet/join", key=near.ask("fleet/create")["key"])
    enrol(near, "ada")
    in_step(near, far)

    cable.cut()
    eventually(lambda: far.ask("status")["broker"] == "disconnected")
    sale = premises.sell_over_http(far, "ada", 10)
    assert (sale["outcome"], far.ask("status")["undelivered"]) == ("accept", 1)

    cable.mend()
    eventually(lambda: far.ask("status")["undelivered"] == 0)
    in_step(near, far)
    assert near.ask("verify", writer="ada", signature=ADA.genuine(10).to_json())["reason"] == "replay"


def test_a_chains_shop_and_van_sell_with_their_bridges_cut_and_head_office_gets_every_sale(premises):
    hub = premises.broker("The shop's broker")
    office = premises.office(hub.port)
    engine = open_database(load_settings(office.settings))
    [example_key] = re.findall("[0-9a-f]{64}", PAGE)
    key = office_key(engine).public_key().public_bytes_raw().hex()
    top = pasted("Each terminal of the chain", {example_key: key})
    cables = [premises.start(Cable(hub.port)) for _ in range(2)]
    in_shop = premises.broker("The shop's broker", premises.bridge("shop-1", cables[0]))
    in_van = premises.broker("The van's broker", premises.bridge("van-1", cables[1]))
    shop = premises.terminal("Each terminal of the shop", "till-1", in_shop.port, top)
    van = premises.terminal("The van's terminal", "van-1", in_van.port, top)
    fleet_key = shop.ask("fleet/create")["key"]
    van.ask("fleet/join", key=fleet_key), office.ask("fleet/join", key=fleet_key)
    for terminal in (shop, van):
        trust(engine, terminal.name, [terminal.ask("status")["public_key"]])
    premises.start(office)
    enrol(shop, "ada"), enrol(shop, "bo")
    in_step(shop, van)

    def gathered(stream):
        records = search(engine, Search(stream=stream))["records"]
        return sorted((record["terminal"], record.get("outcome") or record["action"]) for record in records)

    eventually(lambda: ("till-1", "enrol") in gathered("audit"))
    for cable in cables:
        cable.cut()
    assert premises.sell_over_http(shop, "ada", 10)["outcome"] == "accept"
    with Till("van-1", van.ask("status")["public_key"], MqttSettings(port=in_van.port), PATIENCE_S) as till:
        assert till.verify("ada", on_progress=sign_when_asked(van, 11)).outcome == "accept"
    shop.ask("erase", writer="bo")
    assert knows(van, "bo") and not gathered("decision")

    for cable in cables:
        cable.mend()
    eventually(lambda: gathered("decision") == [("till-1", "accept"), ("van-1", "accept")])
    eventually(lambda: not knows(van, "bo"))
    eventually(lambda: all(each.ask("fleet/status")["office_heard_s"] is not None for each in (shop, van)))
    engine.dispose()
