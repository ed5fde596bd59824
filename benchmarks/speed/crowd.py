"""A store of 100,000 writers: the commands, MQTT, and the daemon's memory with everything on at once."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.speed import commands, mqtt
from benchmarks.speed.customers import enrolments, real_hands, visits
from benchmarks.speed.shop import STORES, Shop, shops, stock_each
from penward.edge.cli.bench.gauges import memory_mb, percentile_ms
from penward.edge.cli.bench.hands import signed
from penward.edge.cli.bench.table import Row
from penward.models.signature import MAX_DURATION_S, MAX_POINTS

_AMONG = f"{STORES[-1]:,} writers"
_FIRST_UNSEEN = 1000  # past the customers whom `mqtt` uses


def rows(folder: Path) -> Iterator[Row]:
    with shops(folder) as new_shop:
        small, crowded = new_shop("small"), new_shop("crowded")
        stock_each(small, enrolments(mqtt.IN_TURN, real_hands()))
        stock_each(crowded, enrolments(range(STORES[-1] - STORES[0]), real_hands()))
        yield from commands.starts_and_commands(crowded, _AMONG)
        with small:
            times_s = [small.till.decision_s(*visit) for visit in visits(mqtt.IN_TURN, real_hands())]
        with crowded, crowded.call("/events") as page, ThreadPoolExecutor(1) as thread:
            thread.submit(lambda: sum(1 for _ in page))
            try:
                latency, *others = mqtt.under_load(crowded, _AMONG)
                slower = 100 * (latency.value / percentile_ms(times_s, 50) - 1)
                yield from (latency, *others)
                yield Row(f"MQTT median, {_AMONG} over {len(mqtt.IN_TURN)}", slower, "% more", at_most=20)
                yield _peak_memory(crowded)
            finally:
                crowded.kill()  # which ends the page's reader


def _peak_memory(shop: Shop) -> Row:
    longest = signed(20, MAX_DURATION_S, MAX_POINTS / MAX_DURATION_S).to_json()

    def work(number: int, way: str) -> None:
        ask, hand = shop.ways[way], real_hands()[0]
        name = str(_FIRST_UNSEEN + number * len(real_hands()))
        for signature in hand.visits:
            ask("verify", writer=name, signature=signature.to_json(), picture="png")
        ask("writers", search="999")
        ask("history", before=0, limit=10_000)
        ask("verify", writer=name, signature=longest)

    with ThreadPoolExecutor(len(shop.ways) + 1) as threads:
        jobs = [threads.submit(work, *each) for each in enumerate(shop.ways)]
        shop.command("writers")
        shop.command("backup", shop.folder / "backup")
        shop.http("/metrics")
        for job in jobs:
            job.result()
    pid = shop.process.pid
    own_kb = int(re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])
    beside = (
        f"afterwards {memory_mb(pid):.0f} MB, of which {own_kb * 1024 / 1e6:.0f} MB is not libraries' code"
    )
    what = f"The daemon's peak memory, with console, HTTP, fleet and {_AMONG}"
    return Row(what, memory_mb(pid, peak=True), "MB", at_most=200, beside=beside)
