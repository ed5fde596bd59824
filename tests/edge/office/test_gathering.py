"""Real terminals' stores and a real database, with the test in the broker's place."""

import json
from base64 import b64encode

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from sqlalchemy import select

from penward.edge.broker.connection import Broker, Message
from penward.edge.evidence.file import check_evidence
from penward.edge.evidence.sealing import new_key_pair
from penward.edge.office import erasure, intake, search, trust
from penward.edge.office.database import SQLITE_FILE, metadata, reading, writing
from penward.edge.office.gathering import Gathering
from penward.edge.office.overview import list_erasures, list_terminals, outcomes_by_day
from penward.edge.office.polling import Polling
from penward.edge.protocol.errors import Refusal
from penward.edge.protocol.office import Cursor, Poll, SignedPoll, SignedReport
from penward.edge.protocol.streams import STREAMS
from penward.edge.service import reporting
from penward.edge.service.upkeep import tidy
from penward.edge.settings import MqttSettings
from penward.edge.store.records import key_of
from tests.edge.fleet.test_sharing import exported, meet, take_in
from tests.system.rig import DOT

RECIPIENT, IDENTITY = new_key_pair()
YEAR_S = 365 * 86_400
NAME = "ada lovelace"


class Office:
    def __init__(self, engine, new_desk):
        self.engine, self._new_desk = engine, new_desk
        self.key = trust.office_key(engine)
        self.public_key = self.key.public_key().public_bytes_raw().hex()
        self.polling = Polling(engine, self.key)

    def till(self, name="till-1", pinned=True, **settings):
        desk = self._new_desk(name, terminal=name, office_key=self.public_key if pinned else None, **settings)
        desk.add(NAME)
        trust.trust(self.engine, name, [desk.store.public_key])
        return desk

    def gather(self, desk, most_bytes=2**17):
        """Poll until there is nothing more to ask, and once more to acknowledge. Gives the reports."""
        reports, name = [], desk.service.terminal.settings.terminal
        for _ in range(2):
            self.polling.hasten([name])
            poll = dict(self.polling.due())[name]
            while poll:
                reports.append(answer(desk, poll, most_bytes))
                poll = self.polling.take(reports[-1]).follow_up
        return reports

    def hear(self, stream, *records, topic="till-1"):
        intake.take_published(self.engine, [(topic, stream, json.dumps(each).encode()) for each in records])

    def found(self, **wanted):
        return search.search(self.engine, search.Search(limit=1000, **wanted))["records"][::-1]

    def evidence(self, sale):
        return search.open_sale(self.engine, sale)["evidence"]

    def everything(self):
        with reading(self.engine) as connection:
            return repr([connection.execute(select(table)).all() for table in metadata.sorted_tables])


@pytest.fixture
def office(engine, new_desk, monkeypatch):
    monkeypatch.setattr(intake, "_warned", {})
    return Office(engine, new_desk)


def answer(desk, poll, most_bytes=2**17):
    terminal = desk.service.terminal
    poll = reporting.read_poll(terminal, poll)
    reporting.take_acknowledgement(terminal, poll)
    return reporting.report(terminal, poll, most_bytes)[0]


def sell(desk, **fields):
    return desk.ask("verify", **{"writer": NAME, "signature": DOT} | fields)


def journal(desk, stream="decision"):
    return [json.loads(entry.json) for entry in reversed(desk.store.journal.latest((stream,), 1000))]


def age(desk):
    """A year passes, in which a broker has taken everything."""
    with desk.store.transaction():
        desk.store.database.rows("DELETE FROM outbox")
        for table in ("journal", "notices"):
            desk.store.database.rows(f"UPDATE {table} SET at = at - ?", YEAR_S)
    tidy(desk.service.terminal, expire=True)
    assert desk.service.terminal.upkeep_fault is None


def reboot(desk):
    with desk.store.transaction():
        desk.store.numbering.begin_epoch()


