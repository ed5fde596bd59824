"""Each job through each interface that offers it, at its usual size and at ten times that.

Times are processor times: the daemon's, and for a command its own too. Their ratio should be about 10 where
the job grows with the size, and about 1 where it does not.
"""

import json
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from benchmarks.speed.old_store import DECISIONS_EACH, write_old_store
from benchmarks.speed.shop import Shop, children_s, model_of, shops, stock
from penward.edge.cli.bench.gauges import processor_s
from penward.edge.cli.bench.hands import signed
from penward.edge.cli.bench.table import Row
from penward.edge.protocol.audit import AuditEvent
from penward.edge.protocol.decisions import Decision
from penward.edge.protocol.streams import STREAM_OF
from penward.edge.service.worker import stored_form
from penward.edge.store.store import Store
from tests.system.rig import Terminal

# The usual sizes.
_INK_S = 3
_WRITERS, _DECISIONS = 1000, 10_000  # a hundred sales a day, for as long as history is kept
_FIRST_DAY, _DAYS = datetime(2027, 1, 1, tzinfo=UTC), 90
_ONE_IN = 100  # decisions is a reject, has an audit event, and is of the writer "regular"

_GROWS, _STAYS = (
    15,
    2,
)  # the most that ten times the size may cost, with room for a larger store's cache misses
_PICTURE_MS = 10
_REPEATS = 7


class _Timed(NamedTuple):
    what: str
    most_ratio: float
    time_s: float


def rows(folder: Path) -> Iterator[Row]:
    with shops(folder) as new_shop:
        shop = new_shop("ink")
        for scale in (1, 10):
            stock(shop, (f"{scale} {number}" for number in range(100)), model_of(scale * _INK_S))
        with shop:
            usual, larger = (list(_with_ink(shop, scale)) for scale in (1, 10))
        yield from _compared(usual, larger, f"{_INK_S} s of ink")
        times_ms = {each.what: 1000 * each.time_s for each in usual}
        for kind in ("svg", "png"):
            added_ms = max(
                times_ms[f"Verify with {kind}, {way}"] - times_ms[f"Verify, {way}"] for way in shop.ways
            )
            yield Row(f"What a picture adds to a request, {kind}", added_ms, "ms", at_most=_PICTURE_MS)
        usual, larger = (list(_with_history(new_shop, scale)) for scale in (1, 10))
        yield from _compared(usual, larger, f"{_WRITERS:,} writers and {_DECISIONS:,} decisions")


def _compared(usual: list[_Timed], larger: list[_Timed], size: str) -> Iterator[Row]:
    for (what, most_ratio, usual_s), (*_, larger_s) in zip(usual, larger, strict=True):
        beside = f"{1000 * usual_s:,.1f} ms for {size}; then {1000 * larger_s:,.1f} ms"
        yield Row(f"{what}, at ten times the size", larger_s / usual_s, "times", most_ratio, beside=beside)


def _processor_s(terminal: Terminal, work: Callable[[], object], repeats: int = _REPEATS) -> float:
    def spent_s() -> float:
        return children_s() + (processor_s(terminal.process.pid) if terminal.process else 0)

    times_s = []
    for _ in range(repeats):
        before_s = spent_s()
        work()
        times_s.append(spent_s() - before_s)
    return median(times_s)


def _command(shop: Shop, most_ratio: float, words: str, *files: object) -> _Timed:
    work = partial(shop.command, *words.split(), *files)
    return _Timed(f"`penward {words}`", most_ratio, _processor_s(shop, work, 1))


def _with_ink(shop: Shop, scale: int) -> Iterator[_Timed]:
    ink, names = signed(20, scale * _INK_S).to_json(), (f"{scale} {number}" for number in count())

    def verify(way: str, **fields: Any) -> None:
        if shop.ways[way]("verify", writer=next(names), signature=ink, **fields)["score"] is None:
            raise RuntimeError("this is not the work that was to be timed: a retry")

    for way, ask in shop.ways.items():
        yield _Timed(f"Verify, {way}", _GROWS, _processor_s(shop, partial(verify, way)))
        for kind in ("svg", "png"):
            time_s = _processor_s(shop, partial(verify, way, picture=kind))
            yield _Timed(f"Verify with {kind}, {way}", _GROWS, time_s)
        yield _Timed(f"Capture, {way}", _GROWS, _processor_s(shop, partial(ask, "capture", signature=ink)))
    captured = shop.ask("capture", signature=ink)["id"]
    receipt = partial(shop.ways["console"], "receipt", decision=captured)
    yield _Timed("Receipt, console", _GROWS, _processor_s(shop, receipt))
    (file := shop.folder / "ink.json").write_text(json.dumps(ink))
    yield _command(shop, _GROWS, "capture", file)
    yield _command(shop, _GROWS, "receipt", captured, "--output", file.with_suffix(".png"))
    yield _command(shop, _GROWS, "evidence", captured, "--output", file)


