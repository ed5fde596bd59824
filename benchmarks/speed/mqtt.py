"""Requests that carry a signature, through Mosquitto: processor time, latency and throughput."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

from dtaidistance.dtw_ndim import distance_fast

from benchmarks.speed import real
from benchmarks.speed.customers import Hand, Visit, enrolments, real_hands, regular_hands, visits
from benchmarks.speed.shop import (
    DURATIONS_S,
    REFERENCES,
    Shop,
    TimingTill,
    model_of,
    shops,
    stock,
    stock_each,
    timing_till,
)
from penward.edge.cli.bench.gauges import disk_syncs_s, memory_mb, percentile_ms, processor_s, seconds
from penward.edge.cli.bench.hands import signed
from penward.edge.cli.bench.table import Row
from penward.edge.client import MqttSettings, Till
from penward.models.signature import MAX_DURATION_S, MAX_POINTS
from tests.system.rig import Mosquitto, Terminal

IN_TURN, AT_ONCE, MEANWHILE = range(80), range(80, 440), range(440, 520)  # the real customers, by number

_IN_FLIGHT = 16
_REGULARS = range(1000, 1020)
_TO_FILL_A_RECORD = 100
_FIRST_QUERY = max(REFERENCES)


def rows(folder: Path) -> Iterator[Row]:
    with shops(folder) as new_shop:
        shop = new_shop("shop")
        stock_each(shop, enrolments(range(MEANWHILE.stop), real_hands()))
        stock_each(shop, enrolments(_REGULARS, regular_hands()))
        with shop:
            yield from under_load(shop, "real signatures")
            regular, filled = visits(_REGULARS, regular_hands()), _TO_FILL_A_RECORD * len(_REGULARS)
            _sustained(shop.till, regular[:filled])
            yield from _at_once(shop, regular[filled:], regular_hands(), "regulars with full records")
    with Mosquitto(folder) as broker:
        yield from _by_size(folder, broker.port)


def under_load(shop: Shop, among: str) -> Iterator[Row]:
    """The shop must have the real customers. The first row is the median latency."""
    till, hands, pid = shop.till, real_hands(), shop.process.pid
    coming, before_s = visits(IN_TURN, hands), processor_s(pid)
    times_s = [till.decision_s(*visit) for visit in coming]
    each_s, sync_ms = (processor_s(pid) - before_s) / len(coming), percentile_ms(disk_syncs_s(shop.state), 99)
    _check_learned(shop, coming)
    yield Row(f"MQTT request to decision, {among}, median", percentile_ms(times_s, 50), "ms")
    sync = f"one disk sync: {sync_ms:.2f} ms"
    yield Row("The same, 99th percentile", percentile_ms(times_s, 99), "ms", 10 + sync_ms, beside=sync)
    yield _against_peer("one at a time", each_s, hands)
    yield from _at_once(shop, visits(AT_ONCE, hands), hands, among)
    with ThreadPoolExecutor(1) as thread:
        references = [signed(seed).to_json() for seed in range(5)]
        enrolling = thread.submit(shop.ask, "enrol", writer="new", signatures=references)
        times_s = [till.decision_s(*visit) for visit in visits(MEANWHILE, hands) if not enrolling.done()]
        enrolling.result()
    slowest = f"slowest of {len(times_s)}: {1000 * max(times_s):.1f} ms"
    yield Row(f"During an enrolment, {among}, median", percentile_ms(times_s, 50), "ms", beside=slowest)


def _at_once(shop: Shop, coming: Sequence[Visit], hands: Sequence[Hand], among: str) -> Iterator[Row]:
    before_s = processor_s(shop.process.pid)
    elapsed_s = seconds(_sustained, shop.till, coming)
    each_s = (processor_s(shop.process.pid) - before_s) / len(coming)
    _check_learned(shop, coming)
    what, beside = f"Sustained decisions with learning, {among}", f"{len(coming):,} of them"
    yield Row(what, len(coming) / elapsed_s, "a second", at_least=500, beside=beside)
    yield _against_peer(f"{_IN_FLIGHT} in flight", each_s, hands)


def _sustained(till: TimingTill, coming: Sequence[Visit]) -> None:
    for sent, visit in enumerate(coming, start=1):
        till.send(*visit)
        if sent >= _IN_FLIGHT:
            till.next()
    for _ in range(_IN_FLIGHT - 1):
        till.next()


def _check_learned(shop: Shop, came: Sequence[Visit]) -> None:
    rejects = shop.ask("status")["decisions"]["reject"]
    fewest = min(shop.ask("writer", writer=name)["references"] for name in dict(came))
    if rejects or fewest <= 5:
        raise RuntimeError(
            f"this is not the work that was to be timed: {rejects} rejects, {fewest} references"
        )


def _against_peer(how: str, each_s: float, hands: Sequence[Hand]) -> Row:
    """The peer has the same signatures, with their channels worked out beforehand."""
    calls = []
    for hand in hands:
        references = list(map(real.seven_channels, hand.references))
        for query in map(real.seven_channels, hand.visits[:2]):
            calls += [partial(distance_fast, reference, query) for reference in references]
    peer_s = 5 * real.race({"peer": calls})["peer"]
    what = f"Its processor time over dtaidistance's five calls, {how}"
    return Row(
        what, each_s / peer_s, "times", 1.5, beside=f"{1000 * each_s:.2f} ms over {1000 * peer_s:.2f} ms"
    )


def _queries(how_many: int, duration_s: float = 3, rate_hz: float = 100) -> list[str]:
    seeds = range(_FIRST_QUERY, _FIRST_QUERY + how_many)
    return [json.dumps(signed(seed, duration_s, rate_hz).to_json()) for seed in seeds]


def _by_size(folder: Path, port: int) -> Iterator[Row]:
    terminal = Terminal(folder / "sizes", f'level = "convenient"\n[mqtt]\nport = {port}')
    turns = range(9)  # a writer for each, so that none is locked
    for duration_s, references in product(DURATIONS_S, REFERENCES):
        names = (f"{duration_s} {references} {turn}" for turn in turns)
        stock(terminal, names, model_of(duration_s, references))
    with terminal, timing_till(port) as till:
        terminal.on_broker()
        yield from _longest(terminal, till)
        for duration_s, references in product(DURATIONS_S, REFERENCES):
            queries = enumerate(_queries(len(turns), duration_s))
            times_s = [till.decision_s(f"{duration_s} {references} {turn}", query) for turn, query in queries]
            yield Row(f"MQTT, {duration_s} s, {references} references, median", 1000 * median(times_s), "ms")
        with Till(terminal.name, terminal.ask("status")["public_key"], MqttSettings(port=port)) as client:
            times_s = [seconds(client.verify, f"3 5 {turn % 9}", signed(100 + turn)) for turn in range(200)]
        worst = f"99th percentile: {percentile_ms(times_s, 99):.1f} ms"
        yield Row(
            "`Till.verify`, with the proof checked, median", percentile_ms(times_s, 50), "ms", beside=worst
        )


def _longest(terminal: Terminal, till: TimingTill) -> Iterator[Row]:
    pid = terminal.process.pid
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak, which was at the start
    [longest] = _queries(1, MAX_DURATION_S, MAX_POINTS / MAX_DURATION_S)
    before_mb = memory_mb(pid)
    for duration_s, references in ((3, 5), (max(DURATIONS_S), max(REFERENCES))):
        what = f"The longest signature allowed, against {references} of {duration_s} s"
        yield Row(what, till.decision_s(f"{duration_s} {references} 0", longest), "s", at_most=0.2)
        yield Row("The memory that it takes", memory_mb(pid, peak=True) - before_mb, "MB", at_most=30)
