"""`dtw` and `model.verify` against other libraries, on real signatures and at each width of vector.

numba chooses its instructions when it is imported, so each width is timed by running this module.
"""

import json
import os
import platform
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from dtaidistance.dtw_ndim import distance_fast
from llvmlite.binding import get_host_cpu_features

from benchmarks.speed import real
from penward.edge.cli.bench.table import Row
from penward.models import dtw, enrol
from penward.models.evaluation.profile import pad_profile
from penward.models.signature import Floats

_QUERIES = range(10, 20)  # the later visit


def rows(_folder: Path) -> Iterator[Row]:
    for width, (processor, features, verify_target, dtw_target) in _widths().items():
        chosen = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": features} if processor else {}
        output = subprocess.check_output([sys.executable, "-m", __name__], env=os.environ | chosen)
        times_s = json.loads(output)
        for what, own, other, target in (
            ("`model.verify` against dtaidistance's five calls", "verify", "five calls", verify_target),
            ("Pruned against unpruned", "verify", "unpruned", 5),
            ("`dtw` against dtaidistance", "dtw", "dtaidistance", dtw_target),
            ("`dtw` against aeon", "dtw", "aeon", None),
            ("`dtw` against tslearn", "dtw", "tslearn", None),
        ):
            beside = f"{1e6 * times_s[own]:.0f} µs against {1e6 * times_s[other]:.0f}"
            yield Row(
                f"{what}, {width}", times_s[other] / times_s[own], "times", at_least=target, beside=beside
            )


def _widths() -> dict[str, tuple[str, str, float, float]]:
    widths = {}
    if platform.machine() == "x86_64":
        widths["128-bit vectors"] = "nehalem", "+sse4.2", 2, 5
    if get_host_cpu_features().get("avx2"):
        widths["AVX2"] = "haswell", "+avx2,+fma", 4, 10
    return widths | {"this processor's vectors": ("", "", 2, 5)}


def _verifying() -> dict[str, float]:
    def five_calls(references: list[Floats], query: Floats) -> None:
        for reference in references:
            distance_fast(reference, query)

    rivals: dict[str, list[Callable[[], object]]] = {"verify": [], "unpruned": [], "five calls": []}
    for signatures in real.writers():
        padded = list(map(pad_profile, signatures))
        pruned, unpruned = enrol(padded[:5]), enrol(padded[:5], prune=False)
        channels = list(map(real.seven_channels, padded))
        rivals["verify"] += (partial(pruned.verify, padded[at]) for at in _QUERIES)
        rivals["unpruned"] += (partial(unpruned.verify, padded[at]) for at in _QUERIES)
        rivals["five calls"] += (partial(five_calls, channels[:5], channels[at]) for at in _QUERIES)
    return real.race(rivals)


def _warping() -> dict[str, float]:
    from aeon.distances import dtw_distance as aeon_squared
    from tslearn.metrics import dtw as tslearn_dtw

    pairs = [
        (real.seven_channels(signatures[at]), real.seven_channels(signatures[at + 10]))
        for signatures in real.writers()
        for at in range(3)
    ]
    by_channel = [(a.T.copy(), b.T.copy()) for a, b in pairs]  # as aeon wants them
    rivals: dict[str, list[Callable[[], float]]] = {
        "dtw": [partial(dtw, *pair) for pair in pairs],
        "dtaidistance": [partial(distance_fast, *pair) for pair in pairs],
        "aeon": [partial(lambda a, b: aeon_squared(a, b) ** 0.5, *pair) for pair in by_channel],
        "tslearn": [partial(tslearn_dtw, *pair) for pair in pairs],
    }
    ours, *theirs = ([call() for call in calls] for calls in rivals.values())
    np.testing.assert_allclose(theirs, [ours] * len(theirs), rtol=1e-4)
    return real.race(rivals)


if __name__ == "__main__":
    print(json.dumps(_verifying() | _warping()))
