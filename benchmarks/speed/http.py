"""A verification through HTTP beside MQTT, on one daemon, from the request to its response."""

import json
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.speed.shop import TimingTill, model_of, stock, timing_till
from penward.edge.cli.bench.gauges import memory_mb, percentile_ms, seconds
from penward.edge.cli.bench.hands import signed
from penward.edge.cli.bench.table import Row
from penward.edge.cli.demo.stage import free_port
from penward.edge.protocol.requests import MAX_PAYLOAD_BYTES
from penward.models.signature import MAX_DURATION_S, MAX_POINTS
from tests.system.rig import DOT, PATIENCE_S, Mosquitto, Terminal, eventually

_TOKEN = uuid.uuid4().hex
_INKS = ((3, 100, 300), (MAX_DURATION_S, MAX_POINTS / MAX_DURATION_S, 30))  # seconds, hertz, requests timed
_AT_ONCE = 100


def rows(folder: Path) -> Iterator[Row]:
    port = free_port()
    with Mosquitto(folder) as broker, timing_till(broker.port) as till:
        settings = f'[mqtt]\nport = {broker.port}\n[http]\nport = {port}\ntoken_file = "token"'
        terminal = Terminal(folder, settings)
        (folder / "token").write_text(_TOKEN)
        # A writer for each request, so that none is a replay and nobody is locked.
        writers = list(map(str, range(2 * sum(timed for *_, timed in _INKS))))
        stock(terminal, writers, model_of())
        with terminal, closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)) as link:
            terminal.on_broker()
            eventually(lambda: "the HTTP API is on port" in terminal.log.read_text())
            for duration_s, rate_hz, timed in _INKS:
                ink = json.dumps(signed(20, duration_s, rate_hz).to_json())
                times_s: dict[str, list[float]] = {"HTTP": [], "MQTT": []}
                for _ in range(timed):  # in turns, so that the machine's load falls on both alike
                    times_s["HTTP"].append(seconds(_by_http, link, writers.pop(), ink))
                    times_s["MQTT"].append(seconds(_by_mqtt, till, writers.pop(), ink))
                for way, each in times_s.items():
                    what = f"{way} request to response, {len(ink) / 1000:.0f} kB of ink, median"
                    slow = f"90th percentile: {percentile_ms(each, 90):.1f} ms"
                    yield Row(what, percentile_ms(each, 50), "ms", beside=slow)
            yield _flood(terminal, port)


def _by_http(link: HTTPConnection, writer: str, ink: str) -> None:
    body = f'{{"id": "{uuid.uuid4().hex}", "writer": "{writer}", "signature": {ink}}}'
    response = json.loads(_post(link, body.encode())[1])
    if "error" in response or response["data"]["score"] is None or response["data"]["reason"] == "replay":
        raise RuntimeError(f"this is not the work that was to be timed: {response}")


def _by_mqtt(till: TimingTill, writer: str, ink: str) -> None:
    till.send(writer, ink)
    till.next("data")


def _post(link: HTTPConnection, *pieces: bytes) -> tuple[int, bytes]:
    headers = {"Authorization": f"Bearer {_TOKEN}", "Content-Length": str(sum(map(len, pieces)))}
    link.request("POST", "/v1/verify", pieces, headers)
    answer = link.getresponse()
    return answer.status, answer.read()


def _flood(terminal: Terminal, port: int) -> Row:
    def send(number: int) -> str:
        with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)) as link:
            try:
                return str(_post(link, b'{"id": %d, "writer": "0", "signature": ' % number, padded, b"}")[0])
            except ConnectionError:
                return "cut off"

    padded = json.dumps(DOT).encode()[:-1].ljust(MAX_PAYLOAD_BYTES - 100) + b"}"
    before_mb = memory_mb(terminal.process.pid, peak=True)
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        answers = Counter(threads.map(send, range(_AT_ONCE)))
    beside = f"before: {before_mb:.0f} MB; answers: {dict(answers)}"
    what = f"The daemon's peak memory with {_AT_ONCE} bodies of 8 MB at once"
    return Row(what, memory_mb(terminal.process.pid, peak=True), "MB", at_most=250, beside=beside)
