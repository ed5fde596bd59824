"""`penward enrol-all`, on every core, with real signatures."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed import real
from benchmarks.speed.shop import children_s, shops
from penward.edge.cli.bench.gauges import processor_s, seconds
from penward.edge.cli.bench.table import Row
from penward.models.evaluation.profile import pad_profile

_TARGETS_S = {500: None, 5000: 180}  # by the number of writers


def rows(folder: Path) -> Iterator[Row]:
    files = [[json.dumps(pad_profile(each).to_json()) for each in own[:5]] for own in real.writers()]
    with shops(folder) as new_shop:
        for writers, most_s in _TARGETS_S.items():
            source = folder / f"{writers}.zip"
            with zipfile.ZipFile(source, "w") as archive:
                for number in range(writers):
                    for place, text in enumerate(files[number % len(files)]):
                        archive.writestr(f"{number}/{place}.json", text)
            with new_shop(str(writers)) as shop:
                before_s = children_s() + processor_s(shop.process.pid)
                elapsed_s = seconds(shop.command, "enrol-all", source)
                each_ms = 1000 * (children_s() + processor_s(shop.process.pid) - before_s) / writers
            beside = f"processor: {each_ms:.0f} ms a writer"
            yield Row(f"`penward enrol-all`, {writers:,} writers", elapsed_s, "s", most_s, beside=beside)
