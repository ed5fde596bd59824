"""Write a signature to a file that only its owner can read."""

import os
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from penward.models.errors import SignatureError
from penward.models.formats.iso import write_iso
from penward.models.formats.json_ink import write_json
from penward.models.formats.table import write_table
from penward.models.signature import Signature

_WRITERS: dict[str, Callable[[Signature], bytes]] = {"json": write_json, "csv": write_table, "iso": write_iso}
_SUFFIXES = {".json": "json", ".csv": "csv", ".iso": "iso", ".sdi": "iso", ".sign": "iso"}
WRITTEN_FORMATS = tuple(_WRITERS)


def write_signature(
    signature: Signature, path: str | PathLike[str], format: str | None = None, *, replace: bool = False
) -> str:
    """Write one of `WRITTEN_FORMATS`, by default the one that the suffix names, and say which it was."""
    format = format or _SUFFIXES.get(Path(path).suffix.lower())
    if format is None or format not in _WRITERS:
        raise SignatureError(f"{path}: end the name in .json, .csv or .iso, or choose one of those formats")
    write_privately(path, _WRITERS[format](signature), replace=replace)
    return format


def write_privately(path: str | PathLike[str], data: bytes, *, replace: bool) -> None:
    try:
        with open(path, "wb" if replace else "xb", opener=_open_privately) as file:
            file.write(data)
    except FileExistsError:
        raise SignatureError(f"{path} exists already: choose another name, or ask to replace it") from None
    except OSError as error:
        raise SignatureError(f"{path}: cannot be written: {error.strerror}") from None


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