def test_a_late_office_gathers_every_stream_epoch_and_evidence_file_once(office, ada):
    desk = office.till(evidence_key=RECIPIENT)
    first = desk.verify(ada.genuine(0), NAME)
    desk.ask("new_key")
    trust.trust(
        office.engine, "till-1", [desk.store.public_key]
    )  # the newer key, which vouches for the older
    for number in range(30):
        sell(desk, context="nul \0 and " + "long " * 600 if number == 7 else None)
        if number % 10 == 0:
            reboot(desk)
            desk.ask("capture", signature=ada.genuine(number + 1).to_json())
    office.hear("decision", *journal(desk)[3:20:2] * 2)
    reports = office.gather(desk, most_bytes=20_000)
    assert len(reports) > 5 and max(map(len, reports)) <= 20_000
    assert not any(b"lovelace" in report for report in reports)
    for report in reports:
        office.polling.take(report)
    for stream in STREAMS:
        assert office.found(stream=stream) == journal(desk, stream)
    assert check_evidence(office.evidence(first["id"]), [desk.store.public_key]).opened(IDENTITY)
    assert all(office.evidence(each["id"]) for each in journal(desk) if each["ink_sha256"])
    assert desk.ask("status")["unacknowledged"] == 0
    [listed] = list_terminals(office.engine)
    assert (listed["behind"], listed["lost"], listed["pad"], listed["clock_ahead_s"]) == (0, 0, "none", 0)
    assert outcomes_by_day(office.engine, "till-1")[-1].items() >= {"accept": 1, "retry": 30}.items()


def test_forged_and_altered_records_stay_out(office):
    desk, other = office.till(), office.till("till-2")
    sound, theirs = sell(desk, context="£5"), sell(other)
    basic = sound | dict.fromkeys(("level", "next", "prompt", "ink_sha256", "ed25519_full"))
    office.hear(
        "decision",
        sound | {"outcome": "accept"},
        sound | {"context": "£500"},
        sound | {"ed25519_full": sound["ed25519_full"].upper()},
        theirs,
        theirs | {"terminal": "till-1"},
        [],
    )
    office.hear("capture", sound)
    office.hear("decision", sound, topic="stranger")
    assert office.found() == []
    office.hear("decision", basic)  # as a terminal on 0.1.0 would send it
    report = json.loads(office.gather(desk)[0])
    assert office.found() == [sound]
    office.hear("decision", basic, sell(desk) | {name: None for name in basic if basic[name] is None})
    assert office.found() == [sound]
    for forged in (report | {"terminal": "till-2"}, report | {"sealed": False}, {"terminal": "till-1"}):
        with pytest.raises(Refusal):
            office.polling.take(json.dumps(forged).encode())


def test_a_change_of_key_is_followed_until_the_new_one_is_pinned_alone(office):
    desk = office.till(pinned=False)
    by_old_key = [sell(desk), sell(desk)]
    desk.ask("new_key")
    office.gather(desk)
    office.hear("decision", by_new_key := sell(desk))
    assert office.found() == [*by_old_key, by_new_key]
    trust.trust(office.engine, "till-1", [desk.store.public_key])
    office.gather(desk)
    with reading(office.engine) as connection:
        assert connection.scalar(select(metadata.tables["terminals"].c.public_keys)) == desk.store.public_key
    trust.distrust(office.engine, "till-1")
    office.hear("decision", sell(desk))
    assert len(office.found()) == 3


def test_a_terminal_keeps_what_its_own_office_has_not_acknowledged(office):
    desk = office.till()
    sell(desk)
    office.gather(desk)
    kept = sell(desk)
    poll = Poll(acknowledges=True, cursors=[Cursor("decision", kept["epoch"], 99, 99)])
    forged = SignedPoll(terminal="till-1", poll=msgspec.json.encode(poll).decode())
    with pytest.raises(Refusal, match="not signed by this terminal's office"):
        answer(desk, msgspec.json.encode(forged.signed(desk.store.signing_key)))
    age(desk)
    assert journal(desk) == [kept]
    office.gather(desk)
    age(desk)
    assert (journal(desk), len(office.found())) == ([], 2)


def test_an_office_that_is_restored_from_a_backup_gathers_again_what_it_had_acknowledged(office):
    desk = office.till()
    sell(desk), office.gather(desk)
    with reading(office.engine) as connection:
        backup = {
            table: connection.execute(select(table)).mappings().all() for table in metadata.sorted_tables
        }
    sell(desk), reboot(desk), sell(desk), office.gather(desk)
    with writing(office.engine) as connection:
        for table, rows in backup.items():
            connection.execute(table.delete())
            connection.execute(table.insert(), rows) if rows else None
    assert len(office.found()) == 1
    office.gather(desk)
    assert office.found() == journal(desk) and len(journal(desk)) == 3


