"""A copy of the whole store, taken while the terminal keeps serving, and then read in pieces."""

import asyncio
from contextlib import suppress
from typing import Any

from penward.edge.protocol.errors import Fault
from penward.edge.protocol.requests import Count, Request
from penward.edge.service.call import Call
from penward.edge.store.backup_file import FRAME_BYTES
from penward.edge.store.folder import folder_faults
from penward.edge.store.store import TERMINAL_NAME


class Read(Request, frozen=True, kw_only=True):
    start: Count


async def backup(call: Call[Request]) -> dict[str, Any]:
    store = call.terminal.store
    with suppress(Fault), store.transaction():  # a store that cannot be written needs its backup most
        store.put_secret(TERMINAL_NAME, call.terminal.settings.terminal.encode())
        call.audit()
    with folder_faults(call.terminal.settings.state_dir):
        await asyncio.to_thread(store.write_copy, call.scratch)
        return {"key": store.vault.key, "size": call.scratch.stat().st_size}


async def read(call: Call[Read]) -> bytes:
    with call.scratch.open("rb") as copy:
        copy.seek(call.request.start)
        return copy.read(FRAME_BYTES)
