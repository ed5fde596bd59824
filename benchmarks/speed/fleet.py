"""The fleet on two bridged Mosquittos: how soon a change arrives, what it costs, and a newcomer's intake."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from statistics import mean

from benchmarks.speed import real
from benchmarks.speed.shop import stock
from penward.edge.cli.bench.gauges import memory_mb, percentile_ms, processor_percent, seconds
from penward.edge.cli.bench.table import Row
from penward.edge.protocol.errors import Refusal
from penward.edge.store.folder import STORE_FILE
from penward.models import Signature, enrol
from penward.models.synthesis import SyntheticWriter
from tests.system.fleet_rig import Cable, Listener, bridged_brokers, in_step
from tests.system.rig import Subscriber, Terminal, eventually

WRITERS = 10_000
TRIALS = 5
REGULARS = 100  # who take turns to sign during the intake, so that none repeats a signature
BETWEEN_SALES_S = 0.05
IDLE_S = 9
LEARNED_BYTES = 3000
SALES, REAL_SALES = 40, 3  # by each writer

_WRITER = SyntheticWriter(1)
_REFERENCES = [_WRITER.genuine(number) for number in range(5)]


def rows(folder: Path) -> Iterator[Row]:
    with ExitStack() as stack:
        shop, office, cable = bridged_brokers(folder, stack)
        near, far, old, new = (
            Terminal(folder / name, f"[mqtt]\nport = {broker.port}", name)
            for name, broker in (("near", shop), ("far", office), ("old", shop), ("new", office))
        )
        with near, far, Listener(shop.port) as listener:
            far.ask("fleet/join", key=near.ask("fleet/create")["key"])
            in_step(near, far)
            yield from _delays(near, far, cable)
            yield from _traffic(near, listener)
        model = enrol(_REFERENCES)  # sealed apart under each name, so nothing is saved by their being alike
        stock(old, (f"customer {number}" for number in range(WRITERS)), model)
        stock(new, (f"regular {number}" for number in range(REGULARS)), model)
        with old, new, Subscriber(office.port, new.name) as till:
            yield from _intake(old.on_broker(), new.on_broker(), till, cable)


def _delays(near: Terminal, far: Terminal, cable: Cable) -> Iterator[Row]:
    enrolled_s, locked_s = zip(*(_walk(near, far, f"walker {trial}") for trial in range(TRIALS)), strict=True)
    worst = f"the worst of {TRIALS}, across a bridge"
    yield Row("Fleet: enrolled here to accepted there", max(enrolled_s), "s", at_most=2, beside=worst)
    yield Row("Fleet: locked here to locked there", max(locked_s), "s", beside=worst)
    cable.cut()
    near.ask("erase", writer="walker 0")
    _enrol(far, "latecomer")
    cable.mend()
    yield Row("Fleet: bridge mended to all agreeing", seconds(in_step, near, far), "s")


def _walk(near: Terminal, far: Terminal, name: str) -> tuple[float, float]:
    def arrive_and_sign() -> None:
        eventually(lambda: far.ask("writer", writer=name)["enrolled"])
        assert _verify(far, name, _WRITER, 10) == "accept"

    _enrol(near, name)
    enrolled_s = seconds(arrive_and_sign)
    for number in range(5):
        _verify(near, name, SyntheticWriter(500), number)
    return enrolled_s, seconds(eventually, lambda: far.ask("writer", writer=name)["locked"])


def _traffic(near: Terminal, listener: Listener) -> Iterator[Row]:
    def sizes(during: Callable[[], object], then_s: float = 0.1) -> list[int]:
        listener.heard.clear()
        during()
        time.sleep(then_s)
        return [len(listener.prefix + topic) + len(payload) for topic, payload in listener.heard]

    def learned_sizes(name: str, signatures: Iterable[Signature]) -> Iterator[int]:
        """The message for each sale that changed the model."""
        for signature in signatures:
            before = near.ask("model", writer=name)
            sent = sizes(partial(near.ask, "verify", writer=name, signature=signature.to_json()))
            if near.ask("model", writer=name) != before:
                yield max(sent)

    for what, change in (
        ("an enrolment", lambda: _enrol(near, "spender")),
        ("a reject", lambda: _verify(near, "spender", SyntheticWriter(500), 0)),
    ):
        yield Row(f"Fleet: message for {what}", max(sizes(change, 0.2)), "bytes")
    # Enough sales to fill a record, since the message must not grow with it.
    taught = list(learned_sizes("spender", map(_WRITER.genuine, range(10, 10 + SALES))))
    beside = f"the largest of {len(taught)}, in {SALES} sales"
    yield Row(
        "Fleet: message for a learned accept", max(taught), "bytes", at_most=LEARNED_BYTES, beside=beside
    )
    taught = []
    for number, signatures in enumerate(real.writers()):
        with suppress(Refusal):  # a weak enrolment teaches nothing
            _enrol(near, f"real {number}", signatures[:5])
            taught += learned_sizes(f"real {number}", signatures[5 : 5 + REAL_SALES])
    over = sum(size > LEARNED_BYTES for size in taught)
    beside = f"{len(taught)} with pressure; {over} over the target, and the largest {max(taught):,}"
    yield Row(
        "Fleet: the same, real signatures, mean", mean(taught), "bytes", at_most=LEARNED_BYTES, beside=beside
    )
    beacons = sizes(lambda: None, IDLE_S)
    yield Row(
        "Fleet: idle traffic", sum(beacons) / IDLE_S, "bytes/s", beside=f"beacons of {max(beacons)} bytes"
    )


def _intake(old: Terminal, new: Terminal, till: Subscriber, cable: Cable) -> Iterator[Row]:
    signatures = [_WRITER.genuine(100 + number).to_json() for number in range(30)]
    latencies_s: list[float] = []

    def sell() -> None:
        round_, regular = divmod(len(latencies_s), REGULARS)
        fields = {"writer": f"regular {regular}", "signature": signatures[round_]}
        started = time.perf_counter()
        assert till.ask("request/verify", **fields)["data"]["outcome"] in ("accept", "reject")
        latencies_s.append(time.perf_counter() - started)
        time.sleep(BETWEEN_SALES_S)

    for _ in range(REGULARS // 2):
        sell()
    key, quiet = old.ask("fleet/create")["key"], len(latencies_s)
    carried, stored, started = cable.bytes_carried, _stored(new), time.perf_counter()
    new.ask("fleet/join", key=key)
    while new.ask("status")["writers"] < WRITERS + REGULARS:
        sell()
    yield Row(f"Fleet: taking in {WRITERS:,} writers", time.perf_counter() - started, "s", at_most=60)
    before_ms, during = percentile_ms(latencies_s[:quiet], 50), latencies_s[quiet:]
    beside = (
        f"{len(during)} requests, median {percentile_ms(during, 50):.1f} ms; before it, {before_ms:.1f} ms"
    )
    yield Row("Fleet: request to answer meanwhile, p95", percentile_ms(during, 95), "ms", beside=beside)
    yield Row("Fleet: peak memory meanwhile", memory_mb(new.process.pid, peak=True), "MB", at_most=200)
    yield Row("Fleet: intake traffic for a writer", (cable.bytes_carried - carried) / WRITERS / 1000, "KB")
    in_step(old, new)
    idle = processor_percent(new.process.pid, lambda: time.sleep(IDLE_S))
    yield Row(f"Fleet: processor, idle with {WRITERS:,} writers", idle, "%", at_most=0.2)
    new.stop()
    yield Row("Fleet: storage for a writer", (_stored(new) - stored) / WRITERS / 1000, "KB")


def _stored(terminal: Terminal) -> int:
    return (terminal.state / STORE_FILE).stat().st_size


def _enrol(terminal: Terminal, name: str, references: Sequence[Signature] = _REFERENCES) -> None:
    terminal.ask("enrol", writer=name, signatures=[reference.to_json() for reference in references])


def _verify(terminal: Terminal, name: str, hand: SyntheticWriter, number: int) -> str:
    return str(terminal.ask("verify", writer=name, signature=hand.genuine(number).to_json())["outcome"])
