"""A verification through HTTP beside MQTT, on one daemon, from the request to its response."""

import json
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.speed.shop import Shop, model_of, shops, stock
from penward.edge.cli.bench.gauges import memory_mb, percentile_ms, seconds
from penward.edge.cli.bench.hands import signed
from penward.edge.cli.bench.table import Row
from penward.edge.protocol.requests import MAX_PAYLOAD_BYTES
from penward.models.signature import MAX_DURATION_S, MAX_POINTS
from tests.system.rig import DOT

_INKS = ((3, 100, 300), (MAX_DURATION_S, MAX_POINTS / MAX_DURATION_S, 30))  # seconds, hertz, requests timed
_AT_ONCE = 100


def rows(folder: Path) -> Iterator[Row]:
    with shops(folder) as new_shop:
        shop = new_shop("shop")
        # A writer for each request, so that none is a replay and nobody is locked.
        writers = list(map(str, range(2 * sum(timed for *_, timed in _INKS))))
        stock(shop, writers, model_of())
        with shop:
            for duration_s, rate_hz, timed in _INKS:
                ink = json.dumps(signed(20, duration_s, rate_hz).to_json())
                times_s: dict[str, list[float]] = {"HTTP": [], "MQTT": []}
                for _ in range(timed):  # in turns, so that the machine's load falls on both alike
                    times_s["HTTP"].append(seconds(_by_http, shop, writers.pop(), ink))
                    times_s["MQTT"].append(seconds(_by_mqtt, shop, writers.pop(), ink))
                for way, each in times_s.items():
                    what = f"{way} request to response, {len(ink) / 1000:.0f} kB of ink, median"
                    slow = f"90th percentile: {percentile_ms(each, 90):.1f} ms"
                    yield Row(what, percentile_ms(each, 50), "ms", beside=slow)
            yield _flood(shop)


def _by_http(shop: Shop, writer: str, ink: str) -> None:
    """On a new connection each time."""
    body = f'{{"id": "{uuid.uuid4().hex}", "writer": "{writer}", "signature": {ink}}}'
    response = json.loads(shop.http("/v1/verify", body.encode())[1])
    if "error" in response or response["data"]["score"] is None or response["data"]["reason"] == "replay":
        raise RuntimeError(f"this is not the work that was to be timed: {response}")


def _by_mqtt(shop: Shop, writer: str, ink: str) -> None:
    shop.till.send(writer, ink)
    shop.till.next("data")


def _flood(shop: Shop) -> Row:
    def send(number: int) -> str:
        try:
            return str(
                shop.http("/v1/verify", b'{"id": %d, "writer": "0", "signature": ' % number, padded, b"}")[0]
            )
        except ConnectionError:
            return "cut off"

    padded = json.dumps(DOT).encode()[:-1].ljust(MAX_PAYLOAD_BYTES - 100) + b"}"
    before_mb = memory_mb(shop.process.pid, peak=True)
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        answers = Counter(threads.map(send, range(_AT_ONCE)))
    beside = f"before: {before_mb:.0f} MB; answers: {dict(answers)}"
    what = f"The daemon's peak memory with {_AT_ONCE} bodies of 8 MB at once"
    return Row(what, memory_mb(shop.process.pid, peak=True), "MB", at_most=250, beside=beside)
