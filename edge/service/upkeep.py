"""What a terminal does between customers: checkpoints, and forgetting what it may keep no longer."""

import logging
import os
import time
from collections.abc import Callable

from penward.edge.protocol.errors import Refusal
from penward.edge.service.terminal import Terminal

log = logging.getLogger(__name__)

_BATCH = 2000  # rows; few enough that no request waits on them
_IDLE_BATCH = 20  # writers
_IN_STEP_S = 60
_DAY_S = 86_400


def tidy(terminal: Terminal, expire: bool) -> None:
    """No step waits on another's success. A failure is logged once, and stays in the status until it ends."""
    steps: list[Callable[[Terminal], None]] = [_checkpoint]
    faults = []
    for step in [_expire_ink, _expire_history, _erase_the_idle, *steps] if expire else steps:
        try:
            step(terminal)
        except Refusal as refusal:
            faults.append(str(refusal))
    if faults and faults[0] != terminal.upkeep_fault:
        log.error("upkeep failed, so ink and history may be kept too long: %s", faults[0])
    if faults or expire:
        terminal.upkeep_fault = faults[0] if faults else None


def _checkpoint(terminal: Terminal) -> None:
    terminal.store.database.checkpoint()


def _expire_ink(terminal: Terminal) -> None:
    store = terminal.store
    with store.transaction(durable=False):
        store.kept_ink.expire(store.now() - terminal.settings.confirm_hours * 3600, _BATCH)


def _expire_history(terminal: Terminal) -> None:
    store = terminal.store
    before = store.now() - terminal.settings.history_days * _DAY_S
    with store.transaction(durable=False):
        store.journal.expire(before, _BATCH, has_office=bool(terminal.settings.office_key))
        store.answers.expire(before, _BATCH)
        store.numbering.expire()


def _erase_the_idle(terminal: Terminal) -> None:
    """In a fleet, only while in step with it: someone who is idle here may be signing every day elsewhere."""
    days, agreed_at, store = (
        terminal.settings.erase_idle_days,
        terminal.fleet.contact.agreed_at,
        terminal.store,
    )
    if days is None or (terminal.fleet.key and not (agreed_at and time.monotonic() < agreed_at + _IN_STEP_S)):
        return
    with store.transaction():
        for listing in store.writers.roll.idle(days * _DAY_S, _IDLE_BATCH):
            store.writers.erase(listing.name)
            terminal.audit(os.urandom(8).hex(), "erase", "upkeep", detail=f"idle for {days:g} days")