def test_without_the_offices_key_a_terminal_tells_no_more_than_a_till_may_read(office):
    desk = office.till(pinned=False, evidence_key=RECIPIENT)
    expired = sell(desk)
    age(desk)
    sale = sell(desk)
    desk.ask("unlock", writer=NAME, staff="grace")
    desk.add("bob")
    desk.ask("erase", writer="bob")
    said = b"".join(office.gather(desk))
    assert not any(secret in said for secret in (b"grace", b"sealed_ink", b64encode(key_of("bob"))))
    assert office.found() == [sale] and list_terminals(office.engine)[0]["lost"] == expired["seq"]
    assert not any(run.acknowledged for run in desk.store.numbering.runs())
    desk.restart(office_key=office.public_key)
    office.polling.hasten()
    office.polling.take(answer(desk, office.polling.due()[0][1]))
    assert not any(run.acknowledged for run in desk.store.numbering.runs())
    office.gather(desk)
    assert office.evidence(sale["id"]) and office.found(stream="audit") == journal(desk, "audit")


@pytest.mark.parametrize("pinned", [True, False])
def test_an_erasure_reaches_rows_that_only_the_office_still_has(office, pinned, office_settings):
    desk, unrelated = office.till(pinned=pinned, evidence_key=RECIPIENT), office.till("till-2")
    old = sell(desk, prompt=f"Hello, {NAME}")
    office.gather(desk)
    age(desk)
    assert journal(desk) == []
    desk.ask("erase", writer=NAME)
    office.gather(desk)
    office.hear("decision", old)
    assert office.evidence(old["id"]) is None
    files = [file.read_bytes() for file in office_settings.state_dir.glob(SQLITE_FILE + "*")]
    stored = office.everything() + repr(files)
    assert not any(trace in stored for trace in (NAME, old["ed25519"], old["ink_sha256"]))
    desk.add(NAME)
    new_owner, namesake = sell(desk), sell(unrelated)
    office.gather(desk), office.gather(unrelated)
    assert office.found(writer=NAME) == [new_owner, namesake]


def test_an_erasure_reaches_the_fleets_rows_and_spares_disputed_evidence(office, ada):
    desk, stolen = office.till(evidence_key=RECIPIENT), office.till("till-2", evidence_key=RECIPIENT)
    stolen.ask("fleet/join", key=desk.ask("fleet/create")["key"])
    plain, held = sell(stolen), sell(stolen)
    disputed = desk.verify(ada.genuine(0), NAME)
    office.gather(stolen), office.gather(desk)
    late = sell(stolen)
    search.hold(office.engine, held["id"], None, True)
    desk.ask("dispute", decision=disputed["id"])
    desk.ask("erase", writer=NAME)
    office.gather(desk)
    office.hear("decision", late, topic="till-2")
    assert [each["writer"] for each in office.found()] == [None] * 4
    assert office.found(terminal="till-1") == journal(desk)  # as the terminal signed it anew
    assert [bool(office.evidence(each["id"])) for each in (plain, held, disputed)] == [False, True, True]
    search.hold(office.engine, held["id"], None, False)
    desk.ask("dispute", decision=disputed["id"], undo=True)
    office.gather(desk), office.gather(stolen)
    assert NAME not in office.everything()
    assert not any(office.evidence(each["id"]) for each in office.found())


@pytest.mark.parametrize("gathered_first", [0, 1])
def test_a_dispute_at_another_till_spares_the_offices_copy(office, ada, gathered_first):
    tills = maker, other = office.till(evidence_key=RECIPIENT), office.till("till-2")
    other.ask("fleet/join", key=maker.ask("fleet/create")["key"])
    fraud, fair = (maker.teach(ada.genuine(seed), NAME) for seed in range(2))
    office.gather(maker), office.gather(other), meet(*tills)
    other.ask("dispute", decision=fraud), meet(*tills)
    other.ask("erase", writer=NAME), meet(*tills)
    office.gather(tills[gathered_first]), office.gather(tills[1 - gathered_first])
    assert [bool(office.evidence(sale)) for sale in (fraud, fair)] == [True, False]


def test_a_hold_at_the_office_ends_neither_by_late_news_nor_by_another_sale_with_its_id(office, ada):
    tills = maker, other = office.till(evidence_key=RECIPIENT), office.till("till-2")
    other.ask("fleet/join", key=maker.ask("fleet/create")["key"])
    sale = maker.teach(ada.genuine(0), NAME)
    meet(*tills), other.ask("dispute", decision=sale), meet(*tills)
    other.ask("dispute", decision=sale, undo=True)
    late = exported(other)
    other.ask("dispute", decision=sale)
    take_in(maker, late)
    other.verify(ada.genuine(1), NAME, id=sale)
    other.ask("dispute", decision=sale), other.ask("dispute", decision=sale, undo=True)
    office.gather(maker), office.gather(other)
    shown = [search.open_sale(office.engine, sale, name)["disputed"] for name in ("till-1", "till-2")]
    assert shown == [True, False]


