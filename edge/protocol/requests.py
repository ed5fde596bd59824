"""What callers may ask, on any front, and the limits on it."""

import re
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from penward.edge.protocol.errors import Mistake
from penward.models.verdict import Level

MAX_PAYLOAD_BYTES = 8 * 2**20  # the longest signature allowed, with every channel, is about 4 MB
MAX_BRACKETS = 10_000  # a payload full of empty arrays would take twenty times its size in memory
MAX_NAME_LENGTH = 256
MAX_CONTEXT_LENGTH = 4096
MAX_TIMEOUT_S = 600
MAX_PAGE = 10_000

# Control characters could rewrite a terminal's screen or forge a log line; any other text is a name.
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH, pattern=r"\A[^\x00-\x1f\x7f-\x9f]*\Z")]
Count = Annotated[int, Meta(ge=0, lt=2**53)]
Id = Name | Count
PageSize = Annotated[int, Meta(ge=1, le=MAX_PAGE)]
Ending = Literal["pause", "button"]


class Request(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    id: Id

    @property
    def spends_id(self) -> bool:
        return True


class AboutWriter(Request, frozen=True, kw_only=True):
    writer: Name


class Signing(AboutWriter, frozen=True, kw_only=True):
    timeout_s: Annotated[float, Meta(gt=0, le=MAX_TIMEOUT_S)] = 30
    end: Ending = "pause"


class File(Struct, frozen=True, forbid_unknown_fields=True):
    """A signature file as the command line read it. The daemon parses it, having numpy loaded already."""

    name: str
    data: bytes


class Verify(Signing, frozen=True, kw_only=True):
    signature: Any = None
    file: File | None = None
    context: Annotated[str, Meta(max_length=MAX_CONTEXT_LENGTH)] | None = None
    level: Level | None = None


class Enrol(Signing, frozen=True, kw_only=True):
    signatures: Annotated[list[Any], Meta(max_length=100)] | None = None
    files: list[File] | None = None
    count: Annotated[int, Meta(ge=3, le=12)] = 5
    replace: bool = False


class Vet(Request, frozen=True, kw_only=True):
    signatures: Annotated[list[Any], Meta(min_length=1, max_length=12)]


class Confirm(Request, frozen=True, kw_only=True):
    """Without `decision`, it goes under the decision's own id, as `finish` does under a capture's."""

    decision: Id | None = None
    undo: bool = False

    @property
    def spends_id(self) -> bool:
        return self.decision not in (None, self.id)


class History(Request, frozen=True, kw_only=True):
    after: Count = 0
    epoch: Name | None = None
    limit: PageSize = 200


class Writers(Request, frozen=True, kw_only=True):
    after: Count = 0
    limit: PageSize = 1000
    details: bool = False
    writer: Name | None = None  # this one alone


class Join(Request, frozen=True, kw_only=True):
    key: Annotated[str, Meta(max_length=4096)]


class Export(Request, frozen=True, kw_only=True):
    after: bytes = b""


class Import(Request, frozen=True, kw_only=True):
    batch: bytes


Parsed = TypeVar("Parsed", bound=Request)
_ID = re.compile(rb'"id"\s{0,99}:\s{0,99}("(?:[^"\\]|\\.){1,1600}"|\d{1,15})')


def check_size(payload: bytes) -> None:
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise Mistake("too_large", f"a request may take {MAX_PAYLOAD_BYTES // 2**20} MB", "send less at once")


def parse(payload: bytes, kind: type[Parsed]) -> Parsed:
    check_size(payload)
    if payload.count(b"[") + payload.count(b"{") > MAX_BRACKETS:
        message = f"the JSON is nested too deep or has over {MAX_BRACKETS} arrays and objects"
        raise Mistake("bad_request", f"{message}", "a signature is one object of flat arrays")
    try:
        return msgspec.json.decode(payload, type=kind)
    except RecursionError:
        raise Mistake("bad_request", "the JSON is nested far deeper than any request is") from None
    except msgspec.ValidationError as error:
        raise Mistake("bad_request", f"{str(error)[:300]} (docs/mqtt.md lists the fields)") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        advice = "send one whole object in UTF-8, with finite numbers and no NaN"
        raise Mistake("bad_request", f"{error}", advice) from None


def canonical(request: Request, action: str) -> bytes:
    """Equal for requests that differ only in spacing or in the order of their keys."""
    try:
        return msgspec.msgpack.encode((action, request), order="deterministic")
    except (OverflowError, RecursionError):
        raise Mistake("bad_signature", "the signature holds a huge number or is nested too deep") from None


def salvage_id(payload: bytes) -> str | int | None:
    """The id in a request that cannot be parsed, so that its sender still gets the error."""
    found = _ID.search(payload)
    try:
        return msgspec.json.decode(found[1], type=str | int) if found else None
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
