"""The office's database, which is SQLite or PostgreSQL. What differs between the two is in this file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL, Connection, Engine, MetaData, Table, create_engine, event, func, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DataError, DBAPIError, IntegrityError

from penward.edge.protocol.errors import Denial, Fault, Mistake
from penward.edge.settings import Settings

SQLITE_FILE = "office.sqlite"
_BUSY_S = 30  # that a process waits for another's turn at an SQLite file
_CONNECT_S = "10"  # unless the URL says; psycopg would wait over two minutes
_LOCK = int.from_bytes(b"penward")  # names PostgreSQL's advisory lock

metadata = MetaData()  # `open_database` makes every table that is in it by then


def open_database(settings: Settings) -> Engine:
    url = _url(settings)
    # Parameters hold writers' names, which must stay out of errors and logs.
    if url.get_backend_name() == "sqlite":
        engine = create_engine(url, hide_parameters=True, connect_args={"timeout": _BUSY_S})
        event.listen(engine, "connect", _prepare_sqlite)
    else:
        engine = create_engine(url, hide_parameters=True, pool_pre_ping=True)
    with writing(engine, alone=True) as connection:
        metadata.create_all(connection)
    return engine


@contextmanager
def reading(engine: Engine) -> Iterator[Connection]:
    try:
        with engine.connect() as connection:
            yield connection
    except DataError, IntegrityError:  # no outage, so trying again would not help
        raise Mistake("bad_input", "a value is one that the office's database cannot hold") from None
    except DBAPIError as error:
        problem = f"the office's database failed ({str(error.orig).strip().splitlines()[0]})"
        raise Fault("office_database", problem, "check it, and `database` under [office]") from None


@contextmanager
def writing(engine: Engine, alone: bool = False) -> Iterator[Connection]:
    """A transaction. With `alone`, no other process writes meanwhile, which on SQLite is always so."""
    with reading(engine) as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            lock = func.pg_advisory_xact_lock if alone else func.pg_advisory_xact_lock_shared
            connection.execute(select(lock(_LOCK)))
        yield connection
        connection.commit()


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An insert that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def scrub(engine: Engine) -> None:
    """After an erasure, empty SQLite's log of the old pages. PostgreSQL's vacuum does so later."""
    with reading(engine) as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")


def _url(settings: Settings) -> URL:
    if not (settings.office and settings.office.database):
        try:
            settings.state_dir.mkdir(0o700, parents=True, exist_ok=True)
            (file := settings.state_dir / SQLITE_FILE).touch(0o600)
        except OSError as error:
            problem = f"the state folder {settings.state_dir} cannot be used ({error.strerror})"
            advice = "run this as the office's user, or set `state_dir` to a folder of your own"
            raise Denial("no_access", problem, advice) from None
        return URL.create("sqlite", database=str(file))
    try:
        url = make_url(settings.office.database)
    except ArgumentError, ValueError:
        url = None
    if url is None or url.get_backend_name() not in ("postgres", "postgresql"):
        advice = "write it as postgresql://user:password@host/name, or leave it out for SQLite"
        raise Mistake("bad_settings", "`database` under [office] is not a PostgreSQL URL", advice)
    return url.set(drivername="postgresql+psycopg", query={"connect_timeout": _CONNECT_S, **url.query})


def _prepare_sqlite(connection: Any, _record: object) -> None:
    connection.isolation_level = None  # `writing` begins each transaction itself
    # A terminal may forget what the office has acknowledged, so each commit must outlast a power cut.
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON")
