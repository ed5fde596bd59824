"""A writer's references laid over a signature, and the places where they part from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from penward.models.pictures.receipt import framed
from penward.models.pictures.strokes import Points, even_strokes, svg_path
from penward.models.preprocess.outline import Figure
from penward.models.signature import Flags, Floats, Signature

POINTS = 240
INK, REFERENCE, PARTING = "#12355b", "#b4b9c0", "#f28e2b90"

_LEAST_PARTING = 0.1  # of the ink's radius
_USUAL_PERCENTILE = 98  # of the gaps among the references themselves
_SVG_UNITS = 4000


class Overlay(NamedTuple):
    """A reference laid over a figure. `turn` and `shift` take its outline's points to the figure's."""

    turn: complex
    shift: complex
    partners: Floats  # the place on the reference that matches each point of the figure
    gaps: Floats

    @classmethod
    def of(cls, figure: Figure, reference: Figure) -> Overlay:
        own, theirs = figure.aligned(reference)[1].T
        a, b = figure.outline.points[own], reference.outline.points[theirs]
        # Size is equal already. Fitting it again would shrink an unlike reference to nothing.
        turn = complex(np.exp(1j * np.angle(np.vdot(b - b.mean(), a - a.mean()))))
        shift = complex(a.mean() - turn * b.mean())
        pairs = np.bincount(own)
        gaps = np.bincount(own, np.abs(a - turn * b - shift)) / pairs
        return cls(turn, shift, np.bincount(own, theirs) / pairs, gaps)


class Line(NamedTuple):
    """A path in millimetres, which of its points are drawn, and how."""

    path: Points
    drawn: Flags
    colour: str
    weight: float


class Comparison:
    """`parting` is the signature's outline, drawn only where it strays from every reference."""

    def __init__(self, signature: Signature, references: Sequence[Signature]) -> None:
        self.figure, self.others = _figure(signature), [_figure(reference) for reference in references]
        self.overlays = [Overlay.of(self.figure, other) for other in self.others]
        line = self.figure.outline
        self.ink = Line(signature.x + 1j * signature.y, signature.contact, INK, 1.8)
        self.parting = Line(
            line.centre + line.radius * line.points, _parted(self.figure, self.others), PARTING, 9
        )
        self.references = []
        for reference, other, overlay in zip(references, self.others, self.overlays, strict=True):
            normalised = (reference.x + 1j * reference.y - other.outline.centre) / (other.outline.radius or 1)
            laid = line.centre + line.radius * (overlay.turn * normalised + overlay.shift)
            self.references.append(Line(laid, reference.contact, REFERENCE, 1))

    def svg(self) -> str:
        lines = [*self.references, self.parting, self.ink]
        layers = [even_strokes(line.path.conj(), line.drawn) for line in lines]
        placed, height = framed([stroke for layer in layers for stroke in layer], _SVG_UNITS)
        remaining = iter(placed)
        paths = "".join(
            svg_path([next(remaining) for _ in layer], line.weight * _SVG_UNITS / 400, line.colour)
            for line, layer in zip(lines, layers, strict=True)
        )
        return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_SVG_UNITS} {height}">{paths}</svg>'


def _figure(signature: Signature) -> Figure:
    if not signature.duration_s:  # an outline is smoothed in time, so ink without any is given an even pace
        signature = signature.replace(t=np.linspace(0, min(len(signature) / 100, 100), len(signature)))
    return Figure.of(signature, POINTS)


def _parted(figure: Figure, references: list[Figure]) -> Flags:
    """The points farther from every reference than the references stray from each other."""
    if not references:
        return np.zeros(POINTS, dtype=np.bool_)
    limit = _LEAST_PARTING
    if len(references) > 1:
        usual = [_gaps(one, [other for other in references if other is not one]) for one in references]
        limit = max(limit, float(np.percentile(usual, _USUAL_PERCENTILE)))
    return (_gaps(figure, references) > limit) & figure.outline.inked


def _gaps(figure: Figure, references: list[Figure]) -> Floats:
    return np.array([Overlay.of(figure, reference).gaps for reference in references], np.float64).min(axis=0)
