"""Starting the daemon, and the command line from its start to its exit."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.speed.shop import STORES, stocked
from penward.edge.cli.bench.gauges import seconds
from penward.edge.cli.bench.hands import signed
from penward.edge.cli.bench.table import Row
from penward.models.formats import write_signature
from tests.system.rig import Mosquitto, Terminal

_RUNS = 5


def rows(folder: Path) -> Iterator[Row]:
    files = [folder / f"{seed}.json" for seed in range(5 + 2 * _RUNS)]
    for seed, file in enumerate(files):
        write_signature(signed(seed), file)
    references, queries = files[:5], files[5:]
    with Mosquitto(folder) as broker:
        mqtt = f"[mqtt]\nport = {broker.port}"
        fresh = Terminal(folder / "fresh", mqtt, environment={"NUMBA_CACHE_DIR": str(folder / "numba")})
        yield Row("First start, compiling", seconds(fresh.start), "s", at_most=20)
        yield Row("First `penward enrol`, compiling", _command_s(fresh, "enrol", "a", *references), "s")
        fresh.stop()
        for writers in STORES:
            yield from _with_writers(stocked(folder, writers, mqtt), writers, references, queries)


def _with_writers(
    terminal: Terminal, writers: int, references: list[Path], queries: list[Path]
) -> Iterator[Row]:
    def typical_s(*arguments: str) -> float:
        return median(_command_s(terminal, *arguments) for _ in range(_RUNS))

    def verifying_s(files: list[Path]) -> float:
        return median(_command_s(terminal, "verify", str(at), file) for at, file in enumerate(files))

    starts_s = []
    for _ in range(_RUNS):
        starts_s.append(seconds(terminal.start))
        terminal.stop()
    among = f"{writers:,} writers"
    yield Row(f"Start to ready, {among}", median(starts_s), "s", at_most=1.5)
    alone = f"with no daemon: {verifying_s(queries[:_RUNS]):.2f} s"
    with terminal:
        yield Row(f"`penward verify`, {among}", verifying_s(queries[_RUNS:]), "s", at_most=0.25, beside=alone)
        yield Row(f"`penward writers`, {among}", typical_s("writers"), "s", at_most=0.25)
        if writers == min(STORES):
            yield Row("`penward --help`", typical_s("--help"), "s", at_most=0.25)
            enrolling_s = _command_s(terminal, "enrol", "new", *references)
            yield Row(
                "`penward enrol`, five references", enrolling_s, "s", beside="with the start of its process"
            )


def _command_s(terminal: Terminal, *arguments: str | Path) -> float:
    return seconds(lambda: terminal.cli(*arguments).check_returncode())
