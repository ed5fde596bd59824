"""Filling PostgreSQL with a chain's decisions and writers, straight into the office's tables."""

import time
from datetime import UTC, datetime

import msgspec
from sqlalchemy import func, select, text

from penward.edge.fleet.membership import Membership
from penward.edge.office import tables
from penward.edge.office.database import reading, writing
from penward.edge.office.writers_tables import OfficeReplica, attachments, buckets, records, state
from penward.edge.store.record import Basis, Record, fingerprint
from penward.edge.store.records import Entry, key_of
from penward.edge.store.writers import StoredModel

TERMINALS, DAYS = 1000, 50
STAND_IN = msgspec.msgpack.encode(StoredModel(bytes(100), [], {}, []))
_ROWS_AT_ONCE = 20_000
# Rows of the real size, whose proofs are filler. Of each hundred, five are rejects and one is a retry.
_DECISIONS = """
INSERT INTO records (terminal, stream, epoch, seq, time, outcome, sale, context_key, writer_key, form, record)
SELECT terminal, 'decision', epoch, seq, at, outcome, sale, substr(sha256(context::bytea), 1, 16),
    substr(sha256(writer::bytea), 1, 16), 1,
    concat('{"id":"', sale, '","epoch":"', epoch, '","seq":', seq, ',"terminal":"', terminal, '","writer":"',
        writer, '","source":"pad","outcome":"', outcome, '","score":0.912345,"threshold":0.5,"reason":null,',
        '"context":"', context, '","time":"', at, '","time_trusted":true,"ed25519":"', repeat(sale, 4),
        '","level":"standard","next":"done","prompt":null,"ink_sha256":"', repeat(sale, 2),
        '","ed25519_full":"', repeat(sale, 4), '"}')
FROM (
    SELECT 'till-' || mod(n, %(terminals)s) AS terminal, 'old' AS epoch, n / %(terminals)s + 1 AS seq,
        md5(n::text) AS sale, 'receipt ' || n AS context, 'customer ' || mod(n * 7919, %(writers)s) AS writer,
        date_trunc('milliseconds', %(now)s - (%(rows)s - n) * %(step)s * interval '1 second') AS at,
        CASE WHEN mod(n, 101) < 5 THEN 'reject' WHEN mod(n, 101) = 5 THEN 'retry' ELSE 'accept' END AS outcome
    FROM generate_series(0::bigint, %(rows)s - 1) AS n OFFSET 0
) AS made
"""


def decisions(engine, rows, writers):
    now = datetime.now(UTC).replace(tzinfo=None)
    values = {"rows": rows, "writers": writers, "terminals": TERMINALS, "step": DAYS * 86_400 / rows}
    with writing(engine) as connection:
        connection.execute(text("SET LOCAL maintenance_work_mem = '1GB'"))
        connection.execute(text("TRUNCATE records"))  # after which a minimal log need not hold the rows
        for index in tables.records.indexes:
            index.drop(connection)
        connection.exec_driver_sql(_DECISIONS, values | {"now": now})
        for index in tables.records.indexes:
            index.create(connection)


def writers(engine, key, count):
    """Each is sealed as a real one is, and has a stand-in for a model."""
    replica, model = OfficeReplica(engine), fingerprint(STAND_IN)
    replica.unlock(Membership.by_hand(key, None))
    record = Record().enrolment(Basis((), model, "elsewhere", time.time_ns() // 10**6), "stand-in")
    with writing(engine) as connection:
        cursor = connection.connection.cursor()
        for start in range(0, count, _ROWS_AT_ONCE):
            named = ((n, f"customer {n}") for n in range(start, min(start + _ROWS_AT_ONCE, count)))
            made = [replica.row(Entry(key_of(name), name, record), set(), n + 1) for n, name in named]
            with cursor.copy(f"COPY {records.name} ({', '.join(made[0])}) FROM STDIN") as copy:
                for row in made:
                    copy.write_row(tuple(row.values()))
            with cursor.copy(f"COPY {attachments.name} FROM STDIN") as copy:
                for tag in (row["tag"] for row in made):
                    copy.write_row((tag, model, replica.vault.seal(b"attachment" + tag + model, STAND_IN)))
        summed = select(records.c.bucket, func.bit_xor(records.c.digest), func.sum(records.c.age))
        connection.execute(buckets.insert().from_select(list(buckets.c), summed.group_by(records.c.bucket)))
        connection.execute(state.update().values(latest=count))


def settle(engine):
    """As autovacuum would have done by now."""
    with reading(engine) as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT").execute(text("VACUUM ANALYZE"))
