import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from penward.models import Signature, SignatureError, read_signature
from penward.models.formats import parse_signature, write_signature
from penward.models.formats.iso import write_iso
from penward.models.synthesis import SyntheticWriter

PLAIN = SyntheticWriter(0).genuine(0)
INK = PLAIN.replace(azimuth=PLAIN.x * 4, altitude=PLAIN.y)


@pytest.mark.parametrize("name", ["ink.json", "ink.CSV"])
def test_text_formats_lose_nothing(tmp_path, name):
    write_signature(INK, tmp_path / name)
    assert read_signature(tmp_path / name).to_json() == INK.to_json()


def test_iso_keeps_every_channel_to_half_a_count(tmp_path):
    assert write_signature(INK, tmp_path / "ink.bin", "iso") == "iso"
    again = read_signature(tmp_path / "ink.bin")
    for name, values in INK.channels.items():
        np.testing.assert_allclose(again.channels[name], values, atol=0.01001)


def test_iso_has_the_layout_of_the_2007_edition():
    record = write_iso(Signature([5, 5.01], [10, 11], [-2, -4], [True, False]))
    # FC35 is a scale of 50,000 counts to the metre.
    expected = "c120 80fc35 80fc35 80e9c4 00 0000 000002 80008064000001 80328000006400"
    assert record == b"SDI\0 10\0" + bytes.fromhex(expected)


@given(st.floats(0.1, 120), st.floats(1, 10_000))
def test_iso_holds_the_longest_and_widest_ink(seconds, millimetres):
    again = parse_signature(write_iso(Signature([0, seconds], [0, -millimetres], [0, 1], [True, True])))
    assert (again.duration_s, again.width_mm) == pytest.approx((seconds, millimetres), rel=0.011)


def test_a_file_is_private_and_is_replaced_only_on_request(tmp_path):
    path = tmp_path / "ink.json"
    write_signature(PLAIN, path)
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(SignatureError, match="exists already"):
        write_signature(INK, path)
    assert read_signature(path).azimuth is None
    write_signature(INK, path, replace=True)
    assert read_signature(path).azimuth is not None


@pytest.mark.parametrize(
    ("name", "message"), [("ink.txt", "end the name in"), ("no/ink.csv", "cannot be written")]
)
def test_a_bad_destination_is_refused(tmp_path, name, message):
    with pytest.raises(SignatureError, match=message):
        write_signature(INK, tmp_path / name)
