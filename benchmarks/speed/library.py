"""`enrol` and `model.verify`, called from Python."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.speed import real
from benchmarks.speed.shop import DURATIONS_S, REFERENCES
from penward.edge.cli.bench.gauges import seconds
from penward.edge.cli.bench.hands import signed
from penward.edge.cli.bench.table import Row
from penward.models import Signature, WriterModel, enrol
from penward.models.evaluation.profile import pad_profile

_QUERIES = 3


def rows(_folder: Path) -> Iterator[Row]:
    yield from _on_real_signatures()
    for duration_s in DURATIONS_S:
        yield from _by_size(duration_s)


def _on_real_signatures() -> Iterator[Row]:
    writers = [list(map(pad_profile, signatures)) for signatures in real.writers()]
    models = [enrol(signatures[:5]) for signatures in writers]
    stored, queries = [model.to_bytes() for model in models], [signatures[10] for signatures in writers]
    ready = [partial(model.verify, query) for model, query in zip(models, queries, strict=True)]
    for call in ready:
        call()

    def load_and_verify(data: bytes, measures: bytes, query: Signature) -> None:
        WriterModel.from_bytes(data, measures).verify(query)

    cases = list(zip(stored, [model.measures() for model in models], queries, strict=True))
    times_s = real.race(
        {
            "`model.verify`, real signatures": ready,
            "The same after `from_bytes`, with measures": [partial(load_and_verify, *case) for case in cases],
            "The same without": [partial(load_and_verify, data, b"", query) for data, _, query in cases],
        }
    )
    yield from (Row(what, 1000 * each, "ms") for what, each in times_s.items())
    enrolling_s = [seconds(enrol, signatures[:5]) for signatures in writers]
    slowest = f"slowest: {max(enrolling_s):.2f} s"
    yield Row("`enrol`, five real references, median", median(enrolling_s), "s", at_most=1, beside=slowest)
    sizes = [len(data) / 1000 for data in stored]
    yield Row(
        "A stored model, median", median(sizes), "KB", at_most=16, beside=f"largest: {max(sizes):.1f} KB"
    )


def _by_size(duration_s: int) -> Iterator[Row]:
    signatures = [signed(seed, duration_s) for seed in range(max(REFERENCES) + _QUERIES)]
    for count in REFERENCES:
        enrolling_s = seconds(enrol, signatures[:count])
        model = enrol(signatures[:count])
        own_s = real.race({"own": [partial(model.verify, query) for query in signatures[-_QUERIES:]]})["own"]
        beside = f"`enrol`: {enrolling_s:.2f} s; model: {len(model.to_bytes()) / 1000:.1f} KB"
        yield Row(f"`model.verify`, {duration_s} s, {count} references", 1000 * own_s, "ms", beside=beside)
