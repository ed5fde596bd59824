"""Reading the journal: one epoch in order, to fill a gap; or all from the newest, to search."""

import asyncio
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import Any, Literal

import msgspec

from penward.edge.protocol.audit import AuditEvent
from penward.edge.protocol.errors import Mistake
from penward.edge.protocol.requests import Count, Id, Name, PageSize, Request
from penward.edge.protocol.streams import Signed, Stream
from penward.edge.service.call import Call
from penward.edge.service.pages import fitting
from penward.edge.store.journal import Journal, JournalEntry
from penward.models.verdict import Outcome

_ROWS_AT_ONCE = 200  # bounds the memory, and what a customer waits behind
_OVERRIDES = {"confirm": "confirmed", "dispute": "disputed"}


class _Reading(Request, frozen=True, kw_only=True):
    after: Count = 0
    epoch: Name | None = None
    limit: PageSize = 200
    # Any of these makes it a search.
    before: Count | None = None  # the last page's `next`, or 0 for the newest
    writer: Name | None = None
    decision: Id | None = None
    since: Name | None = None
    until: Name | None = None


class History(_Reading, frozen=True, kw_only=True):
    stream: Literal["decision", "capture"] = "decision"
    outcome: Outcome | None = None


class Audit(_Reading, frozen=True, kw_only=True):
    action: Name | None = None


async def history(call: Call[History]) -> dict[str, Any]:
    request = call.request
    return await _read(call, request.stream, f"{request.stream}s", {"outcome": request.outcome})


async def audit(call: Call[Audit]) -> dict[str, Any]:
    return await _read(call, "audit", "events", {"action": call.request.action})


async def _read(
    call: Call[_Reading], stream: Stream, noun: str, wanted: dict[str, str | None]
) -> dict[str, Any]:
    request, store = call.request, call.terminal.store
    epochs = store.numbering.epochs(stream)
    epoch = request.epoch or next(reversed(epochs))
    if epoch not in epochs:
        raise Mistake(
            "unknown_epoch", "this terminal has no such epoch", "leave it out to get the current one"
        )
    room = call.caller.page_bytes - len(msgspec.json.encode(epochs))
    searched = (
        request.before,
        request.writer,
        request.decision,
        request.since,
        request.until,
        *wanted.values(),
    )
    if all(value is None for value in searched):
        entries = _in_order(store.journal, stream, epoch, request.after, request.limit)
        rows = fitting((row(store.journal, entry.signed) for entry in entries), room)
        more = bool(rows and store.journal.after(stream, epoch, rows[-1]["seq"], 1))
        return {noun: rows, "more": more, "epoch": epoch, "epochs": epochs}
    found = await _search(call, stream, wanted | {"epoch": request.epoch}, room)
    rows = fitting((row(store.journal, entry.signed) for entry in found[: request.limit]), room)
    following = found[len(rows) - 1].position if len(found) > len(rows) else None
    return {
        noun: rows[::-1],
        "more": following is not None,
        "next": following,
        "epoch": epoch,
        "epochs": epochs,
    }


def row(journal: Journal, signed: Signed) -> dict[str, Any]:
    """The entry as it was signed, and beside it who has since confirmed or disputed it."""
    fields = msgspec.structs.asdict(signed)
    if not isinstance(signed, AuditEvent):
        for entry in reversed(journal.latest(("audit",), _ROWS_AT_ONCE, about=signed.id)):
            event = entry.signed if entry.json else None
            if isinstance(event, AuditEvent) and (name := _OVERRIDES.get(event.action.removeprefix("undo "))):
                fields[name] = {"staff": event.staff, "via": event.via, "time": event.time}
                if event.action.startswith("undo "):
                    del fields[name]
    return fields


def _in_order(journal: Journal, stream: Stream, epoch: str, after: int, limit: int) -> Iterator[JournalEntry]:
    while limit and (entries := journal.after(stream, epoch, after, min(limit, _ROWS_AT_ONCE))):
        yield from entries
        after, limit = entries[-1].signed.seq, limit - len(entries)


async def _search(
    call: Call[_Reading], stream: Stream, wanted: dict[str, str | None], room: int
) -> list[JournalEntry]:
    """Newest first, and one more than a page can hold if there is one."""
    request, store = call.request, call.terminal.store
    since, until = _moment(request.since, time.min), _moment(request.until, time.max)
    tag = store.writers.tag(request.writer) if request.writer else None
    found: list[JournalEntry] = []
    before = request.before or None
    while entries := store.journal.latest((stream,), _ROWS_AT_ONCE, before, tag, request.decision):
        for entry in entries:
            signed = entry.signed
            if (since or "") <= signed.time <= (until or "~") and all(
                value in (None, getattr(signed, name, None)) for name, value in wanted.items()
            ):
                found.append(entry)
                if len(found) > request.limit or (room < 0 and len(found) > 1):
                    return found
                room -= len(entry.json or b"")
        before = entries[-1].position
        await asyncio.sleep(0)
    return found


def _moment(text: str | None, time_of_day: time) -> str | None:
    """As entries write their time. A bare date means the whole day, and a time with no offset is in UTC."""
    if text is None:
        return None
    try:
        is_date = len(text) <= len("2027-01-31")
        moment = (
            datetime.combine(date.fromisoformat(text), time_of_day)
            if is_date
            else datetime.fromisoformat(text)
        )
        in_utc = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        raise Mistake(
            "bad_request", f"{text!r} is not a date", "write it as 2027-01-31 or 2027-01-31T09:30Z"
        ) from None
    return in_utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")
