"""Joining and leaving a fleet, changing its key, and its records as a file."""

from typing import Annotated, Any

from msgspec import Meta

from penward.edge.fleet import batches
from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.member import RETIRED
from penward.edge.fleet.membership import Membership
from penward.edge.protocol.errors import Denial, Mistake
from penward.edge.protocol.requests import Count, Name, Request
from penward.edge.service.call import Call

MAX_CONFLICTS_LISTED = 1000


class Join(Request, frozen=True, kw_only=True):
    key: Annotated[str, Meta(max_length=4096)]


class Revoke(Request, frozen=True, kw_only=True):
    terminal: Name


class Export(Request, frozen=True, kw_only=True):
    after: Count | None = None


class Import(Request, frozen=True, kw_only=True):
    batch: bytes
    last: bool = False


async def create(call: Call[Request]) -> dict[str, Any]:
    key = FleetKey.make()
    return _enter(call, key) | {"key": key.text}


async def join(call: Call[Join]) -> dict[str, Any]:
    return _enter(call, FleetKey.parse(call.request.key))


async def rekey(call: Call[Request]) -> dict[str, Any]:
    key = FleetKey.make(call.terminal.fleet.in_fleet()[1].salt)
    return _enter(call, key) | {"key": key.text}


async def revoke(call: Call[Revoke]) -> dict[str, Any]:
    membership, name = call.terminal.fleet.in_fleet()[0], call.request.terminal
    if membership.retired:
        raise RETIRED
    if membership.unconfirmed:
        raise Denial(
            "key_unconfirmed", "this terminal's fleet key came from a backup", "revoke from another member"
        )
    if name not in membership.peers.values():
        known = ", ".join(sorted(set(membership.peers.values()))) or "none"
        advice = f"it knows {known}; revoke from a member that has met it, or use `penward fleet rekey`"
        raise Mistake("unknown_terminal", f"this terminal has met no other member called {name!r}", advice)
    described = _become(call, revoked := membership.revoking(name), detail=name)
    return described | {
        "key": call.terminal.fleet.in_fleet()[1].text,
        "members": sorted(set(revoked.peers.values())),
    }


async def leave(call: Call[Request]) -> dict[str, Any]:
    membership, _ = call.terminal.fleet.in_fleet()
    return _become(call, Membership(membership.salt, None, membership.identity))


async def status(call: Call[Request]) -> dict[str, Any]:
    fleet, writers = call.terminal.fleet, call.terminal.store.writers
    conflicts = [
        {
            "writer": each.name,
            "terminals": sorted(rival.basis.terminal for rival in writers.record(each.name).rivals),
        }
        for each in writers.roll.conflicts(MAX_CONFLICTS_LISTED)
    ]
    members = sorted(set(fleet.membership.peers.values())) if fleet.membership else []
    return (fleet.describe() or {"id": None}) | {
        "writers": writers.roll.count(),
        "members": members,
        "conflicts": conflicts,
    }


async def export(call: Call[Export]) -> dict[str, Any]:
    """Sealed batches, and where to ask next."""
    fleet, after = call.terminal.fleet, call.request.after
    if after is None:
        opening = batches.opening(fleet)
        call.audit_alone(action="fleet export")
        return {"batches": opening, "records": 0, "next": 0}
    batch, records, last = batches.after(fleet, after) or (None, 0, None)
    return {"batches": [batch] if batch else [], "records": records, "next": last}


async def take_in(call: Call[Import]) -> dict[str, Any]:
    fleet, store = call.terminal.fleet, call.terminal.store
    changed = batches.take_in(fleet, call.request.batch)
    if call.request.last:
        if fleet.retired:
            raise RETIRED
        if changed is None:
            advice = "compare the `id` in `penward fleet status` on both terminals, and export it again"
            raise Denial("other_fleet", "the file was not made with this terminal's fleet key", advice)
        call.audit_alone(action="fleet import")  # which also syncs the disk: nobody is there to send it again
    store.database.checkpoint()
    return {"changed": changed or 0, "conflicts": store.writers.roll.conflict_count()}


def _enter(call: Call[Request], key: FleetKey) -> dict[str, Any]:
    fleet = call.terminal.fleet
    if fleet.key and fleet.key.salt != key.salt:
        advice = "run `penward fleet leave` first, or `penward fleet rekey` if its key was lost"
        raise Denial("in_fleet", f"this terminal is in fleet {fleet.key.id} already", advice)
    if fleet.membership and (key.secret in fleet.membership.former or (fleet.retired and key == fleet.key)):
        raise Denial("key_retired", "that fleet key has been retired", "use the newest one")
    return _become(call, Membership.by_hand(key, fleet.membership))


def _become(call: Call[Request], membership: Membership, detail: str | None = None) -> dict[str, Any]:
    call.terminal.fleet.become(membership)
    key_id = membership.key.id if membership.key else None
    call.audit_alone(action=call.action.replace("/", " "), detail=detail or key_id)
    return {"id": key_id, "writers": call.terminal.store.writers.roll.count()}
