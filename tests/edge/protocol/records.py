"""One unsigned record of each kind, with every field set, and keys to sign them."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from penward.edge.protocol.audit import AuditEvent
from penward.edge.protocol.decisions import Capture, Decision
from penward.edge.protocol.proofs import KeyChange

KEYS = [Ed25519PrivateKey.from_private_bytes(bytes([n]) * 32) for n in range(4)]
PUBLIC = [key.public_key().public_bytes_raw().hex() for key in KEYS]

_ALL = {"id": "sale-3", "epoch": "9f2c41d07be35a68", "seq": 6, "terminal": "till-1", "writer": "Zoë 李"}
_ALL |= {"time": "2026-03-02T10:15:04.120Z", "time_trusted": True}
_INK = {"source": "pad", "context": "receipt 3", "prompt": "Zoë, sign for £9", "ink_sha256": "ab" * 32}

DECISION = Decision(
    **_ALL,
    **_INK,
    outcome="reject",
    score=0.25,
    threshold=0.5,
    reason="shape",
    level="0.02",
    next="sign_again",
)
CAPTURE = Capture(**_ALL, **_INK)
AUDIT = AuditEvent(**_ALL, action="confirm", decision="sale-2", staff="s-7", via="mqtt", detail="Zoë's card")


def key_change(old, new, signer=None):
    change = KeyChange(terminal="till-1", old_key=PUBLIC[old], new_key=PUBLIC[new], time=_ALL["time"])
    return change.signed(KEYS[old if signer is None else signer])
