"""Merging a backup, which comes in pieces, while the terminal keeps serving."""

import asyncio
from contextlib import closing
from typing import Any

from penward.edge.protocol.requests import Request
from penward.edge.service.call import Call
from penward.edge.store.folder import folder_faults
from penward.edge.store.restore import Restore, check, open_copy

GAP_S = 0.001  # between commits, to let a customer's request in


class Write(Request, frozen=True, kw_only=True):
    data: bytes


class Merge(Request, frozen=True, kw_only=True):
    key: bytes
    take_key: bool = False  # this terminal takes over from the one that made the backup


async def write(call: Call[Write]) -> dict[str, Any]:
    with folder_faults(call.terminal.settings.state_dir), call.scratch.open("ab") as copy:
        copy.write(call.request.data)
    return {}


async def restore(call: Call[Merge]) -> dict[str, Any]:
    terminal, live = call.terminal, call.terminal.store
    await check(live)
    with folder_faults(terminal.settings.state_dir):
        sound = await asyncio.to_thread(open_copy, call.scratch, call.request.key)
    with closing(sound.open()) as backup:
        merge = Restore(backup, live, terminal.settings.confirm_hours * 3600)
        taken = "identity" if call.request.take_key else merge.may_take(terminal.settings.terminal)
        taken = "history" if taken == "identity" and sound.key_lost else taken
        terminal.fleet.restore(backup, is_ours=taken == "identity")
        for _ in merge.steps(taken):
            await asyncio.sleep(GAP_S)
        key_restored = backup.public_key in (live.public_key, *(each.old_key for each in live.key_changes))
    call.audit_alone(detail=f"{taken} of {merge.terminal or 'an unnamed terminal'}")
    return {
        "writers": live.writers.roll.count(),
        "complete": merge.complete and sound.whole,
        "terminal": merge.terminal,
        "history": taken != "writers",
        "signing_key": key_restored,
        "fleet_key": (terminal.fleet.describe() or {}).get("key"),
    }
