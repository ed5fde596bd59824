"""The evidence file that a terminal exports: a signed record and its sealed ink, bound by one more proof."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from penward.edge.evidence.sealing import unseal
from penward.edge.protocol.decisions import Capture, Decision
from penward.edge.protocol.errors import Fault, Mistake
from penward.edge.protocol.proofs import KeyChange, Signable, check_signed, follow_keys

if TYPE_CHECKING:
    from penward.models.signature import Signature


class Manifest(Signable, frozen=True, kw_only=True):
    """Anyone can seal to a public key, so the terminal signs which sealed bytes go with which record.

    It also vouches for its `earlier_keys`, joined by spaces, so that today's key checks an old record.
    """

    DOMAIN = "penward evidence 1"
    NOUN = "evidence file"

    record_proof: str
    sealed_sha256: str | None
    earlier_keys: str
    ed25519: str = ""


class OpenedInk(NamedTuple):
    """`record` is as first signed, whatever erasure has since taken from the file's own."""

    record: Decision | Capture
    signature: Signature
    references: list[Signature]


class Evidence(NamedTuple):
    """An evidence file whose proofs hold. Unless `pinned`, they hold only by a key that came inside it."""

    record: Decision | Capture
    public_key: str
    record_keys: list[str]
    pinned: bool
    sealed_ink: bytes | None

    def opened(self, identity_file: str) -> OpenedInk:
        """The ink, if it is what the terminal signed the digest of."""
        from penward.edge.evidence.ink import read_canonical_ink

        if self.sealed_ink is None:
            raise Mistake("no_ink", "this evidence file holds no sealed ink", "check it without --identity")
        ink, message, references = unseal(self.sealed_ink, identity_file)
        first = check_signed(message, type(self.record), self.record_keys)
        if _place(first) != _place(self.record) or first.ink_sha256 != _sha256(ink):
            raise Fault("bad_proof", "the sealed ink is not the ink that was signed", "do not rely on it")
        return OpenedInk(first, read_canonical_ink(ink), list(map(read_canonical_ink, references)))


class _File(msgspec.Struct, frozen=True, kw_only=True):
    record: dict[str, Any]
    manifest: dict[str, Any]
    public_key: str
    key_changes: list[KeyChange]
    sealed_ink: bytes | None


def evidence_file(
    record: Decision | Capture, sealed_ink: bytes | None, key: Ed25519PrivateKey, changes: Sequence[KeyChange]
) -> dict[str, Any]:
    """The file's JSON object. `key` is the terminal's present key, and `changes` all that led to it."""
    manifest = Manifest(
        record_proof=_whole_proof(record),
        sealed_sha256=_sha256(sealed_ink),
        earlier_keys=" ".join(change.old_key for change in changes),
    )
    file = _File(
        record=msgspec.to_builtins(record),
        manifest=msgspec.to_builtins(manifest.signed(key)),
        public_key=key.public_key().public_bytes_raw().hex(),
        key_changes=list(changes),
        sealed_ink=sealed_ink,
    )
    fields: dict[str, Any] = msgspec.to_builtins(file)
    return fields


def check_evidence(fields: Mapping[str, Any], pinned_keys: Sequence[str]) -> Evidence:
    """Raises `Refusal` unless every proof holds. With no pinned key, the file's own is taken at its word."""
    try:
        file = msgspec.convert(fields, _File)
    except msgspec.ValidationError, ValueError:
        raise Fault("bad_proof", "this evidence file is damaged", "export it again") from None
    if pinned_keys and not any(file.public_key in follow_keys(key, file.key_changes) for key in pinned_keys):
        raise Fault("bad_proof", "this evidence file was not signed by the pinned key", "do not rely on it")
    manifest = check_signed(file.manifest, Manifest, [file.public_key])
    keys = [*manifest.earlier_keys.split(), file.public_key]
    record = check_signed(file.record, Decision if "outcome" in file.record else Capture, keys)
    assert isinstance(record, Decision | Capture)
    if (manifest.record_proof, manifest.sealed_sha256) != (_whole_proof(record), _sha256(file.sealed_ink)):
        raise Fault("bad_proof", "the sealed ink was altered, or is another record's", "do not rely on it")
    return Evidence(record, file.public_key, keys, bool(pinned_keys), file.sealed_ink)


def _whole_proof(record: Decision | Capture) -> str:
    """Not a decision's first proof, which would still hold with the ink's digest taken out."""
    return (record.ed25519_full if isinstance(record, Decision) else None) or record.ed25519


def _sha256(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def _place(record: Decision | Capture) -> tuple[str, str, int]:
    return record.terminal, record.epoch, record.seq
