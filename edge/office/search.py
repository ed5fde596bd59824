"""Searching every terminal's records, and opening one sale."""

from datetime import date, datetime, time
from typing import Any

import msgspec
from sqlalchemy import Connection, Engine, or_, select, update

from penward.edge.office.database import reading, scrub, writing
from penward.edge.office.erasure import is_disputed, sweep
from penward.edge.office.rows import Form, context_key, utc
from penward.edge.office.tables import evidence, records
from penward.edge.protocol.errors import Mistake
from penward.edge.protocol.office import Place
from penward.edge.protocol.requests import MAX_CONTEXT_LENGTH, Count, Name, PageSize
from penward.edge.protocol.streams import Stream
from penward.edge.store.records import key_of


class Search(msgspec.Struct, frozen=True, kw_only=True):
    stream: Stream = "decision"
    terminal: Name | None = None
    writer: Name | None = None
    sale: str | None = None  # an id, or a whole context
    outcome: Name | None = None  # or an audit event's action
    since: Name | None = None
    until: Name | None = None
    before: tuple[Name, Count] | None = None  # the last page's `next`
    limit: PageSize = 100


def search(engine: Engine, wanted: Search) -> dict[str, Any]:
    """A page of `records`, newest first, and `next` if there are more."""
    at = records.c
    query = select(at.record, at.time, at.position).where(at.stream == wanted.stream)
    if wanted.terminal:
        query = query.where(at.terminal == wanted.terminal)
    if wanted.writer:
        query = query.where(at.writer_key == key_of(wanted.writer))
    if sale := (wanted.sale or "")[: MAX_CONTEXT_LENGTH + 1]:
        query = query.where(or_(at.sale == _as_id(sale), at.context_key == context_key(sale)))
    if wanted.outcome:
        query = query.where(at.outcome == wanted.outcome)
    if wanted.since:
        query = query.where(at.time >= _moment(wanted.since, time.min))
    if wanted.until:
        query = query.where(at.time <= _moment(wanted.until, time.max))
    if wanted.before:
        last = _moment(wanted.before[0], time.min)
        query = query.where(at.time <= last, or_(at.time < last, at.position < wanted.before[1]))
    if wanted.writer or sale:
        # Few rows match. Left to itself, a planner may walk the whole index of times in search of them.
        few = query.cte().prefix_with("MATERIALIZED")
        query, at = select(few), few.c  # type: ignore[assignment]
    with reading(engine) as connection:
        rows = connection.execute(
            query.order_by(at.time.desc(), at.position.desc()).limit(wanted.limit + 1)
        ).all()
    page = rows[: wanted.limit]
    following = (page[-1].time.isoformat(), page[-1].position) if len(rows) > len(page) else None
    return {"records": [msgspec.json.decode(row.record) for row in page], "next": following}


def open_sale(
    engine: Engine, sale: str, terminal: str | None = None, place: Place | None = None
) -> dict[str, Any]:
    """A decision or capture, its evidence file if there is one, and the audit events about it.

    An id is free again once its terminal has forgotten it. Without a `place`, this gives the latest use.
    """
    with reading(engine) as connection:
        found, events = _find(connection, sale, terminal, place)
        kept = connection.execute(select(evidence).where(evidence.c.position == found.position)).first()
        disputed = is_disputed(connection, found.terminal, found.sale)
    return {
        "record": msgspec.json.decode(found.record),
        "erased": found.form >= Form.STRUCK,
        "evidence": kept and msgspec.json.decode(kept.file),
        "disputed": disputed,
        "held": bool(kept and (kept.held or disputed)),
        "events": [msgspec.json.decode(event.record) for event in events],
    }


def hold(engine: Engine, sale: str, terminal: str | None, held: bool) -> None:
    """Keep a sale's evidence past an erasure, or stop. It is for a sale that its terminal has forgotten."""
    with writing(engine, alone=True) as connection:
        found, _ = _find(connection, sale, terminal)
        change = update(evidence).where(evidence.c.position == found.position).values(held=held)
        kept = connection.execute(change.returning(evidence.c.erased_by)).first()
        if kept is None:
            raise no_evidence(sale)
        went = bool(kept.erased_by) and sweep(connection, kept.erased_by)[0]
    if went:
        scrub(engine)


def no_evidence(sale: str) -> Mistake:
    advice = "its terminal needs `evidence_key` and `office_key` at the time, and erasure deletes it"
    return Mistake("no_ink", f"the office has no evidence file for {sale!r}", advice)


def _find(
    connection: Connection, sale: str, terminal: str | None, place: Place | None = None
) -> tuple[Any, list[Any]]:
    rows = connection.execute(select(records).where(records.c.sale == _as_id(sale))).all()
    rows = sorted(
        (row for row in rows if terminal in (None, row.terminal)), key=lambda row: (row.time, row.seq)
    )
    sales = [
        row for row in rows if row.stream != "audit" and place in (None, (row.stream, row.epoch, row.seq))
    ]
    if not sales:
        advice = "give its `id`, which `penward office decisions` shows"
        raise Mistake("unknown_decision", f"the office has no decision or capture {sale!r}", advice)
    if len(names := sorted({row.terminal for row in sales})) > 1:
        raise Mistake("bad_request", f"{sale!r} is an id at {', '.join(names[:10])}", "name the terminal")
    return sales[-1], [row for row in rows if row.stream == "audit"]


def _as_id(text: str) -> str:
    return text.replace("\0", "\1")  # PostgreSQL refuses the first, and no id holds either


def _moment(text: str, time_of_day: time) -> datetime:
    """A bare date means the whole day, and a time with no offset is in UTC."""
    try:
        if len(text) <= len("2027-01-31"):
            return datetime.combine(date.fromisoformat(text), time_of_day)
        return utc(datetime.fromisoformat(text))
    except ValueError:
        advice = "write it as 2027-01-31 or 2027-01-31T09:30Z"
        raise Mistake("bad_request", f"{text!r} is not a date", advice) from None
