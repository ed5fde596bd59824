"""An entry in the audit trail: who did what to a writer, a decision or the terminal."""

from penward.edge.protocol.proofs import Signable

HEARD = "fleet"  # the `via` of a dispute that was made, or undone, at another terminal


class AuditEvent(Signable, frozen=True, kw_only=True):
    """`id` is the request's, `via` the way that it came in, and `decision` the id of the record acted on."""

    DOMAIN = "penward audit 1"
    NOUN = "audit event"
    # `detail` may hold a consent reference or a note on the writer. `staff` is not the writer, and stays.
    PERSONAL = ("writer", "detail")

    id: str | int
    epoch: str
    seq: int
    terminal: str
    action: str
    writer: str | None
    decision: str | int | None
    staff: str | None
    via: str
    detail: str | None
    time: str
    time_trusted: bool
    ed25519: str = ""
