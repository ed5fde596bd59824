"""On a terminal that keeps only the writers it has met: fetching the one whom a request is about."""

from typing import Any

from penward.edge.fleet.member import RETIRED
from penward.edge.fleet.office_link import no_office
from penward.edge.protocol.errors import Refusal
from penward.edge.protocol.requests import AboutDecision
from penward.edge.service.call import Call

# These give a true answer without the writer's record. Any other could give a false one, or enrol a rival.
_WITHOUT_RECORD = ("capture", "history", "audit", "dispute", "receipt", "evidence")
# After these, news of the name matters here even if nobody is enrolled under it yet.
_MEETINGS = ("capture", "enrol", "store_model")


async def fetch_writer(call: Call[Any]) -> None:
    fleet, store, name = call.terminal.fleet, call.terminal.store, call.request.named_writer
    if not name and isinstance(call.request, AboutDecision):
        entry = store.journal.find(call.request.about)
        name = entry.signed.writer if entry else None
    if not (name and fleet.key) or store.writers.roll.has(store.writers.tag(name)):
        return
    try:
        if fleet.retired:
            raise RETIRED
        if fleet.fetch is None:
            raise no_office(name, "no daemon with a broker is running")
        await fleet.fetch(name)
    except Refusal:
        if call.action not in _WITHOUT_RECORD:
            raise
    if call.action in _MEETINGS:
        with store.transaction(durable=False):
            store.writers.note_met(name)
