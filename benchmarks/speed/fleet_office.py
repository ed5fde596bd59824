"""python -m benchmarks.speed.fleet_office [WRITERS]: a till's first request for a writer that it lacks.

`penward office run` holds the writers in PostgreSQL, across a bridge from the till. Those who sign have real
records. The rest, a million by default, are written straight into the tables, each with a stand-in model.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import msgspec
from sqlalchemy import Engine, func, select

from benchmarks.speed.shop import stock
from penward.edge.cli.bench.gauges import memory_mb, percentile_ms, seconds
from penward.edge.cli.bench.table import Row, table
from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.membership import Membership
from penward.edge.office.database import open_database, reading, writing
from penward.edge.office.writers import erasures
from penward.edge.office.writers_tables import OfficeReplica, attachments, buckets, records, state
from penward.edge.settings import load_settings
from penward.edge.store.record import Basis, Record, fingerprint
from penward.edge.store.records import Change, Entry, key_of
from penward.edge.store.store import Store
from penward.edge.store.writers import StoredModel
from penward.models import enrol
from penward.models.synthesis import SyntheticWriter
from rigs.office.postgres import Postgres
from tests.system.fleet_rig import bridged_brokers
from tests.system.rig import PENWARD, Subscriber, Terminal, eventually

SIGNERS = 100  # of each kind
SALES = 40  # that make a regular's record
HELD = 10_000  # by the till that comes back
STAND_IN = msgspec.msgpack.encode(StoredModel(bytes(100), [], {}, []))
_ROWS_AT_ONCE = 20_000
_HAND = SyntheticWriter(1)


def rows(folder: Path, writers: int) -> Iterator[Row]:
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        shop, centre, cable = bridged_brokers(folder, stack)
        database = f'[office]\ndatabase = "{postgres.new_database()}"'
        office = Terminal(folder / "office", f"[mqtt]\nport = {centre.port}\n{database}", "office")
        till = Terminal(folder / "till", f'[mqtt]\nport = {shop.port}\n[fleet]\nkeep = "met"', "till")
        key, engine = FleetKey.make(), open_database(load_settings(office.settings))
        stack.callback(engine.dispose)
        replica = OfficeReplica(engine, lambda *_: None)
        replica.unlock(Membership.by_hand(key, None))
        _fill(engine, replica, writers)
        for kind, sample in _samples(folder):
            names = (f"{kind} {number}" for number in range(SIGNERS + 1))
            copies = [Change(key_of(name), name, sample.record, sample.attachments) for name in names]
            replica.receive(copies, whole_only=True)
            yield Row(
                f"Office: a {kind}'s models and ink", sum(map(len, sample.attachments.values())) / 1000, "KB"
            )

        office.ask("fleet/join", key=key.text), till.ask("fleet/join", key=key.text)
        office.process = subprocess.Popen([*PENWARD, "--config", office.settings, "office", "run"])
        stack.callback(office.stop)
        with till, Subscriber(shop.port, till.name) as checkout:
            _await_office(till)
            for kind in ("newcomer", "regular"):
                yield from _first_requests(checkout, kind, writers)
            for number in range(min(HELD, writers)):
                till.ask("writer", writer=f"customer {number}")
            time.sleep(3)
            cable.cut()
            name = "newcomer 1"
            replica.receive([Change(key_of(name), None, Record(now := time.time_ns() // 10**6, now))], False)
            cable.mend()
            mended_s = seconds(eventually, lambda: not till.ask("writers", writer=name)["writers"])
            yield Row("Office: bridge mended to an erasure heard", mended_s, "s")
            eventually(lambda: not _waiting(engine))
        with till:
            yield Row(
                f"Office: a till with {HELD:,} writers, start to in step", seconds(_await_office, till), "s"
            )
        yield Row("Office: peak memory", memory_mb(office.process.pid, peak=True), "MB")


def _first_requests(checkout: Subscriber, kind: str, writers: int) -> Iterator[Row]:
    signatures = [_HAND.genuine(100 + number).to_json() for number in range(2)]

    def sale_s(number: int, visit: int) -> float:
        time.sleep(0.03)
        started = time.perf_counter()
        answer = checkout.ask("request/verify", writer=f"{kind} {number}", signature=signatures[visit])
        assert answer["data"]["outcome"] == "accept", answer
        return time.perf_counter() - started

    first, usual = zip(*[(sale_s(each, 0), sale_s(each, 1)) for each in range(SIGNERS + 1)][1:], strict=True)
    for percent in (50, 95):
        first_ms, usual_ms = (percentile_ms(list(times), percent) for times in (first, usual))
        beside = f"{first_ms:.1f} ms against {usual_ms:.1f} ms, with {writers:,} writers at the office"
        what = f"Office: a {kind}'s first request, more than their second, p{percent}"
        yield Row(what, first_ms - usual_ms, "ms", at_most=50, beside=beside)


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


def _fill(engine: Engine, replica: OfficeReplica, writers: int) -> None:
    model = fingerprint(STAND_IN)
    record = Record().enrolment(Basis((), model, "elsewhere", time.time_ns() // 10**6), "stand-in")
    with writing(engine) as connection:
        cursor = connection.connection.cursor()
        for start in range(0, writers, _ROWS_AT_ONCE):
            named = (
                (number, f"customer {number}") for number in range(start, min(start + _ROWS_AT_ONCE, writers))
            )
            made = [
                replica.row(Entry(key_of(name), name, record), set(), number + 1) for number, name in named
            ]
            with cursor.copy(f"COPY {records.name} ({', '.join(made[0])}) FROM STDIN") as copy:
                for row in made:
                    copy.write_row(tuple(row.values()))
            with cursor.copy(f"COPY {attachments.name} FROM STDIN") as copy:
                for tag in (row["tag"] for row in made):
                    copy.write_row((tag, model, replica.vault.seal(b"attachment" + tag + model, STAND_IN)))
        summed = select(records.c.bucket, func.bit_xor(records.c.digest), func.sum(records.c.age))
        connection.execute(buckets.insert().from_select(list(buckets.c), summed.group_by(records.c.bucket)))
        connection.execute(state.update().values(latest=writers))
        connection.exec_driver_sql("ANALYZE")


def _await_office(till: Terminal) -> None:
    eventually(lambda: till.ask("status")["fleet"]["office_heard_s"] is not None)


def _waiting(engine: Engine) -> list[str]:
    with reading(engine) as connection:
        return erasures(connection)[0].waiting


if __name__ == "__main__":
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
    with tempfile.TemporaryDirectory(prefix="penward-bench-", dir="/var/tmp") as scratch:
        measured = list(rows(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 10**6))
    print(table(measured))
    sys.exit(any(row.missed for row in measured))
