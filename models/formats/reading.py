"""Recognise a file by its content, and hand it to its reader."""

import json
import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from penward.models.errors import SignatureError
from penward.models.formats.foreign import refuse_foreign
from penward.models.formats.ink import Ink
from penward.models.formats.iso import BASE64_MAGIC, is_iso, read_base64_iso, read_iso
from penward.models.formats.json_ink import ink_from_json, read_json
from penward.models.formats.svc import is_svc, read_svc
from penward.models.formats.table import read_table
from penward.models.signature import Signature

# The longest signature allowed, with every channel, takes about 5 MB as indented JSON.
MAX_FILE_BYTES = 8 * 2**20

# Perhaps inside a string, if it was encoded twice. A table's title, such as [Export], is not JSON.
_JSON_OPENING = re.compile(r'\s*(?:"[\\"]*)?(?:\{|\[(?![^\W\d]))')


def read_signature(path: str | PathLike[str]) -> Signature:
    """The signature in a file of any format that Penward reads."""
    return read_file(path, parse_signature)


def read_file[Parsed](path: str | PathLike[str], parse: Callable[[bytes], Parsed]) -> Parsed:
    """Give a file's bytes to one of the functions below, and name the file in any error."""
    try:
        with Path(path).open("rb") as file:
            return parse(file.read(MAX_FILE_BYTES + 1))
    except OSError as error:
        raise SignatureError(f"{path}: cannot be read: {error.strerror}") from None
    except SignatureError as error:
        raise SignatureError(f"{path}: {error}") from None


def parse_signature(data: bytes) -> Signature:
    """The signature in a file's bytes."""
    return _timed(_parse(data))


def signature_from_json(decoded: object) -> Signature:
    """The signature in JSON that is already decoded: Penward's object of arrays, or strokes of points."""
    with np.errstate(all="ignore"):
        return _timed(ink_from_json(decoded))


def parse_ink(data: bytes) -> Signature:
    """Like `parse_signature`, but ink without times is read too, with t all zero. For drawing only."""
    return _parse(data).signature


def describe_ink(data: bytes) -> dict[str, Any]:
    """What a file holds. `duration_s` is None for ink without times."""
    signature, format_name, timed = _parse(data)
    return {
        "format": format_name,
        "strokes": len(signature.strokes),
        "duration_s": signature.duration_s if timed else None,
        "width_mm": signature.width_mm,
        "height_mm": signature.height_mm,
        "points": len(signature),
        "channels": [name for name in signature.channels if timed or name != "t"],
    }


def _timed(ink: Ink) -> Signature:
    if not ink.timed:
        raise SignatureError(
            f"the ink ({ink.format}) has no times (t), or the same for every point, and verifying compares "
            "how the pen moved: export the time of each point. Without them it can only be inspected and "
            "plotted"
        )
    return ink.signature


def _parse(data: bytes) -> Ink:
    if len(data) > MAX_FILE_BYTES:
        raise SignatureError(f"it is larger than {MAX_FILE_BYTES // 2**20} MB: give one signature to a file")
    try:
        # Overflow in a change of units ends as a value that is not finite, which Signature refuses.
        with np.errstate(all="ignore"):
            if is_iso(data):
                return read_iso(data)
            # Only ASCII carries meaning, so a title in another encoding does no harm.
            return _parse_text(data.decode(json.detect_encoding(data), "replace"))
    except SignatureError:
        refuse_foreign(data)
        raise


def _parse_text(text: str) -> Ink:
    opening = text.lstrip()[:16]
    if not opening:
        raise SignatureError("the file is empty: export the signature again")
    if _JSON_OPENING.match(text):
        return read_json(text)
    if is_svc(text):
        return read_svc(text)
    if opening.startswith(BASE64_MAGIC):
        return read_base64_iso(text)
    if opening.startswith("<"):
        from penward.models.formats.xml_ink import read_xml  # an XML parser is slow to import

        return read_xml(text)
    if ink := read_table(text):
        return ink
    if '":' in text:
        return read_json(text)  # which says where the text around it breaks the JSON
    raise SignatureError(
        "it is not a signature file that Penward reads: give SVC text, CSV or TSV under a header such as "
        "t,x,y,contact, Penward's or signature_pad's JSON, InkML or ISO/IEC 19794-7"
    )
