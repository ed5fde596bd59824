"""Joining and leaving a fleet, and its changes as a file. No front but the local socket offers these."""

from typing import Any

from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.membership import Membership
from penward.edge.fleet.messages import Updates, seal, unseal
from penward.edge.fleet.replica import Replica
from penward.edge.protocol.errors import Denial
from penward.edge.protocol.requests import Export, Import, Join, Request
from penward.edge.service.call import Call

MAX_CONFLICTS_LISTED = 1000
_FILE = "file"  # the place that a batch is sealed for, as a topic is for a message


async def create(call: Call[Request]) -> dict[str, Any]:
    key = FleetKey.make()
    return await _enter(call.terminal.replica, key) | {"key": key.text}


async def join(call: Call[Join]) -> dict[str, Any]:
    return await _enter(call.terminal.replica, FleetKey.parse(call.request.key))


async def rekey(call: Call[Request]) -> dict[str, Any]:
    key = FleetKey.make(_key(call.terminal.replica).salt)
    return await _enter(call.terminal.replica, key) | {"key": key.text}


async def leave(call: Call[Request]) -> dict[str, Any]:
    replica = call.terminal.replica
    replica.set_membership(Membership(_key(replica).salt, None))
    return {"id": None, "writers": replica.store.writers.count()}


async def status(call: Call[Request]) -> dict[str, Any]:
    replica = call.terminal.replica
    conflicts = [
        {"writer": entry.name, "terminals": sorted(version.terminal for version in entry.record.versions)}
        for entry in replica.table.conflicts(MAX_CONFLICTS_LISTED)
    ]
    described = replica.describe() or {"id": None}
    return described | {"writers": replica.store.writers.count(), "conflicts": conflicts}


async def export(call: Call[Export]) -> dict[str, Any]:
    """One sealed batch. The last is empty, so that even an empty file proves whose it is."""
    replica = call.terminal.replica
    await replica.adopt_all()
    key, updates = _key(replica), replica.offer_after(call.request.after)
    return {
        "batch": seal(key, _FILE, Updates(updates)),
        "records": len(updates),
        "next": updates[-1].key if updates else None,
    }


async def take_in(call: Call[Import]) -> dict[str, Any]:
    replica = call.terminal.replica
    await replica.adopt_all()
    batch = unseal(_key(replica), _FILE, call.request.batch, Updates)
    if batch is None:
        advice = "compare the `id` in `penward fleet status` on both terminals, and export it again"
        raise Denial("other_fleet", "the file was not made with this terminal's fleet key", advice)
    changed = replica.receive(batch.updates)
    replica.store.database.checkpoint()  # which syncs the disk: nobody is there to send it again
    return {"changed": changed, "conflicts": replica.table.conflict_count()}


async def _enter(replica: Replica, key: FleetKey) -> dict[str, Any]:
    if replica.membership and replica.membership.salt != key.salt:
        if replica.key:
            advice = "run `penward fleet leave` first, or `penward fleet rekey` if its key was lost"
            raise Denial("in_fleet", f"this terminal is in fleet {replica.key.id} already", advice)
        if replica.table.conflict_count():
            advice = "erase or enrol again the writers that `penward fleet status` lists"
            raise Denial("conflict", "the last fleet left conflicts", advice)
    replica.set_membership(Membership(key.salt, key.secret))
    await replica.adopt_all()
    return {"id": key.id, "writers": replica.store.writers.count()}


def _key(replica: Replica) -> FleetKey:
    if replica.key is None:
        advice = "run `penward fleet create`, or `penward fleet join` with a fleet's key"
        raise Denial("no_fleet", "this terminal is in no fleet", advice)
    return replica.key
