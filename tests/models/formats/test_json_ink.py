import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from penward.models import SignatureError, read_signature
from penward.models.formats import parse_signature, signature_from_json

ARRAYS = {"t": [0, 0.01], "x": [1, 2], "y": [3, 4], "contact": [True, 1]}
START = 1_700_000_000_000
STROKES = [
    [{"x": 0, "y": 0, "time": START}, {"x": 96, "y": 96, "time": START + 20}],
    [{"x": 192, "y": 0, "time": START + 100}],
]


def with_points(**fields):
    return [[{**point, **fields} for point in stroke] for stroke in STROKES]


def timed(key, change):
    return [[{"x": p["x"], "y": p["y"], key: change(p["time"])} for p in stroke] for stroke in STROKES]


VERSIONS = {
    "times under t": timed("t", int),
    "times under timeStamp, from the page's start": timed("timeStamp", lambda ms: ms - START + 5000.5),
    "seconds from the first touch": timed("t", lambda ms: (ms - START) / 1000),
    "microseconds": timed("timestamp", lambda ms: ms * 1000),
    "times as text": timed("timestamp", lambda ms: f"2024-05-06T09:00:00.{ms - START:03}Z"),
    "wrapped": {"x": 0, "tags": [[{"a": 1}]], "data": {"image": "data:image/png;", "lines": STROKES}},
    "a row of a database": [{"id": 7, "signature": json.dumps(STROKES)}],
    "stringified twice": json.dumps(json.dumps(STROKES)),
    "points under another key": {"strokes": [{"dash": [1], "path": stroke} for stroke in STROKES]},
    "arrays for each stroke": [{key: [p[key] for p in stroke] for key in stroke[0]} for stroke in STROKES],
    "2.1": STROKES,
    "2.3": with_points(color="black"),
    "3": [{"color": "black", "points": stroke} for stroke in STROKES],
    "4": [{"penColor": "black", "points": stroke} for stroke in with_points(pressure=0.5)],
    "5, with an eraser": [
        *({"compositeOperation": "source-over", "points": stroke} for stroke in with_points(pressure=0)),
        {"compositeOperation": "destination-out", "points": STROKES[0]},
    ],
    "stored in seconds": [
        [{**point, "time": point["time"] / 1000} for point in stroke] for stroke in STROKES
    ],
}


@pytest.mark.parametrize("version", VERSIONS)
def test_each_form_of_strokes_gives_millimetres_with_y_up(version):
    expected = [[0, 0.02, 0.06, 0.1], [0, 25.4, 38.1, 50.8], [0, -25.4, -12.7, 0], [1, 1, 0, 1]]
    form = VERSIONS[version]
    for signature in (signature_from_json(form), parse_signature(json.dumps(form).encode())):
        np.testing.assert_allclose(list(signature.channels.values()), expected, atol=1e-6)


def test_pressure_that_varies_is_kept():
    stroke = [{**point, "pressure": force} for point, force in zip(STROKES[0], (0.2, 0.7), strict=True)]
    assert signature_from_json([{"points": stroke}]).pressure.tolist() == [0.2, 0.7]


def test_real_signature_pad_files_are_read(shared_data):
    face, square = (
        read_signature(shared_data / f"formats/signature_pad/{name}_v5.json") for name in ("face", "square")
    )
    assert (len(face.strokes), len(square.strokes)) == (3, 1)
    assert (face.x[0], face.y[0]) == pytest.approx((125 * 25.4 / 96, -54 * 25.4 / 96))


def test_a_null_channel_is_absent():
    assert signature_from_json({**ARRAYS, "pressure": None}).to_json() == ARRAYS


@pytest.mark.parametrize(
    ("decoded", "message"),
    [
        ("ink", "an object of the arrays"),
        ({**ARRAYS, "presure": [0, 0]}, "unknown key 'presure'"),
        ({**ARRAYS, "x": None}, "x is missing"),
        ({**ARRAYS, "t": None}, "no times"),
        ({**ARRAYS, "x": 1}, "x must be an array"),
        ({**ARRAYS, "x": [1, "2"]}, "x is not a number at point 2"),
        ({**ARRAYS, "y": [True, 2]}, "y is not a number at point 1"),
        ({**ARRAYS, "x": [1, 10**400]}, "too large"),
        ({**ARRAYS, "x": [1]}, "x has 1 values but t has 2"),
        ({**ARRAYS, "pressure": [0, 512]}, "between 0 and 1"),
        ({"t": [0] * 10 + [1] * 10, **dict.fromkeys(("x", "y", "contact"), [1] * 20)}, "whole seconds"),
        ({"first": STROKES, "second": STROKES}, "more than one set"),
        (STROKES[0], "item 1 is not a stroke"),
        ([{"x": [1, 2], "y": [1]}], "differ in length"),
        ([], "holds no ink"),
        ([1, 2], "item 1 is not a stroke"),
        ([[{"x": 1, "y": 2}]], "no times"),
        ([STROKES[0] * 15_001], "more than 30000 points"),
    ],
)
def test_bad_json_is_refused_with_the_cause(decoded, message):
    with pytest.raises(SignatureError, match=message):
        signature_from_json(decoded)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'{"t": [0, ', "broken or cut off"),
        (b'// saved\n[[{"x":1,"y":2},{"x":2,"y":3}]]', "broken .* line 1"),
        (b"[" + b"[]," * 100_000, "far more arrays"),
    ],
    ids=["cut off", "comment", "wide"],
)
def test_broken_or_swollen_json_is_refused(data, message):
    with pytest.raises(SignatureError, match=message):
        parse_signature(data)


def test_pressure_a_little_over_1_is_scaled_to_fit():
    stroke = [{**point, "force": force} for point, force in zip(STROKES[0], (0.6, 1.2), strict=True)]
    for form in ([stroke], {**ARRAYS, "pressure": [0.6, 1.2]}):
        assert signature_from_json(form).pressure.tolist() == [0.5, 1]


@pytest.mark.parametrize("form", [[ARRAYS], {"signature": ARRAYS}, json.dumps(ARRAYS)])
def test_penwards_own_form_keeps_its_units_when_wrapped(form):
    assert signature_from_json(form).to_json() == ARRAYS


@pytest.mark.parametrize(("depth", "message"), [(1_000, "t is not a number"), (80_000, "nested")])
def test_deep_json_is_refused_whether_or_not_the_stack_can_hold_it(depth, message):
    points = b'[[{"x":1,"y":1,"time":"10:00:00"},{"x":1,"y":1,"time":%b}]]' % (b"[" * depth + b"]" * depth)
    usual = threading.stack_size(2**20)  # the parser's limit is the size of its thread's stack
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(parse_signature, points)
    threading.stack_size(usual)
    with pytest.raises(SignatureError, match=message):
        reading.result()
