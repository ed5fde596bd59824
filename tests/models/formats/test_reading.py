import random
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

from penward.models import SignatureError, read_signature
from penward.models.formats import MAX_FILE_BYTES, parse_signature
from rigs import fuzz_formats
from rigs.fuzzing import mutated

SVC = "3\n100 200 5000 0 900 450 1023\n200 300 5010 3 900 450 0\n400 500 5110 2 900 450 1023\n"


def test_svc_is_all_ink_and_an_even_button_starts_a_stroke():
    signature = parse_signature(SVC.encode())
    assert signature.contact.tolist() == [True, True, False, True]
    assert [row[-1] for row in signature.channels.values()] == pytest.approx([0.11, 4, 5, 1, 1, 90, 45])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_svc_saved_again_on_windows_reads_the_same(encoding):
    saved = ("\n" + SVC.replace(" ", "\t").replace("\n", " \r\n\r\n")).encode(encoding)
    assert parse_signature(saved).to_json() == parse_signature(SVC.encode()).to_json()


def test_svc_of_task_1_has_no_pressure():
    assert list(parse_signature(b"2\n1 2 0 0\n3 4 10 1\n").channels) == ["t", "x", "y", "contact"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \r\n", "the file is empty"),
        (SVC.encode()[:40], "announces 3 points but 2 follow"),
        (SVC.encode()[:-10], "point 3 does not have the 4 or 7 values"),
        (SVC.replace("300", "x").encode(), "only whole numbers"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not a signature file"),
        (b"<svg/>", "neither InkML nor"),
        (b" " * (MAX_FILE_BYTES + 1), "larger than 8 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, data, message):
    (tmp_path / "ink").write_bytes(data)
    with pytest.raises(SignatureError, match=f"^{tmp_path / 'ink'}: .*{message}"):
        read_signature(tmp_path / "ink")


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(SignatureError, match="cannot be read: No such file"):
        read_signature(tmp_path / "absent")


def test_reading_a_plain_file_imports_nothing_slow():
    script = (
        f"import sys, penward.models.formats as f; f.parse_signature({SVC.encode()}); print(*sys.modules)"
    )
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert not {"numba", "scipy", "defusedxml", "xml", "numpy.ma"} & set(modules.split())


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_damaged_files_are_read_soundly_or_refused():
    rng = random.Random(0)
    for target in fuzz_formats.targets():
        assert all(np.ptp(parse_signature(seed).x) > 0 for seed in target.seeds)
        for _ in range(150):
            with suppress(SignatureError):
                target.run(mutated(rng.choice(target.seeds), target.seeds, rng))
