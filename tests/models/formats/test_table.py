import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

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
    "an unnamed last column": "t,x,y,contact,\n" + BODY.replace("\n", ",7\n"),
    "other names": "Time (s), PosX [mm], Y_mm, Pen Down\n" + BODY,
    "names with another word": "Event Time,X Value,SENSOR_Y,isDown\n" + BODY,
    "columns that only sound alike": "t,pen x,pen y,contact,tilt x,delta y,touch size,type\n"
    + BODY.replace("\n", ",7,8,9,pen\n"),
    "a title that names x and y": "x axis,y axis\n" + CLEAN,
    "a rule under the header": "t,x,y,contact\n--,--,--,--\n" + BODY,
    "units in the cells": CLEAN.replace("\n0,", "\n0 ms,")
    .replace("0.01", "10ms")
    .replace("0.02", "20 ms")
    .replace("0.03", "30"),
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
        ("t,x,y\n45418.375,0,0\n45418.3750001,1,1\n", "in no clear unit"),
        ("t,left x,right x,y\n0,1,2,3\n", "names x in two columns"),
        ("t,x,y,note\n0,1,2,a\n10,2,3\n", "line 3 does not have the header's 4 columns"),
        ("t,x,y,stroke\n0,0,0,1\n10,1,1,\n", "numbers the strokes has empty cells"),
        ("t,x,y,action\n0,0,0,7\n10,1,1,9\n20,1,1,5\n30,1,1,6\n", "action column is in a code"),
        ("t,x,y,stroke\n0,0,0,1\n50,1,1,1\n150,1,1,1\n0,2,2,2\n50,3,3,2\n", "start again in each stroke"),
        ("t,x (furlongs),y\n0,0,0\n", "x has the unknown unit 'furlongs'"),
        (CLEAN + '0.04,"' + "9" * 200_000, "line 6 is not a row"),
        ("t,x,y\n" + "0,0,0\n" * 30_002, "more than 30000 points"),
    ],
    ids=lambda value: value[:30],
)
def test_a_doubtful_table_is_refused_with_the_cause(text, message):
    with pytest.raises(SignatureError, match=message):
        read(text)


def table(**columns):
    return "\n".join(",".join(map(str, row)) for row in [columns, *zip(*columns.values(), strict=True)])


LATE = {"t": [0, 10, 60, 70, 80, 90, 100, 110], "x": range(8), "y": range(8)}


@pytest.mark.parametrize(
    ("name", "cells", "lengths"),
    [
        ("idx", "0 0 0 0 1 1 1 1", [4, 4]),
        ("idx", "0 0 0 0 0 0 0 0", [8]),
        ("index", "0 1 2 3 0 1 2 3", [4, 4]),
        ("index", "0 1 2 3 4 5 6 7", [2, 6]),
        ("action", "0 2 2 1 0 2 2 1", [4, 4]),
        ("action", "D M M M D M M M", [4, 4]),
        ("touch_action", "ACTION_DOWN ACTION_MOVE ACTION_MOVE ACTION_UP " * 2, [4, 4]),
        ("type", "mousemove mousedown mousemove mouseup mousemove mousedown mouseup mousemove", [3, 2]),
        ("phase", "began moved moved ended hover began moved ended", [4, 3]),
        ("touch", "down move move up down move move up", [4, 4]),
        ("status", "1 1 1 1 0 0 1 1", [4, 2]),
        ("status", "ok ok late ok ok ok lost ok", [2, 6]),
    ],
)
def test_a_column_that_marks_the_strokes_outweighs_late_samples(name, cells, lengths):
    signature = read(table(**LATE, **{name: cells.split()}))
    assert [stroke.stop - stroke.start for stroke in signature.strokes] == lengths


def test_hovering_between_numbered_strokes_is_not_ink():
    signature = read(table(**LATE, idx=[0] * 6 + [1] * 2, p=[1, 1, 1, 0, 0, 0, 1, 1]))
    assert signature.contact.tolist() == [1, 1, 1, 0, 0, 0, 1, 1]


@pytest.mark.parametrize("names", [("clientX", "clientY"), ("pixel x", "pixel y"), ("x_px", "y_px")])
def test_names_that_speak_of_a_screen_are_pixels(names):
    signature = read("t,{},{}\n0,96,96\n".format(*names))
    assert (signature.x[0], signature.y[0]) == pytest.approx((25.4, -25.4))


def test_pressure_a_little_over_1_keeps_its_size():
    assert read("t,x,y,p\n0,0,0,0.6\n0.01,1,1,1.2\n").pressure.tolist() == [0.5, 1]


@pytest.mark.parametrize(
    "stamps",
    [
        ("23:59:59.995", "00:00:00.005"),
        ("5/6/2024 12:59:59.995 PM", "5/6/2024 1:00:00.005 PM"),
        ("00:59.995", "01:00.005"),
    ],
)
def test_times_of_day_are_read_however_the_date_is_spelt(stamps):
    assert read(table(time=stamps, x=[0, 1], y=[0, 1])).duration_s == pytest.approx(0.01)


@given(
    per_second=st.sampled_from([1, 1e3, 1e6, 1e9]),
    start=st.sampled_from([0, 81_234, 1_720_000_000]),
    frame=st.sampled_from([0.008, 0.016, 0.033]),
    bunch=st.integers(1, 8),
    spacing=st.sampled_from([0, 4e-6, 5e-4]),
    pause=st.floats(0.1, 30),
)
def test_the_unit_and_the_lift_are_found_however_times_are_bunched(
    per_second, start, frame, bunch, spacing, pause
):
    at = np.arange(24 * bunch)
    seconds = at // bunch * frame + at % bunch * spacing + pause * (at >= 12 * bunch)
    signature = read(table(t=[f"{each:.7f}" for each in (start + seconds) * per_second], x=at, y=at))
    assert (len(signature.strokes), signature.duration_s) == pytest.approx((2, seconds[-1]), abs=1e-4)


@pytest.mark.parametrize(("tick", "per_second"), [(1, 1), (1, 1000), (0.1, 1), (0.1, 1000)])
def test_a_coarse_clock_is_refused(tick, per_second):
    at = np.arange(200)
    with pytest.raises(SignatureError, match="too coarse"):
        read(table(t=((1_720_000_000 + at / 100 // tick * tick) * per_second).round(1), x=at, y=at))


def test_a_time_that_never_changes_is_no_time():
    with pytest.raises(SignatureError, match="the same for every point"):
        read(table(t=["1.72E+12"] * 20, x=range(20), y=range(20)))
