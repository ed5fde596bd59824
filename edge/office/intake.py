"""Checking records' proofs, and storing each once."""

import logging
import time
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, Engine, select

from penward.edge.evidence.file import check_evidence
from penward.edge.office.database import reading, upsert, writing
from penward.edge.office.erasure import strike_late_rows
from penward.edge.office.rows import Form, Row, is_basic, row_of
from penward.edge.office.tables import PLACE, evidence, records, terminals
from penward.edge.protocol.errors import Refusal
from penward.edge.protocol.proofs import check_signed
from penward.edge.protocol.streams import STREAMS, Stream, stream_of

log = logging.getLogger(__name__)

Published = tuple[str, Stream, bytes]  # the terminal and stream in a message's topic, and its payload
UNTRUSTED = "it is not trusted: run `penward office trust` with its name and key"

_WARN_EVERY_S, _MOST_WARNINGS = 600, 100  # anyone on the broker can cause one, and must not fill the log
_warned: dict[tuple[str, str], float] = {}


def warn(terminal: str, problem: str) -> None:
    now = time.monotonic()
    if _warned and next(iter(_warned.values())) < now - _WARN_EVERY_S:
        _warned.clear()
    if (terminal, problem) not in _warned and len(_warned) < _MOST_WARNINGS:
        _warned[terminal, problem] = now
        log.warning("refused something from terminal %r, as %s", terminal[:64], problem)


def take_published(engine: Engine, messages: Sequence[Published]) -> set[str]:
    """Store the sound records among those that were published. Gives the terminals to poll at once."""
    wanted = select(terminals.c.name, terminals.c.public_keys, terminals.c.fleet, terminals.c.heard_at)
    with reading(engine) as connection:
        found = connection.execute(wanted.where(terminals.c.name.in_({name for name, _, _ in messages})))
        senders = {name: (keys.split(), fleet, heard_at) for name, keys, fleet, heard_at in found if keys}
    rows, urgent = [], set()
    for name, stream, payload in messages:
        if name not in senders:
            warn(name, UNTRUSTED)
            continue
        keys, _, has_reported = senders[name]
        try:
            signed = check_signed(payload, STREAMS[stream], keys)
            # A terminal that reports signs every field. Its decisions from release 0.1.0 come in reports.
            if signed.terminal != name or (has_reported and is_basic(signed)):
                raise ValueError("it is another terminal's, or cut down")
            rows.append(row := row_of(signed))
        except Refusal, ValueError:
            warn(name, "its proof does not hold: it was altered, or the terminal's key has changed")
            urgent.add(name)  # its report will show a change of key
            continue
        if row["outcome"] == "erase":
            urgent.add(name)
    if rows:
        with writing(engine) as connection:
            store(connection, rows, {name: fleet for name, (_, fleet, _) in senders.items()})
    return urgent


def checked_item(item: dict[str, Any], keys: Sequence[str]) -> tuple[Row, str | None]:
    """A report's record, with its evidence file if it has one. Raises `Refusal` or ValueError."""
    if "manifest" in item:
        return row_of(check_evidence(item, keys).record), msgspec.json.encode(item).decode()
    return row_of(check_signed(item, STREAMS[stream_of(item)], keys)), None


def store(connection: Connection, rows: Sequence[Row], fleets: dict[str, str | None]) -> None:
    strike_late_rows(connection, rows, fleets)
    insert = upsert(connection, records)
    changing = {name: insert.excluded[name] for name in ("writer_key", "form", "record")}
    connection.execute(
        insert.on_conflict_do_update(
            index_elements=PLACE, set_=changing, where=insert.excluded.form > records.c.form
        ),
        sorted(rows, key=_place),  # two processes that insert in one order cannot deadlock
    )


def store_evidence(connection: Connection, files: Iterable[tuple[Row, str]]) -> None:
    """After their records. A file for a nameless record takes the place of one that names the writer."""
    for row, file in files:
        at = [records.c[name] == row[name] for name in PLACE]
        position, form = connection.execute(select(records.c.position, records.c.form).where(*at)).one()
        values = {"file": file, "erased_by": row["terminal"] if form >= Form.STRUCK else None}
        insert = upsert(connection, evidence).values(position=position, **values)
        if row["form"] > Form.STRUCK:
            connection.execute(insert.on_conflict_do_update(index_elements=["position"], set_=values))
        else:
            connection.execute(insert.on_conflict_do_nothing())


def _place(row: Row) -> tuple[Any, ...]:
    return tuple(row[name] for name in PLACE)
