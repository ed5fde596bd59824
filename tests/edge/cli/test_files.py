import json

import pytest
from click.testing import CliRunner

from penward.edge.cli import main
from penward.edge.cli.files import read_ink
from penward.models import read_signature
from penward.models.formats import write_signature
from penward.models.synthesis import SyntheticWriter

INK = SyntheticWriter(0).genuine(0)
THREE_STROKES = "recordings/wacom-recordings/intuos_pro_m.pen-three-vertical-strokes.hid"
ERASER = "recordings/wacom-recordings/intuos_pro_m.eraser-ccw-circle.hid"


def penward(*words):
    return CliRunner().invoke(main, list(map(str, words)))


def inspected(path):
    result = penward("inspect", path, "--json")
    assert result.exit_code == 0, result.output
    report = json.loads(result.stdout)
    return [report[key] for key in ("strokes", "duration_s", "width_mm", "height_mm")]


@pytest.fixture
def source(tmp_path):
    write_signature(INK, tmp_path / "source.json")
    return tmp_path / "source.json"


@pytest.mark.parametrize("suffix", ["json", "csv", "iso"])
def test_a_converted_file_inspects_as_the_same_ink(source, suffix):
    output = source.with_name(f"output.{suffix}")
    assert json.loads(penward("convert", source, output, "--json").stdout)["format"] == suffix
    expected = [len(INK.strokes), INK.duration_s, INK.width_mm, INK.height_mm]
    assert inspected(output) == pytest.approx(expected, abs=0.011)


def test_convert_replaces_a_file_only_when_forced(source):
    refused = penward("convert", source, source, "--format", "csv")
    assert (refused.exit_code, source.read_text()[0]) == (2, "{")
    assert "--force" in refused.stderr
    assert penward("convert", source, source, "--format", "csv", "--force").exit_code == 0
    assert source.read_text().startswith("t,x,y")


def test_ink_without_times_is_inspected_and_drawn_but_not_converted(tmp_path):
    path = tmp_path / "ink.csv"
    path.write_text("x,y\n0,0\n30,4\n")
    assert inspected(path) == [1, None, 30, 4]
    assert "not verified" in penward("inspect", path).stderr
    assert read_ink(path).width_mm == 30
    assert "no times" in penward("convert", path, tmp_path / "ink.json").stderr


def test_a_bad_file_is_an_error_that_names_it(tmp_path):
    (tmp_path / "empty.txt").touch()
    for path in (tmp_path / "empty.txt", tmp_path / "absent.txt", tmp_path):
        result = penward("inspect", path)
        assert result.exit_code == 2
        assert f"{path}: " in result.stderr


def test_a_real_recording_is_inspected_and_converted(shared_data, tmp_path):
    strokes, _, *size = report = inspected(shared_data / THREE_STROKES)
    assert strokes == 3
    assert size == pytest.approx([(41305 - 4288) / 200, (19638 - 7110) / 200], abs=0.01)
    assert penward("convert", shared_data / THREE_STROKES, tmp_path / "ink.json").exit_code == 0
    assert inspected(tmp_path / "ink.json") == report
    assert read_signature(tmp_path / "ink.json").contact[[0, -1]].all()


def test_a_recording_with_no_ink_has_no_strokes_and_does_not_convert(shared_data, tmp_path):
    assert inspected(shared_data / ERASER) == [0, 0, 0, 0]
    assert "never touches" in penward("convert", shared_data / ERASER, tmp_path / "ink.json").stderr


def test_a_recording_longer_than_any_signature_is_inspected_and_drawn(shared_data):
    path = next(shared_data.rglob("n-trig_1b96_1000.hid"))
    strokes, duration, width, _ = inspected(path)
    assert (strokes, len(read_ink(path).strokes)) == (7, 7)
    assert duration > 120
    assert width == pytest.approx(253.6, abs=0.1)
