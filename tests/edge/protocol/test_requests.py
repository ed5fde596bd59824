"""Bad requests, limits, and the rule that an id is used once."""

import asyncio
import json
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from penward.edge.protocol.requests import MAX_PAYLOAD_BYTES
from penward.edge.service import dispatch

INK = {"t": [0, 0.01], "x": [0, 1], "y": [0, 1], "contact": [1, 1]}


@pytest.mark.parametrize(
    ("rest", "code", "names"),
    [
        ('"writer": "nobody", "signature": {}}', "unknown_writer", "nobody"),
        ('"writer": "ada", "signature": {"t": [0', "bad_request", "truncated"),
        ('"writer": "ada", "signature": {"t": [NaN]}}', "bad_request", "NaN"),
        (f'"writer": "ada", "signature": {json.dumps(INK | {"x": [0]})}}}', "bad_signature", "x has 1"),
        ('"writer": "ada", "signature": {"t": [1' + "0" * 400 + "]}}", "bad_signature", "too large"),
        ('"writer": "ada", "signature": ' + "[" * 4_000_000, "bad_request", "nested"),
        ('"writer": "ada", "signature": ' + "[" * 5000 + "]" * 5000 + "}", "bad_signature", "not a stroke"),
        ('"writer": "ada", "signature": []}', "bad_signature", "no ink"),
        ('"writer": "ada", "levle": "strict"}', "bad_request", "levle"),
        ('"writer": "ada", "timeout_s": -1}', "bad_request", "timeout_s"),
        ('"writer": "' + "a" * 257 + '"}', "bad_request", "256"),
        ('"writer": "ada\\u001b[2J"}', "bad_request", "writer"),
        ('"writer": "ada"}', "no_pad", "[pad]"),
        ('"writer": "ada"' + " " * MAX_PAYLOAD_BYTES + "}", "too_large", "8 MB"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_request_is_told_why_under_its_own_id_and_decides_nothing(desk, rest, code, names):
    response = desk.send("verify", ('{"id": "r-1", ' + rest).encode())
    assert (response["id"], response["status"], response["error"]["code"]) == ("r-1", "error", code)
    assert names in response["error"]["message"]
    assert desk.ask("history")["decisions"] == []


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.just("ada"),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(list(INK)), inner),
    max_leaves=12,
)
FIELDS = st.sampled_from(["signature", "context", "level", "after", "epoch", "decision", "limit", "file"])


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    action=st.sampled_from(["verify", "confirm", "history", "writers", "finish", "writer"]),
    request_id=st.uuids().map(str) | VALUES,
    named=st.booleans(),
    fields=st.dictionaries(FIELDS, VALUES, max_size=2),
)
def test_no_request_is_a_fault_of_ours_or_an_accept(desk, action, request_id, named, fields):
    response = desk.respond(action, id=request_id, **fields, **({"writer": "ada"} if named else {}))
    assert response.get("error", {}).get("code") != "internal"
    assert response.get("data", {}).get("outcome") != "accept"


@pytest.mark.parametrize("name", ["a/b+#", "'; DROP TABLE writers; --", '<script>"', "王小明", "../ada"])
def test_any_text_is_a_name(desk, ada, name):
    desk.add(name)
    assert desk.verify(ada.genuine(0), writer=name)["writer"] == name
    assert [entry["writer"] for entry in desk.ask("writers")["writers"]] == ["ada", name]


def test_the_same_request_gets_the_stored_answer_and_another_gets_an_error(desk, ada):
    request = {"id": "sale-1", "writer": "ada", "signature": ada.genuine(0).to_json()}
    first = desk.respond("verify", **request)
    desk.restart()
    assert desk.send("verify", json.dumps(request, indent=1, sort_keys=True).encode()) == first | {
        "repeat": True
    }
    assert desk.error("verify", **request, context="another sale")["code"] == "id_used"
    assert len(desk.ask("history")["decisions"]) == 1


def test_after_a_minute_an_old_accept_answers_nothing(desk, ada, monkeypatch):
    request = {"id": 7, "writer": "ada", "signature": ada.genuine(0).to_json()}
    assert desk.ask("verify", **request)["id"] == 7
    desk.pass_time(monkeypatch, 61)
    assert desk.error("verify", **request)["code"] == "id_used"


def test_a_refused_request_does_not_come_to_life_when_it_is_delivered_again(desk, ada):
    request = {"id": "early", "writer": "bo", "signature": ada.genuine(0).to_json()}
    first = desk.respond("verify", **request)
    desk.add("bo")
    assert desk.respond("verify", **request) == first | {"repeat": True}


def test_duplicates_that_arrive_together_make_one_decision(desk, ada):
    payload = json.dumps({"id": "x", "writer": "ada", "signature": ada.genuine(0).to_json()}).encode()

    async def thrice():
        return await asyncio.gather(*(desk.service.ask("verify", payload, desk.caller) for _ in range(3)))

    assert [response.get("repeat") for response in desk.run(thrice())] == [None, True, True]
    assert len(desk.ask("history")["decisions"]) == 1


def test_past_the_rate_limit_requests_are_refused(desk, monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_REQUESTS_PER_S", 2)
    codes = [desk.respond("status").get("error", {}).get("code") for _ in range(20)]
    assert codes[:2] == [None, None]
    assert "rate_limited" in codes


def test_history_comes_in_pages(desk, ada):
    for seed in range(5):
        desk.verify(ada.genuine(seed))
    pages = [desk.ask("history", after=after, limit=2) for after in (1, 3)]
    assert [([d["seq"] for d in page["decisions"]], page["more"]) for page in pages] == [
        ([2, 3], True),
        ([4, 5], False),
    ]


def test_a_payload_of_countless_arrays_is_refused_before_it_is_built(desk):
    error = desk.error("verify", writer="ada", signature={"t": [[]] * 300_000})
    assert (error["code"], "400000 values" in error["message"]) == ("bad_signature", True)


def test_listing_writers_loads_no_compiler():
    program = """
import sys
from penward.edge.service.dispatch import handler_of
handler_of("writers")
sys.exit("numba" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-P", "-c", program]).returncode == 0
