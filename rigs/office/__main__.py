import argparse
import os
import sys
import tempfile
from pathlib import Path

from rigs import office

PARTS = ["search", "fetch", "intake"]

parser = argparse.ArgumentParser(prog="python -m rigs.office", description=office.__doc__)
rigs = parser.add_subparsers(dest="rig", required=True)
each = rigs.add_parser("faults", help="cut links, restart brokers, kill office processes, and count records")
each.add_argument("--terminals", type=int, default=200)
each.add_argument("--deeds", type=int, default=25, help="at each terminal, such as a sale or an erasure")
each.add_argument("--seed", type=int, default=1)
each.add_argument("--sqlite", action="store_true", help="in place of PostgreSQL")
each = rigs.add_parser("scale", help="time searches, a till's first request and the intake, on PostgreSQL")
each.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
each.add_argument("--decisions", type=int, default=10**7, help="and a tenth as many writers")
each.add_argument("--keep", type=Path, help="a folder that keeps the database, so that it is loaded once")
each.add_argument("--published", type=int, default=40_000, help="in each burst")
each.add_argument("--processes", type=int, default=2, help="of the office")
options = vars(parser.parse_args())

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
with tempfile.TemporaryDirectory(prefix="penward-office-", dir="/var/tmp") as folder:
    if options.pop("rig") == "faults":
        from rigs.office.faults import run
    else:
        from rigs.office.scale import measure as run
    if missed := run(Path(folder), **options):
        sys.exit(f"Missed: {'; '.join(missed)}.")
