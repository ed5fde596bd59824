"""Speed on PostgreSQL: searching a large database, and taking records into it from Mosquitto."""

import hashlib
import os
import random
import socket
import statistics
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import func, select, text

from benchmarks.speed import fleet_office
from penward.edge.cli.bench.table import table
from penward.edge.fleet.keys import FleetKey
from penward.edge.office import overview, trust
from penward.edge.office.database import open_database, reading
from penward.edge.office.search import Search, open_sale, search
from penward.edge.office.tables import records
from penward.edge.protocol.decisions import Decision
from penward.edge.settings import OfficeSettings, Settings
from rigs.office import load
from rigs.office.load import DAYS, TERMINALS
from rigs.office.postgres import Postgres
from rigs.office.process import Office, cpu_s
from tests.system.rig import Mosquitto, eventually

TRIES = 30
SEARCH_MS, RECORDS_PER_S = 200, 3000  # the targets
_TUNING = "shared_buffers=1GB", "max_wal_size=4GB"  # and every commit is flushed, as by default


def measure(folder, keep, decisions, published, processes, only):
    """Gives the targets that were missed."""
    keep, writers, missed = keep or folder / "postgres", decisions // 10, []
    folder.chmod(0o711)  # for PostgreSQL's own user
    if not (keep / "loaded").exists():
        _load(keep, decisions, writers)
    fleet_key, loaded = (keep / "loaded").read_text().split()
    assert int(loaded) == decisions, f"{keep} holds {loaded} decisions"
    with Postgres(*_TUNING, keep=keep) as postgres, _database(postgres) as engine:
        keys = {f"till-{number}": Ed25519PrivateKey.generate() for number in range(TERMINALS)}
        for name, key in keys.items():
            trust.trust(engine, name, [key.public_key().public_bytes_raw().hex()])
        if "search" in only:
            missed += _time_searches(engine, postgres, decisions)
        if "fetch" in only:
            key = FleetKey.parse(fleet_key)
            rows = list(fleet_office.rows(folder, postgres, postgres.url("postgres"), key, writers))
            print(table(rows), f"\nThe load was {os.getloadavg()[0]:.1f}.")
            missed += ["a first request"] * any(row.missed for row in rows)
        if "intake" in only:
            missed += _time_intake(folder, engine, postgres, keys, published, processes)
    return missed


@contextmanager
def _database(postgres):
    engine = open_database(Settings(office=OfficeSettings(postgres.url("postgres"))))
    yield engine
    engine.dispose()


def _load(keep, decisions, writers):
    started, key = time.monotonic(), FleetKey.make()
    hasty = "wal_level=minimal", "max_wal_senders=0", "fsync=off", "full_page_writes=off"
    with Postgres(*_TUNING, *hasty, keep=keep) as postgres, _database(postgres) as engine:
        load.decisions(engine, decisions, writers)
        load.writers(engine, key, writers)
        load.settle(engine)
        with reading(engine) as connection:
            size = connection.scalar(text("SELECT pg_total_relation_size('records')"))
    os.sync()
    (keep / "loaded").write_text(f"{key.text} {decisions}")
    print(f"Loaded {decisions:,} decisions and {writers:,} writers in {time.monotonic() - started:.0f} s.")
    print(f"A decision takes {size / decisions:.0f} bytes, with its indexes.")