def test_an_erasure_shows_who_has_yet_to_hear_of_it_with_the_office_in_no_fleet(office):
    shop, van, loner = office.till("shop"), office.till("van", pinned=False), office.till("loner")
    van.ask("fleet/join", key=shop.ask("fleet/create")["key"])

    def listed(limit=10, before=None):
        for desk in (shop, van, loner):
            office.gather(desk)
        page = list_erasures(office.engine, limit, before)
        return [(each["heard"], each["waiting"]) for each in page["erasures"]], page["next"]

    shop.ask("erase", writer=NAME)
    assert listed() == ([(["shop"], ["van"])], None)
    shop.add(NAME), shop.ask("erase", writer=NAME), loner.ask("erase", writer=NAME)
    newest, following = listed(limit=1)
    assert newest == [(["loner"], [])] and listed(1, following) == ([(["shop"], ["van"])], None)
    for batch in (batches := exported(shop)):
        van.ask("fleet/import", batch=batch, last=batch is batches[-1])
    assert listed()[0] == [(["loner"], []), (["shop", "van"], [])]


def test_nothing_that_a_trusted_terminal_signs_stops_the_office(office, caplog):
    desk, sound = office.till(), office.till("till-2")
    sale, gathering = sell(sound), Gathering(office.engine, Broker(MqttSettings(), "office"), office.key)
    [(_, poll), _] = sorted(office.polling.due())
    report = msgspec.json.decode(answer(desk, poll), type=SignedReport).opened(office.key)
    messages = []
    for odd in (
        replace(report, health=replace(report.health, time="teatime")),
        replace(report, listing="nul \0", polled_at=report.polled_at + 1),
    ):
        signed = SignedReport.of(odd, "till-1", [], office.public_key).signed(desk.store.signing_key)
        messages.append(("penward/till-1/office/report", msgspec.json.encode(signed)))
    messages.append(("penward/till-2/decision", json.dumps(sale).encode()))
    gathering._work([Message(*each, retained=False, stale=False) for each in messages])
    assert office.found() == [sale] and "refused something from terminal 'till-1'" in caplog.text


def test_search_erase_by_hand_and_paging(office):
    desk = office.till()
    desk.add("bob")
    sales = [sell(desk, writer=("bob", NAME)[n % 2], context=f"receipt {n}") for n in range(7)]
    office.hear("decision", *sales)
    assert office.found(writer="bob") == sales[::2]
    assert office.found(sale="receipt 3") == office.found(sale=sales[3]["id"]) == [sales[3]]
    assert (
        office.found(outcome="accept")
        == office.found(sale="\0' OR 1=1")
        == office.found(until="2001-01-01")
        == []
    )
    assert office.found(since=sales[0]["time"][:10], until=sales[-1]["time"], outcome="retry") == sales
    paged, page = [], {"next": None}
    while not paged or page["next"]:
        page = search.search(office.engine, search.Search(limit=3, before=page["next"]))
        paged += page["records"]
    assert paged[::-1] == sales
    with pytest.raises(Refusal, match="is not a date"):
        office.found(since="yesterday")
    assert erasure.erase_everywhere(office.engine, "bob") == (4, 0)
    assert [each["writer"] for each in office.found()] == [None, NAME] * 3 + [None]


@pytest.mark.parametrize("database_url", [None])
@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["sell", "publish", "reboot", "age", "poll", "lose", "repeat"]), max_size=25))
def test_no_order_of_losses_and_repeats_loses_a_record(office, steps):
    name = f"till-{len(list_terminals(office.engine))}"
    desk, made, reports = office.till(name), [], []
    for step in steps:
        if step in ("sell", "publish"):
            made.append(sell(desk))
            office.hear("decision", *made[-1:] * (step == "publish"), topic=name)
        elif step in ("poll", "lose"):
            office.polling.hasten([name])
            reports.append(answer(desk, dict(office.polling.due())[name]))
        elif step != "repeat":
            {"reboot": reboot, "age": age}[step](desk)
        for report in {"poll": reports[-1:], "repeat": reports[::-1]}.get(step, ()):
            office.polling.take(report)
    office.gather(desk)
    assert office.found(terminal=name) == made
    assert desk.store.numbering.unacknowledged() == 0
