"""The signature as a picture for a receipt: its shape, with nothing of its timing or pressure."""

import math
from io import BytesIO
from typing import Literal, get_args

import numpy as np

from penward.models.errors import ModelsError, SignatureError
from penward.models.pictures.strokes import Points, even_strokes, svg_path, whole
from penward.models.signature import Flags, Signature

PictureKind = Literal["svg", "png"]

DEFAULT_WIDTH = 384  # the dots across a 58 mm thermal printer
MIN_WIDTH = 128  # where the line is one dot thick
MAX_WIDTH = 2048  # past the 1,248 dots of a 4 inch printer at 300 dpi

_PRINTER_DPI = 203
# These two are shares of the picture's width.
_PEN = 1 / 128  # three dots by default, as thermal paper loses a thinner line
_MARGIN = 1 / 64
_LEAST_SPAN_MM = 10  # so that a dot or a tick is not blown up to fill the picture
_SVG_UNITS = 4000  # across the picture: whole numbers are then a tenth of a printer's dot
_FINE_WIDTH = 1152  # a PNG's line is laid on a grid about this fine, for edges that do not wobble


def check_picture(kind: str, width: int | None = None) -> None:
    """Raises what `draw` would, so that a request can be refused before anyone signs."""
    if kind not in get_args(PictureKind):
        raise ModelsError('a picture must be "svg" or "png"')
    if width is not None and not (isinstance(width, int) and MIN_WIDTH <= width <= MAX_WIDTH):
        raise ModelsError(
            f"a picture's width must be a whole number of dots from {MIN_WIDTH} to {MAX_WIDTH}: "
            f"give {DEFAULT_WIDTH} for 58 mm paper, or 576 for 80 mm"
        )


def draw(signature: Signature, kind: PictureKind, width: int | None = None) -> bytes:
    """A picture `width` dots wide, cropped to the ink and never taller than wide. A PNG has 1 bit a dot."""
    check_picture(kind, width)
    strokes = even_strokes(signature.x - 1j * signature.y, signature.contact)  # a picture's y runs down
    if not strokes:
        raise SignatureError("there is no ink to draw, as the pen never touches the pad: sign again")
    return (_svg if kind == "svg" else _png)(strokes, width or DEFAULT_WIDTH)


def framed(strokes: list[Points], width: int) -> tuple[list[Points], int]:
    """The strokes centred in a picture of this width, and the picture's height."""
    ink = np.concatenate(strokes)
    low, high = complex(ink.real.min(), ink.imag.min()), complex(ink.real.max(), ink.imag.max())
    size = high - low
    scale = width * (1 - 2 * _MARGIN) / max(size.real, size.imag, _LEAST_SPAN_MM)
    height = round(size.imag * scale + 2 * _MARGIN * width)
    shift = complex(width, height) / 2 - scale * (low + high) / 2
    return [scale * stroke + shift for stroke in strokes], height


def _svg(strokes: list[Points], width: int) -> bytes:
    strokes, height = framed(strokes, _SVG_UNITS)
    dots_high = round(height * width / _SVG_UNITS)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{dots_high}" '
        f'viewBox="0 0 {_SVG_UNITS} {height}">{svg_path(strokes, _PEN * _SVG_UNITS, "#000")}</svg>'
    ).encode()


def _png(strokes: list[Points], width: int) -> bytes:
    from PIL import Image, ImageDraw

    fineness = round(_FINE_WIDTH / width)
    strokes, height = framed(strokes, width * fineness)
    # Pillow's wide lines are slow and have notched joints, so a hairline is drawn and then thickened.
    hairline = Image.new("1", (width * fineness, height))
    pen = ImageDraw.Draw(hairline)
    for stroke in strokes:
        pen.line(whole(stroke), fill=1)
    inked = _thickened(np.asarray(hairline), _PEN * width * fineness / 2)
    picture = BytesIO()
    dots = Image.fromarray(~inked[fineness // 2 :: fineness, fineness // 2 :: fineness])
    dots.save(picture, "PNG", dpi=(_PRINTER_DPI, _PRINTER_DPI))
    return picture.getvalue()


def _thickened(line: Flags, radius: float) -> Flags:
    """Dilation by a disc, one pair of the disc's rows at a time."""
    inked, widened, reach = np.zeros_like(line), line.copy(), 0
    for rise in range(int(radius), -1, -1):
        while reach + 1 <= math.sqrt(radius**2 - rise**2):
            reach += 1
            widened[:, reach:] |= line[:, :-reach]
            widened[:, :-reach] |= line[:, reach:]
        inked[rise:] |= widened[: len(line) - rise]
        inked[: len(line) - rise] |= widened[rise:]
    return inked
