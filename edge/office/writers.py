"""Head office as a member of the fleet: it holds every writer, and gives terminals those that they lack."""

import asyncio
import logging
import os
import secrets
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from sqlalchemy import Engine

from penward.edge.broker.connection import Broker
from penward.edge.fleet import exchange, link
from penward.edge.fleet.member import BATCH_RECORDS, Member
from penward.edge.fleet.membership import Membership
from penward.edge.fleet.messages import (
    OFFICE,
    OFFICE_NAME,
    Answer,
    AskDigests,
    AskHeld,
    AskNews,
    AskWriter,
    Changes,
    Holdings,
    Keys,
    News,
    Question,
    Take,
)
from penward.edge.office.writers_tables import OfficeReplica
from penward.edge.protocol.errors import Refusal
from penward.edge.settings import MqttSettings, Settings
from penward.edge.store.folder import SOCKET, STORE_FILE, try_lock
from penward.edge.store.record import Record
from penward.edge.store.store import Store
from penward.edge.store.vault import load_key

log = logging.getLogger(__name__)

LOOK_EVERY_S = 0.5  # for a key that `penward fleet join`, or another process, has stored


async def serve(settings: Settings, engine: Engine) -> None:
    """Run this as one task of each office process, until it is cancelled.

    It has a thread and a connection to the broker of its own, so no till's fetch waits behind other work.
    It idles until `penward fleet join` has been run with these settings, which needs the state folder's
    lock: so the office must not keep that.
    """
    loop = asyncio.new_event_loop()
    work = loop.create_task(_serve(settings, OfficeReplica(engine)))

    def run() -> None:
        with suppress(asyncio.CancelledError):
            loop.run_until_complete(work)

    thread = asyncio.get_running_loop().run_in_executor(None, run)
    try:
        await asyncio.shield(thread)
    finally:
        loop.call_soon_threadsafe(work.cancel)
        await asyncio.wait([thread])
        loop.close()


async def _serve(settings: Settings, replica: OfficeReplica) -> None:
    """The membership is where a terminal's would be: in the state folder's store."""
    folder = settings.state_dir
    while not (store := _open_store(folder)) and not (folder / SOCKET).exists():
        await asyncio.sleep(LOOK_EVERY_S)
    if store:
        with closing(store):
            await _be_member(settings, store, replica)
    log.warning("%s is a terminal's too, so the office holds no writers: give it its own `state_dir`", folder)
    await asyncio.Future()


def _open_store(folder: Path) -> Store | None:
    """Under the lock, as a command may be making it."""
    if not (folder / STORE_FILE).exists() or (lock := try_lock(folder)) is None:
        return None
    try:
        return Store(folder / STORE_FILE, load_key(folder, may_create=False))
    finally:
        os.close(lock)


async def _be_member(settings: Settings, store: Store, replica: OfficeReplica) -> None:
    """Returns if a terminal turns out to use the store, whose writers must then stay where they are."""

    def is_a_terminals() -> bool:
        has_sold = any(run.series in ("decision", "capture") for run in store.numbering.runs())
        return has_sold or (settings.state_dir / SOCKET).exists()

    if is_a_terminals():
        return
    process = secrets.token_hex(4)
    member = Member(store, f"{OFFICE}/{process}")
    member.replica = replica
    broker = Broker(settings.mqtt or MqttSettings(), f"penward-office-{process}")
    watch = _Watch(member, replica)
    watch.look()
    with member.rekeyed.listening(watch.look):
        async with asyncio.TaskGroup() as tasks:
            parts = broker.run(), link.serve(member, broker, partial(_answer, member, replica))
            running = list(map(tasks.create_task, parts))
            while True:
                await asyncio.sleep(LOOK_EVERY_S)
                with suppress(Refusal):  # the store is busy, or `look` reports what is wrong
                    if is_a_terminals():
                        break
                    member.reload()
                    watch.look()
                    await _move_in(member)
            for task in running:
                task.cancel()


async def _move_in(member: Member) -> None:
    """`penward fleet import` and `restore` put writers in the state folder's store. Move them on."""
    store, after = member.store, 0
    while member.key and (page := store.writers.records.page(after, BATCH_RECORDS)):
        after, entries = page[-1][0], [entry for _, entry in page if entry]
        member.receive([store.writers.offer(entry, Record()) for entry in entries])
        with store.transaction():
            for entry in entries:
                if store.writers.records.salvage(store.vault.tag(entry.key)) == entry:
                    store.writers.let_go(entry)
        store.database.scrub()
        await asyncio.sleep(exchange.GAP_S)


class _Watch:
    """Keeps the database in step with the membership, trying again while the database is away."""

    def __init__(self, member: Member, replica: OfficeReplica) -> None:
        self._member, self._replica = member, replica
        self._followed: Membership | None = None
        self._fault = ""

    def look(self) -> None:
        membership, followed = self._member.membership, self._followed
        if membership is None or membership == followed:
            return
        try:
            if not followed or followed.key != membership.key:
                self._replica.unlock(membership)
            self._replica.expect(set(membership.peers.values()) - {OFFICE_NAME})
            self._followed, self._fault = membership, ""
        except Refusal as refusal:
            if str(refusal) != self._fault:
                log.error("the office cannot serve writers: %s", refusal)
            self._followed, self._fault = None, str(refusal)


def _answer(member: Member, replica: OfficeReplica, terminal: str, question: Question) -> Answer:
    match question:
        case AskWriter(name):
            return Changes(replica.named(name))
        case AskNews(after, erasures_only):
            return News(*replica.news(terminal, after, erasures_only), member.terminal)
        case AskDigests(keys):
            return Keys(replica.digests(keys), None)
        case AskHeld(keys):
            return Holdings(list(map(replica.held, keys)))
        case Take(changes):
            member.receive(changes)
            return Keys(replica.digests(change.key for change in changes), None)
    return exchange.answer(member, question)
