"""Reports to head office, and its acknowledgements, as batches of a fleet file."""

from typing import Any

from penward.edge.fleet.transfer_file import MAX_BATCH_BYTES
from penward.edge.protocol.errors import Denial, Fault
from penward.edge.protocol.office import POLL_BATCH, REPORT_BATCH, Cursor, Poll
from penward.edge.protocol.requests import Request
from penward.edge.service import reporting
from penward.edge.service.call import Call


class Export(Request, frozen=True, kw_only=True):
    cursors: list[Cursor] | None = None  # the last answer's `next`


class Import(Request, frozen=True, kw_only=True):
    batch: bytes


async def export(call: Call[Export]) -> dict[str, Any]:
    """One report, and what is left for the next."""
    _require_office(call)
    terminal, cursors = call.terminal, call.request.cursors
    if cursors is None:
        call.audit_alone(action="office export")
        cursors, listing = reporting.owed(terminal), None
    else:
        listing = reporting.listing_of(terminal)  # the first report listed every run
    poll = Poll(listing=listing, cursors=cursors)
    payload, pages = reporting.report(terminal, poll, MAX_BATCH_BYTES - len(REPORT_BATCH))
    if cursors and not pages:
        raise Fault("too_large", "an evidence file is too large for a batch", "please report this")
    reached = {(page.series, page.epoch): page.through for page in pages}
    moved = [cursor._replace(held=reached.get(cursor[:2], cursor.held)) for cursor in cursors]
    return {
        "batch": REPORT_BATCH + payload,
        "entries": sum(len(page.items) for page in pages if page.series != "erasure"),
        "next": [cursor for cursor in moved if cursor.held < cursor.wanted],
    }


async def take_in(call: Call[Import]) -> dict[str, Any]:
    _require_office(call)
    if poll := reporting.read_poll(call.terminal, call.request.batch.removeprefix(POLL_BATCH)):
        reporting.take_acknowledgement(call.terminal, poll)
    return {"taken": poll is not None, "unacknowledged": call.terminal.store.numbering.unacknowledged()}


def _require_office(call: Call[Request]) -> None:
    if call.terminal.settings.office_key is None:
        advice = "set `office_key` to what `penward office key` prints, and restart the daemon"
        raise Denial("no_office", "this terminal has no head office", advice)
