"""For the OpenAPI document: the shapes of a sent signature and of each answer, which handlers hold as dicts.

A class's docstring is its description there. The tests hold real answers against these.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from penward.edge.protocol import audit, decisions
from penward.edge.protocol.proofs import KeyChange
from penward.models.signature import MAX_POINTS

_Channel = Annotated[list[float], Meta(max_length=MAX_POINTS)]


class Signature(Struct, forbid_unknown_fields=True):
    """One array for each channel, all of one length.

    `t` is in seconds, `x` and `y` in millimetres with y up, `pressure` from 0 to 1, and angles in degrees.
    """

    t: _Channel
    x: _Channel
    y: _Channel
    contact: Annotated[list[bool | int], Meta(max_length=MAX_POINTS)]
    pressure: _Channel | None = None
    azimuth: _Channel | None = None
    altitude: _Channel | None = None


class Error(Struct):
    """`code` is stable, and `message` is for people. An error is never a decision."""

    code: str
    message: str
    kind: Literal["mistake", "denial", "fault"]
    advice: str | None
    retry_after_s: float | None = None
    index: int | None = None


class Failure(Struct):
    """`id` is null if none could be read."""

    id: str | int | None
    request: str
    status: Literal["error"]
    error: Error


class Progress(Struct):
    """The stage `waiting` means that the pad is armed. In an enrolment, `step` and `of` count signatures."""

    id: str | int
    stage: str
    prompt: str | None = None
    step: int | None = None
    of: int | None = None
    reason: str | None = None


class Override(Struct):
    """Who confirmed or disputed a record. No proof covers this."""

    staff: str | None
    via: str
    time: str


class Decision(decisions.Decision, frozen=True, kw_only=True):
    """Only the outcome `accept` authorises anything. `ed25519_full` is the proof of the fields before it."""

    picture: str | None = None
    confirmed: Override | None = None
    disputed: Override | None = None


class Capture(decisions.Capture, frozen=True, kw_only=True):
    """It was not judged, and authorises nothing. `ed25519` is the proof of the fields before it."""

    picture: str | None = None
    confirmed: Override | None = None
    disputed: Override | None = None


class Page(Struct, kw_only=True):
    """Rows, oldest first. While `more`, ask with `after` the last `seq` or, in a search, `before` `next`."""

    more: bool
    epoch: str
    epochs: dict[str, int]
    next: int | None = None
    decisions: list[Decision] | None = None
    captures: list[Capture] | None = None
    events: list[audit.AuditEvent] | None = None


class Writer(Struct):
    """A locked writer with a null `retry_after_s` needs `unlock`."""

    writer: str
    enrolled: bool
    locked: bool
    retry_after_s: float | None
    conflict: bool
    references: int | None = None
    references_needed: int | None = None
    enrolled_at: str | None = None
    last_seen: str | None = None


class WriterPage(Struct):
    """Send `next` as `after` until it is null."""

    writers: list[Writer]
    next: int | None


class Status(Struct):
    """The counts are since the daemon started. Take the key to pin from `penward key`, and not from here."""

    terminal: str
    version: str
    pad: Literal["ready", "absent", "none"]
    broker: Literal["connected", "disconnected", "none"]
    public_key: str
    key_changes: list[KeyChange]
    time_trusted: bool
    writers: int
    undelivered: int
    undelivered_audit: int
    unacknowledged: int | None
    name_clash: bool
    broker_fault: str | None
    upkeep_fault: str | None
    uptime_s: int
    decisions: dict[str, int]
    errors: dict[str, int]
    latency_ms: dict[str, float | None]
    fleet: dict[str, Any] | None


class Enrolled(Struct):
    """`outliers` are the indices of the references that are worth signing again."""

    writer: str
    references: int
    outliers: list[int]


class Confirmed(Struct):
    decision: str | int
    confirmed: bool
    references: int


class Disputed(Struct):
    decision: str | int
    disputed: bool
    known_forgery: bool
    evidence_held: bool
    terminal: str | None = None  # this and `advice` come for a sale that another terminal made
    advice: str | None = None


class Erased(Struct):
    erased: bool


class Pressed(Struct):
    """An empty object."""
