"""What an evaluation hands back: tables for people, JSON for programs, and what its pictures should show."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import fill
from typing import Any

from tabulate import tabulate

from penward.models.signature import Floats


@dataclass(frozen=True)
class Table:
    """Cells are shown as given, so format numbers first. The first column is text; the rest align right."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[object]]

    def text(self) -> str:
        align = ["left"] + ["right"] * (len(self.headers) - 1)
        return f"{self.title}\n{tabulate(self.rows, self.headers, disable_numparse=True, colalign=align)}"


@dataclass(frozen=True)
class DetCurves:
    """For each label, the genuine scores and the forgeries' scores."""

    title: str
    curves: Mapping[str, tuple[Floats, Floats]]


@dataclass(frozen=True)
class Histograms:
    title: str
    scores: Mapping[str, Floats]
    thresholds: Mapping[str, float] = field(default_factory=dict)
    label: str = "Score"


@dataclass(frozen=True)
class Curves:
    """For each label, an equal error rate in percent at each of `steps`."""

    title: str
    axis: str
    steps: Sequence[float]
    percents: Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Choices:
    """For each writer, a share from 0 to 1 for each kernel or feature chosen. `names` orders the columns."""

    title: str
    shares: Mapping[str, Mapping[str, float]]
    legend: str
    names: Sequence[str] = ()


Picture = DetCurves | Histograms | Curves | Choices


@dataclass(frozen=True)
class Report:
    """`data` is the JSON. `pictures` are named by the stem of their file."""

    title: str
    tables: Sequence[Table]
    data: Mapping[str, Any]
    notes: Sequence[str] = ()
    pictures: Mapping[str, Picture] = field(default_factory=dict)

    def text(self) -> str:
        notes = [fill(note, 100, break_on_hyphens=False) for note in self.notes]
        text = "\n\n".join([self.title, *(table.text() for table in self.tables), *notes])
        # Writers' names come from file names, which must not drive the terminal.
        return "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text)

    def to_json(self) -> dict[str, Any]:
        return {**self.data, "notes": list(self.notes)}


def mean_shares(choices: Iterable[tuple[str, Mapping[str, float]]]) -> dict[str, dict[str, float]]:
    """From (writer, {name: share}) in every draw, each writer's mean share of each name."""
    totals: dict[str, dict[str, float]] = {}
    draws: Counter[str] = Counter()
    for writer, shares in choices:
        draws[writer] += 1
        total = totals.setdefault(writer, {})
        for name, share in shares.items():
            total[name] = total.get(name, 0.0) + float(share)
    return {w: {name: share / draws[w] for name, share in total.items()} for w, total in totals.items()}
