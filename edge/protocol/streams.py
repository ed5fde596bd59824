"""The three streams of signed records. Each has a topic of its name, and its own gapless `seq`."""

from collections.abc import Mapping
from typing import Literal

from penward.edge.protocol.audit import AuditEvent
from penward.edge.protocol.decisions import Capture, Decision

Signed = Decision | Capture | AuditEvent
Stream = Literal["decision", "capture", "audit"]

STREAMS: dict[Stream, type[Signed]] = {"decision": Decision, "capture": Capture, "audit": AuditEvent}
STREAM_OF = {kind: stream for stream, kind in STREAMS.items()}


def stream_of(fields: Mapping[str, object]) -> Stream:
    """The stream that a record's fields claim. Only its proof can bear that out."""
    return "decision" if "outcome" in fields else "audit" if "action" in fields else "capture"
