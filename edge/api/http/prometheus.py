"""What `status` reports, in Prometheus's format. It is read at each scrape, so nothing is counted twice."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from penward.edge.capture.pad import PadState
from penward.edge.service.actions.status import describe
from penward.edge.service.terminal import Terminal

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"  # which every Prometheus reads

_BROKER_STATES = ("connected", "disconnected", "none")


def scraper(terminal: Terminal) -> Callable[[], bytes]:
    registry = CollectorRegistry()
    registry.register(_Status(terminal))
    ProcessCollector(registry=registry)
    return partial(generate_latest, registry)


class _Status(Collector):
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal

    def collect(self) -> Iterator[Metric]:
        status, metrics = describe(self._terminal), self._terminal.metrics
        counter, gauge = partial(_labelled, CounterMetricFamily), partial(_labelled, GaugeMetricFamily)
        about = {"terminal": status["terminal"], "version": status["version"]}
        yield InfoMetricFamily("penward", "The terminal's name and version.", about)
        yield counter("penward_decisions", "Decisions since the start.", "outcome", status["decisions"])
        yield counter("penward_errors", "Refused requests since the start.", "code", status["errors"])
        yield HistogramMetricFamily(
            "penward_decision_seconds",
            "Time from the whole signature to the committed decision.",
            [(floatToGoString(bound), count) for bound, count in metrics.decisions_within()],  # type: ignore[no-untyped-call]
            metrics.total_latency_s,
        )
        backlog = self._terminal.store.journal.backlog()
        yield gauge("penward_undelivered", "Records that the broker has yet to take.", "stream", backlog)
        waiting = status["unacknowledged"] or 0
        yield GaugeMetricFamily("penward_unacknowledged", "Records that head office lacks.", waiting)
        yield GaugeMetricFamily("penward_writers", "Writers that the terminal holds.", status["writers"])
        for part, states in (("pad", get_args(PadState)), ("broker", _BROKER_STATES)):
            present = {state: state == status[part] for state in states}
            yield gauge(f"penward_{part}", f"1 for the state that the {part} is in.", "state", present)
        yield GaugeMetricFamily("penward_time_trusted", "1 if the clock is set.", status["time_trusted"])
        yield GaugeMetricFamily(
            "penward_name_clash", "1 if another terminal has this name.", status["name_clash"]
        )
        yield GaugeMetricFamily(
            "penward_upkeep_fault", "1 if old data cannot be removed.", bool(status["upkeep_fault"])
        )


def _labelled(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    label: str,
    values: Mapping[Any, float],
) -> Metric:
    family = kind(name, meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
