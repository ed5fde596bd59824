"""Questions about writers."""

import asyncio
from datetime import UTC, datetime
from typing import Any

from penward.edge.protocol.requests import (
    FEWEST_REFERENCES,
    MAX_PAGE,
    AboutWriter,
    Count,
    Name,
    PageSize,
    Request,
)
from penward.edge.service import templates
from penward.edge.service.call import Call
from penward.edge.service.pages import fitting
from penward.edge.service.terminal import Terminal
from penward.edge.store.lockout import Lockout
from penward.edge.store.roll import Listing
from penward.edge.store.writers import FIRST_DATED_STAMP, Writer

MOST_WITH_DETAILS = 500  # nobody else is served while a page is decrypted
_NAMES_INDEXED_AT_ONCE = 1000
_LAST_VISITS = 5


class Writers(Request, frozen=True, kw_only=True):
    after: Count = 0
    limit: PageSize = 1000
    details: bool = False
    writer: Name | None = None  # this one alone
    search: Name | None = None  # any part of a name


class Names(Request, frozen=True, kw_only=True):
    after: Count = 0


async def writer(call: Call[AboutWriter]) -> dict[str, Any]:
    terminal, name = call.terminal, call.request.writer
    await templates.complete_if_due(terminal, name)
    found = terminal.store.writers.find(name)
    described = standing(terminal, name, found and terminal.store.writers.roll.find(found.tag))
    references = templates.describe(terminal, found)["references"] if found else 0
    needed = 0 if described["enrolled"] else max(FEWEST_REFERENCES - references, 1)
    return described | {"references": references, "references_needed": needed} | _dates(found)


async def writers(call: Call[Writers]) -> dict[str, Any]:
    terminal, request = call.terminal, call.request
    roll, limit = terminal.store.writers.roll, request.limit
    limit = min(limit, MOST_WITH_DETAILS) if request.details else limit
    if request.writer is not None:
        page = [named] if (named := roll.find(terminal.store.writers.tag(request.writer))) else []
    elif request.search is not None:
        await index_names(terminal)
        page = roll.search(request.search, request.after, limit)
    else:
        page = roll.page(request.after, limit)
    described = (
        standing(terminal, each.name, each)
        | (details(terminal, terminal.known(each.name)) if request.details else {})
        for each in page
    )
    listed = fitting(described, call.caller.page_bytes)
    more = request.writer is None and (len(listed) < len(page) or len(page) == limit)
    return {"writers": listed, "next": page[len(listed) - 1].id if more else None}


async def names(call: Call[Names]) -> dict[str, Any]:
    """The command line's list: bare names, and in full only those with something to report."""
    terminal, roll, after = call.terminal, call.terminal.store.writers.roll, call.request.after
    await index_names(terminal)
    listed, following = roll.names(after, MAX_PAGE)
    unusual = [standing(terminal, each.name, each) for each in roll.unusual(after, following or 2**62)]
    return {"names": listed, "unusual": unusual, "next": following}


async def index_names(terminal: Terminal) -> None:
    """Read the names that are not indexed yet, letting others in between batches."""
    while terminal.store.writers.roll.index_more(_NAMES_INDEXED_AT_ONCE):
        await asyncio.sleep(0)


def standing(terminal: Terminal, name: str, listing: Listing | None) -> dict[str, Any]:
    now, lockout = terminal.store.now(), listing.lockout if listing else Lockout()
    return {
        "writer": name,
        "enrolled": bool(listing and listing.enrolled),
        "locked": lockout.locked(now),
        "retry_after_s": lockout.retry_after_s(now),
        "conflict": bool(listing and listing.conflict),
    }


def details(terminal: Terminal, found: Writer) -> dict[str, Any]:
    record = found.record
    basis, visits = record.current[0].basis, [_date(mark.stamp) for mark in record.standing("accepts")]
    return {
        **templates.describe(terminal, found),
        **_dates(found),
        "enrolled_on": basis.terminal or None,
        "consent": basis.consent or None,
        "last_accepts": [date for date in visits if date][-_LAST_VISITS:],
        "disputes": len(record.standing("forgeries")),
    }


def _dates(found: Writer | None) -> dict[str, str | None]:
    """At any terminal of the fleet. Release 0.1.0 kept neither."""
    if found is None:
        return {"enrolled_at": None, "last_seen": None}
    record = found.record
    enrolled = record.current[0].basis.stamp
    signed = (
        mark.stamp for window in ("accepts", "rejects", "updates") for mark in record.marks(window)[-1:]
    )
    return {"enrolled_at": _date(enrolled), "last_seen": _date(max(enrolled, *signed, 0))}


def _date(stamp: int) -> str | None:
    if stamp < FIRST_DATED_STAMP:
        return None
    return datetime.fromtimestamp(stamp // 1000, UTC).isoformat().replace("+00:00", "Z")
