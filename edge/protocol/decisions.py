"""A decision, and the Ed25519 proof that a terminal made it."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from penward.edge.protocol.errors import Fault
from penward.models.verdict import Outcome

Source = Literal["pad", "sent", "file", "console"]

SCORE_DECIMALS = 6
_DOMAIN = "penward decision 1"


class Decision(msgspec.Struct, frozen=True, kw_only=True):
    """`writer` is None once erased. A retry has no `score` or `threshold`. The proof covers all the rest."""

    id: str | int
    epoch: str
    seq: int
    terminal: str
    writer: str | None
    source: Source
    outcome: Outcome
    score: float | None
    threshold: float | None
    reason: str | None
    context: str | None
    time: str
    time_trusted: bool
    ed25519: str = ""

    def signed(self, key: Ed25519PrivateKey) -> "Decision":
        return msgspec.structs.replace(self, ed25519=key.sign(self.signed_bytes()).hex())

    def unnamed(self, key: Ed25519PrivateKey) -> "Decision":
        return msgspec.structs.replace(self, writer=None).signed(key)

    def signed_bytes(self) -> bytes:
        """Netstrings, which any language can rebuild: no two JSON writers agree on numbers and escapes."""
        return b"".join(map(_netstring, (_DOMAIN, *msgspec.structs.astuple(self)[:-1])))


def check_decision(message: bytes | str | Mapping[str, Any], public_key: str) -> Decision:
    """The decision in a message, if the terminal whose `penward key` is `public_key` signed it as it stands.

    Raises `Refusal` otherwise. The caller still has to see that `id`, `writer` and `context` are its own.
    """
    try:
        fields = message if isinstance(message, Mapping) else msgspec.json.decode(message)
        decision = msgspec.convert(fields, Decision)
        if any(
            value and value != round(value, SCORE_DECIMALS) for value in (decision.score, decision.threshold)
        ):
            raise InvalidSignature
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
        key.verify(bytes.fromhex(decision.ed25519), decision.signed_bytes())
    except (InvalidSignature, ValueError, msgspec.DecodeError):
        raise Fault(
            "bad_proof", "this decision was altered, or not signed by the pinned key", "do not act on it"
        ) from None
    return decision


def _netstring(value: object) -> bytes:
    match value:
        case None:
            return b"-,"
        case bool():
            text = str(value).lower()
        case float():
            text = f"{value:.{SCORE_DECIMALS}f}"
        case _:
            text = str(value)
    encoded = text.encode()
    return b"%d:%b," % (len(encoded), encoded)
