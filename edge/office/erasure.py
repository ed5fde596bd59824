"""Erasure in the office's own rows and evidence, of which it may hold the only copy."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import msgspec
from sqlalchemy import ColumnElement, Connection, Engine, and_, bindparam, delete, or_, select, update

from penward.edge.office.database import scrub, upsert, writing
from penward.edge.office.rows import Row, from_ms, struck, utc
from penward.edge.office.tables import erased, evidence, notices, records, terminals
from penward.edge.protocol.audit import HEARD
from penward.edge.protocol.office import Notice
from penward.edge.store.records import key_of

EVERYWHERE = "all"
BY_HAND = "/"  # stands for `office erase` in `erased_by`; no terminal can have this name
# A terminal whose date is far ahead must not make the office strike a name's next owner for years.
_CLOCK_SLACK = timedelta(days=1)


def scopes_of(terminal: str, fleet: str | None) -> list[str]:
    """Where an erasure may have been made that reaches this terminal's rows, the narrowest first.

    Only within a fleet is one name one person.
    """
    return [f"terminal {terminal}", *([f"fleet {fleet}"] if fleet else []), EVERYWHERE]


def take_notice(connection: Connection, terminal: str, fleet: str | None, notice: Notice) -> None:
    """The transaction must be `alone`, or another process could be adding a named row meanwhile."""
    scopes = scopes_of(terminal, fleet)
    own, widest = scopes[0], scopes[-2]
    erased_at = from_ms(notice.erased_at)
    latest = {notice.key: erased_at} if notice.key else {}
    for stream, epoch, seq in notice.places:
        at = and_(records.c.terminal == terminal, records.c.stream == stream)
        at &= and_(records.c.epoch == epoch, records.c.seq == seq)
        for key, time in connection.execute(select(records.c.writer_key, records.c.time).where(at)):
            if key:
                latest[key] = max(time, latest.get(key, erased_at))
        _doom_evidence(connection, at, terminal)
    for key, time in latest.items():
        _erase(connection, key, widest, erased_at, terminal)
        if time > erased_at:  # the terminal heard of it late, or its clock has gone back
            _erase(connection, key, own, time, terminal)
    noted = {"erased_at_ms": notice.erased_at, "terminal": terminal, "fleet": fleet}
    insert = upsert(connection, notices).values(noted | {"writer_key": next(iter(latest), None)})
    connection.execute(insert.on_conflict_do_nothing())


def erase_everywhere(engine: Engine, writer: str) -> tuple[int, int]:
    """How many records lost the name, and how many evidence files stay because they are on hold."""
    with writing(engine, alone=True) as connection:
        named = select(records.c.position).where(records.c.writer_key == key_of(writer))
        positions = set(connection.scalars(named))
        _strike(connection, records.c.writer_key == key_of(writer), BY_HAND)
        _remember(connection, key_of(writer), EVERYWHERE, _now())
        _, kept = sweep(connection, BY_HAND)
    scrub(engine)
    return len(positions), len(positions.intersection(kept))


def strike_late_rows(connection: Connection, rows: Sequence[Row], fleets: dict[str, str | None]) -> None:
    """Change those of the new rows whose writer has been erased since they were made."""
    keys = {row["writer_key"] for row in rows} - {None}
    found = connection.execute(select(erased).where(erased.c.writer_key.in_(keys))) if keys else ()
    until = {(key, scope): time for key, scope, time in found}
    for row in rows if until else ():
        scopes = scopes_of(row["terminal"], fleets[row["terminal"]])
        if any(row["time"] <= until.get((row["writer_key"], scope), datetime.min) for scope in scopes):
            row |= struck(row["stream"], row["record"])


def sweep(connection: Connection, erased_by: str) -> tuple[bool, list[int]]:
    """Delete erased writers' evidence that is not on hold. Gives whether any went, and the positions kept.

    Call it once the terminal's audit trail has been gathered, as a dispute in it puts evidence on hold.
    """
    doomed = (
        select(evidence.c.position, evidence.c.held, records.c.terminal, records.c.sale)
        .join(records, records.c.position == evidence.c.position)
        .where(evidence.c.erased_by.in_([erased_by, BY_HAND]))
    )
    went, kept = False, []
    for position, held, terminal, sale in connection.execute(doomed).all():
        if held or is_disputed(connection, terminal, sale):
            kept.append(position)
        else:
            connection.execute(delete(evidence).where(evidence.c.position == position))
            went = True
    return went, kept


def is_disputed(connection: Connection, terminal: str, sale: str) -> bool:
    """A sale may be disputed, and the dispute undone, at any terminal of its fleet."""
    fleet = select(terminals.c.fleet).where(terminals.c.name == terminal).scalar_subquery()
    members = select(terminals.c.name).where(or_(terminals.c.name == terminal, terminals.c.fleet == fleet))
    at = records.c
    columns = at.time, at.seq, at.stream, at.outcome, at.terminal, at.record
    rows = connection.execute(select(*columns).where(at.sale == sale)).all()
    if not any(row.outcome == "dispute" for row in rows):
        return False
    names, disputing = set(connection.scalars(members)), set[str]()
    for row in sorted(rows, key=lambda row: (row.time, row.stream == "audit", row.seq)):
        if row.stream != "audit" and row.terminal != terminal:
            names.discard(row.terminal)  # from now on it means its own sale by this id
        elif row.terminal in names and row.outcome == "dispute":
            disputing.add(row.terminal)
        elif row.terminal in names and row.outcome == "undo dispute":
            # An undoing that was only heard of may be older than another terminal's dispute.
            is_heard = msgspec.json.decode(row.record)["via"] == HEARD
            disputing = disputing - {row.terminal} if is_heard else set()
    return bool(disputing)


def _erase(connection: Connection, key: bytes, scope: str, until: datetime, erased_by: str) -> None:
    kind, _, name = scope.partition(" ")
    members = select(terminals.c.name).where(
        (terminals.c.fleet if kind == "fleet" else terminals.c.name) == name
    )
    theirs = and_(records.c.writer_key == key, records.c.time <= until, records.c.terminal.in_(members))
    _strike(connection, theirs, erased_by)
    _remember(connection, key, scope, min(until, _now() + _CLOCK_SLACK))


def _strike(connection: Connection, which: ColumnElement[bool], erased_by: str) -> None:
    rows = connection.execute(
        select(records.c.position, records.c.stream, records.c.record).where(which)
    ).all()
    if rows:
        _doom_evidence(connection, which, erased_by)
        change = update(records).where(records.c.position == bindparam("at"))
        connection.execute(change, [{"at": position, **struck(*rest)} for position, *rest in rows])


def _doom_evidence(connection: Connection, which: ColumnElement[bool], erased_by: str) -> None:
    theirs = evidence.c.position.in_(select(records.c.position).where(which))
    connection.execute(update(evidence).where(theirs).values(erased_by=erased_by))


def _remember(connection: Connection, key: bytes, scope: str, until: datetime) -> None:
    insert = upsert(connection, erased).values(writer_key=key, scope=scope, until=until)
    connection.execute(
        insert.on_conflict_do_update(
            index_elements=["writer_key", "scope"], set_={"until": until}, where=erased.c.until < until
        )
    )


def _now() -> datetime:
    return utc(datetime.now(UTC))
