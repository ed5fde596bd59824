import numpy as np
import pytest

from penward.models import SignatureError
from penward.models.formats import describe_ink, parse_signature

CLEAN = "t,x,y,contact\n0,1001.5,2,1\n0.01,1002.125,3.5,1\n0.02,1003,4,0\n0.03,1004,5,1\n"
EXPECTED = {
    "t": [0, 0.01, 0.02, 0.03],
    "x": [1001.5, 1002.125, 1003, 1004],
    "y": [2, 3.5, 4, 5],
    "contact": [1, 1, 0, 1],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
BODY = CLEAN.partition("\n")[2]

SAVED_AS = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": '"' + EUROPEAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "thousands points": EUROPEAN.replace("100", "1.00"),
    "thousands commas": CLEAN.replace(",", "\t").replace("100", "1,00"),
    "thousands spaces": EUROPEAN.replace("100", "1\u202f00"),
    "Windows lines": CLEAN.replace("\n", "\r\n"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "titles": "[Export]\nsep=,\nThe x and y of a signature\n2024,,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "comments": "# " + CLEAN + "# the end\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "an index column": "".join(f"{number or ''},{line}\n" for number, line in enumerate(CLEAN.split())),
    "other names": "Time (s), PosX [mm], Y_mm, Pen Down\n" + BODY,
    "a row of units": "t,x,y,contact\ns,mm,mm,-\n" + BODY,
    "words for contact": CLEAN.replace(",1\n", ",WAHR\n").replace(",0\n", ",false\n"),
    "pen up": "t,x,y,pen_up\n" + BODY.replace(",1\n", ",no\n").replace(",0\n", ",yes\n"),
    "unstated milliseconds": CLEAN.replace("0.01", "10").replace("0.02", "20").replace("0.03", "30"),
}


def read(text, encoding="utf-8"):
    return parse_signature(text.encode(encoding))


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(form):
    assert read(SAVED_AS[form]).to_json() == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_table_reads_the_same_in_any_usual_encoding(encoding):
    assert read("Signé à la caisse\n" + CLEAN, encoding).to_json() == EXPECTED


def test_units_in_the_header_are_converted_and_pixels_count_downwards():
    signature = read(
        "time_µs,x (in),y (px),force (0-200),azimuth in rad\n0,1,96,50,0\n5000,2,0,0,3.14159265\n"
    )
    expected = [[0, 0.005], [25.4, 50.8], [-25.4, 0], [1, 0], [0.25, 0], [0, 180]]
    np.testing.assert_allclose(list(signature.channels.values()), expected)


def test_pressure_counts_are_scaled_by_the_bits_that_hold_them():
    assert read("t,x,y,p\n0,0,0,600\n0.01,1,1,0\n").pressure.tolist() == [600 / 1023, 0]


def test_clock_times_are_read():
    signature = read("timestamp,x,y\n2024-05-01T10:00:59.995,0,0\n2024-05-01T10:01:00.005,1,1\n")
    assert signature.duration_s == pytest.approx(0.01, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "t,x,y,stroke\n0,0,0,1\n10,1,1,1\n20,2,2,2\n30,3,3,2\n",
        "t,x,y\n0,0,0\n10,1,1\n200,2,2\n210,3,3\n",
    ],
)
def test_strokes_come_from_their_numbers_or_from_gaps_in_time(text):
    assert read(text).contact.tolist() == [True, True, False, True, True]


def test_a_table_without_times_can_only_be_inspected():
    assert describe_ink(b"x,y\n0,0\n3,4\n")["duration_s"] is None
    with pytest.raises(SignatureError, match="no times"):
        read("x,y\n0,0\n3,4\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (("(" * 3990 + "\n") * 100, "not a signature file"),
        ("t,x,y\n", "a header but no points"),
        ("t,x,y,X\n0,1,2,3\n", "line 1 names x in two columns"),
        (CLEAN[:-5], "line 5 does not have the header's 4 columns"),
        (CLEAN.replace(".", ","), "line 2 does not have .* semicolons"),
        (CLEAN.replace("0.01", "#N/A"), "line 3: t is '#N/A'"),
        (CLEAN.replace("3.5", "NaN"), "line 3: y is 'NaN'"),
        (CLEAN.replace("3.5", ""), "line 3: y is empty"),
        ("t;x;y\n0;998;1\n10;1.002;2\n", "line 3: x is 1.002, which could show decimals or thousands"),
        ("t,x,y\n0,0,0\n1,1,1\n2,2,2\n", "in no clear unit"),
        ("t,x (furlongs),y\n0,0,0\n", "x has the unknown unit 'furlongs'"),
        (CLEAN + '0.04,"' + "9" * 200_000, "line 6 is not a row"),
        ("t,x,y\n" + "0,0,0\n" * 30_001, "more than 30000 points"),
    ],
    ids=lambda value: value[:30],
)
def test_a_doubtful_table_is_refused_with_the_cause(text, message):
    with pytest.raises(SignatureError, match=message):
        read(text)
