"""Loading all that a decision needs before the first customer comes.

Compiling leaves 60 MB or more in the process that does it, so run as a module, this is that process.
"""

import gc
import logging
import subprocess
import sys

from penward.edge.runtime.memory import release_compiler

log = logging.getLogger(__name__)


def warm_up() -> None:
    from penward.models.numeric.jit import runs_from_cache

    release_compiler()  # what importing it touched, which would otherwise add to the peak
    if not runs_from_cache(_exercise):
        log.info("compiling the kernels, which is needed once after each install")
        subprocess.run([sys.executable, "-P", "-m", __name__], stdin=subprocess.DEVNULL, check=False)
        _exercise()  # compiles after all, if the cache cannot be written
    release_compiler()
    gc.freeze()  # or each full collection walks all of numba's objects, while a customer waits


def _exercise() -> None:
    from penward.models import formats, replay
    from penward.models.synthesis import SyntheticWriter
    from penward.models.verifier import model

    model.warm_up()
    sketch = replay.sketch(formats.signature_from_json(SyntheticWriter(1).genuine(0).to_json()))
    replay.is_copy(sketch, [sketch])


def _exercise_enrolment() -> None:
    """For the worker, which finds the result in the cache. The daemon itself must not load the solver."""
    from penward.models import enrol
    from penward.models.synthesis import SyntheticWriter

    writer = SyntheticWriter(1)
    enrol([writer.genuine(number) for number in range(5)], forgeries=[writer.imitation(0)])


if __name__ == "__main__":
    _exercise()
    _exercise_enrolment()
