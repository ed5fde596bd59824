"""How each terminal is, and which erasures it has heard of, as far as the office knows."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from sqlalchemy import Connection, Engine, case, func, select

from penward.edge.office import writers_tables
from penward.edge.office.database import reading
from penward.edge.office.rows import from_ms
from penward.edge.office.tables import TRUSTED, notices, records, runs, terminals
from penward.edge.office.trust import unknown_terminal
from penward.edge.protocol.office import Health

DAYS_PLOTTED = 30
_EARLIEST_MS = 10**9  # release 0.1.0 kept no time for an erasure, so each was given a small number


def list_terminals(engine: Engine) -> list[dict[str, Any]]:
    """`behind` counts what a terminal has said it holds, and the office has yet to gather."""
    sums = select(runs.c.terminal, func.sum(runs.c.last - runs.c.gathered), func.sum(runs.c.lost))
    with reading(engine) as connection:
        totals = {
            name: (int(behind), int(lost))
            for name, behind, lost in connection.execute(sums.group_by(runs.c.terminal))
        }
        rows = connection.execute(select(terminals).order_by(terminals.c.name)).all()
    return [
        {
            "terminal": row.name,
            "trusted": bool(row.public_keys),
            "last_heard_s": row.heard_at and max(0, round(time.time() - row.heard_at)),
            "fleet": row.fleet,
            "by_file": row.by_file,
            "has_office_key": row.has_office_key,
            "clock_ahead_s": row.clock_ahead_s and round(row.clock_ahead_s, 1),
            **dict(zip(("behind", "lost"), totals.get(row.name, (0, 0)), strict=True)),
            **(msgspec.json.decode(row.health) if row.health else dict.fromkeys(Health.__struct_fields__)),
        }
        for row in rows
    ]


def outcomes_by_day(engine: Engine, terminal: str) -> list[dict[str, Any]]:
    """A terminal's decisions on each of the last days, in UTC, oldest first."""
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=None)
    days = [today - timedelta(days=ago) for ago in reversed(range(DAYS_PLOTTED))]
    day = func.date(records.c.time)
    query = select(day, records.c.outcome, func.count()).group_by(day, records.c.outcome)
    query = query.where(
        records.c.terminal == terminal, records.c.stream == "decision", records.c.time >= days[0]
    )
    with reading(engine) as connection:
        if not connection.execute(select(terminals.c.name).where(terminals.c.name == terminal)).first():
            raise unknown_terminal(terminal)
        counts = {(str(on), outcome): count for on, outcome, count in connection.execute(query)}
    return [
        {"day": on, **{outcome: counts.get((on, outcome), 0) for outcome in ("accept", "reject", "retry")}}
        for on in (each.date().isoformat() for each in days)
    ]


def list_erasures(engine: Engine, limit: int, before: int | None = None) -> dict[str, Any]:
    """A page of `erasures`, newest first, and `next` if there are more. A name's last stands for the rest.

    A terminal has heard of one if it has given notice of it, by any route. One that never held the writer
    gives none, but says how far it has followed the office's news of writers.
    """
    held, later = writers_tables.records.c, notices.alias()
    again = (later.c.writer_key == notices.c.writer_key) & (later.c.fleet == notices.c.fleet)
    superseded = select(later.c.erased_at_ms).where(again, later.c.erased_at_ms > notices.c.erased_at_ms)
    span = _EARLIEST_MS, (before or 2**53) - 1
    noticed = select(notices.c.erased_at_ms).where(notices.c.erased_at_ms.between(*span))
    noticed = noticed.group_by(notices.c.erased_at_ms).having(
        func.max(case((superseded.exists(), 1), else_=0)) == 0
    )
    noticed = noticed.order_by(notices.c.erased_at_ms.desc()).limit(limit + 1)
    in_fleet = select(held.erased_at_ms).where(held.erasure.is_not(None), held.erased_at_ms.between(*span))
    in_fleet = in_fleet.distinct().order_by(held.erased_at_ms.desc()).limit(limit + 1)
    with reading(engine) as connection:
        times = sorted({*connection.scalars(noticed), *connection.scalars(in_fleet)}, reverse=True)
        erasures = _who_has_heard(connection, times[:limit])
    return {"erasures": erasures, "next": times[limit - 1] if len(times) > limit else None}


def _who_has_heard(connection: Connection, times: list[int]) -> list[dict[str, Any]]:
    held, followers = writers_tables.records.c, writers_tables.followers.c
    numbered = select(held.erased_at_ms, func.max(held.erasure)).where(held.erasure.is_not(None))
    numbered = numbered.where(held.erased_at_ms.in_(times)).group_by(held.erased_at_ms)
    numbers = dict(connection.execute(numbered).all())
    followed = connection.execute(select(followers.terminal, followers.heard)).all()
    members = connection.execute(select(terminals.c.name, terminals.c.fleet).where(TRUSTED)).all()
    given: dict[int, dict[str, str | None]] = {at_ms: {} for at_ms in times}
    for notice in connection.execute(select(notices).where(notices.c.erased_at_ms.in_(times))):
        given[notice.erased_at_ms][notice.terminal] = notice.fleet
    erasures = []
    for at_ms in times:
        heard, fleets = set(given[at_ms]), set(given[at_ms].values()) - {None}
        concerned = {name for name, fleet in members if fleet in fleets}
        if at_ms in numbers:
            concerned.update(name for name, _ in followed)
            heard.update(name for name, number in followed if number >= numbers[at_ms])
        stamp = from_ms(at_ms).isoformat(timespec="milliseconds") + "Z"
        erasures.append({"time": stamp, "heard": sorted(heard), "waiting": sorted(concerned - heard)})
    return erasures
