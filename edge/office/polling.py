"""Polling terminals and taking in their reports. The state is in the database, for any process to use."""

import time
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import ColumnElement, Connection, Engine, and_, case, func, or_, select, update

from penward.edge.office import erasure, intake
from penward.edge.office.database import reading, scrub, upsert, writing
from penward.edge.office.rows import Form, Row
from penward.edge.office.tables import TRUSTED, records, runs, terminals
from penward.edge.protocol.errors import Denial, Fault, Refusal
from penward.edge.protocol.office import Cursor, Page, Poll, Report, SignedPoll, SignedReport
from penward.edge.protocol.proofs import KeyChange, follow_keys

POLL_EVERY_S = 10.0
POLLS_PER_S = 25  # past 250 terminals the interval grows, so that polling stays a small part of one core
POLLS_AT_ONCE = 20
MOST_CURSORS = 200  # in a poll over the broker
_MOST_WALKED = 20_000  # rows that a cursor passes in one step
_SKEW_S = 60  # between the clocks of the office's own machines
_LONGEST_WAIT_S = 3600  # a poll that is due later than this was set by a clock that has since gone back


class Gathered(NamedTuple):
    terminal: str
    entries: int
    refused: int
    follow_up: bytes | None  # a poll to send at once, as there is more to gather


class _Checked(NamedTuple):
    rows: list[Row]
    files: list[tuple[Row, str]]
    sound_pages: list[Page]
    refused: int


