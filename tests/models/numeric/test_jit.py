import os
import subprocess
import sys

PROGRAM = """
from penward.models.numeric.jit import compiled, runs_from_cache

@compiled
def double(number):
    return 2 * number

print(runs_from_cache(lambda: double(1)), double(2))
"""


def test_work_that_would_compile_is_stopped_until_another_process_has_cached_it(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = [subprocess.check_output([sys.executable, program], env=environment) for _ in range(2)]
    assert printed == [b"False 4\n", b"True 4\n"]
