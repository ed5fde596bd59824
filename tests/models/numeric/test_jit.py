import importlib.util
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from penward.models.numeric import jit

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


def test_an_edit_to_the_simd_file_empties_the_cache(tmp_path):
    copy = shutil.copytree(Path(jit.__file__).parent, tmp_path / "numeric")
    (program := tmp_path / "program.py").write_text(PROGRAM.replace("penward.models.", ""))
    subprocess.check_output([sys.executable, program])
    assert subprocess.check_output([sys.executable, program]) == b"True 4\n"
    with (copy / "simd.py").open("a") as source:
        source.write("# edited\n")
    assert subprocess.check_output([sys.executable, program]) == b"False 4\n"


def test_other_threads_still_find_scipy():
    def found():
        return importlib.util.find_spec("scipy") is not None

    with pytest.MonkeyPatch.context() as patch, jit._scipy_hidden_from_this_thread():
        patch.delitem(sys.modules, "scipy", raising=False)
        assert ThreadPoolExecutor().submit(found).result()
        with pytest.raises(ModuleNotFoundError):
            found()
