"""`enrol` and `model.verify`, called from Python."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from dtaidistance.dtw_ndim import distance_fast

from benchmarks.speed import real
from benchmarks.speed.shop import DURATIONS_S, REFERENCES
from penward.edge.cli.bench.gauges import seconds
from penward.edge.cli.bench.hands import signed
from penward.edge.cli.bench.table import Row
from penward.models import WriterModel, enrol
from penward.models.evaluation.profile import pad_profile
from penward.models.signature import Floats

_QUERIES = 3


def rows(_folder: Path) -> Iterator[Row]:
    yield from _on_real_signatures()
    for duration_s in DURATIONS_S:
        yield from _by_size(duration_s)


def _on_real_signatures() -> Iterator[Row]:
    writers = [list(map(pad_profile, signatures)) for signatures in real.writers()]
    pruned = [enrol(signatures[:5]) for signatures in writers]
    whole = [enrol(signatures[:5], prune=False) for signatures in writers]
    stored = [model.to_bytes() for model in pruned]
    channels = [list(map(real.seven_channels, signatures)) for signatures in writers]
    trials = [(at, query) for at in range(len(writers)) for query in range(10, 10 + _QUERIES)]

    def five_calls(references: list[Floats], query: Floats) -> None:
        for reference in references:
            distance_fast(reference, query)

    times_s = real.race(
        {
            "pruned": [partial(pruned[at].verify, writers[at][query]) for at, query in trials],
            "whole": [partial(whole[at].verify, writers[at][query]) for at, query in trials],
            "peer": [partial(five_calls, channels[at][:5], channels[at][query]) for at, query in trials],
            "load": [partial(WriterModel.from_bytes, data) for data in stored],
        }
    )
    own_s, ms = times_s["pruned"], {name: f"{1000 * each:.2f} ms" for name, each in times_s.items()}
    yield Row("`model.verify`, real signatures", 1000 * own_s, "ms", beside=f"`from_bytes`: {ms['load']}")
    against_peer = "`model.verify` against dtaidistance's five calls alone"
    yield Row(against_peer, times_s["peer"] / own_s, "times", at_least=2, beside=ms["peer"])
    yield Row("Pruned against unpruned", times_s["whole"] / own_s, "times", at_least=5, beside=ms["whole"])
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
