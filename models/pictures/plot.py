"""Draw a signature over a writer's references, and mark where they part."""

from collections.abc import Sequence
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from penward.models.errors import ModelsError
from penward.models.formats.writing import write_privately
from penward.models.preprocess.outline import Figure, Points
from penward.models.signature import Flags, Floats, Signature

PICTURE_FORMATS = ("png", "svg", "pdf")

_POINTS = 240
_LEAST_PARTING = 0.1  # of the ink's radius
_USUAL_PERCENTILE = 98  # of the gaps among the references themselves
_SPEED_WINDOW = 3
_INK, _REFERENCE, _PARTING = "#12355b", "#b4b9c0", "#f28e2b"


class _Overlay(NamedTuple):
    """A reference laid over a figure. `turn` and `shift` take its outline's points to the figure's."""

    turn: complex
    shift: complex
    partners: Floats  # the place on the reference that matches each point of the figure
    gaps: Floats

    @classmethod
    def of(cls, figure: Figure, reference: Figure) -> "_Overlay":
        own, theirs = figure.aligned(reference)[1].T
        a, b = figure.outline.points[own], reference.outline.points[theirs]
        # Size is equal already. Fitting it again would shrink an unlike reference to nothing.
        turn = complex(np.exp(1j * np.angle(np.vdot(b - b.mean(), a - a.mean()))))
        shift = complex(a.mean() - turn * b.mean())
        pairs = np.bincount(own)
        gaps = np.bincount(own, np.abs(a - turn * b - shift)) / pairs
        return cls(turn, shift, np.bincount(own, theirs) / pairs, gaps)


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
    figure, others = _figure(signature), [_figure(reference) for reference in references]
    overlays = [_Overlay.of(figure, other) for other in others]
    line = figure.outline

    for number, (reference, other, overlay) in enumerate(zip(references, others, overlays, strict=True)):
        normalised = (reference.x + 1j * reference.y - other.outline.centre) / (other.outline.radius or 1)
        laid = line.centre + line.radius * (overlay.turn * normalised + overlay.shift)
        _draw(page, laid, reference.contact, _REFERENCE, 1, "" if number else "references")
    places, parted = line.centre + line.radius * line.points, _parted(figure, others)
    if parted.any():
        _draw(page, places, parted, _PARTING + "90", 9, "where they part")
    _draw(page, signature.x + 1j * signature.y, signature.contact, _INK, 1.8, "signature")
    canvas.legend(loc="outside upper center", ncols=3, frameon=False)
    if timed:
        _draw_speeds(canvas.add_subplot(3, 1, 3), figure, others, overlays)

    picture = BytesIO()
    canvas.savefig(picture, format=picture_format, dpi=120)
    write_privately(out_path, picture.getvalue(), replace=True)
    return places[parted]


def _figure(signature: Signature) -> Figure:
    if not signature.duration_s:  # an outline is smoothed in time, so ink without any is given an even pace
        signature = signature.replace(t=np.linspace(0, min(len(signature) / 100, 100), len(signature)))
    return Figure.of(signature, _POINTS)


def _parted(figure: Figure, references: list[Figure]) -> Flags:
    """The points farther from every reference than the references stray from each other."""
    if not references:
        return np.zeros(_POINTS, dtype=np.bool_)
    limit = _LEAST_PARTING
    if len(references) > 1:
        usual = [_gaps(one, [other for other in references if other is not one]) for one in references]
        limit = max(limit, float(np.percentile(usual, _USUAL_PERCENTILE)))
    return (_gaps(figure, references) > limit) & figure.outline.inked


def _gaps(figure: Figure, references: list[Figure]) -> Floats:
    least: Floats = np.min([_Overlay.of(figure, reference).gaps for reference in references], axis=0)
    return least


def _draw(page: Axes, path: Points, drawn: Flags, colour: str, width: float, label: str) -> None:
    # A stroke of one point has no line to show it.
    dots = drawn & ~np.append(drawn[1:], False) & ~np.append(False, drawn[:-1])
    x = np.where(drawn, path.real, np.nan)
    page.plot(x, path.imag, color=colour, linewidth=width, label=label, solid_capstyle="round")
    page.plot(x[dots], path.imag[dots], "o", color=colour, markersize=width + 1, markeredgewidth=0)


def _draw_speeds(axes: Axes, figure: Figure, references: list[Figure], overlays: list[_Overlay]) -> None:
    """Each reference's speed at the matching place, as if it had been written at the signature's size."""
    along = np.linspace(0, 100, _POINTS)
    for reference, overlay in zip(references, overlays, strict=True):
        speeds = np.interp(overlay.partners, np.arange(_POINTS), _speeds(reference))
        axes.plot(along, speeds * figure.outline.radius, color=_REFERENCE, linewidth=1)
    axes.plot(along, _speeds(figure) * figure.outline.radius, color=_INK, linewidth=1.8)
    axes.set(xlabel="% of the way along the line", ylabel="speed, mm/s", xlim=(0, 100), ylim=(0, None))


def _speeds(figure: Figure) -> Floats:
    """In radii a second, and NaN where the pen is up."""
    line = figure.outline
    drawn = line.inked & np.append(False, line.inked[:-1])
    steps = (np.abs(np.diff(line.points, prepend=0)), np.diff(line.seconds, prepend=0))
    distance, time = (np.convolve(step * drawn, np.ones(_SPEED_WINDOW), mode="same") for step in steps)
    return np.where(drawn, distance / (time + 1e-9), np.nan)
