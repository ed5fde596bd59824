import io
import json
import random
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from penward.models import SignatureError, read_signature
from penward.models.formats import MAX_FILE_BYTES, describe_ink, parse_signature
from rigs import fuzz_formats
from rigs.fuzzing import mutated

SVC = "2\n1 2 0 0\n3 4 10 1\n"
CASES = """csv-bunched-ms.csv csv-column-names.csv csv-stroke-column-ignored.csv inkml-offset-after-dot.inkml
    inkml-unused-channel.inkml json-jsignature.json json-pressure-over-1.json json-time-key.json
    json-wrapped.json svc-count-off-by-one.svc svc-decimals.svc svc-hover.svc svc-pressure-range.svc"""


@pytest.mark.parametrize("name", CASES.split())
def test_files_laid_out_as_users_have_them_give_their_known_values(shared_data, name):
    expected = json.loads((shared_data / "cases/expected.json").read_text())[name]
    report = describe_ink((shared_data / "cases" / name).read_bytes())
    for key in ("strokes", "duration_s", "width_mm"):
        assert report[key] == pytest.approx(expected[key], abs=0.001)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("csv-whole-seconds.csv", "cut to whole seconds"),
        ("json-jsignature.json", "jSignature.* no times"),
        ("recording-other-tool.evtest.txt", "an evtest log.* evemu-record"),
        ("hid-touch-hides-pen.hid", "raw input.*penward convert"),
    ],
)
def test_users_files_that_cannot_serve_say_why(shared_data, name, message):
    with pytest.raises(SignatureError, match=message):
        read_signature(shared_data / "cases" / name)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PDF"])
def test_a_picture_is_named_as_one(kind):
    Image.effect_noise((99, 99), 99).save(picture := io.BytesIO(), kind)
    with pytest.raises(SignatureError, match="does not show how the pen moved"):
        parse_signature(picture.getvalue())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \r\n", "the file is empty"),
        (b"Dear Sir, x and y are well", "not a signature file"),
        (b"<html/>", "neither InkML nor"),
        (b'<?xml version="1.0"?>\n<svg/>', "an SVG picture"),
        (b"iVBORw0KGgoAAAANSUhEUg", "a PNG picture"),
        (b'{"id": 7, "signature": "data:image/png;base64,iVBO"}', "a PNG picture"),
        (b'["image/jsignature;base30", "3E13Z5Y5_1O24Z66"]', "jSignature's data, which has no times"),
        (b"2\r\n1\r\n500 400\r\n510 405\r\n0\r\n", "Topaz SigString"),
        (b"12\r\n1\r\n500 400\r\n510 405\r\n".hex().upper().encode() * 3, "Topaz SigString"),
        (b"# libinput record\nversion: 1\nndevices: 1\n", "a libinput log"),
        (" event7   TABLET_TOOL_AXIS  +1.2s  10.1*/20.2*".encode("utf-16"), "a libinput log"),
        (b"<SignatureSignTimeSeries><SamplePointList/></SignatureSignTimeSeries>", "XML form of ISO"),
        (b"PK\3\4\x14\0", "save the sheet as CSV"),
        (b"RIFF\x10\0\0\0UINK", "Wacom's FSS or UIM"),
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
