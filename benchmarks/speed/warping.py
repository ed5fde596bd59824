"""`dtw` against three other libraries, on the same pairs of real signatures."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from aeon.distances import dtw_distance as aeon_squared
from dtaidistance.dtw_ndim import distance_fast
from tslearn.metrics import dtw as tslearn_dtw

from benchmarks.speed import real
from penward.edge.cli.bench.table import Row
from penward.models import dtw


def rows(_folder: Path) -> Iterator[Row]:
    pairs = [
        (real.seven_channels(signatures[at]), real.seven_channels(signatures[at + 10]))
        for signatures in real.writers()
        for at in range(3)
    ]
    by_channel = [(a.T.copy(), b.T.copy()) for a, b in pairs]  # as aeon wants them
    rivals: dict[str, list[Callable[[], float]]] = {
        "Penward": [partial(dtw, *pair) for pair in pairs],
        "dtaidistance": [partial(distance_fast, *pair) for pair in pairs],
        "aeon": [partial(lambda a, b: aeon_squared(a, b) ** 0.5, *pair) for pair in by_channel],
        "tslearn": [partial(tslearn_dtw, *pair) for pair in pairs],
    }
    ours, *theirs = ([call() for call in calls] for calls in rivals.values())
    np.testing.assert_allclose(theirs, [ours] * len(theirs), rtol=1e-4)
    times_s = real.race(rivals)
    own_s = times_s.pop("Penward")
    cells = np.mean([len(a) * len(b) for a, b in pairs])
    yield Row(
        "`dtw`, 7 channels, real lengths", 1e6 * own_s, "µs", beside=f"{1e9 * own_s / cells:.2f} ns a cell"
    )
    for peer, peer_s in times_s.items():
        target = 8 if peer == "dtaidistance" else None
        yield Row(
            f"`dtw` against {peer}", peer_s / own_s, "times", at_least=target, beside=f"{1e6 * peer_s:.0f} µs"
        )
