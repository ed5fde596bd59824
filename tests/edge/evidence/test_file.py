import pytest

from penward.edge.evidence.file import check_evidence, evidence_file
from penward.edge.evidence.sealing import seal
from penward.edge.protocol.errors import Refusal
from tests.edge.evidence.sale import IDENTITY, INK, RECIPIENT, REFERENCES, exported, sale
from tests.edge.protocol.records import CAPTURE, DECISION, KEYS, PUBLIC, key_change


@pytest.mark.parametrize("record", [DECISION, CAPTURE], ids=type)
def test_a_file_checks_without_the_private_key_and_opens_with_it(record):
    evidence = check_evidence(exported(record), PUBLIC[:1])
    ink = evidence.opened(IDENTITY)
    assert evidence.pinned and type(evidence.record) is type(record) and ink.record == evidence.record
    assert ink.signature.x == pytest.approx(INK.x, abs=0.001)


def test_no_part_can_be_swapped_for_another_files():
    file, other = exported(), exported(seq=7, references=[INK])
    swaps = [{name: other[name]} for name in ("record", "manifest", "sealed_ink")]
    swaps += [{"sealed_ink": None}, {"sealed_ink": "?"}, {"public_key": PUBLIC[1]}, {"record": 1}]
    swaps += [{"record": file["record"] | {"outcome": "accept"}}]
    swaps += [{"record": dict(list(file["record"].items())[:14])}]  # as 0.1.0 would have signed it
    swaps += [{"manifest": file["manifest"] | {"earlier_keys": PUBLIC[1]}}]
    for swap in swaps:
        for pinned in ([], PUBLIC[:1]):
            with pytest.raises(Refusal) as refused:
                check_evidence(file | swap, pinned)
            assert refused.value.code == "bad_proof"


def test_ink_other_than_the_signed_is_found_when_it_is_opened():
    record, _ = sale()
    for sealed in (seal(RECIPIENT, record, REFERENCES[0], []), sale(seq=7)[1]):
        with pytest.raises(Refusal, match="not the ink that was signed"):
            check_evidence(evidence_file(record, sealed, KEYS[0], []), PUBLIC[:1]).opened(IDENTITY)


def test_any_key_that_the_terminal_has_had_checks_an_old_record():
    file = evidence_file(*sale(), KEYS[2], [key_change(0, 1), key_change(1, 2)])
    for key in PUBLIC[:3]:
        assert check_evidence(file, [key]).opened(IDENTITY).record.seq == 6
    with pytest.raises(Refusal, match="not signed by the pinned key"):
        check_evidence(file, PUBLIC[3:])


def test_a_key_that_the_pinned_one_never_vouched_for_is_refused():
    with pytest.raises(Refusal, match="not signed by the pinned key"):
        check_evidence(evidence_file(*sale(), KEYS[3], [key_change(0, 3, signer=3)]), PUBLIC[:1])


def test_ink_on_hold_still_checks_after_erasure():
    record, sealed = sale()
    evidence = check_evidence(evidence_file(record.unnamed(KEYS[0]), sealed, KEYS[0], []), PUBLIC[:1])
    assert (evidence.record.writer, evidence.opened(IDENTITY).record) == (None, record)


def test_a_file_with_no_ink_checks_and_says_why_it_cannot_be_opened():
    evidence = check_evidence(evidence_file(sale()[0], None, KEYS[0], []), PUBLIC[:1])
    with pytest.raises(Refusal, match="no sealed ink"):
        evidence.opened(IDENTITY)
