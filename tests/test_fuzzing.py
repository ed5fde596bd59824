import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
from rigs import fuzzing
fuzzing.MAX_CPU_S = {cpu_s}
fuzzing.FAILURES = fuzzing.Path({folder!r})
def read(data):
    if data != b"seed":
        {fault}
fuzzing.main([fuzzing.Target("reader", read, [b"seed"], (ValueError,))])
"""


def fuzz(folder, fault, seconds, cpu_s=30):
    script = SCRIPT.format(folder=str(folder), fault=fault, cpu_s=cpu_s)
    command = [sys.executable, "-c", script, f"--seconds={seconds}"]
    return subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("fault", "cpu_s", "report"),
    [("data[10**6]", 30, "IndexError"), ("while True: pass", 0.05, "Hang")],
)
def test_a_crash_or_a_hang_fails_the_run_and_keeps_the_input(tmp_path, fault, cpu_s, report):
    result = fuzz(tmp_path, fault, 30, cpu_s)
    assert result.returncode == 1
    assert report in result.stdout
    assert (tmp_path / "reader").read_bytes() != b"seed"


def test_an_expected_refusal_passes(tmp_path):
    assert fuzz(tmp_path, "raise ValueError", 0.1).returncode == 0
