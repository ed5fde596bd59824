"""Terminals and head office on a real Mosquitto and either database, all in this process."""

import asyncio
import time
from contextlib import AsyncExitStack, ExitStack

import pytest
from sqlalchemy import select

from penward.edge.broker.connection import Broker
from penward.edge.cli.connection import connect
from penward.edge.fleet import link, office_link
from penward.edge.office import writers, writers_tables
from penward.edge.office.database import metadata, reading, writing
from penward.edge.office.overview import list_erasures
from penward.edge.service.call import Caller
from penward.edge.settings import FleetSettings, MqttSettings, OfficeSettings, Settings
from penward.edge.store.folder import SOCKET
from penward.edge.store.records import key_of
from tests.edge.conftest import Desk
from tests.edge.fleet.test_sharing import exported
from tests.system.fleet_rig import Cable
from tests.system.rig import MOSQUITTO, Mosquitto

on_sqlite_alone = pytest.mark.parametrize("database_url", [None])  # for what concerns only the terminal


class Till(Desk):
    """On the broker only while it is `online`. It runs whenever the test asks or waits for anything."""

    def __init__(self, chain, name, keep):
        self._chain, self._runner, self._stack, self._tasks = chain, chain.runner, AsyncExitStack(), []
        self.folder, self.ada, self.caller = chain.folder / name, chain.ada, chain.caller
        self._settings = {"terminal": name, "fleet": FleetSettings(keep)}
        self.cable = chain.stack.enter_context(Cable(chain.mqtt.port))
        self.folder.mkdir()
        self.restart()

    def online(self):
        broker, fleet = (
            Broker(MqttSettings(port=self.cable.port), self.folder.name),
            self.service.terminal.fleet,
        )
        self._tasks = [self._chain.start(broker.run()), self._chain.start(link.serve(fleet, broker))]
        self._chain.until(lambda: broker.connected)
        return self

    def stop(self):
        self.offline()
        super().stop()

    def offline(self):
        self._chain.cancel(self._tasks)

    def fleet(self):
        return self.ask("fleet/status")


class Chain:
    def __init__(self, folder, stack, port, database, engine, ada):
        self.folder, self.ada, self.engine, self.caller = folder, ada, engine, Caller("mqtt", "sent")
        self.runner, self.mqtt = stack.enter_context(asyncio.Runner()), MqttSettings(port=port)
        self.stack, self._database, self.processes, self.key = stack, database, [], None
        stack.callback(self.cancel, self.processes)

    def till(self, name, keep="met"):
        till = Till(self, name, keep)
        self.stack.callback(till.stop)
        self.key = self.key or till.ask("fleet/create")["key"]
        till.ask("fleet/join", key=self.key)
        return till.online()

    def open_office(self, folder="office", join=True):
        settings = Settings(
            state_dir=self.folder / folder, mqtt=self.mqtt, office=OfficeSettings(self._database)
        )
        self.processes.append(self.start(writers.serve(settings, self.engine)))
        if join:
            with connect(settings) as command:
                command.ask("fleet/join", key=self.key)
        return settings

    def at_office(self):
        """How many writers it holds."""
        with reading(self.engine) as connection:
            return len(connection.execute(select(writers_tables.records.c.skeleton).where(HAS_NAME)).all())

    def waiting(self):
        return [erasure["waiting"] for erasure in list_erasures(self.engine, 10)["erasures"]]

    def dump(self):
        with reading(self.engine) as connection:
            tables = [table for table in metadata.sorted_tables if table.name.startswith("fleet_")]
            return {table: connection.execute(select(table)).mappings().all() for table in tables}

    def start(self, coroutine):
        return self.runner.get_loop().create_task(coroutine)

    def cancel(self, tasks):
        while tasks:
            (task := tasks.pop()).cancel()
            self.runner.run(asyncio.wait([task]))
            assert task.cancelled(), task.exception()

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, "the condition never held"
            self.runner.run(asyncio.sleep(0.01))

    def settle(self, *tills):
        """Until each has had two whole rounds with the office."""
        for till in tills * 3:
            contact = till.service.terminal.fleet.contact
            contact.office_at = None
            self.until(lambda till=till: till.service.terminal.fleet.contact.office_at)


HAS_NAME = writers_tables.records.c.skeleton.is_not(None)


@pytest.fixture(scope="module")
def mosquitto(tmp_path_factory):
    if MOSQUITTO is None:
        pytest.skip("Mosquitto is not installed")
    with Mosquitto(tmp_path_factory.mktemp("broker")) as running:
        yield running