class Polling:
    def __init__(self, engine: Engine, key: Ed25519PrivateKey) -> None:
        self._engine = engine
        self._key = key

    def hasten(self, names: Collection[str] | None = None) -> None:
        """Make these terminals due for a poll, or all of them."""
        which = select(terminals.c.name).with_for_update(skip_locked=True)  # a locked one is being dealt with
        which = which if names is None else which.where(terminals.c.name.in_(names))
        with writing(self._engine) as connection:
            connection.execute(
                update(terminals).where(terminals.c.name.in_(which)).values(due_at=0, unanswered=0)
            )

    def due(self) -> list[tuple[str, bytes]]:
        """Polls to send, each with its terminal. No other process gets the same."""
        now = time.time()
        is_due = TRUSTED & ~terminals.c.due_at.between(now, now + _LONGEST_WAIT_S)
        first = select(terminals).where(is_due).order_by(terminals.c.due_at).limit(POLLS_AT_ONCE)
        with reading(self._engine) as connection:
            if not connection.execute(first).first():
                return []
        polls = []
        with writing(self._engine) as connection:
            interval_s = _interval_s(connection)
            for terminal in connection.execute(first.with_for_update(skip_locked=True)).all():
                # One that has just connected may not be listening yet, so the first tries come sooner.
                wait_s = min(interval_s, 2 ** min(terminal.unanswered + 1, 10))
                _set(connection, terminal.name, due_at=now + wait_s, unanswered=terminal.unanswered + 1)
                cursors = _cursors(connection, terminal.name, terminal.has_office_key)
                poll = Poll(
                    sent_at=now,
                    listing=terminal.listing,
                    acknowledges=terminal.has_office_key,
                    cursors=cursors,
                )
                polls.append((terminal.name, self._signed(terminal.name, poll)))
        return polls

    def acknowledgements(self, names: Collection[str] = ()) -> Iterator[tuple[str, bytes]]:
        """Polls for a file: for these terminals, or else all whose last report came in one."""
        which = terminals.c.name.in_(names) if names else terminals.c.by_file
        with reading(self._engine) as connection:
            for name in connection.scalars(
                select(terminals.c.name).where(which, terminals.c.has_office_key)
            ).all():
                held = select(runs.c.series, runs.c.epoch, runs.c.gathered).where(runs.c.terminal == name)
                cursors = [Cursor(series, epoch, seq, seq) for series, epoch, seq in connection.execute(held)]
                for start in range(0, len(cursors) or 1, MOST_CURSORS):
                    poll = Poll(acknowledges=True, cursors=cursors[start : start + MOST_CURSORS])
                    yield name, self._signed(name, poll)

    def take(self, payload: bytes, by_file: bool = False) -> Gathered:
        """Raises `Refusal` for a report that is not a trusted terminal's."""
        signed, report, known_keys, keys = self._open(payload)
        name = signed.terminal
        checked, fleets = self._check(signed, report, keys)
        notices = [notice for page in report.pages for notice in page.notices]
        follow_up, swept = None, False
        with writing(self._engine, alone=bool(notices)) as connection:
            was = connection.execute(
                select(terminals).where(terminals.c.name == name).with_for_update()
            ).one()
            if was.public_keys == known_keys:  # unless `trust` has just replaced them
                _set(connection, name, public_keys=" ".join(keys))
            is_news = _note_news(connection, was, signed, report, by_file)
            for notice in notices:
                erasure.take_notice(connection, name, report.fleet, notice)
            if checked.rows:
                intake.store(connection, checked.rows, fleets)
                intake.store_evidence(connection, checked.files)
            # An old report, from before the terminal had the office's key, has left out the evidence.
            if is_news or signed.sealed == was.has_office_key:
                moved = _move_cursors(connection, name, report, checked.sound_pages)
                if is_news and not by_file:
                    cursors = _cursors(connection, name, signed.sealed)
                    if any(each.held < each.wanted for each in cursors) and (moved or not report.follow_up):
                        poll = Poll(
                            sent_at=time.time(),
                            follow_up=True,
                            listing=report.listing if report.whole else was.listing,
                            acknowledges=signed.sealed,
                            cursors=cursors,
                        )
                        follow_up = self._signed(name, poll)
                    else:
                        swept, _ = erasure.sweep(connection, name)
        if notices or swept:
            scrub(self._engine)
        return Gathered(name, len(checked.rows), checked.refused, follow_up)

    def _open(self, payload: bytes) -> tuple[SignedReport, Report, str, list[str]]:
        """With the terminal's keys as they are stored, and as they are after its changes of key."""
        try:
            signed = msgspec.json.decode(payload, type=SignedReport)
            changes = msgspec.json.decode(signed.key_changes, type=list[KeyChange])
            with reading(self._engine) as connection:
                named = terminals.c.name == signed.terminal.replace("\0", "/")
                known = connection.scalar(select(terminals.c.public_keys).where(named))
            if not known:
                raise Denial("unknown_terminal", intake.UNTRUSTED).about(repr(signed.terminal[:64]))
            new = [change for change in changes if change.new_key not in known]
            followed = [key for pinned in known.split() for key in follow_keys(pinned, new)]
            keys = list(dict.fromkeys([*known.split(), *followed]))
            if not any(map(signed.is_signed_by, reversed(keys))):
                raise ValueError("it was altered, or not signed by a key that is trusted")
            return signed, signed.opened(self._key), known, keys
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            advice = "compare the keys that `penward key` and `penward office key` print with those pinned"
            raise Fault("bad_proof", f"a report cannot be used ({str(error)[:100]})", advice) from None

    def _check(
        self, signed: SignedReport, report: Report, keys: list[str]
    ) -> tuple[_Checked, dict[str, Any]]:
        """With the fleet of each terminal that is named."""
        # In its own report a terminal vouches for its earlier keys, which signed its older records.
        earlier = [change.old_key for change in msgspec.json.decode(signed.key_changes, type=list[KeyChange])]
        trusted, fleets = {signed.terminal: [*earlier, *keys]}, {signed.terminal: report.fleet}
        # A terminal that was renamed has records under its old name, which must be trusted too.
        if others := {_signer(item) for page in report.pages for item in page.items} - {signed.terminal}:
            with reading(self._engine) as connection:
                for other in connection.execute(
                    select(terminals).where(terminals.c.name.in_(others), TRUSTED)
                ):
                    trusted[other.name], fleets[other.name] = other.public_keys.split(), other.fleet
        rows, files, sound_pages, refused = [], [], [], 0
        for page in report.pages:
            refused_before = refused
            for item in page.items:
                try:
                    if not (signer_keys := trusted.get(_signer(item))):
                        raise ValueError("its terminal is not trusted")
                    row, file = intake.checked_item(item, signer_keys)
                except Refusal, ValueError:
                    intake.warn(
                        _signer(item), "a record in its history has an earlier name or key: trust that too"
                    )
                    refused += 1
                    continue
                rows.append(row)
                files += [(row, file)] if file else []
            sound_pages += [page] if refused == refused_before else []
        return _Checked(rows, files, sound_pages, refused), fleets

    def _signed(self, terminal: str, poll: Poll) -> bytes:
        unsigned = SignedPoll(terminal=terminal, poll=msgspec.json.encode(poll).decode())
        return msgspec.json.encode(unsigned.signed(self._key))


