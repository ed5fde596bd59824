"""Verifying must fit a 512 MB board."""

import subprocess
import sys

from penward.models import enrol
from penward.models.formats import write_signature
from penward.models.synthesis import SyntheticWriter

PROGRAM = """
import sys
from penward.models import WriterModel, read_signature

model = WriterModel.from_bytes(sys.stdin.buffer.read())
print(model.verify(read_signature(sys.argv[1])).outcome)
print(*{"scipy", "cvxopt", "matplotlib", "torch"} & sys.modules.keys())
import scipy.linalg  # is still there for whoever wants it
"""


def test_verifying_imports_no_solver_plotter_or_trainer(tmp_path):
    model = enrol([SyntheticWriter(1).genuine(seed) for seed in range(5)])
    write_signature(SyntheticWriter(500).genuine(0), path := tmp_path / "query.json")
    output = subprocess.check_output([sys.executable, "-P", "-c", PROGRAM, path], input=model.to_bytes())
    assert output.split() == [b"reject"]
