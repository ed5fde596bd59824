"""Signature files. The format is recognised by content, and every failure is a `SignatureError`."""

from penward.models.formats.reading import (
    MAX_FILE_BYTES,
    describe_ink,
    parse_ink,
    parse_signature,
    read_file,
    read_signature,
    signature_from_json,
)
from penward.models.formats.writing import WRITTEN_FORMATS, write_signature

__all__ = [
    "MAX_FILE_BYTES",
    "WRITTEN_FORMATS",
    "describe_ink",
    "parse_ink",
    "parse_signature",
    "read_file",
    "read_signature",
    "signature_from_json",
    "write_signature",
]
