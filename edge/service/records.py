"""Looking after writers and decisions."""

from typing import Any

from penward.edge.protocol.errors import Mistake
from penward.edge.protocol.requests import AboutWriter, History, Request, Writers
from penward.edge.service.call import Call
from penward.edge.service.terminal import Terminal
from penward.edge.store import damage
from penward.edge.store.lockout import Lockout


async def erase(call: Call[AboutWriter]) -> dict[str, Any]:
    store = call.terminal.store
    writer = call.terminal.enrolled(call.request.writer)
    with store.transaction():
        call.terminal.replica.note_erasure(writer.name)
        store.erase(writer)
        answer = call.settled({"erased": True})
    store.database.scrub()
    return answer


async def unlock(call: Call[AboutWriter]) -> dict[str, Any]:
    store = call.terminal.store
    writer = call.terminal.enrolled(call.request.writer)
    with store.transaction():
        call.terminal.replica.note_clearing(writer.name)
        store.writers.set_lockout(writer, Lockout())
        return call.settled(_standing(call.terminal, writer.name, Lockout()))


async def writer(call: Call[AboutWriter]) -> dict[str, Any]:
    store, name = call.terminal.store, call.request.writer
    found = store.writers.find(name)
    return _standing(call.terminal, name, found.lockout if found else Lockout()) | {"enrolled": bool(found)}


async def writers(call: Call[Writers]) -> dict[str, Any]:
    store, request = call.terminal.store, call.request
    if request.writer is None:
        page = store.writers.page(request.after, request.limit)
    else:
        page = [named] if (named := store.writers.find(request.writer)) else []
    listed = [_standing(call.terminal, found.name, found.lockout) for found in page]
    if request.details:
        for entry, found in zip(listed, page, strict=True):
            entry |= store.writers.enrolment(found).describe()
    more = request.writer is None and len(page) == request.limit
    return {"writers": listed, "next": page[-1].id if more else None}


async def model(call: Call[AboutWriter]) -> bytes:
    """For `penward plot`. It holds the references, so no front but the local socket offers it."""
    return call.terminal.store.writers.enrolment(call.terminal.enrolled(call.request.writer)).model


async def history(call: Call[History]) -> dict[str, Any]:
    table, request = call.terminal.store.decisions, call.request
    epochs = table.epochs()
    epoch = request.epoch or next(reversed(epochs))
    if epoch not in epochs:
        raise Mistake(
            "unknown_epoch", "this terminal has no such epoch", "leave it out to get the current one"
        )
    decisions = [entry.decision for entry in table.history(epoch, request.after, request.limit + 1)]
    return {
        "decisions": decisions[: request.limit],
        "more": len(decisions) > request.limit,
        "epoch": epoch,
        "epochs": epochs,
    }


async def status(call: Call[Request]) -> dict[str, Any]:
    return describe(call.terminal)


async def check(call: Call[Request]) -> dict[str, Any]:
    await damage.check(call.terminal.store)
    return {}


def describe(terminal: Terminal) -> dict[str, Any]:
    return {
        **terminal.describe(),
        "public_key": terminal.store.public_key,
        "time_trusted": terminal.wall_clock.trusted(),
        "writers": terminal.store.writers.count(),
        "undelivered": terminal.store.decisions.backlog(),
        "fleet": terminal.replica.describe(),
        **terminal.metrics.describe(),
    }


def _standing(terminal: Terminal, name: str, lockout: Lockout) -> dict[str, Any]:
    now = terminal.store.now()
    return {
        "writer": name,
        "locked": lockout.locked(now),
        "retry_after_s": lockout.retry_after_s(now),
        "conflict": terminal.replica.in_conflict(name),
    }
