"""python -m benchmarks.speed.fleet_office [WRITERS]: a till's first request for a writer that it lacks.

`penward office run` holds the writers in PostgreSQL, across a bridge from the till. Those who sign have real
records. The rest, a million by default, are written straight into the tables, each with a stand-in model.
"""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from sqlalchemy import Engine

from benchmarks.speed.shop import stock
from penward.edge.cli.bench.gauges import memory_mb, percentile_ms, seconds
from penward.edge.cli.bench.table import Row, table
from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.membership import Membership
from penward.edge.office.database import open_database
from penward.edge.office.overview import list_erasures
from penward.edge.office.writers_tables import OfficeReplica
from penward.edge.settings import OfficeSettings, Settings, load_settings
from penward.edge.store.record import Record
from penward.edge.store.records import Change, Entry, key_of
from penward.edge.store.store import Store
from penward.models import enrol
from penward.models.synthesis import SyntheticWriter
from rigs.office import load
from rigs.office.postgres import Postgres
from rigs.office.process import Office, cpu_s
from tests.system.fleet_rig import bridged_brokers
from tests.system.rig import Running, Subscriber, Terminal, eventually

SIGNERS = 100  # of each kind
SALES = 40  # that make a regular's record
HELD = 1000  # by the till that comes back
_RUN = os.urandom(4).hex()  # in names, so that a database can be used again
_HAND = SyntheticWriter(1)


def rows(folder: Path, postgres: Postgres, url: str, key: FleetKey, writers: int) -> Iterator[Row]:
    """On a database that `load.writers` has filled."""
    with ExitStack() as stack:
        shop, centre, cable = bridged_brokers(folder, stack)
        office = Office(folder / "office", centre.port, url)
        till = Terminal(folder / "till", f'[mqtt]\nport = {shop.port}\n[fleet]\nkeep = "met"', _RUN)
        engine = open_database(load_settings(office.settings))
        stack.callback(engine.dispose)
        replica = OfficeReplica(engine)
        replica.unlock(Membership.by_hand(key, None))
        for kind, sample in _samples(folder):
            names = (f"{kind} {_RUN} {number}" for number in range(SIGNERS + 1))
            copies = [Change(key_of(name), name, sample.record, sample.attachments) for name in names]
            replica.receive(copies, whole_only=True)
            yield Row(
                f"Office: a {kind}'s models and ink", sum(map(len, sample.attachments.values())) / 1000, "KB"
            )

        office.ask("fleet/join", key=key.text), till.ask("fleet/join", key=key.text)
        stack.enter_context(office)
        with till, Subscriber(shop.port, till.name) as checkout:
            _await_office(till)
            for kind in ("newcomer", "regular"):
                yield from _first_requests(checkout, kind, writers, [till, office, postgres, shop, centre])
            for number in range(min(HELD, writers)):
                till.ask("writer", writer=f"customer {number}")
            time.sleep(3)
            cable.cut()
            name = f"newcomer {_RUN} 1"
            replica.receive([Change(key_of(name), None, Record(now := time.time_ns() // 10**6, now))], False)
            cable.mend()
            mended_s = seconds(eventually, lambda: not till.ask("writers", writer=name)["writers"])
            yield Row("Office: bridge mended to an erasure heard", mended_s, "s")
            eventually(lambda: till.name not in _waiting(engine))
        with till:
            yield Row(
                f"Office: a till with {HELD:,} writers, start to in step", seconds(_await_office, till), "s"
            )
        yield Row("Office: peak memory", memory_mb(office.process.pid, peak=True), "MB")


def _first_requests(checkout: Subscriber, kind: str, writers: int, parts: list[Running]) -> Iterator[Row]:
    signatures = [_HAND.genuine(100 + number).to_json() for number in range(2)]
    used_s = [0.0, 0.0]

    def sale_s(number: int, visit: int) -> float:
        before, started = cpu_s(*parts), time.perf_counter()
        answer = checkout.ask("request/verify", writer=f"{kind} {_RUN} {number}", signature=signatures[visit])
        taken = time.perf_counter() - started
        assert answer["data"]["outcome"] == "accept", answer
        time.sleep(0.05)
        used_s[visit] += cpu_s(*parts) - before if number else 0
        return taken

    first, usual = zip(*[(sale_s(each, 0), sale_s(each, 1)) for each in range(SIGNERS + 1)][1:], strict=True)
    for percent in (50, 95):
        first_ms, usual_ms = (percentile_ms(list(times), percent) for times in (first, usual))
        beside = f"{first_ms:.1f} ms against {usual_ms:.1f} ms, with {writers:,} writers at the office"
        what = f"Office: a {kind}'s first request, more than their second, p{percent}"
        yield Row(what, first_ms - usual_ms, "ms", at_most=50, beside=beside)
    what = f"Office: a {kind}'s first request, more processor time"
    yield Row(what, 1000 * (used_s[0] - used_s[1]) / SIGNERS, "ms", beside="the mean, of every process")


def _samples(folder: Path) -> Iterator[tuple[str, Change]]:
    """A record as it is enrolled, and one after many sales."""
    maker = Terminal(folder / "maker")
    stock(maker, ("newcomer", "regular"), enrol([_HAND.genuine(number) for number in range(5)]))
    with maker:
        for number in range(10, 10 + SALES):
            maker.ask("verify", writer="regular", signature=_HAND.genuine(number).to_json())
    with closing(Store.open(maker.state)) as store:
        for name in ("newcomer", "regular"):
            yield name, store.writers.offer(Entry(key_of(name), name, store.writers.record(name)), Record())


def _await_office(till: Terminal) -> None:
    eventually(lambda: till.ask("status")["fleet"]["office_heard_s"] is not None)


def _waiting(engine: Engine) -> list[str]:
    return list(list_erasures(engine, 1)["erasures"][0]["waiting"])


if __name__ == "__main__":
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
    count, fleet_key = int(sys.argv[1]) if sys.argv[1:] else 10**6, FleetKey.make()
    with (
        tempfile.TemporaryDirectory(prefix="penward-bench-", dir="/var/tmp") as scratch,
        Postgres() as server,
    ):
        database = open_database(Settings(office=OfficeSettings(address := server.new_database())))
        load.writers(database, fleet_key, count)
        load.settle(database)
        measured = list(rows(Path(scratch), server, address, fleet_key, count))
    print(table(measured))
    sys.exit(any(row.missed for row in measured))
