"""OK, Clear and Cancel. Each takes the id of the request that holds the pad."""

import asyncio
from typing import Any

from penward.edge.protocol.requests import Request
from penward.edge.service.call import Call


async def finish(call: Call[Request]) -> dict[str, Any]:
    ends_request = call.terminal.running.get(str(call.request.id), ("",))[0] == "verify"
    call.terminal.pad.finish(call.request.id)
    return await _after_its_answer(call) if ends_request else {}


async def clear(call: Call[Request]) -> dict[str, Any]:
    call.terminal.pad.clear(call.request.id)
    return {}


async def cancel(call: Call[Request]) -> dict[str, Any]:
    call.terminal.pad.cancel(call.request.id)
    return await _after_its_answer(call)


async def _after_its_answer(button: Call[Request]) -> dict[str, Any]:
    """A button shares its id with the request, so that one's answer goes out first."""
    if running := button.terminal.running.get(str(button.request.id)):
        await asyncio.shield(running[1])
    return {}
