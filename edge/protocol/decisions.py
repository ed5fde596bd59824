"""What a terminal signs when it takes a signature: a decision, or a capture with no verdict."""

from typing import Literal, Self

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from penward.edge.protocol.proofs import SCORE_DECIMALS, Message, Signable, check_signed, netstrings
from penward.models.verdict import Outcome

__all__ = ["SCORE_DECIMALS", "Capture", "Decision", "Next", "Source", "check_decision"]

Source = Literal["pad", "sent", "file", "console", "http"]
Next = Literal["done", "sign_again", "call_staff"]

_BASIC_DOMAIN = "penward decision 1"
_BASIC_FIELDS = 13
# A prompt may greet the customer by name. `context` stays, as it ties the record to the shop's books.
_PERSONAL = ("writer", "prompt", "ink_sha256")


class Decision(Signable, frozen=True, kw_only=True):
    """`writer` is None once erased. A retry has no `score` or `threshold`.

    `ed25519` covers the thirteen fields before it, which is all that a till written for 0.1.0 checks.
    `ed25519_full` covers every field, `ed25519` included, and is None only if all between the two are.
    """

    DOMAIN = "penward decision 2"
    NOUN = "decision"
    PERSONAL = _PERSONAL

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
    level: str | None = None
    next: Next | None = None
    prompt: str | None = None
    ink_sha256: str | None = None
    ed25519_full: str | None = None

    def signed(self, key: Ed25519PrivateKey) -> Self:
        basic = msgspec.structs.replace(self, ed25519=key.sign(self._basic_bytes()).hex(), ed25519_full=None)
        return Signable.signed(basic, key) if basic._has_more() else basic

    def _proof(self) -> tuple[str, bytes]:
        if any(value and value != round(value, SCORE_DECIMALS) for value in (self.score, self.threshold)):
            raise ValueError("no proof covers digits past the last signed decimal")
        return super()._proof() if self._has_more() else (self.ed25519, self._basic_bytes())

    def _basic_bytes(self) -> bytes:
        return netstrings(_BASIC_DOMAIN, *msgspec.structs.astuple(self)[:_BASIC_FIELDS])

    def _has_more(self) -> bool:
        """Whether any field after `ed25519` is set."""
        return any(value is not None for value in msgspec.structs.astuple(self)[_BASIC_FIELDS + 1 :])


class Capture(Signable, frozen=True, kw_only=True):
    """A signature that was taken and not judged. It authorises nothing. `writer` may be None."""

    DOMAIN = "penward capture 1"
    NOUN = "capture"
    PERSONAL = _PERSONAL

    id: str | int
    epoch: str
    seq: int
    terminal: str
    writer: str | None
    source: Source
    context: str | None
    prompt: str | None
    time: str
    time_trusted: bool
    ink_sha256: str | None
    ed25519: str = ""


def check_decision(message: Message, public_key: str) -> Decision:
    """The decision in a message, if the terminal whose `penward key` is `public_key` signed it as it stands.

    Raises `Refusal` otherwise. The caller still has to see that `id`, `writer` and `context` are its own.
    """
    return check_signed(message, Decision, [public_key])
