"""A report's pictures as PNG files. This needs matplotlib, from the `plot` extra."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from scipy.special import ndtri

from penward.models.evaluation.rates import det_curve, equal_error_rate
from penward.models.evaluation.report import Choices, Curves, DetCurves, Histograms, Picture, Report

_DET_TICKS = np.array([0.01, 0.1, 0.5, 1, 2, 5, 10, 20, 40, 60])
_MAX_NAMED_WRITERS = 150


def write_pictures(report: Report, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    # Writers' names come from file names, so a $ in one must not start a formula.
    with rc_context({"text.parse_math": False, "figure.constrained_layout.use": True}):
        for name, picture in report.pictures.items():
            paths.append(folder / f"{name}.png")
            _draw(picture).savefig(paths[-1], dpi=110)
    return paths


def _draw(picture: Picture) -> Figure:
    match picture:
        case DetCurves():
            figure = _det(picture)
        case Histograms():
            figure = _histograms(picture)
        case Curves():
            figure = _curves(picture)
        case Choices():
            figure = _choices(picture)
    figure.suptitle(picture.title, fontsize=10, wrap=True)
    return figure


def _det(picture: DetCurves) -> Figure:
    figure = Figure(figsize=(6.5, 6.5))
    axes = figure.subplots()
    ticks = ndtri(_DET_TICKS / 100)
    for label, (genuine, forged) in picture.curves.items():
        # Clipped to the frame: a rate of nought lies at minus infinity on this scale.
        accepted, refused = np.clip(ndtri(det_curve(genuine, forged)), ticks[0] + 0.01, ticks[-1] + 1)
        axes.plot(accepted, refused, label=f"{label}: {100 * equal_error_rate(genuine, forged):.2f}%")
    axes.plot(ticks, ticks, color="grey", linewidth=0.6, linestyle=":")
    labels = [f"{tick:g}" for tick in _DET_TICKS]
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    axes.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]])
    axes.set(xlabel="Forgeries accepted, %", ylabel="Genuine refused, %")
    axes.grid(linewidth=0.3)
    axes.legend(title="Equal error rate of all draws pooled", fontsize=9, title_fontsize=9)
    return figure


def _histograms(picture: Histograms) -> Figure:
    figure = Figure(figsize=(8, 4.5))
    axes = figure.subplots()
    scored = {label: scores[np.isfinite(scores)] for label, scores in picture.scores.items()}
    bins = np.histogram_bin_edges(np.concatenate(list(scored.values())), 50).tolist()
    for label, scores in scored.items():
        weights = np.ones(len(scores)) * 100 / len(picture.scores[label])
        axes.hist(scores, bins, weights=weights, alpha=0.55, label=f"{label} ({len(scores)})")
    for name, threshold in picture.thresholds.items():
        axes.axvline(threshold, color="black", linewidth=0.8, linestyle="--")
        place = axes.get_xaxis_transform()
        axes.text(threshold, 0.98, name, transform=place, rotation=90, ha="right", va="top", fontsize=8)
    # Linear near nought and logarithmic above, since the errors are in the tails.
    axes.set_yscale("symlog", linthresh=1)
    axes.set_yticks([0, 1, 10, 100], ["0", "1", "10", "100"])
    axes.set(xlabel=picture.label, ylabel="Share of trials, %")
    figure.legend(loc="outside lower center", ncols=len(scored), frameon=False)
    return figure


def _curves(picture: Curves) -> Figure:
    figure = Figure(figsize=(8, 5))
    axes = figure.subplots()
    for label, percents in picture.percents.items():
        axes.plot(picture.steps, percents, marker=".", label=label)
    axes.set_yscale("symlog", linthresh=0.5)
    axes.set_yticks(_DET_TICKS[1:], [f"{tick:g}" for tick in _DET_TICKS[1:]])
    axes.set(xlabel=picture.axis, ylabel="Equal error rate, %", ylim=(0, _DET_TICKS[-1]))
    axes.grid(linewidth=0.3)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def _choices(picture: Choices) -> Figure:
    writers = list(picture.shares)
    names = (
        picture.names or sorted({name for shares in picture.shares.values() for name in shares}) or ["none"]
    )
    grid = [[shares.get(name, 0.0) for name in names] for shares in picture.shares.values()]
    figure = Figure(figsize=(4 + 0.17 * len(names), 2.5 + 0.15 * min(len(writers), _MAX_NAMED_WRITERS)))
    axes = figure.subplots()
    image = axes.imshow(grid, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=8)
    if len(writers) <= _MAX_NAMED_WRITERS:
        axes.set_yticks(range(len(writers)), writers, fontsize=8)
    axes.set_ylabel("Writer")
    figure.colorbar(image, label=picture.legend)
    return figure
