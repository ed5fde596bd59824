"""Does arm64 score as this machine does? `record FILE` runs here, and `check FILE` under emulation."""

import pickle
import platform
import re
import sys
from pathlib import Path

import numba
import numpy as np

from penward.models import Signature, WriterModel, enrol, warping
from penward.models.synthesis import SyntheticWriter

WRITERS = 8
SAME_MODEL, SAME_REFERENCES = 1e-3, 1e-2  # the most that a score may differ


def scores(model: WriterModel, queries: list[Signature]) -> list[float]:
    return [model.verify(query).score for query in queries]


def record(path: Path) -> None:
    cases = []
    for writer in map(SyntheticWriter, range(WRITERS)):
        references = [writer.genuine(seed) for seed in range(5)]
        queries = [
            each for seed in range(5) for each in (writer.genuine(seed, visit=1), writer.imitation(seed))
        ]
        model = enrol(references)
        cases.append((references, model.to_bytes(), queries, scores(model, queries)))
    path.write_bytes(pickle.dumps(cases))


def check(path: Path) -> None:
    assert platform.machine() == "aarch64"
    loaded, enrolled = [], []
    for references, stored, queries, expected in pickle.loads(path.read_bytes()):
        loaded += np.subtract(scores(WriterModel.from_bytes(stored), queries), expected).tolist()
        enrolled += np.subtract(scores(enrol(references), queries), expected).tolist()
    for what, gaps, limit in (("loaded", loaded, SAME_MODEL), ("enrolled", enrolled, SAME_REFERENCES)):
        print(f"{len(gaps)} scores of models {what} on arm64 differ by {np.abs(gaps).max():.1e} at most")
        assert np.abs(gaps).max() <= limit
    check_neon()


def check_neon() -> None:
    fill = numba.jit(**warping._fill.targetoptions)(warping._fill.py_func)  # cached code cannot be inspected
    series = warping.as_series(np.ones((70, 7)))
    fill(series, series, 1.0, False, 1)
    [assembly] = fill.inspect_asm().values()
    for job, names in (
        ("squares", "fmla"),
        ("absolute differences", "fabd"),
        ("minima", "fmin|fminnm|fcmgt"),
    ):
        vector = len(re.findall(rf"\b(?:{names})\s+v\d+\.4s", assembly))
        scalar = len(re.findall(rf"\b(?:{names})\s+s\d+", assembly))
        print(f"the warping's {job}: {vector} NEON instructions, and {scalar} scalar")
        assert vector and not scalar


if __name__ == "__main__":
    {"record": record, "check": check}[sys.argv[1]](Path(sys.argv[2]))
