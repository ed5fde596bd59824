"""python -m benchmarks.speed [SECTION...]: one table on standard output, and progress on standard error."""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from penward.edge.cli.bench.table import table

SECTIONS = (
    "peers",
    "library",
    "commands",
    "mqtt",
    "crowd",
    "http",
    "pad",
    "growth",
    "console",
    "fleet",
)
WHEN_NAMED = ("bulk",)  # over two minutes on both cores

if unknown := set(sys.argv[1:]) - {*SECTIONS, *WHEN_NAMED}:
    sys.exit(f"no section {', '.join(unknown)}: choose among {', '.join(SECTIONS + WHEN_NAMED)}")
# Before anything imports numpy: Penward and its peers get one thread each.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

rows = []
for section in sys.argv[1:] or SECTIONS:
    with tempfile.TemporaryDirectory(prefix="penward-bench-", dir="/var/tmp") as folder:
        for row in import_module(f"benchmarks.speed.{section}").rows(Path(folder)):
            print(f"{row.what}: {row.measured}  {row.beside}", file=sys.stderr)
            rows.append(row)
print(table(rows))
sys.exit(any(row.missed for row in rows))