def _time_searches(engine, postgres, rows):
    dice, missed = random.Random(), []  # unseeded, so that no run finds its rows cached by the last

    def day():
        return datetime.fromtimestamp(time.time() - dice.randrange(2, DAYS - 2) * 86_400).date().isoformat()

    def sale():
        return _md5(dice.randrange(rows))

    def found(**wanted):
        return search(engine, Search(**wanted))["records"]

    def till():
        return f"till-{dice.randrange(TERMINALS)}"

    def writer():
        return f"customer {dice.randrange(rows // 10)}"

    searches = {
        "the latest": found,
        "by writer": lambda: found(writer=writer()),
        "by sale's id": lambda: found(sale=sale()),
        "by context": lambda: found(sale=f"receipt {dice.randrange(rows)}"),
        "by date": lambda: found(since=(on := day()), until=on),
        "by outcome and date": lambda: found(outcome="retry", until=day()),
        "by terminal and date": lambda: found(terminal=till(), until=day()),
        "by terminal and outcome": lambda: found(terminal=till(), outcome="retry"),
        "by writer and outcome": lambda: found(writer=writer(), outcome="accept"),
        "opening a sale": lambda: open_sale(engine, sale()),
        "a terminal's plot": lambda: overview.outcomes_by_day(engine, till()),
    }
    print(f"{'ms, over ' + str(TRIES) + ' tries':<26}{'median':>8}{'worst':>8}{'mean CPU':>10}")
    for name, run in searches.items():
        times, cpu_before = [], time.process_time() + cpu_s(postgres)
        for _ in range(TRIES):
            started = time.perf_counter()
            assert run(), name
            times.append(1000 * (time.perf_counter() - started))
        cpu_ms = 1000 * (time.process_time() + cpu_s(postgres) - cpu_before) / TRIES
        print(f"{name:<26}{statistics.median(times):8.1f}{max(times):8.1f}{cpu_ms:10.1f}")
        missed += [f"a search {name}"] * (max(times) > SEARCH_MS)
    print(f"The load was {os.getloadavg()[0]:.1f}.")
    return missed


def _time_intake(folder, engine, postgres, keys, count, processes):
    with ExitStack() as stack:
        limitless = "allow_anonymous true\nmax_queued_messages 0"  # so that a burst is all delivered
        broker = stack.enter_context(Mosquitto(folder, limitless))
        offices = [
            stack.enter_context(Office(folder / f"office-{number}", broker.port, postgres.url("postgres")))
            for number in range(processes)
        ]
        rates = [_burst(engine, keys, count, broker, postgres, offices) for _ in range(3)]
    return ["the intake"] * (statistics.median(rates) < RECORDS_PER_S)


def _burst(engine, keys, count, broker, postgres, offices):
    epoch, names = os.urandom(8).hex(), list(keys)
    packets = b"".join(
        _packet(names[n % len(names)], keys, epoch, n // len(names) + 1, n) for n in range(count)
    )
    parts = {"office": offices, "PostgreSQL": [postgres], "Mosquitto": [broker]}

    def cpu():
        return {name: cpu_s(*part) for name, part in parts.items()}

    def ask(query):
        with reading(engine) as connection:
            return connection.scalar(query)

    before = ask(select(func.coalesce(func.max(records.c.position), 0)))
    with socket.create_connection(("127.0.0.1", broker.port)) as link:
        link.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00")
        link.recv(4)
        cpu_before, started = cpu(), time.monotonic()
        link.sendall(packets)
        link.recv(4 * count, socket.MSG_WAITALL)  # the acknowledgements
        newest = select(func.max(records.c.position))
        eventually(lambda: time.sleep(0.1) or (ask(newest) or 0) >= before + count, 600)
        stored = select(func.count()).where(records.c.position > before)
        eventually(lambda: ask(stored) == count)
        wall_s, used = time.monotonic() - started, {name: s - cpu_before[name] for name, s in cpu().items()}
    each = ", ".join(f"{name} {1e6 * s / count:.0f}" for name, s in used.items())
    print(
        f"{count:,} decisions at {count / wall_s:,.0f} a second, with a load of {os.getloadavg()[0]:.1f}.",
        end=" ",
    )
    print(f"CPU µs each: {each}; {count / sum(used.values()):,.0f} a second for each core")
    return count / wall_s


def _packet(terminal, keys, epoch, seq, number):
    """A PUBLISH at QoS 1, made beforehand so that sending takes little of the two cores."""
    decision = Decision(
        id=os.urandom(16).hex(),
        epoch=epoch,
        seq=seq,
        terminal=terminal,
        writer=f"customer {random.randrange(10**6)}",
        source="pad",
        outcome="accept",
        score=0.912345,
        threshold=0.5,
        reason=None,
        context=f"receipt {epoch} {number}",
        time=datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        time_trusted=True,
        level="standard",
        next="done",
        ink_sha256=os.urandom(32).hex(),
    )
    topic = f"penward/{terminal}/decision".encode()
    body = len(topic).to_bytes(2) + topic + (number % 65_535 + 1).to_bytes(2)
    body += msgspec.json.encode(decision.signed(keys[terminal]))
    return bytes([0x32, len(body) % 128 + 128, len(body) // 128]) + body


def _md5(number):
    return hashlib.md5(str(number).encode()).hexdigest()
