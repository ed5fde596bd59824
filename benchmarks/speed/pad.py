"""A simulated serial pad: the wait for a decision, and what the daemon burns meanwhile."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.speed.customers import enrolments, real_hands
from benchmarks.speed.shop import DURATIONS_S, TimingTill, model_of, stock, stock_each, timing_till
from penward.drivers.simulators import SimulatedPad
from penward.edge.capture.ink import to_samples
from penward.edge.cli.bench.gauges import disk_syncs_s, percentile_ms, processor_percent
from penward.edge.cli.bench.hands import signed
from penward.edge.cli.bench.table import Row
from penward.models import Signature, WriterModel
from tests.system.rig import Mosquitto, Terminal

_IDLE_S = 20  # long enough for every periodic job
_SIGNING_S = 10
_CUSTOMERS = range(11)


def rows(folder: Path) -> Iterator[Row]:
    with Mosquitto(folder) as broker, SimulatedPad() as pad, timing_till(broker.port) as till:
        settings = f'[pad]\ndriver = "summagraphics"\npath = "{pad.path}"\n[mqtt]\nport = {broker.port}'
        terminal = Terminal(folder, settings)
        models = {duration_s: model_of(duration_s) for duration_s in DURATIONS_S}
        for duration_s, model in models.items():
            stock(terminal, (f"{duration_s} {turn}" for turn in range(_SIGNING_S)), model)
        stock_each(terminal, enrolments(_CUSTOMERS, real_hands()))
        with terminal:
            pid = terminal.on_broker().process.pid
            yield Row(
                "Processor, idle", processor_percent(pid, partial(time.sleep, _IDLE_S)), "%", at_most=0.2
            )
            write = partial(pad.play, to_samples(signed(0, _SIGNING_S)))
            yield Row("Processor, a pad streaming", processor_percent(pid, write), "%", at_most=2)
            yield _last_lift(pad, till)
            for duration_s, model in models.items():
                yield from _signing(terminal, pad, till, duration_s, model)
            # Last, because this capture is left running.
            till.send(f"{DURATIONS_S[0]} 0", end="button")
            till.next("stage")
            yield Row(
                "Processor, a pad streaming into a capture", processor_percent(pid, write), "%", at_most=2
            )


def _last_lift(pad: SimulatedPad, till: TimingTill) -> Row:
    waits_s = [_wait_s(pad, till, str(number), real_hands()[number].visits[0]) for number in _CUSTOMERS]
    beside = f"{len(waits_s)} real signatures; longest: {max(waits_s):.2f} s"
    return Row("Last pen lift to the decision, median", median(waits_s), "s", at_most=0.2, beside=beside)


def _wait_s(pad: SimulatedPad, till: TimingTill, writer: str, signature: Signature) -> float:
    till.send(writer)
    till.next("stage")
    pad.play(to_samples(signature))
    lifted = time.perf_counter()
    return till.next()[0] - lifted


def _signing(
    terminal: Terminal, pad: SimulatedPad, till: TimingTill, duration_s: int, model: WriterModel
) -> Iterator[Row]:
    waits_s: list[float] = []
    pauses_s: list[float] = []

    def sign(turn: int, signature: Signature) -> None:
        pauses_s.append(model.closing_pause(signature))
        waits_s.append(_wait_s(pad, till, f"{duration_s} {turn}", signature) - pauses_s[-1])

    signatures = [signed(20 + turn, duration_s) for turn in range(min(7, max(1, _SIGNING_S // duration_s)))]
    percent = processor_percent(
        terminal.process.pid, lambda: list(map(sign, range(_SIGNING_S), signatures, strict=False))
    )
    sync_ms = percentile_ms(disk_syncs_s(terminal.state), 99)
    beside = f"the pause: {median(pauses_s):.2f} s; processor, decisions included: {percent:.1f}%"
    what = f"End of the closing pause to the decision, {duration_s} s"
    yield Row(what, 1000 * median(waits_s), "ms", at_most=10 + sync_ms, beside=beside)
