"""Check all that is signed in a file, in whichever way a command, a till or a subscriber saved it."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from penward.edge.evidence.file import Evidence, OpenedInk, check_evidence
from penward.edge.protocol.errors import Fault, Mistake, Refusal
from penward.edge.protocol.proofs import KeyChange, check_signed, follow_keys
from penward.edge.protocol.streams import STREAMS, Signed, Stream, stream_of

MAX_FILE_BYTES = 64 * 2**20  # about 100,000 decisions

_SPACE = re.compile(r"\s*")
# Any one of these marks a record, so that one stripped of its proof fails and is not passed over.
_RECORD_FIELDS = frozenset({"ed25519", "seq", "outcome"})
_EVIDENCE_FIELDS = frozenset({"manifest", "sealed_ink"})
_FAILURES_NAMED = 10


class Checked(NamedTuple):
    """A record whose proof holds. `unsigned_fields` came beside it, as a response's `picture` does."""

    kind: Stream
    record: Signed
    unsigned_fields: set[str]
    evidence: Evidence | None = None
    ink: OpenedInk | None = None

    @property
    def ink_state(self) -> Literal["matches", "sealed"] | None:
        return "matches" if self.ink else "sealed" if self.evidence and self.evidence.sealed_ink else None


def check_file(data: bytes, pinned_keys: Sequence[str], identity_file: str | None = None) -> list[Checked]:
    """Every record in the file, in order. Raises `Refusal` if there is none, or any one fails."""
    items, changes = _find(data)
    are_evidence = [not _EVIDENCE_FIELDS.isdisjoint(item) for item in items]
    if not pinned_keys and not all(are_evidence):
        advice = "give --key with what `penward key` prints on the terminal"
        raise Mistake("no_key", "a record can be checked only against its terminal's public key", advice)
    if identity_file is not None and not any(are_evidence):
        advice = "export an evidence file from the terminal, or check this without --identity"
        raise Mistake("no_ink", "this file holds records and no sealed ink", advice)
    keys = [key for pinned in pinned_keys for key in follow_keys(pinned, changes)]
    checked, failed = [], {}
    for number, (item, is_evidence) in enumerate(zip(items, are_evidence, strict=True), 1):
        try:
            checked.append(_evidence(item, keys, identity_file) if is_evidence else _record(item, keys))
        except Fault as fault:
            failed[number] = fault
    if failed:
        raise _one_refusal(failed, len(items))
    return checked


def count_missing(checked: Sequence[Checked]) -> int:
    """The numbers that are absent between the first and last record of each stream and epoch."""
    runs: dict[tuple[str, str, str], set[int]] = {}
    for each in checked:
        runs.setdefault((each.kind, each.record.terminal, each.record.epoch), set()).add(each.record.seq)
    return sum(max(seqs) - min(seqs) + 1 - len(seqs) for seqs in runs.values())


def _record(fields: dict[str, Any], keys: Sequence[str]) -> Checked:
    kind = stream_of(fields)
    record: Signed = check_signed(fields, STREAMS[kind], keys)
    return Checked(kind, record, fields.keys() - record.__struct_fields__)


def _evidence(fields: dict[str, Any], keys: Sequence[str], identity_file: str | None) -> Checked:
    evidence = check_evidence(fields, keys)
    ink = None if identity_file is None else evidence.opened(identity_file)
    unsigned = fields["record"].keys() - evidence.record.__struct_fields__
    return Checked(stream_of(fields["record"]), evidence.record, unsigned, evidence, ink)


def _one_refusal(failed: dict[int, Fault], total: int) -> Refusal:
    first = next(iter(failed.values()))
    numbers = ", ".join(map(str, list(failed)[:_FAILURES_NAMED])) + ", ..." * (len(failed) > _FAILURES_NAMED)
    which = f"{len(failed)} of {total} records failed (number {numbers}): " * (total > 1)
    return Fault(first.code, which + first.problem, first.advice, failed=list(failed))


def _find(data: bytes) -> tuple[list[dict[str, Any]], list[KeyChange]]:
    """Records and evidence files, then key changes, at any depth in one JSON value or several in a row."""
    if len(data) > MAX_FILE_BYTES:
        raise Mistake("too_large", f"the file is over {MAX_FILE_BYTES >> 20} MB", "check it in parts")
    items, changes = [], []

    def gather(value: Any) -> None:
        if isinstance(value, list):
            for each in value:
                gather(each)
        elif not isinstance(value, dict):
            return
        elif value.keys() == set(KeyChange.__struct_fields__):
            changes.append(msgspec.convert(value, KeyChange))
        elif value.keys() & (_RECORD_FIELDS | _EVIDENCE_FIELDS):
            items.append(value)
        else:
            gather(list(value.values()))

    try:
        gather(list(_values(data.decode(json.detect_encoding(data)))))
    except RecursionError:
        raise Mistake("bad_file", "the JSON is nested far deeper than any record is") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise Mistake("bad_file", f"this is not whole JSON ({error})", "save or export it again") from None
    if not items:
        advice = "give a decision, capture, audit event or evidence file, as JSON"
        raise Mistake("bad_file", "nothing in this file is signed", advice)
    return items, changes


def _values(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        value, end = decoder.raw_decode(text, space.end())
        yield value
