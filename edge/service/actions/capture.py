"""Taking anyone's signature with no verdict."""

from typing import Any

from penward.edge.protocol.decisions import Capture
from penward.edge.protocol.errors import Mistake
from penward.edge.protocol.requests import Name, Signing
from penward.edge.service import signing
from penward.edge.service.call import Call
from penward.edge.service.replays import note_capture
from penward.edge.store.writers import decision_mark
from penward.models import Signature
from penward.models.preprocess.quality import capture_fault


class TakeSignature(Signing, frozen=True, kw_only=True):
    writer: Name | None = None


async def capture(call: Call[TakeSignature]) -> dict[str, Any]:
    terminal, request = call.terminal, call.request
    if request.writer:
        terminal.refuse_look_alike(request.writer)
    signature = signing.check_request(call)
    if signature and (flaw := _flaw(signature)):
        raise Mistake("bad_signature", f"the signature is a poor capture ({flaw})", "sign it again")
    with signing.holding_pad(call, needed=signature is None) as pad_shows:
        if signature is None:
            await terminal.pad.open()
            call.promise_answer()
            signature = await signing.read_pad_until_sound(call, _flaw)
        with terminal.store.transaction():
            captured = signing.record(call, Capture, request.writer, signing.Taken(signature))
            if request.writer:
                decision = decision_mark(request.id, terminal.settings.terminal)
                note_capture(terminal, request.writer, decision, signature)
        pad_shows.outcome = "done"
    return captured


def _flaw(signature: Signature) -> str | None:
    """A parcel may be signed for with a cross or a line, so only missing or broken ink is refused."""
    fault = capture_fault(signature)
    return fault if fault in ("no ink", "dot", "lost samples") else None
