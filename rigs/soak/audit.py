"""What must be true of a terminal, however it was treated."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from penward.edge.store.folder import STORE_FILE

Json = dict[str, Any]


def require(holds: object, promise: str) -> None:
    if not holds:
        raise AssertionError(f"broken: {promise}")


def audit_history(history: Sequence[Json], told: Iterable[Json]) -> None:
    """`told` are the decisions that left the terminal, as responses or on the decision topic."""
    require(len({decision["epoch"] for decision in history}) == 1, "the epoch never changes")
    require([decision["seq"] for decision in history] == list(range(1, len(history) + 1)), "seq has no gap")
    by_id = {decision["id"]: decision for decision in history}
    require(len(by_id) == len(history), "no request is decided twice")
    lost = [decision["seq"] for decision in told if by_id.get(decision["id"]) != decision]
    require(not lost, f"every decision told is in the history as it was told, but not {lost[:10]}")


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
