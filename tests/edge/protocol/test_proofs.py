import json

import msgspec
import pytest

from penward.edge.protocol.decisions import Decision, check_decision
from penward.edge.protocol.errors import Refusal
from penward.edge.protocol.proofs import check_signed, follow_keys
from penward.edge.protocol.streams import STREAMS
from tests.edge.protocol.records import AUDIT, CAPTURE, DECISION, KEYS, PUBLIC, key_change

each_kind = pytest.mark.parametrize("record", [DECISION, CAPTURE, AUDIT], ids=list(STREAMS))
ADDED = ("level", "next", "prompt", "ink_sha256", "ed25519_full")
OTHER = {"source": "http", "outcome": "accept", "next": "done", "score": 0.25 + 1e-9, "threshold": 0.1}
OTHER |= {"seq": 7, "time_trusted": False}


def sent(record, key=0):
    return msgspec.to_builtins(record.signed(KEYS[key]))


@each_kind
def test_no_field_can_be_changed_or_emptied(record):
    message = sent(record)
    for form in (message, json.dumps(message), json.dumps(message).encode()):
        assert check_signed(form, type(record), PUBLIC[:1]) == record.signed(KEYS[0])
    for name, value in message.items():
        for altered in (OTHER[name] if name in OTHER else "00" + value[2:], None):
            with pytest.raises(Refusal, match="altered"):
                check_signed(message | {name: altered}, type(record), PUBLIC[:1])


@each_kind
def test_any_of_the_given_keys_will_do_and_no_other(record):
    assert check_signed(sent(record, 1), type(record), PUBLIC).seq == 6
    for keys in ([], PUBLIC[2:], ["not a key"]):
        with pytest.raises(Refusal):
            check_signed(sent(record, 1), type(record), keys)


@each_kind
def test_erasure_leaves_a_sound_record_with_nothing_of_the_person(record):
    erased = msgspec.json.encode(record.signed(KEYS[0]).unnamed(KEYS[1]))
    assert check_signed(erased, type(record), [PUBLIC[1]]).id == "sale-3"
    assert b"Zo" not in erased and b"abab" not in erased


def test_the_first_proof_signs_the_bytes_that_0_1_0_did():
    released = (
        "18:penward decision 1,6:sale-3,16:9f2c41d07be35a68,1:6,6:till-1,8:Zoë 李,3:pad,6:reject,8:0.250000,"
        "8:0.500000,5:shape,9:receipt 3,24:2026-03-02T10:15:04.120Z,4:true,"
    )
    assert sent(DECISION)["ed25519"] == KEYS[0].sign(released.encode()).hex()


def test_a_decision_of_0_1_0_passes_but_cannot_gain_a_field():
    message = sent(DECISION)
    released = {name: value for name, value in message.items() if name not in ADDED}
    assert check_decision(released, PUBLIC[0]).ink_sha256 is None
    for gained in (*({name: message[name]} for name in ADDED), {"prompt": ""}):
        with pytest.raises(Refusal):
            check_decision(released | gained, PUBLIC[0])


@pytest.mark.parametrize(
    "junk", [b"", b"\xff", "[]", '{"a":' + "[" * 100_000, None, {"id": "\ud800"}], ids=type
)
def test_junk_is_refused_like_a_forgery(junk):
    with pytest.raises(Refusal) as refused:
        check_signed(junk, Decision, PUBLIC)
    assert refused.value.code == "bad_proof"


def test_trust_follows_key_changes_in_any_order_and_only_forwards():
    changes = [key_change(2, 1), key_change(1, 2), key_change(0, 1), key_change(2, 3, signer=3)]
    assert follow_keys(PUBLIC[0].upper() + "\n", changes) == PUBLIC[:3]
    assert follow_keys(PUBLIC[1], changes) == PUBLIC[1:3]
    assert follow_keys(PUBLIC[3], changes) == PUBLIC[3:]
