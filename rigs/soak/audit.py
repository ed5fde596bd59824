"""What must be true of a terminal, however it was treated."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from penward.edge.protocol.streams import Stream
from penward.edge.store.folder import STORE_FILE

Json = dict[str, Any]


def require(holds: object, promise: str) -> None:
    if not holds:
        raise AssertionError(f"broken: {promise}")


def whole_stream(ask: Callable[..., Json], stream: Stream) -> list[Json]:
    """Every record of every epoch, read page by page as a consumer would."""
    read = partial(ask, "audit") if stream == "audit" else partial(ask, "history", stream=stream)
    noun, records = "events" if stream == "audit" else f"{stream}s", list[Json]()
    for epoch, last_seq in read(limit=1)["epochs"].items():
        run = list[Json]()
        while page := read(epoch=epoch, after=run[-1]["seq"] if run else 0, limit=1000)[noun]:
            run += page
        require(len(run) == last_seq, f"an epoch holds all {last_seq} of its {noun}, not {len(run)}")
        records += run
    return records


def audit_history(history: Sequence[Json], told: Iterable[Json]) -> None:
    """Of one stream. `told` are the records that left the terminal, as responses or on the stream's topic."""
    for _, run in groupby(history, key=itemgetter("epoch")):
        numbers = [record["seq"] for record in run]
        require(numbers == list(range(1, len(numbers) + 1)), "seq has no gap")
    by_id = {record["id"]: record for record in history}
    require(len(by_id) == len(history), "no request is recorded twice")
    lost = [each["seq"] for each in told if not each.items() <= by_id.get(each["id"], {}).items()]
    require(not lost, f"every record told is in the history as it was told, but not {lost[:10]}")


def audit_store(state_dir: Path) -> None:
    with closing(sqlite3.connect(f"{(state_dir / STORE_FILE).as_uri()}?mode=ro", uri=True)) as store:
        require(store.execute("PRAGMA integrity_check").fetchall() == [("ok",)], "the store is sound")
        require(not store.execute("PRAGMA foreign_key_check").fetchall(), "no row has lost its parent")


def audit_log(log: Path) -> None:
    require("Traceback" not in log.read_text(), f"the daemon raises nothing (see {log})")


def outcomes(decisions: Iterable[Json]) -> str:
    counts = Counter(decision["outcome"] for decision in decisions)
    return ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(counts.items()))


def descriptors(pid: int) -> int:
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))
