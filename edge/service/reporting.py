"""A terminal's answers to head office, over the broker or in a fleet file.

With `office_key`, it hears only that office, and seals each report to it. Without, it cannot tell who asks.
It then reports what any till may read, and takes no acknowledgement.
"""

import asyncio
import hmac
import logging
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import asdict, replace

from penward.edge.evidence.file import evidence_file
from penward.edge.protocol.audit import AuditEvent
from penward.edge.protocol.errors import Denial, Mistake, Refusal
from penward.edge.protocol.office import (
    POLL_TOPIC,
    REPORT_TOPIC,
    Cursor,
    Health,
    Notice,
    Page,
    Poll,
    Report,
    Run,
    Series,
    SignedPoll,
    SignedReport,
)
from penward.edge.service.terminal import Terminal
from penward.edge.store.database import DamageError
from penward.edge.store.journal import JournalEntry

if TYPE_CHECKING:
    from penward.edge.broker.connection import Broker, Message

log = logging.getLogger(__name__)

PAGE_BYTES = 2**17  # about 200 decisions, which is all that a customer's request can wait behind
PACE_S = 0.05  # between reports, however fast polls come
MAX_POLL_BYTES = 2**20
_ROWS_AT_ONCE = 50
_SWELLING = 1.5  # by sealing and Base64, or by quoting JSON within JSON
_VERSION = version("penward")


class Reporter:
    def __init__(self, terminal: Terminal, broker: Broker) -> None:
        self._terminal = terminal
        self._broker = broker
        self._prefix = f"penward/{terminal.settings.terminal}/"
        self._waiting: Poll | None = None
        self._next_at = 0.0
        self._logged: set[str] = set()
        broker.subscribe(self._prefix + POLL_TOPIC, self._receive)

    def _receive(self, message: Message) -> None:
        try:
            poll = read_poll(self._terminal, message.payload)
        except Refusal as refusal:
            self._log_once(refusal)
            return
        if poll:
            if not self._waiting:
                asyncio.get_running_loop().call_at(self._next_at, self._answer)
            self._waiting = poll

    def _answer(self) -> None:
        poll, self._waiting = self._waiting, None
        if not (poll and self._broker.connected):
            return
        try:
            with suppress(Refusal):  # on a full disk, the office should still get what is here
                take_acknowledgement(self._terminal, poll)
            payload, _ = report(self._terminal, poll, self._broker.max_payload)
            self._broker.publish(self._prefix + REPORT_TOPIC, payload)
        except Refusal as refusal:
            self._log_once(refusal)
        self._next_at = asyncio.get_running_loop().time() + PACE_S

    def _log_once(self, refusal: Refusal) -> None:
        if refusal.code not in self._logged:
            self._logged.add(refusal.code)
            log.warning("a poll from head office is not answered: %s", refusal)


def read_poll(terminal: Terminal, payload: bytes) -> Poll | None:
    """None if it is for another terminal."""
    office_key = terminal.settings.office_key
    try:
        signed = msgspec.json.decode(payload[:MAX_POLL_BYTES], type=SignedPoll)
        if signed.terminal != terminal.settings.terminal:
            return None
        if office_key and not signed.is_signed_by(office_key):
            advice = "compare `office_key` with what `penward office key` prints"
            raise Denial("other_office", "it was not signed by this terminal's office", advice)
        return msgspec.json.decode(signed.poll, type=Poll)
    except ValueError, msgspec.DecodeError, RecursionError:
        raise Mistake("bad_request", "it is damaged, or from a newer release", "upgrade Penward") from None


def take_acknowledgement(terminal: Terminal, poll: Poll) -> None:
    if terminal.settings.office_key and poll.acknowledges and poll.cursors:
        with terminal.store.transaction(durable=False):  # if it is lost, the office gives it again
            for cursor in poll.cursors:
                terminal.store.numbering.acknowledge(cursor.series, cursor.epoch, cursor.held)


def owed(terminal: Terminal) -> list[Cursor]:
    """What to put in a file, where there is no poll to say."""
    return [
        Cursor(run.series, run.epoch, run.acknowledged, run.last)
        for run in terminal.store.numbering.runs()
        if run.acknowledged < run.last
    ]


