"""Clearing a writer's rejects, which ends their lockout and their visit."""

from typing import Any

from penward.edge.protocol.requests import AboutWriter
from penward.edge.service.actions.writers import standing
from penward.edge.service.call import Call


async def unlock(call: Call[AboutWriter]) -> dict[str, Any]:
    store, writer = call.terminal.store, call.terminal.known(call.request.writer)
    with store.transaction():
        store.writers.mark(writer, clearing=True)
        call.audit(writer=writer.name)
        return call.settled(standing(call.terminal, writer.name, store.writers.roll.find(writer.tag)))
