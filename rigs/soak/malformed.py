"""Requests that would be accepted, but for one piece of damage each."""

import json
import random
from collections.abc import Iterator
from typing import Any

from penward.edge.protocol.actions import on_branch
from penward.edge.protocol.requests import MAX_PAYLOAD_BYTES
from rigs.soak.audit import Json

_TOPICS = [f"{branch}/{name}" for branch in ("request", "admin") for name in on_branch(branch)]
_TAKING_INK = ("request/verify", "request/capture")
_NOT_NUMBERS = ("1.5", None, [], {}, float("nan"), float("inf"), 10**400)
_WRONG_FIELDS: dict[str, tuple[Any, ...]] = {
    "id": (None, "", -1, 1.5, [], "x" * 300, "a\nb"),
    "writer": (None, "", 7, {}, "x" * 300, "\0", "#", "' OR 1=1 --", "../customer-1"),
    "signature": (1, "ink", True, [], {}, [[]], {"t": []}),
    "level": ("lax", 0, "STRICT"),
    "timeout_s": (0, -1, 1e9, "30"),
    "end": ("never", 1),
    "context": (5, "x" * 5000),
    "prompt": (5, "x" * 200),
    "picture": ("jpeg", 1),
    "picture_width": (0, 10**6, "384"),
    "outcome": ("accept",),
}
_OVERSIZE_SHARE = 0.002


def messages(writer: str, signature: Json, rng: random.Random) -> Iterator[tuple[str, bytes]]:
    """Topics and payloads, without end."""
    while True:
        request = {"id": rng.randbytes(8).hex(), "writer": writer, "signature": signature}
        if rng.random() < _OVERSIZE_SHARE:
            yield "request/verify", _encoded(request) + b" " * MAX_PAYLOAD_BYTES
        else:
            yield rng.choice((_broken_json, _wrong_field, _wrong_ink, _wrong_topic))(request, rng)


def _broken_json(request: Json, rng: random.Random) -> tuple[str, bytes]:
    whole = _encoded(request)
    cut = rng.randrange(len(whole))
    payloads = (
        whole[:cut],
        whole[:cut] + b"\xff" + whole[cut:],
        whole + whole,
        whole.decode().encode("utf-16"),
        b"[" + whole + b"]",
        whole.replace(b'"signature": ', b'"signature": ' + b"[" * 50_000),
        rng.randbytes(rng.randrange(200)),
    )
    return rng.choice(("request/verify", rng.choice(_TOPICS))), rng.choice(payloads)


def _wrong_field(request: Json, rng: random.Random) -> tuple[str, bytes]:
    field = rng.choice(list(_WRONG_FIELDS))
    return "request/verify", _encoded(request | {field: rng.choice(_WRONG_FIELDS[field])})


def _wrong_ink(request: Json, rng: random.Random) -> tuple[str, bytes]:
    ink, name = request["signature"], rng.choice(("t", "x", "y", "contact"))
    values, at = ink[name], rng.randrange(len(ink[name]))
    changes = (
        {name: None},
        {name: values[:at]},
        {name: [*values[:at], rng.choice(_NOT_NUMBERS), *values[at + 1 :]]},
        {name: [values]},
        {"t": ink["t"][::-1]},
        {"t": [1e6 * t for t in ink["t"]]},
        {"z": values},
    )
    return rng.choice(_TAKING_INK), _encoded(request | {"signature": ink | rng.choice(changes)})


def _wrong_topic(request: Json, rng: random.Random) -> tuple[str, bytes]:
    strays = ["request", "request/", "request/verify/now", "request/Verify", "admin/verify", "request/model"]
    others = [topic for topic in _TOPICS if topic not in _TAKING_INK]
    return rng.choice(strays + others), _encoded(request)


def _encoded(request: Json) -> bytes:
    return json.dumps(request).encode()
