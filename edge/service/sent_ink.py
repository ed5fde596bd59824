"""Signatures that come inside a request."""

from typing import TYPE_CHECKING

import msgspec

from penward.edge.protocol.errors import Mistake
from penward.edge.protocol.requests import File
from penward.models.errors import SignatureError

if TYPE_CHECKING:
    from penward.models import Signature

# Of a signature's JSON. Parsing takes up to 80 bytes for each, so they are counted first.
MAX_VALUES = 400_000  # 30,000 points with every channel have 210,000


def read_sent(sent: File | msgspec.Raw, label: str | None = None) -> Signature:
    """`label` tells the caller which of several signatures is at fault."""
    from penward.models.formats import parse_signature, signature_from_json

    try:
        if isinstance(sent, File):
            label = sent.name
            return parse_signature(sent.data)
        return signature_from_json(_parsed(bytes(sent)))
    except SignatureError as error:
        raise (Mistake.of(error).about(label) if label else Mistake.of(error)) from None


def _parsed(text: bytes) -> object:
    if len(text) > MAX_VALUES and sum(map(text.count, b",[{")) > MAX_VALUES:
        raise SignatureError(f"the signature has over {MAX_VALUES} values", "send 30,000 points at most")
    try:
        return msgspec.json.decode(text)
    except RecursionError, msgspec.DecodeError, UnicodeDecodeError:
        problem = "the signature holds a huge number or bad text, or is nested too deep"
        raise SignatureError(problem, "send one object of flat arrays") from None
