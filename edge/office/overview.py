"""How each terminal is, as far as the office knows."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from sqlalchemy import Engine, func, select

from penward.edge.office.database import reading
from penward.edge.office.tables import records, runs, terminals
from penward.edge.protocol.office import Health

DAYS_PLOTTED = 30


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
        counts = {(str(on), outcome): count for on, outcome, count in connection.execute(query)}
    return [
        {"day": on, **{outcome: counts.get((on, outcome), 0) for outcome in ("accept", "reject", "retry")}}
        for on in (each.date().isoformat() for each in days)
    ]
