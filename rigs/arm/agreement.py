"""Does arm64 score as this machine does? `record FILE` runs here, and `check FILE` under emulation."""

import pickle
import platform
import re
import sys
from pathlib import Path

import numba
import numpy as np

from penward.models import Signature, WriterModel, enrol
from penward.models.kernels.neural import network
from penward.models.numeric import dtw as warping
from penward.models.synthesis import SyntheticWriter

WRITERS = 8
ENROLLED_AGAIN = 1  # an enrolment takes minutes under emulation
SAME_MODEL, SAME_REFERENCES = 1e-2, 2e-2  # the most that a score may differ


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
    check_neon()
    cases = pickle.loads(path.read_bytes())
    loaded = [scores(WriterModel.from_bytes(stored), queries) for _, stored, queries, _ in cases]
    expected = [case[-1] for case in cases]
    compare("loaded", loaded, expected, SAME_MODEL)
    enrolled = [scores(enrol(references), queries) for references, _, queries, _ in cases[:ENROLLED_AGAIN]]
    compare("enrolled", enrolled, expected[:ENROLLED_AGAIN], SAME_REFERENCES)


def compare(how: str, found: list[list[float]], expected: list[list[float]], limit: float) -> None:
    gaps = np.abs(np.subtract(found, expected))
    print(f"{gaps.size} scores of models {how} on arm64 differ by {gaps.max():.1e} at most")
    assert gaps.max() <= limit


def check_neon() -> None:
    """The innermost loops must do their arithmetic on vectors, and keep nothing on the stack."""
    floats, matrix = warping.as_series(np.ones((70, 16))), np.ones((49, 16), np.float32)
    for job, function, arguments, operation in (
        ("warping floats", warping._fill, (floats, floats, 1.0, False, 1), r"fmla\s+v\d+\.4s"),
        ("warping bytes", warping._fill, (*[floats.astype(np.uint8)] * 2, 1.0, True, 1), r"uabd\s+v\d+\.16b"),
        ("convolving", network._convolved, (floats.T.copy(), 0, 10, 1, matrix), r"fmla\s+v\d+\.4s"),
    ):
        compiled = numba.jit(**function.targetoptions)(function.py_func)  # cached code cannot be inspected
        compiled(*arguments)
        [assembly] = compiled.inspect_asm().values()
        loops = re.findall(r"^(\.LBB\w+):\n((?:\t.*\n)*?\t.*\1)$", assembly, re.MULTILINE)
        loop = max((body for _, body in loops), key=lambda body: len(re.findall(operation, body)))
        operations, spills = len(re.findall(operation, loop)), len(re.findall(r"\[(?:sp|x29)\b", loop))
        print(f"{job}: {len(loop.splitlines())} instructions in the inner loop, {spills} spills")
        assert operations >= 4 and not spills


if __name__ == "__main__":
    {"record": record, "check": check}[sys.argv[1]](Path(sys.argv[2]))
