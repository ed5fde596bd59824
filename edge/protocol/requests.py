"""What callers may ask, on any front, and the limits on it."""

import hashlib
import re
from contextlib import suppress
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Raw, Struct

from penward.edge.protocol.errors import Mistake

MAX_PAYLOAD_BYTES = 8 * 2**20  # the longest signature allowed, with every channel, is about 4 MB
MAX_NAME_LENGTH = 256
MAX_CONTEXT_LENGTH = 4096
MAX_PROMPT_LENGTH = 120  # two lines on a pad's screen
MAX_TIMEOUT_S = 600
FEWEST_REFERENCES, MOST_REFERENCES = 3, 12  # of a model
MAX_PAGE = 10_000
MAX_PAGE_BYTES = 4 * 2**20  # a page of the most rows fits, unless they carry long contexts

# Control characters could rewrite a terminal's screen or forge a log line; any other text is a name.
_NO_CONTROLS = r"^[^\x00-\x1f\x7f-\x9f]*$(?!\n)"
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH, pattern=_NO_CONTROLS)]
Count = Annotated[int, Meta(ge=0, lt=2**53)]
Id = Name | Count
PageSize = Annotated[int, Meta(ge=1, le=MAX_PAGE)]
Ending = Literal["pause", "button"]
Picture = Literal["svg", "png"]


class Request(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each action's own fields are beside its handler, in edge/service/actions/."""

    id: Id
    staff: Name | None = None  # who asked, for the audit trail

    @property
    def spends_id(self) -> bool:
        return True

    @property
    def named_writer(self) -> str | None:
        """Whose erasure must take the stored answer with it."""
        return getattr(self, "writer", None)


class AboutWriter(Request, frozen=True, kw_only=True):
    writer: Name


class AboutDecision(Request, frozen=True, kw_only=True):
    """Without `decision`, it goes under the decision's own id, as `finish` does under a capture's."""

    decision: Id | None = None
    undo: bool = False

    @property
    def about(self) -> str | int:
        return self.id if self.decision is None else self.decision

    @property
    def spends_id(self) -> bool:
        return self.about != self.id


class File(Struct, frozen=True, forbid_unknown_fields=True):
    """A signature file as the command line read it. The daemon parses it, having numpy loaded already."""

    name: str
    data: bytes


class OnThePad(Request, frozen=True, kw_only=True):
    timeout_s: Annotated[float, Meta(gt=0, le=MAX_TIMEOUT_S)] = 30
    end: Ending = "pause"
    prompt: Annotated[str, Meta(max_length=MAX_PROMPT_LENGTH, pattern=_NO_CONTROLS)] | None = None


class Signing(OnThePad, frozen=True, kw_only=True):
    """A request for one signature: the one inside it, or else the next on the pad."""

    # Left as JSON until it is needed, since a parsed signature takes ten times the memory.
    signature: Raw = Raw(b"null")
    file: File | None = None
    context: Annotated[str, Meta(max_length=MAX_CONTEXT_LENGTH)] | None = None
    picture: Picture | None = None
    picture_width: int | None = None

    @property
    def sent(self) -> File | Raw | None:
        return self.file or (None if self.signature == Raw(b"null") else self.signature)


_Channel = Literal["t", "x", "y", "contact", "pressure", "azimuth", "altitude"]
_decode_channels = msgspec.json.Decoder(dict[_Channel, Raw]).decode
_ID = re.compile(rb'"id"\s{0,99}:\s{0,99}("(?:[^"\\]|\\.){1,1600}"|\d{1,16})')


def check_size(payload: bytes) -> None:
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise Mistake("too_large", f"a request may take {MAX_PAYLOAD_BYTES // 2**20} MB", "send less at once")


def parse[Parsed: Request](payload: bytes, kind: type[Parsed]) -> Parsed:
    check_size(payload)
    try:
        return msgspec.json.decode(payload, type=kind)
    except RecursionError:
        raise Mistake("bad_request", "the JSON is nested far deeper than any request is") from None
    except msgspec.ValidationError as error:
        problem = re.sub(
            r"matching regex '.*'", "with no tab, line break or other control character", str(error)
        )
        raise Mistake("bad_request", problem[:300], "docs/mqtt.md lists the fields") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        advice = "send one whole object in UTF-8, with finite numbers and no NaN"
        raise Mistake("bad_request", str(error), advice) from None


def canonical(request: Request, action: str) -> bytes:
    """Equal for requests that differ only in spacing, or in the order of their fields or channels."""

    def condensed(value: object) -> object:
        if isinstance(value, list):
            return list(map(condensed, value))
        if isinstance(value, File):
            return value.name, hashlib.sha256(value.data).digest()
        if isinstance(value, Raw):
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                value = Raw(msgspec.json.encode(_decode_channels(value), order="sorted"))
            return hashlib.sha256(msgspec.json.format(value, indent=-1)).digest()
        return value

    return msgspec.msgpack.encode((action, *map(condensed, msgspec.structs.astuple(request))))


def salvage_id(payload: bytes) -> str | int | None:
    """The id in a request that cannot be parsed, so that its sender still gets the error."""
    found = _ID.search(payload)
    try:
        return msgspec.json.decode(found[1], type=str | int) if found else None
    except msgspec.DecodeError, UnicodeDecodeError:
        return None
