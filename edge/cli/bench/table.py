"""One measured figure, and the table of them all."""

from collections.abc import Iterable
from dataclasses import dataclass

from tabulate import tabulate


@dataclass(frozen=True)
class Row:
    what: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    beside: str = ""  # a peer's figure, or what else explains this one

    @property
    def measured(self) -> str:
        return f"{_figure(self.value)} {self.unit}"

    @property
    def target(self) -> str:
        if self.at_most is not None:
            return f"≤ {_figure(self.at_most)}"
        return "" if self.at_least is None else f"≥ {_figure(self.at_least)}"

    @property
    def missed(self) -> bool:
        too_high = self.at_most is not None and self.value > self.at_most
        return too_high or (self.at_least is not None and self.value < self.at_least)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def table(rows: Iterable[Row]) -> str:
    cells = [[row.what, row.measured, row.target + " **missed**" * row.missed, row.beside] for row in rows]
    return tabulate(cells, ["What", "Measured", "Target", "Beside it"], "github", disable_numparse=True)
