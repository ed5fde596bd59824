"""Starting the daemon, and the command line from its start to its exit."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.speed.shop import STORES, Shop, model_of, shops, stock
from penward.edge.cli.bench.gauges import seconds
from penward.edge.cli.bench.hands import signed
from penward.edge.cli.bench.table import Row
from penward.models.formats import write_signature
from tests.system.rig import Terminal

_RUNS = 5


def rows(folder: Path) -> Iterator[Row]:
    references = _files(folder, range(5))
    with shops(folder) as new_shop:
        fresh = new_shop("fresh")
        fresh.environment["NUMBA_CACHE_DIR"] = str(folder / "numba")
        try:
            yield Row("First start, compiling", seconds(Terminal.start, fresh), "s", at_most=20)
            yield Row(
                "First `penward enrol`, compiling", seconds(fresh.command, "enrol", "a", *references), "s"
            )
        finally:
            fresh.stop()
        shop = new_shop("small")
        yield from starts_and_commands(shop, f"{STORES[0]} writers")
        with shop:
            yield Row("`penward --help`", _typical_s(shop, "--help"), "s", at_most=0.25)
            enrolling_s = seconds(shop.command, "enrol", "new", *references)
            beside = "with the start of its process"
            yield Row("`penward enrol`, five references", enrolling_s, "s", beside=beside)


def starts_and_commands(shop: Shop, among: str) -> Iterator[Row]:
    """The shop is not running, and gains ten writers."""
    names = [f"by command {number}" for number in range(STORES[0])]
    stock(shop, names, model_of())
    [query] = _files(shop.folder, range(5, 6))

    def verifying_s() -> float:
        return median(seconds(shop.command, "verify", names.pop(), query) for _ in range(_RUNS))

    starts_s = []
    for _ in range(_RUNS):
        starts_s.append(seconds(Terminal.start, shop))
        shop.stop()
    yield Row(f"Start to ready, {among}", median(starts_s), "s", at_most=1.5)
    alone = f"with no daemon: {verifying_s():.2f} s"
    with shop:
        yield Row(f"`penward verify`, {among}", verifying_s(), "s", at_most=0.25, beside=alone)
        as_json = f"with `--json`: {_typical_s(shop, 'writers', '--json'):.2f} s"
        yield Row(f"`penward writers`, {among}", _typical_s(shop, "writers"), "s", 0.25, beside=as_json)


def _files(folder: Path, seeds: range) -> list[Path]:
    files = [folder / f"{seed}.json" for seed in seeds]
    for seed, file in zip(seeds, files, strict=True):
        write_signature(signed(seed), file)
    return files


def _typical_s(shop: Shop, *arguments: str) -> float:
    return median(seconds(shop.command, *arguments) for _ in range(_RUNS))
