"""Erasing a person."""

from typing import Any

from penward.edge.protocol.requests import AboutWriter
from penward.edge.service.call import Call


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


async def was_erased(call: Call[AboutWriter]) -> bool:
    """Whether this name was erased, and has not been enrolled anew."""
    writers, name = call.terminal.store.writers, call.request.writer
    return writers.was_erased(name) and not writers.roll.has(writers.tag(name))
