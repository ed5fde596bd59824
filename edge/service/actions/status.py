"""How the terminal is."""

import asyncio
import time
from importlib.metadata import version
from typing import Any

from penward.edge.protocol.errors import Fault
from penward.edge.protocol.requests import Request
from penward.edge.service.call import Call
from penward.edge.service.terminal import Terminal
from penward.edge.store import restore
from penward.edge.store.database import DamageError
from penward.edge.store.vault import load_key

_VERSION = version("penward")
_NAMESAKE_S = 120  # for which another terminal with this name is reported, after it was last heard


async def status(call: Call[Request]) -> dict[str, Any]:
    return describe(call.terminal)


async def check(call: Call[Request]) -> dict[str, Any]:
    """Read the whole store, for `doctor`. Names the writers whose model is lost."""
    store, folder = call.terminal.store, call.terminal.settings.state_dir
    try:
        key_is_there = load_key(folder, may_create=False) == store.vault.key
    except Fault, OSError:
        key_is_there = False
    if not key_is_there:
        advice = (
            "put it back, or run `penward backup` now: the daemon still has it, and the next start will not"
        )
        raise Fault("store_key", "the store's key was deleted or replaced", advice)
    await restore.check(store)
    without_model, dropped = [], 0
    for page in restore.pages(store.writers.records.page):
        for entry in filter(None, (entry for _, entry in page)):
            damaged, missing = store.writers.drop_damaged(entry)
            dropped += len(damaged)
            without_model += [entry.name] if entry.name and entry.record.model in missing else []
        await asyncio.sleep(0)
    if dropped:
        advice = "run `penward restore` to bring them back; a fleet sends them again by itself"
        raise DamageError.of(
            f"{dropped} models, references or outlines were damaged, and are dropped", advice
        )
    return {"without_model": without_model}


def describe(terminal: Terminal) -> dict[str, Any]:
    store, namesake_at = terminal.store, terminal.fleet.contact.namesake_at
    broker, backlog = terminal.broker, store.journal.backlog()
    return {
        **terminal.describe(),
        "version": _VERSION,
        "public_key": store.public_key,
        "key_changes": store.key_changes,
        "time_trusted": terminal.wall_clock.trusted(),
        "writers": store.writers.roll.count(),
        "undelivered": backlog["decision"] + backlog["capture"],
        "undelivered_audit": backlog["audit"],
        "unacknowledged": store.numbering.unacknowledged() if terminal.settings.office_key else None,
        "name_clash": bool(broker and broker.clash)
        or bool(namesake_at and time.monotonic() < namesake_at + _NAMESAKE_S),
        "broker_fault": (broker and broker.fault) or None,
        "upkeep_fault": terminal.upkeep_fault,
        "fleet": terminal.fleet.describe(),
        **terminal.metrics.describe(),
    }
