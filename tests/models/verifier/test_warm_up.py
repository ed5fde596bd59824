import subprocess
import sys

from penward.models import enrol
from tests.models.verifier.test_model import ADA, REFERENCES

PROGRAM = """
import gc, sys
from penward.models import WriterModel
from penward.models.preprocess.thinning import thinned
from penward.models.synthesis import SyntheticWriter
from penward.models.verifier.model import warm_up
from numba.core.dispatcher import Dispatcher

def loaded():
    return {(f, kind) for f in gc.get_objects() if isinstance(f, Dispatcher) for kind in f.overloads}

warm_up()
before, model, ada = loaded(), WriterModel.from_bytes(sys.stdin.buffer.read()), SyntheticWriter(1)
model = model.updated(ada.genuine(7))
for ink in (ada.genuine(8), ada.imitation(9), SyntheticWriter(2).genuine(0), ada.genuine(8).transformed(-1)):
    for each in (ink, ink.replace(pressure=None), thinned(ink)):
        model.verify(each)
        model.closing_pause(each)
print(*loaded() - before, *{"scipy", "cvxopt"} & sys.modules.keys())
"""


def test_after_warming_up_no_path_compiles_or_loads_a_solver():
    stored = enrol(REFERENCES, forgeries=[ADA.imitation(0)]).to_bytes()
    assert subprocess.check_output([sys.executable, "-P", "-c", PROGRAM], input=stored).strip() == b""
