"""A signed record as a row, and the rule by which one form of it takes another's place."""

import hashlib
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from typing import Any

import msgspec

from penward.edge.protocol.audit import AuditEvent
from penward.edge.protocol.decisions import Decision
from penward.edge.protocol.requests import MAX_NAME_LENGTH
from penward.edge.protocol.streams import STREAM_OF, STREAMS, Signed
from penward.edge.store.records import key_of

Row = dict[str, Any]


class Form(IntEnum):
    """The greater wins. Anyone can cut a decision down to its basic form, so that one must never prevail."""

    BASIC = 0  # a decision with only the thirteen fields of release 0.1.0
    WHOLE = 1
    STRUCK = 2  # the office has taken the person out, and with them the proof
    NAMELESS_BASIC = 3
    NAMELESS = 4


def row_of(signed: Signed) -> Row:
    """Raises ValueError for a record that no terminal would make."""
    sale = signed.decision if isinstance(signed, AuditEvent) else signed.id
    outcome = getattr(signed, "outcome", None) or getattr(signed, "action", None)
    context, proof = getattr(signed, "context", None), getattr(signed, "ed25519_full", None) or signed.ed25519
    texts = signed.epoch, str(sale), outcome or ""
    if not 0 < signed.seq < 2**53 or any(len(text) > MAX_NAME_LENGTH or "\0" in text for text in texts):
        raise ValueError("a field is out of range")
    if proof != bytes.fromhex(proof).hex():
        raise ValueError("its proof was rewritten")
    if any(getattr(signed, name) is not None for name in signed.PERSONAL):
        form = Form.BASIC if is_basic(signed) else Form.WHOLE
    else:
        form = Form.NAMELESS_BASIC if is_basic(signed) else Form.NAMELESS
    return {
        "terminal": signed.terminal,
        "stream": STREAM_OF[type(signed)],
        "epoch": signed.epoch,
        "seq": signed.seq,
        "time": utc(datetime.fromisoformat(signed.time)),
        "outcome": outcome,
        "sale": None if sale is None else str(sale),
        "context_key": None if context is None else context_key(context),
        "writer_key": None if signed.writer is None else key_of(signed.writer),
        "form": int(form),
        "record": msgspec.json.encode(signed).decode(),
    }


def struck(stream: Any, record: str) -> Row:
    """The columns that change when the office erases the writer. The proofs would confirm a guess at them."""
    fields = msgspec.json.decode(record)
    fields |= {
        name: None for name in (*STREAMS[stream].PERSONAL, "ed25519", "ed25519_full") if name in fields
    }
    return {"writer_key": None, "form": int(Form.STRUCK), "record": msgspec.json.encode(fields).decode()}


def is_basic(signed: Signed) -> bool:
    return isinstance(signed, Decision) and signed.ed25519_full is None


def context_key(context: str) -> bytes:
    return hashlib.sha256(context.encode()).digest()[:16]


def utc(moment: datetime) -> datetime:
    """As the tables hold a time. One with no offset is taken to be in UTC."""
    try:
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except OverflowError:
        raise ValueError("the date is out of range") from None


def from_ms(since_1970: int) -> datetime:
    return datetime(1970, 1, 1) + timedelta(milliseconds=min(since_1970, 2**47))  # which is the year 6429