def _note_news(connection: Connection, was: Any, signed: SignedReport, report: Report, by_file: bool) -> bool:
    """Note how the terminal is, unless this report is an old one again. Whether it is new."""
    now, health = time.time(), msgspec.json.encode(report.health).decode()
    if by_file:
        news: dict[str, Any] = {"clock_ahead_s": None}
        is_news = True
    else:
        # The terminal read its clock somewhere between the poll and now.
        ahead_s = datetime.fromisoformat(report.health.time).timestamp()
        ahead_s -= min(max(ahead_s, report.polled_at), now)
        news = {"clock_ahead_s": ahead_s, "polled_at": min(report.polled_at, now), "unanswered": 0}
        news["due_at"] = now + _interval_s(connection)
        is_news = (was.polled_at if was.polled_at < now + _SKEW_S else 0) < report.polled_at < now + _SKEW_S
    if is_news:
        news |= {"listing": report.listing} if report.whole else {}
        news |= {"heard_at": now, "by_file": by_file, "fleet": report.fleet, "health": health}
        _set(connection, was.name, has_office_key=signed.sealed, **news)
        if signed.sealed and not was.has_office_key:  # the cursors have passed over its evidence
            connection.execute(update(runs).where(runs.c.terminal == was.name).values(gathered=0, lost=0))
    return is_news


def _move_cursors(connection: Connection, terminal: str, report: Report, pages: list[Page]) -> bool:
    """Whether a page moved any."""
    if report.runs:
        insert = upsert(connection, runs).values(terminal=terminal, gathered=0, lost=0)
        last = case((insert.excluded.last > runs.c.last, insert.excluded.last), else_=runs.c.last)
        changes: dict[str, Any] = {"last": last, "acknowledged": insert.excluded.acknowledged}
        if report.whole and report.polled_at:  # a restore may have brought back what was lost
            changes |= {"gathered": case((runs.c.lost > 0, 0), else_=runs.c.gathered), "lost": 0}
        connection.execute(
            insert.on_conflict_do_update(index_elements=["terminal", "series", "epoch"], set_=changes),
            [run._asdict() for run in report.runs],
        )
    moved, ours = False, runs.c.terminal == terminal
    for run in connection.execute(select(runs).where(ours, runs.c.gathered < runs.c.last)).all():
        gathered, lost = run.gathered, run.lost
        in_run = and_(
            records.c.terminal == terminal, records.c.stream == run.series, records.c.epoch == run.epoch
        )
        for page in pages:
            if (page.series, page.epoch) == (run.series, run.epoch) and page.after <= gathered < page.through:
                if run.series != "erasure":
                    lost += page.through - gathered - _count(connection, in_run, gathered, page.through)
                gathered, moved = page.through, True
        # Records that were published need not come again, unless they may have evidence.
        if run.series == "audit" or (run.series != "erasure" and not report.has_evidence):
            gathered = _end_of_unbroken(connection, in_run, gathered, run.last)
        if gathered != run.gathered:
            this = and_(ours, runs.c.series == run.series, runs.c.epoch == run.epoch)
            connection.execute(update(runs).where(this).values(gathered=gathered, lost=lost))
    return moved


def _count(connection: Connection, in_run: ColumnElement[bool], after: int, through: int) -> int:
    return (
        connection.scalar(select(func.count()).where(in_run, records.c.seq.between(after + 1, through))) or 0
    )


def _end_of_unbroken(connection: Connection, in_run: ColumnElement[bool], after: int, last: int) -> int:
    ahead = records.c.seq.between(after + 1, min(last, after + _MOST_WALKED))
    found = connection.execute(
        select(records.c.seq, records.c.form).where(in_run, ahead).order_by(records.c.seq)
    )
    for seq, form in found.all():
        if seq != after + 1 or form in (Form.BASIC, Form.NAMELESS_BASIC):
            break
        after = seq
    return after


def _cursors(connection: Connection, terminal: str, acknowledges: bool) -> list[Cursor]:
    """Of the runs in which there is something to ask for or to acknowledge."""
    open_runs = runs.c.gathered < runs.c.last
    if acknowledges:
        open_runs = or_(open_runs, runs.c.acknowledged != runs.c.gathered)
    query = select(runs.c.series, runs.c.epoch, runs.c.gathered, runs.c.last)
    query = query.where(runs.c.terminal == terminal, open_runs).order_by(runs.c.series != "erasure")
    return [Cursor(*row) for row in connection.execute(query.limit(MOST_CURSORS))]


def _interval_s(connection: Connection) -> float:
    count = connection.scalar(select(func.count()).where(TRUSTED)) or 0
    return min(max(POLL_EVERY_S, count / POLLS_PER_S), _LONGEST_WAIT_S / 2)


def _set(connection: Connection, terminal: str, **values: Any) -> None:
    connection.execute(update(terminals).where(terminals.c.name == terminal).values(values))


def _signer(item: dict[str, Any]) -> str:
    record = item.get("record", item) if "manifest" in item else item
    return str(record.get("terminal") if isinstance(record, dict) else None).replace("\0", "/")
