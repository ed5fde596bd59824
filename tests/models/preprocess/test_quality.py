import numpy as np
import pytest

from benchmarks import alterations
from penward.models import Signature, read_signature
from penward.models.preprocess.quality import capture_fault, too_simple
from penward.models.synthesis import SyntheticWriter
from penward.models.synthesis.scribbles import pattern
from tests.models.svc import svc_writers

TURN = np.linspace(0, 2 * np.pi, 60)
SIMPLE = {
    "line": [[0, 50 + 5j]],
    "tick": [[10j, 8, 30 + 30j]],
    "cross": [[0, 20 + 20j], [20j, 20]],
    "zed": [[20j, 20 + 20j, 0, 20]],
    "triangle": [[0, 30, 15 + 25j, 0]],
    "square": [[0, 20, 20 + 20j, 20j, 0]],
    "circle": [15 * np.exp(1j * TURN)],
    "overshot oval": [20 * np.cos(1.2 * TURN) + 9j * np.sin(1.2 * TURN)],
    "dot": [[0, 0]],
}


def drawn(strokes, points=60):
    along = np.linspace(0, 1, points + 1)
    path = np.concatenate([np.interp(along, np.linspace(0, 1, len(corners)), corners) for corners in strokes])
    contact = np.tile(along < 1, len(strokes))
    return Signature(np.arange(len(path)) / 100, path.real, path.imag, contact)


def test_no_real_signature_is_a_fault_or_too_simple(shared_data):
    for signatures in svc_writers(shared_data):
        assert {capture_fault(signature) for signature in signatures} == {None}
        assert not any(too_simple(alterations.posed(signature, 0.5)) for signature in signatures[:20])


@pytest.mark.parametrize("device", alterations.DEVICES)
def test_ordinary_ink_from_other_devices_is_no_fault(shared_data, device):
    rng = np.random.default_rng(0)
    ink = [signature for signatures in svc_writers(shared_data) for signature in signatures[::10]]
    assert {capture_fault(alterations.DEVICES[device](signature, rng)) for signature in ink} == {None}


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("formats/signature_pad/face_v5.json", "too simple"),  # two dots and a curve
        ("formats/signature_pad/square_v5.json", "too simple"),
        ("formats/iso19794-7/newA.sign", "too simple"),  # three straight strokes
        ("recordings/signature-pads/epadlink_epad_04df_0012.sample_capture.inkml", None),
    ],
)
def test_real_captures_from_browsers_and_pads_are_at_fault_only_as_doodles(shared_data, name, fault):
    assert capture_fault(read_signature(shared_data / name)) == fault


def test_poor_captures_are_named():
    line = drawn(SIMPLE["line"])
    assert capture_fault(line) == "too simple"
    assert capture_fault(line.replace(contact=np.zeros(len(line)))) == "no ink"
    assert capture_fault(Signature([0], [1], [1], [True])) == "dot"
    assert capture_fault(drawn([[0, 0.5], [40, 40.5]])) == "dot"
    assert capture_fault(line.replace(t=line.t / 10)) == "too short"
    assert capture_fault(alterations.holed(line, 15)) == "lost samples"


def test_a_pen_that_rests_in_silence_is_no_hole():
    ink = SyntheticWriter(0).genuine(0)
    assert capture_fault(ink.replace(t=ink.t + 2 * (ink.t > 0.3))) is None


def test_nearly_every_real_hole_is_found(shared_data):
    faults = [capture_fault(alterations.holed(writer[0], 30)) for writer in svc_writers(shared_data)]
    assert faults.count("lost samples") >= 43


@pytest.mark.parametrize("shape", SIMPLE)
@pytest.mark.parametrize("degrees", [0, 30, 45])
def test_plain_marks_are_too_simple_even_from_a_noisy_pad(shape, degrees):
    mark = alterations.posed(drawn(SIMPLE[shape]), 1, degrees)
    mark = alterations.rounded(alterations.jittered(mark, 0.2, np.random.default_rng(0)))
    assert too_simple(mark)
    assert capture_fault(mark) in ("too simple", "dot")


def test_a_flat_signature_that_could_enrol_is_still_scored_at_half_its_height():
    flat = pattern("wave", 6, np.random.default_rng(0), size_mm=60 + 2.6j)
    assert not too_simple(flat)
    assert capture_fault(flat.replace(y=flat.y / 2)) is None


def test_synthetic_writers_can_enrol():
    for signature in (SyntheticWriter(seed).genuine(0) for seed in range(100)):
        assert capture_fault(signature) is None
        assert not too_simple(signature)
