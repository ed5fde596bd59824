"""Draw a signature over a writer's references, and mark where they part."""

from collections.abc import Sequence
from io import BytesIO
from os import PathLike
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from penward.models.errors import ModelsError
from penward.models.formats.writing import write_privately
from penward.models.pictures.comparison import INK, POINTS, REFERENCE, Comparison, Line, Overlay
from penward.models.preprocess.outline import Figure, Points
from penward.models.signature import Floats, Signature

PICTURE_FORMATS = ("png", "svg", "pdf")

_SPEED_WINDOW = 3


def plot_signature(
    signature: Signature, references: Sequence[Signature], out_path: str | PathLike[str]
) -> Points:
    """Write a PNG, SVG or PDF that only its owner can read, and give the places marked, in millimetres."""
    picture_format = Path(out_path).suffix.lower().removeprefix(".")
    if picture_format not in PICTURE_FORMATS:
        raise ModelsError(f"{out_path}: end the picture's name in .png, .svg or .pdf")
    canvas = Canvas(figsize=(10, 7), layout="constrained")
    timed = signature.duration_s > 0
    page = canvas.add_subplot(3, 1, (1, 2 if timed else 3), xlabel="mm", ylabel="mm")
    page.set_aspect("equal", adjustable="datalim")
    comparison = Comparison(signature, references)
    for number, reference in enumerate(comparison.references):
        _draw(page, reference, "" if number else "references")
    if comparison.parting.drawn.any():
        _draw(page, comparison.parting, "where they part")
    _draw(page, comparison.ink, "signature")
    canvas.legend(loc="outside upper center", ncols=3, frameon=False)
    if timed:
        _draw_speeds(canvas.add_subplot(3, 1, 3), comparison.figure, comparison.others, comparison.overlays)

    picture = BytesIO()
    canvas.savefig(picture, format=picture_format, dpi=120)
    write_privately(out_path, picture.getvalue(), replace=True)
    return comparison.parting.path[comparison.parting.drawn]


def _draw(page: Axes, line: Line, label: str) -> None:
    path, drawn, colour, width = line
    # A stroke of one point has no line to show it.
    dots = drawn & ~np.append(drawn[1:], False) & ~np.append(False, drawn[:-1])
    x = np.where(drawn, path.real, np.nan)
    page.plot(x, path.imag, color=colour, linewidth=width, label=label, solid_capstyle="round")
    page.plot(x[dots], path.imag[dots], "o", color=colour, markersize=width + 1, markeredgewidth=0)


def _draw_speeds(axes: Axes, figure: Figure, references: list[Figure], overlays: list[Overlay]) -> None:
    """Each reference's speed at the matching place, as if it had been written at the signature's size."""
    along = np.linspace(0, 100, POINTS)
    for reference, overlay in zip(references, overlays, strict=True):
        speeds = np.interp(overlay.partners, np.arange(POINTS), _speeds(reference))
        axes.plot(along, speeds * figure.outline.radius, color=REFERENCE, linewidth=1)
    axes.plot(along, _speeds(figure) * figure.outline.radius, color=INK, linewidth=1.8)
    axes.set(xlabel="% of the way along the line", ylabel="speed, mm/s", xlim=(0, 100), ylim=(0, None))


def _speeds(figure: Figure) -> Floats:
    """In radii a second, and NaN where the pen is up."""
    line = figure.outline
    drawn = line.inked & np.append(False, line.inked[:-1])
    steps = (np.abs(np.diff(line.points, prepend=0)), np.diff(line.seconds, prepend=0))
    distance, time = (np.convolve(step * drawn, np.ones(_SPEED_WINDOW), mode="same") for step in steps)
    return np.where(drawn, distance / (time + 1e-9), np.nan)