def report(terminal: Terminal, poll: Poll, most_bytes: int) -> tuple[bytes, list[Page]]:
    """A signed report of at most that size, and the pages in it."""
    settings, store, offered = terminal.settings, terminal.store, _offered(terminal)
    epoch, fleet_key = store.numbering.epoch, terminal.fleet.key
    listing = listing_of(terminal)
    cursors = [cursor for cursor in poll.cursors if cursor.series in offered]
    known = {run[:2]: run for run in store.numbering.runs() if run.series in offered}
    runs = {at: run for at, run in known.items() if poll.listing != listing or run.epoch == epoch}
    for cursor in cursors:  # nothing is left to acknowledge of a run that is gone
        runs[cursor[:2]] = known.get(cursor[:2]) or Run(cursor.series, cursor.epoch, 0, cursor.held)
    room = (
        int(most_bytes / _SWELLING)
        - len(msgspec.json.encode((list(runs.values()), store.key_changes)))
        - 2048
    )
    pages, filled = [], 0
    # Erasures go first, so that none waits behind a backlog.
    for cursor in sorted(cursors, key=lambda cursor: cursor.series != "erasure"):
        if cursor.epoch == epoch:  # which is not over, so what it lacks may yet come
            cursor = cursor._replace(wanted=min(cursor.wanted, runs[cursor[:2]].last))
        if cursor.held < cursor.wanted and filled < PAGE_BYTES:
            page = _page(terminal, cursor, PAGE_BYTES - filled, room - filled)
            if page.through > page.after and (size := len(msgspec.json.encode(page))) <= room - filled:
                pages.append(page)
                filled += size
    content = Report(
        polled_at=poll.sent_at,
        follow_up=poll.follow_up,
        listing=listing,
        whole=poll.listing != listing,
        fleet=hmac.digest(fleet_key.salt, b"office", "sha256")[:8].hex() if fleet_key else None,
        has_evidence=bool(settings.office_key) and store.journal.has_evidence(),
        health=_health(terminal),
        runs=list(runs.values()),
        pages=pages,
    )
    unsigned = SignedReport.of(content, settings.terminal, store.key_changes, settings.office_key)
    return msgspec.json.encode(unsigned.signed(store.signing_key)), pages


def listing_of(terminal: Terminal) -> str:
    """Old runs change only by a restore, which begins an epoch, or by a change in what is offered."""
    return f"{terminal.store.numbering.epoch} {len(_offered(terminal))} {bool(terminal.settings.office_key)}"


def _offered(terminal: Terminal) -> set[Series]:
    settings = terminal.settings
    offered: set[Series] = {"erasure", "decision", "capture"}
    if settings.office_key or (settings.mqtt and "audit" in settings.mqtt.admin):
        offered.add("audit")
    return offered


def _page(terminal: Terminal, cursor: Cursor, enough_bytes: int, most_bytes: int) -> Page:
    items: list[dict[str, Any]] = []
    notices: list[Notice] = []
    through, size = cursor.wanted, 256
    for seq, more_items, notice in _contents(terminal, cursor):
        if seq > cursor.wanted:
            break
        if (size := size + len(msgspec.json.encode((more_items, notice)))) > most_bytes:
            through = seq - 1
            break
        items += more_items
        notices += [notice] if notice else []
        if size >= enough_bytes:
            through = seq
            break
    return Page(
        series=cursor.series,
        epoch=cursor.epoch,
        after=cursor.held,
        through=through,
        items=items,
        notices=notices,
    )


def _contents(
    terminal: Terminal, cursor: Cursor
) -> Iterator[tuple[int, list[dict[str, Any]], Notice | None]]:
    """What there is at each seq after the cursor. Whatever is damaged is passed over."""
    journal, (series, epoch, seq, _) = terminal.store.journal, cursor
    if series != "erasure":
        while entries := journal.after(series, epoch, seq, _ROWS_AT_ONCE):
            for entry in entries:
                seq = entry.place[2]
                yield seq, _items(terminal, entry), None
        return
    while notices := journal.notices.after(epoch, seq, _ROWS_AT_ONCE):
        for seq, notice in notices:
            if notice:
                unnamed = [journal.at(place) for place in notice.places if place[0] in _offered(terminal)]
                items = [item for entry in unnamed if entry for item in _items(terminal, entry)]
                yield seq, items, notice if terminal.settings.office_key else replace(notice, key=None)


def _items(terminal: Terminal, entry: JournalEntry) -> list[dict[str, Any]]:
    if not entry.json:
        return []
    store, signed = terminal.store, entry.signed
    if terminal.settings.office_key and not isinstance(signed, AuditEvent):
        with suppress(DamageError):
            if kept := store.journal.evidence(entry.position):
                return [evidence_file(signed, kept, store.signing_key, store.key_changes)]
    return [asdict(signed)]


def _health(terminal: Terminal) -> Health:
    return Health(
        version=_VERSION,
        pad=terminal.pad.state,
        time=terminal.wall_clock.stamp(),
        time_trusted=terminal.wall_clock.trusted(),
        writers=terminal.store.writers.roll.count(),
        undelivered=sum(terminal.store.journal.backlog().values()),
        upkeep_fault=terminal.upkeep_fault,
    )
