"""Erasing a person."""

from typing import Any

from penward.edge.protocol.requests import AboutWriter, Request
from penward.edge.service.call import Call


class Names(Request, frozen=True, kw_only=True):
    names: list[str]


async def erase(call: Call[AboutWriter]) -> dict[str, Any]:
    """It opens none of their rows, so it works if those are damaged, or if only captures name them."""
    store, name = call.terminal.store, call.request.writer
    tag = store.writers.tag(name)
    if not (store.writers.roll.has(tag) or store.journal.latest(("capture",), 1, tag=tag)):
        raise call.terminal.unknown(name)
    with store.transaction():
        store.writers.erase(name)
        call.audit()
        return call.settled({"erased": True})


async def erased(call: Call[Names]) -> list[str]:
    """Those of the names that were erased, and have not been enrolled anew."""
    writers, names = call.terminal.store.writers, call.request.names
    if not call.terminal.fleet.keeps_all:
        from penward.edge.service.fetching import fetch_writer  # it loads the MQTT client

        for name in names:
            about = AboutWriter(id=call.request.id, writer=name)
            await fetch_writer(Call(call.terminal, call.caller, call.action, about, None))
    return [name for name in names if writers.was_erased(name) and not writers.roll.has(writers.tag(name))]
