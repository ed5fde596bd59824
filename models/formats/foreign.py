"""Files that people offer as signatures but that cannot serve, and what to do about each."""

import re

from penward.models.errors import SignatureError

_HEAD_BYTES = 4096  # each of them shows what it is in its opening lines

_PEN_DATA = "export the pen's points with their times, as CSV, JSON, InkML or ISO/IEC 19794-7"
_RECORD = "record the pad with `penward record`, evemu-record or hid-recorder"
_PICTURES = {
    "a PNG picture": rb"\x89PNG|\W*iVBORw0KGgo|\W*(?:data:)?image/png",
    "a JPEG picture": rb"\xff\xd8\xff|\W*/9j/|\W*(?:data:)?image/jpe?g",
    "an SVG picture": rb"\W*(?:data:)?image/svg|[^<]{0,9}(?:<[?!][^<>]*>\s*)*<svg\b",
    "a picture": rb"GIF8[79]a|RIFF.{0,4}WEBP|II\*\x08|MM\*\x08|BM.{0,12}[\x01-\x08]|\W*data:image/(?!jsig)",
    "a PDF document": rb"%PDF-",
}
_KINDS = {
    **{
        f"{name}, which does not show how the pen moved: {_PEN_DATA}": sign
        for name, sign in _PICTURES.items()
    },
    "jSignature's data, which has no times: capture with signature_pad, and send its toData()": (
        rb"\W*(?:data:)?image/jsignature"
    ),
    # Hexadecimal text, or what that decodes to: a count of points, one of strokes, and then each x and y.
    f"a Topaz SigString or SIG file, which has no times: let Penward read the pad itself, or {_PEN_DATA}": (
        rb"\W*(?=[0-9]*[A-F])[0-9A-F]{64,}\W*\Z|\W*(?:[0-9]+\r?\n){2}[0-9]+ [0-9]+\r?\n"
    ),
    "in Wacom's FSS or UIM format, which is not read: export ISO/IEC 19794-7 or InkML from its software": (
        rb"FS.{0,2}[\x01-\x08\x80-\xff]|\W*RlP[\w+/]{40}|RIFF.{0,4}UINK"
    ),
    "a workbook or an archive: save the sheet as CSV, or unpack the signature's file": (
        rb"PK\x03\x04|\xd0\xcf\x11\xe0|\x1f\x8b\x08"
    ),
    f"an evtest log, which is not read: {_RECORD}": rb".*?(?:Input driver version is|Event: time [0-9.]+, )",
    f"a libinput log, which is not read: {_RECORD}": (
        rb".*?(?:# libinput record|\nndevices: |event[0-9]+ +(?:DEVICE_ADDED|TABLET_TOOL_|TOUCH_))"
    ),
    "a pad's raw input: make a signature file of it with `penward convert`": (
        rb'.*?(?:"penward_recording"|# EVEMU|(?:\A|\n)R: [0-9]+ [0-9a-f]{2} )'
    ),
}


def refuse_foreign(data: bytes) -> None:
    """Raise an error that says what the file is, if it is one of those known not to serve."""
    head = data[:_HEAD_BYTES].replace(b"\0", b"")  # so that UTF-16 reads as ASCII
    for kind, sign in _KINDS.items():
        if re.match(sign, head, re.DOTALL):
            raise SignatureError(f"it is {kind}") from None
