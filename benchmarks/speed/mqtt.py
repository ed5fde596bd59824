"""Requests that carry a signature, through Mosquitto: latency, throughput and the daemon's memory."""

import json
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle, islice, product
from pathlib import Path
from statistics import median

from benchmarks.speed.shop import (
    DURATIONS_S,
    REFERENCES,
    STORES,
    TimingTill,
    model_of,
    stock,
    stocked,
    timing_till,
)
from penward.edge.cli.bench.gauges import disk_syncs_s, memory_mb, percentile_ms, processor_percent, seconds
from penward.edge.cli.bench.hands import signed
from penward.edge.cli.bench.table import Row
from penward.edge.client import MqttSettings, Till
from penward.models.signature import MAX_DURATION_S, MAX_POINTS
from tests.system.rig import Mosquitto, Terminal

Requests = Iterator[tuple[str, str]]

_TIMED = 1500
_IN_FLIGHT = 8
_SUSTAINED_S = 10
_QUERIES = 101  # more than a writer's replay memory holds, and prime, so that no writer gets one twice in it
_FIRST_QUERY = max(REFERENCES)


def rows(folder: Path) -> Iterator[Row]:
    medians_ms = []
    for writers in STORES:
        with Mosquitto(folder) as broker, timing_till(broker.port) as till:
            with stocked(folder, writers, f"[mqtt]\nport = {broker.port}") as terminal:
                latency, *others = _under_load(terminal.on_broker(), till, writers)
            medians_ms.append(latency.value)
            yield from (latency, *others)
    slower = 100 * (medians_ms[-1] / medians_ms[0] - 1)
    yield Row(f"MQTT median, {STORES[-1]:,} writers over {STORES[0]}", slower, "% more", at_most=20)
    with Mosquitto(folder) as broker:
        yield from _by_size(folder, broker.port)


def _queries(how_many: int, duration_s: float = 3, rate_hz: float = 100) -> list[str]:
    seeds = range(_FIRST_QUERY, _FIRST_QUERY + how_many)
    return [json.dumps(signed(seed, duration_s, rate_hz).to_json()) for seed in seeds]


def _under_load(terminal: Terminal, till: TimingTill, writers: int) -> Iterator[Row]:
    names = cycle(map(str, random.Random(0).sample(range(writers), writers)))
    requests = zip(names, cycle(_queries(_QUERIES)))
    times_s = [till.decision_s(*request) for request in islice(requests, _TIMED)]
    sync_ms = percentile_ms(disk_syncs_s(terminal.state), 99)
    among, sync = f"{writers:,} writers", f"one disk sync: {sync_ms:.2f} ms"
    yield Row(f"MQTT request to decision, {among}, median", percentile_ms(times_s, 50), "ms")
    yield Row(
        "The same, 99th percentile", percentile_ms(times_s, 99), "ms", at_most=10 + sync_ms, beside=sync
    )
    rates: list[float] = []
    percent = processor_percent(terminal.process.pid, lambda: rates.append(_sustained(till, requests)))
    each = f"processor: {10 * percent / rates[0]:.2f} ms each"
    yield Row(f"Sustained for {_SUSTAINED_S} s, {among}", rates[0], "a second", at_least=300, beside=each)
    with ThreadPoolExecutor(1) as thread:
        references = [signed(seed).to_json() for seed in range(5)]
        enrolling, times_s = thread.submit(terminal.ask, "enrol", writer="new", signatures=references), []
        while not enrolling.done():
            times_s.append(till.decision_s(*next(requests)))
        enrolling.result()
    slowest = f"slowest of {len(times_s)}: {1000 * max(times_s):.1f} ms"
    yield Row(f"During an enrolment, {among}, median", percentile_ms(times_s, 50), "ms", beside=slowest)
    peak_mb = memory_mb(terminal.process.pid, peak=True)
    yield Row(f"The daemon's peak memory after all that, {among}", peak_mb, "MB", at_most=200)


def _sustained(till: TimingTill, requests: Requests) -> float:
    started = time.perf_counter()
    for sent in count(1):
        till.send(*next(requests))
        if sent >= _IN_FLIGHT and till.next()[0] > started + _SUSTAINED_S:
            break
    arrivals = [till.next()[0] for _ in range(_IN_FLIGHT - 1)]
    return sent / (arrivals[-1] - started)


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
    """First in the daemon's life, so that the peak is this request's."""
    pid = terminal.process.pid
    [longest] = _queries(1, MAX_DURATION_S, MAX_POINTS / MAX_DURATION_S)
    before_mb = memory_mb(pid)
    for duration_s, references in ((3, 5), (max(DURATIONS_S), max(REFERENCES))):
        what = f"The longest signature allowed, against {references} of {duration_s} s"
        yield Row(what, till.decision_s(f"{duration_s} {references} 0", longest), "s", at_most=0.2)
        yield Row("The memory that it takes", memory_mb(pid, peak=True) - before_mb, "MB", at_most=30)
