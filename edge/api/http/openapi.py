"""The OpenAPI document, made from the request types so that it cannot fall behind them."""

from functools import cache
from importlib.metadata import version
from typing import Annotated, Any, get_type_hints

import msgspec
from msgspec import Meta

from penward.edge.api.http import shapes
from penward.edge.api.http.actions import EVENT_STREAM
from penward.edge.api.http.server import STATUS_OF_CODE
from penward.edge.protocol.actions import ACTIONS
from penward.edge.service.dispatch import handler_of

Schema = dict[str, Any]

_REF = "#/components/schemas/{name}"
_JSON = "application/json"
_COMMAND_LINES_OWN = ("file", "files", "forgery_files")
_Strokes = Annotated[list[Any], Meta(description="Strokes, as signature_pad's toData() gives them.")]
_Signatures = list[shapes.Signature | _Strokes] | None
_INK = {"signature": shapes.Signature | _Strokes | None, "signatures": _Signatures, "forgeries": _Signatures}

_ANSWERS: dict[str, tuple[str, type]] = {
    "verify": ("Judge a signature, from the pad or from the request", shapes.Decision),
    "capture": ("Take a signature and judge nothing", shapes.Capture),
    "finish": ("Press OK for the capture with this id", shapes.Pressed),
    "clear": ("Start the capture with this id again", shapes.Pressed),
    "cancel": ("End the capture with this id", shapes.Pressed),
    "writer": ("Ask whether a writer is enrolled or locked", shapes.Writer),
    "history": ("Read or search decisions or captures", shapes.Page),
    "status": ("Ask how the terminal is", shapes.Status),
    "enrol": ("Enrol a writer, from the pad or from the request", shapes.Enrolled),
    "confirm": ("Vouch for a signature, so that it becomes a reference", shapes.Confirmed),
    "dispute": ("Mark a signature as a fraud", shapes.Disputed),
    "erase": ("Erase a writer", shapes.Erased),
    "unlock": ("End a writer's lockout", shapes.Writer),
    "writers": ("List or search the writers", shapes.WriterPage),
    "audit": ("Read or search the audit trail", shapes.Page),
}
_MEANINGS = {
    "id": "An action that changes something uses it once, and repeats its answer for a minute.",
    "staff": "Who asked, for the audit trail.",
    "writer": "The customer's identifier. Use an opaque one, and not a name.",
    "signature": "Without it, the pad is read.",
    "signatures": "The references. Without them, the pad is read `count` times.",
    "forgeries": "Known forgeries of this writer.",
    "context": "Text that is signed with the record, such as a receipt's hash.",
    "prompt": "Text for the pad's screen, such as the amount.",
    "level": "A level that is laxer than the terminal's own is ignored.",
    "timeout_s": "Seconds until the signature on the pad must be over.",
    "end": "`pause` ends the capture when the customer stops, and `button` waits for `finish`.",
    "picture": "Asks for `data.picture`: SVG as text, or PNG as Base64.",
    "picture_width": "In dots.",
    "decision": "The id of a decision or capture.",
    "undo": "Takes back an earlier request of this kind.",
    "consent": "Your reference to the customer's consent.",
    "partial": "One or two signatures will do as a start, and confirmed captures add the rest.",
    "since": "A date or time, such as 2027-01-31 or 2027-01-31T09:30Z.",
    "until": "A date or time. A date includes the whole day.",
}
_OTHER_CODES = {
    400: "The request is malformed, and will never do as it stands",
    409: "The present state does not allow it, as with `busy`, `timeout`, `cancelled` and `id_used`",
    503: "The terminal or its pad needs attention, or it is overloaded",
}


@cache
def document(actions: tuple[str, ...]) -> Schema:
    answers = [_answer(action)[1] for action in actions]
    named = [*answers, shapes.Failure, shapes.Progress, *map(_request, actions)]
    described, schemas = msgspec.json.schema_components(named, ref_template=_REF)
    for action, answer in zip(actions, described, strict=False):
        schemas[f"{action.title()}Response"] = _response(action, answer)
    meanings = _OTHER_CODES | {
        status: ", ".join(f"`{code}`" for code, its in STATUS_OF_CODE.items() if its == status)
        for status in STATUS_OF_CODE.values()
    }
    failures = {
        str(status): {"description": meaning, "content": {_JSON: {"schema": _ref("Failure")}}}
        for status, meaning in sorted(meanings.items())
    }
    failed = {status: {"$ref": f"#/components/responses/{status}"} for status in failures}
    paths = {f"/v1/{action}": {"post": _operation(action, failed)} for action in actions}
    for path, name, summary, media_type, kind in (
        ("/metrics", "metrics", "Counters for Prometheus", "text/plain", "string"),
        ("/openapi.json", "openapi", "This document", _JSON, "object"),
    ):
        found = {"description": summary, "content": {media_type: {"schema": {"type": kind}}}}
        responses = {"200": found, "401": failed["401"]}
        paths[path] = {"get": {"operationId": name, "summary": summary, "responses": responses}}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Penward",
            "version": version("penward"),
            "description": "A signature terminal. A reject has the status 200 too: go by `data.outcome`.",
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "responses": failures,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _answer(action: str) -> tuple[str, type]:
    """Its summary and its answer's type. With no row above, they come from the handler itself."""
    handle = handler_of(action).handle
    return _ANSWERS.get(action) or (handle.__doc__ or action, get_type_hints(handle)["return"])


def _operation(action: str, failed: Schema) -> Schema:
    response, branch = _ref(f"{action.title()}Response"), ACTIONS[action].branch
    events = {
        "type": "string",
        "description": "Events named `progress`, each a Progress, and then one named `response`. "
        "Once an event has been sent the status stays 200, so read the response's own `status`.",
    }
    return {
        "operationId": action,
        "summary": _answer(action)[0],
        "description": "Off until `admin` under [http] lists it." if branch == "admin" else "Always on.",
        "tags": [branch],
        "requestBody": {"required": True, "content": {_JSON: {"schema": _ref(f"{action.title()}Request")}}},
        "responses": {
            "200": {
                "description": "The answer",
                "content": {_JSON: {"schema": response}, EVENT_STREAM: {"schema": events}},
            },
            **failed,
        },
    }


def _request(action: str) -> type:
    """The action's own type, with its ink spelled out: the service leaves that as raw JSON."""
    fields = [
        (
            each.name,
            Annotated[_INK.get(each.name, each.type), Meta(description=_MEANINGS.get(each.name))],
            None if each.name in _INK else each.default,
        )
        for each in msgspec.structs.fields(handler_of(action).kind)
        if each.name not in _COMMAND_LINES_OWN
    ]
    name = f"{action.title()}Request"
    return msgspec.defstruct(name, fields, kw_only=True, forbid_unknown_fields=True)


def _response(action: str, answer: Schema) -> Schema:
    fields = {
        "id": {"type": ["string", "integer"]},
        "request": {"enum": [action]},
        "status": {"enum": ["ok"]},
        "data": answer,
    }
    repeat = {"type": "boolean", "description": "True if this is the stored answer to an earlier request."}
    return {"type": "object", "properties": fields | {"repeat": repeat}, "required": list(fields)}


def _ref(name: str) -> Schema:
    return {"$ref": _REF.format(name=name)}
