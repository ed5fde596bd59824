"""Signatures that come inside a request."""

from typing import TYPE_CHECKING, Any

from penward.edge.protocol.errors import Denial, Refusal
from penward.edge.protocol.requests import File
from penward.edge.service.call import Caller
from penward.models.errors import SignatureError

if TYPE_CHECKING:
    from penward.models import Signature


def read_sent(caller: Caller, sent: File | Any, label: str | None = None) -> "Signature":
    """`label` tells the caller which of several signatures is at fault."""
    from penward.models.formats import parse_signature, signature_from_json

    if not caller.may_send_ink:
        advice = "leave it out to read the pad, or set `sent_ink = true` under [mqtt]"
        raise Denial("sent_ink_off", "this terminal takes no signature inside a request", advice)
    try:
        if isinstance(sent, File):
            label = sent.name
            return parse_signature(sent.data)
        return signature_from_json(sent)
    except SignatureError as error:
        raise Refusal(error.code, f"{label}: {error}" if label else str(error)) from None
