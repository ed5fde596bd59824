"""The console: what it adds to the daemon, how soon ink and verdicts reach a page, and finding a name."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse
from itertools import product
from pathlib import Path

from benchmarks.speed.shop import STORES, model_of
from penward.drivers.events import PenSample
from penward.drivers.simulators import SimulatedPad
from penward.edge.api.console.feed import INK_EVERY_S
from penward.edge.cli.bench.gauges import memory_mb, percentile_ms, processor_percent
from penward.edge.cli.bench.table import Row
from penward.edge.cli.connection import connect
from penward.edge.settings import load_settings
from penward.models.synthesis import SyntheticWriter
from tests.system.console_rig import Console, events_until
from tests.system.rig import Terminal, eventually

WRITERS, ROUNDS = 20, 15
STROKES = 15
IDLE_S = 10

# A rare name, a common one, accents left out, nobody, and the worst: common words that never meet.
SEARCHES = ("Okafor", "margaret okafor", "muller", "zoe", "a", "99999", "nobody", "no. qq", "muller nguyen")

_GIVEN = ("Ada", "Zoë", "José", "Priya", "Wei", "Søren", "Amara", "Łukasz", "Fatima", "Noah")
_FAMILY = ("Müller", "Nguyen", "García", "O'Brien", "Haddad", "Ivanova", "Sato", "Mensah", "Rossi", "Novák")
_WRITER = SyntheticWriter(1)


def rows(folder: Path) -> Iterator[Row]:
    with SimulatedPad("summagraphics") as pad:
        settings = f'[pad]\ndriver = "summagraphics"\npath = "{pad.path}"'
        with Terminal(folder / "plain", settings) as plain:
            without_mb = memory_mb(plain.process.pid)
        with Console(folder / "console", settings) as console:
            added = f"{memory_mb(console.process.pid):.0f} MB at the start, and {without_mb:.0f} with it off"
            with console.call("/events") as page:
                idle = processor_percent(console.process.pid, lambda: time.sleep(IDLE_S))
                yield Row("Console: processor, idle with a page open", idle, "%", at_most=0.2)
                references = [_WRITER.genuine(number).to_json() for number in range(5)]
                for number in range(WRITERS):
                    console.post("enrol", writer=f"writer {number}", signatures=references)
                yield _ink(console, pad, page)
                yield _verdicts(console)
            yield Row("Console: the daemon's memory", memory_mb(console.process.pid), "MB", 200, beside=added)
    yield from _searches(folder / "crowded")


def _searches(folder: Path) -> Iterator[Row]:
    """The one that is sought first is the last in the store, and is sought as soon as the port opens."""
    writers = STORES[-1]
    people = product(range(writers // (len(_GIVEN) * len(_FAMILY))), _GIVEN, _FAMILY)
    names = [f"{given} {family} no. {number}" for number, given, family in people]
    names[-1] = "Margaret Okafor"
    console = Console(folder).stocked(names, model_of())
    times_s: list[float] = []
    try:
        Terminal.start(console)
        ready = time.perf_counter()
        eventually(lambda: "the console is on" in console.log.read_text())
        opening_s = time.perf_counter() - ready
        for text in SEARCHES * ROUNDS:
            started = time.perf_counter()
            found = console.post("writers", search=text, limit=25)["data"]["writers"]
            times_s.append(time.perf_counter() - started)
            assert "kafor" not in text or [each["writer"] for each in found] == names[-1:]
    finally:
        console.kill()
    among = f"among {writers:,}"
    beside = f"the port opens {opening_s:.1f} s after the daemon is ready"
    yield Row(f"Console: the first search for a name {among}", 1000 * times_s[0], "ms", 200, beside=beside)
    beside = f"of {len(times_s)}; median {percentile_ms(times_s, 50):.1f} ms"
    yield Row(f"Console: the slowest search {among}", 1000 * max(times_s), "ms", 200, beside=beside)


def _verdicts(console: Console) -> Row:
    times_s: list[float] = []
    for signature in (_WRITER.genuine(100 + number).to_json() for number in range(ROUNDS)):
        for number in range(WRITERS):
            request = {"id": f"console-{len(times_s)}", "writer": f"writer {number}", "signature": signature}
            body, started = json.dumps(request), time.perf_counter()
            with console.call("/v1/verify", body) as response:
                assert json.load(response)["data"]["outcome"] in ("accept", "reject")
            times_s.append(time.perf_counter() - started)
    beside = f"median {percentile_ms(times_s, 50):.1f} ms; with one disk sync"
    return Row("Console: signature sent to verdict, p99", percentile_ms(times_s, 99), "ms", beside=beside)


def _ink(console: Console, pad: SimulatedPad, page: HTTPResponse) -> Row:
    # The driver holds back the first stroke until it has measured the pad's rate, which a tap never shows.
    stroke = [PenSample(step / 100, 20 + step / 5, 20, step < 50) for step in range(51)]
    times_s: list[float] = []
    with connect(load_settings(console.settings)) as till, ThreadPoolExecutor(1) as hand:
        for number in range(STROKES):
            till.send("verify", {"id": number, "writer": "writer 0", "end": "button"})
            events_until(page, "progress")
            time.sleep(2 * INK_EVERY_S)  # or the last stroke's timer would send this one's ink early
            started = time.perf_counter()
            writing = hand.submit(pad.play, stroke)
            events_until(page, "ink")
            times_s.append(time.perf_counter() - started)
            writing.result()
            console.post("finish", id=number)
            till.receive()
            events_until(page, "ended")
    beside = f"median of {STROKES}; ink goes out every {1000 * INK_EVERY_S:.0f} ms"
    return Row(
        "Console: pen on the pad to ink sent to the page", percentile_ms(times_s, 50), "ms", beside=beside
    )
