"""Work on a large store must not cost more than its job."""

import subprocess
import sys

import pytest

from benchmarks.speed.old_store import write_old_store
from penward.edge.store.writers import StoredModel

_MIGRATE = """
import re, sys
from pathlib import Path
from penward.edge.store.store import Store
writers = Store.open(Path(sys.argv[1])).writers.roll.count()
print(writers, re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
"""


def test_migrating_a_store_of_release_0_1_0_takes_no_more_memory_for_more_writers(tmp_path):
    def peak_kb(writers):
        write_old_store(state := tmp_path / str(writers), writers, StoredModel(bytes(100_000), [], {}, []))
        found, peak = map(int, subprocess.check_output([sys.executable, "-P", "-c", _MIGRATE, state]).split())
        assert found == writers
        return peak

    assert peak_kb(600) < peak_kb(200) + 10_000  # the other 400 are 40 MB


@pytest.mark.parametrize("stream", ["audit", "capture"])
def test_a_page_of_another_stream_does_not_read_every_decision(desk, monkeypatch, stream):
    database, plans = desk.store.database, []

    def rows(statement, *values, rows=database.rows):
        plans.extend(row[-1] for row in rows(f"EXPLAIN QUERY PLAN {statement}", *values))
        return []

    with monkeypatch.context() as patch:
        patch.setattr(database, "rows", rows)
        desk.store.journal.latest((stream,), 10, before=99)
    assert "journal_beside_decisions" in plans[0]
    assert not any("TEMP B-TREE" in plan for plan in plans)