@pytest.fixture
def chain(tmp_path, mosquitto, database_url, engine, ada, monkeypatch, caplog):
    for module, name, seconds in (
        (office_link, "POLL_S", 0.04),
        (office_link, "GAP_S", 0.02),
        (office_link, "ASK_AGAIN_S", 0.2),
        (office_link, "FETCH_AGAIN_S", 0.2),
        (link, "BEACON_S", 0.2),
        (link, "PROMPT_BEACON_S", 0.05),
        (link, "TELL_AGAIN_S", 0.1),
        (writers, "LOOK_EVERY_S", 0.02),
    ):
        monkeypatch.setattr(module, name, seconds)
    with ExitStack() as stack:
        yield Chain(tmp_path, stack, mosquitto.port, database_url, engine, ada)
    assert not [record.message for record in caplog.get_records("call") if "cannot be" in record.message]


def test_a_till_holds_only_whom_it_has_met_and_the_office_holds_all_sealed(chain, ada, namesake):
    full, small = chain.till("full", "all"), chain.till("small")
    full.add("Ada Lovelace"), full.add("Bo Peep"), full.add("Cy Twombly")
    chain.open_office(), chain.open_office(join=False), chain.open_office("second machine")
    chain.until(lambda: chain.at_office() == 3)
    chain.settle(small)
    assert small.names() == set()
    assert small.verify(ada.genuine(0), "Ada Lovelace")["outcome"] == "accept"
    assert small.error("verify", writer="nobody")["code"] == "unknown_writer"
    assert small.names() == {"Ada Lovelace"}

    signatures = [each.to_json() for each in ada.references]
    assert small.error("enrol", writer="Bo Peep", signatures=signatures)["code"] == "writer_exists"
    assert small.error("enrol", writer="Cy Twombl\u0443", signatures=signatures)["code"] == "look_alike"
    small.add("Di Prima", namesake)
    chain.until(lambda: chain.at_office() == 4 and len(full.names()) == 4)
    chain.settle(small, full)
    assert full.verify(ada.genuine(0), "Ada Lovelace")["reason"] == "replay"
    assert (small.fleet()["catching_up_with"], small.fleet()["office_heard_s"]) == (None, 0)
    assert small.fleet()["members"] == ["full", "head office"]
    held = b"".join(
        value
        for rows in chain.dump().values()
        for row in rows
        for value in row.values()
        if isinstance(value, bytes)
    )
    for secret in (b"Ada Lovelace", key_of("Ada Lovelace"), ada.enrolment.model[200:216]):
        assert secret not in held


@pytest.mark.parametrize(
    ("restarts", "database_url"), [(False, "sqlite"), (True, "postgresql")], indirect=["database_url"]
)
def test_a_till_that_was_away_hears_all_about_those_it_holds_and_sends_its_own(
    chain, ada, namesake, restarts, monkeypatch
):
    monkeypatch.setattr(writers_tables, "MAX_KEYS", 2)
    shop, van = chain.till("shop"), chain.till("van")
    chain.open_office()
    held = ["erased", "replaced", "locked", "taught", "erased in the van"]
    for name in [*held, "never met"]:
        shop.add(name)
    chain.until(lambda: chain.at_office() == 6)
    assert all(van.ask("writer", writer=name)["enrolled"] for name in held)
    chain.settle(van)
    van.offline() if restarts else van.cable.cut()

    shop.ask("erase", writer="erased"), shop.add("replaced", namesake)
    for seed in range(5):
        shop.verify(ada.forgery(seed), "locked")
    van.teach(ada.genuine(0), "taught"), van.ask("erase", writer="erased in the van")
    chain.until(lambda: chain.waiting() == [["van"]])
    shop.offline()
    van.online() if restarts else van.cable.mend()
    chain.until(lambda: chain.waiting() == [["shop"], []])
    assert van.names() == {"replaced", "locked", "taught"}
    assert van.ask("writer", writer="locked")["locked"]
    assert van.ask("model", writer="replaced") == shop.ask("model", writer="replaced")
    shop.online()
    chain.until(lambda: chain.waiting() == [[], []])
    assert shop.learned("taught") == van.learned("taught") != []
    assert shop.names() == {"replaced", "locked", "taught", "never met"}
    assert chain.till("new").ask("erased", names=["erased", "taught", "nobody"]) == ["erased"]