def _with_history(new_shop: Callable[[str], Shop], scale: int) -> Iterator[_Timed]:
    shop = new_shop(f"history-{scale}")
    _fill(shop, scale)
    first_day, backup = _FIRST_DAY.date().isoformat(), shop.folder / "backup"
    asked: list[tuple[str, float, str, dict[str, Any]]] = [
        ("The latest decisions", _STAYS, "history", {"before": 0}),
        ("History of one writer", _STAYS, "history", {"writer": "7"}),
        ("History by id", _STAYS, "history", {"decision": "sale 7"}),
        ("History by outcome", _GROWS, "history", {"outcome": "reject"}),
        ("History of the first day", _GROWS, "history", {"until": first_day}),
        ("The latest audit events", _STAYS, "audit", {"before": 0, "limit": 50}),
        ("Audit by action", _GROWS, "audit", {"action": "erase"}),
        ("Search for a name", _GROWS, "writers", {"search": "regular"}),
    ]
    with shop:
        for what, most_ratio, action, fields in asked:
            for way, ask in shop.ways.items():
                yield _Timed(
                    f"{what}, {way}", most_ratio, _processor_s(shop, partial(ask, action, **fields), 3)
                )
        yield _Timed("Metrics, HTTP", _STAYS, _processor_s(shop, partial(shop.http, "/metrics")))
        yield _command(shop, _STAYS, "history --writer 7")
        for words in ("history", "history --csv", "audit --csv", "export regular", "writers --details"):
            yield _command(shop, _GROWS, words)
        yield _command(shop, _GROWS, "backup", backup)
        yield _command(shop, _GROWS, "erase regular")
    shutil.rmtree(shop.state)
    with shop:
        yield _command(shop, _GROWS, "restore", backup)
    old = Terminal(shop.folder.with_name(f"old-{scale}"))
    write_old_store(old.state, scale * _DECISIONS // DECISIONS_EACH, stored_form(model_of()))
    migrate = _processor_s(old, lambda: old.cli("status").check_returncode(), 1)
    yield _Timed("Migrating a store of release 0.1.0", _GROWS, migrate)


def _fill(shop: Shop, scale: int) -> None:
    writers, decisions = scale * _WRITERS, scale * _DECISIONS
    stock(shop, ["regular", *map(str, range(writers))], model_of())
    with closing(Store.open(shop.state)) as store, store.transaction():

        def add(kind: type[Decision | AuditEvent], number: int, writer: str, **fields: Any) -> None:
            epoch, seq = store.numbering.take(STREAM_OF[kind])
            moment = _FIRST_DAY + timedelta(_DAYS * number / decisions)
            stamp = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
            fields |= {"terminal": shop.name, "writer": writer, "time": stamp, "time_trusted": True}
            store.journal.add(
                kind(epoch=epoch, seq=seq, **fields), store.writers.tag(writer), undelivered=False
            )

        proof = "0" * 128  # of the right size; nothing that is timed here checks one
        sale = {"source": "pad", "score": 0.9, "threshold": 0.5, "reason": None, "level": "standard"}
        sale |= {
            "context": "till 1, 24.99",
            "ink_sha256": proof[:64],
            "ed25519": proof,
            "ed25519_full": proof,
        }
        for number in range(decisions):
            rare, sale_id = number % _ONE_IN == 0, f"sale {number}"
            writer, outcome = ("regular", "reject") if rare else (str(number % writers), "accept")
            add(Decision, number, writer, id=sale_id, outcome=outcome, **sale)
            store.answers.use_id(sale_id)
            if rare:
                by = {"via": "mqtt", "staff": "Sam", "detail": None, "ed25519": proof}
                add(AuditEvent, number, writer, id=uuid.uuid4().hex, action="confirm", decision=sale_id, **by)
