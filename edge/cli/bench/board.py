"""What a customer and an owner would wait for on this machine, from a real daemon with a store of its own."""

import time
from collections.abc import Iterator
from pathlib import Path

from penward.edge.api.local.client import Connection
from penward.edge.cli.bench import gauges
from penward.edge.cli.bench.hands import signed
from penward.edge.cli.bench.table import Row
from penward.edge.cli.connection import connect
from penward.edge.cli.demo.stage import daemon
from penward.edge.settings import load_settings

_READY = "is ready"


def rows(folder: Path, decisions: int) -> Iterator[Row]:
    settings = folder / "penward.toml"
    settings.write_text('state_dir = "state"\nlevel = "convenient"\n')
    references = [signed(seed).to_json() for seed in range(5)]
    with daemon(settings, _READY), connect(load_settings(settings)) as service:
        service.ask("enrol", writer="first", signatures=references)  # compiles whatever is not cached yet
    started = time.perf_counter()
    with daemon(settings, _READY) as process, connect(load_settings(settings)) as service:
        yield Row("Start to ready", time.perf_counter() - started, "s")
        enrolling_s = gauges.seconds(service.ask, "enrol", writer="timed", signatures=references)
        yield Row("Enrol five signatures of 3 s", enrolling_s, "s", beside="with the start of its process")
        before_s = gauges.processor_s(process.pid)
        times_s = [_decision_s(service, seed) for seed in range(5, 5 + decisions)]
        each_ms = 1000 * (gauges.processor_s(process.pid) - before_s) / decisions
        syncs_s = gauges.disk_syncs_s(folder)
        for name, percent in (("median", 50), ("99th percentile", 99)):
            sync = f"one disk sync: {gauges.percentile_ms(syncs_s, percent):.2f} ms"
            yield Row(
                f"Decide on 3 s of ink, {name}", gauges.percentile_ms(times_s, percent), "ms", beside=sync
            )
        yield Row("Processor for a decision", each_ms, "ms", beside="with learning on")
        peak = f"at its peak: {gauges.memory_mb(process.pid, peak=True):.0f} MB"
        yield Row("The daemon's memory", gauges.memory_mb(process.pid), "MB", beside=peak)


def _decision_s(service: Connection, seed: int) -> float:
    signature = signed(seed).to_json()
    started = time.perf_counter()
    decision = service.ask("verify", writer="timed", signature=signature)
    elapsed = time.perf_counter() - started
    if decision["outcome"] == "reject":
        service.ask("unlock", writer="timed")
    return elapsed