@on_sqlite_alone
def test_offline_an_unknown_writer_gets_an_error_that_says_why_and_no_rival_is_made(chain, ada, monkeypatch):
    monkeypatch.setattr(office_link, "FETCH_S", 0.1)
    shop, van = chain.till("shop"), chain.till("van")
    chain.open_office()
    shop.add("ada"), shop.add("bo"), shop.add("cy")
    chain.until(lambda: chain.at_office() == 3)
    van.ask("writer", writer="ada")
    chain.cancel(chain.processes)

    assert van.verify(ada.genuine(0))["outcome"] == "accept"
    assert "the office does not answer" in van.error("verify", writer="bo")["message"]
    van.cable.cut()
    chain.until(lambda: "not connected to its broker" in van.error("verify", writer="bo")["message"])
    van.offline(), van.cable.mend()
    assert "no daemon with a broker" in van.error("verify", writer="bo")["message"]
    capture = van.ask("capture", writer="bo", signature=ada.genuine(1).to_json())["id"]
    for action, fields in (
        ("enrol", {"writer": "bo", "signatures": [each.to_json() for each in ada.references]}),
        ("confirm", {"decision": capture}),
        ("writer", {"writer": "bo"}),
        ("erase", {"writer": "cy"}),
    ):
        assert van.error(action, **fields)["code"] == "no_office"

    shop.ask("erase", writer="bo")
    chain.open_office(join=False), van.online()
    chain.until(lambda: chain.waiting() == [[]])
    assert van.ask("history", stream="capture")["captures"][0]["writer"] is None
    assert van.names() == {"ada"}


def test_an_office_that_is_restored_from_an_old_copy_gets_back_what_it_lost(chain):
    till = chain.till("till")
    chain.open_office()
    till.add("ada")
    chain.settle(till)
    copy = chain.dump()
    till.ask("erase", writer="ada"), till.add("bo"), till.add("cy")
    chain.settle(till)
    chain.cancel(chain.processes)
    with writing(chain.engine) as connection:
        for table, rows in copy.items():
            connection.execute(table.delete())
            connection.execute(table.insert(), rows)
    assert chain.at_office() == 1
    chain.open_office(join=False)
    chain.until(lambda: chain.at_office() == 2 and chain.waiting() == [[]])


@on_sqlite_alone
def test_the_office_follows_a_revocation_and_gives_the_stolen_till_nothing(chain):
    till, stolen = chain.till("till"), chain.till("stolen")
    chain.open_office(), chain.open_office("second machine")
    till.add("ada")
    chain.settle(till, stolen)
    chain.until(lambda: len(till.service.terminal.fleet.membership.peers) == 3)
    chain.cancel(chain.processes), stolen.offline()
    till.ask("fleet/revoke", terminal="stolen")
    till.add("bo")
    chain.open_office(join=False)
    chain.until(lambda: chain.at_office() == 2)
    chain.cancel(chain.processes)
    chain.open_office("second machine", join=False)  # whose key no longer opens the database
    till.add("cy")
    chain.until(lambda: chain.at_office() == 3)

    till.offline(), stolen.online()
    chain.until(lambda: stolen.fleet()["key"] == "retired")
    assert stolen.error("writer", writer="ada")["code"] == "key_retired"


@on_sqlite_alone
def test_writers_in_a_file_that_is_imported_at_the_office_reach_the_tills(chain):
    van, till = chain.till("van", "all"), chain.till("till")
    van.offline(), van.add("ada")
    batches = exported(van)
    with connect(office := chain.open_office()) as command:
        for batch in batches:
            command.ask("fleet/import", batch=batch, last=batch is batches[-1])
    chain.until(lambda: chain.at_office() == 1)
    with connect(office) as command:
        chain.until(lambda: command.ask("fleet/status")["writers"] == 0)
    assert till.ask("writer", writer="ada")["enrolled"]


@on_sqlite_alone
def test_a_till_that_kept_all_lets_strangers_go_once_the_office_has_them(chain, ada):
    other, till = chain.till("other", "all"), chain.till("till", "all")
    other.add("ada"), other.add("stranger"), till.add("enrolled here")
    chain.until(lambda: len(till.names()) == len(other.names()) == 3)
    till.verify(ada.genuine(0))
    other.offline()
    till.restart(fleet=FleetSettings("met"))
    till.online()
    assert len(till.names()) == 3
    chain.open_office()
    chain.until(lambda: till.names() == {"ada", "enrolled here"})
    assert chain.at_office() == 3 and till.ask("check") == {"without_model": []}
    assert till.ask("writer", writer="stranger")["enrolled"]


@on_sqlite_alone
@pytest.mark.parametrize("office_first", [False, True])
def test_an_office_in_a_terminals_state_folder_leaves_its_writers_there(chain, ada, caplog, office_first):
    till = chain.till("till", "all")
    if office_first:
        chain.open_office("till", join=False)
        chain.until(lambda: chain.dump()[writers_tables.state])
    (till.folder / SOCKET).touch()  # as its daemon would
    till.add("ada")
    chain.open_office("till", join=False)
    chain.until(lambda: caplog.text.count("is a terminal's too") == 1 + office_first)
    assert till.names() == {"ada"}
