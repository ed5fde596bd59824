import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from penward.edge.protocol.spreadsheet import to_csv


def cell(text):
    [_, [read]] = csv.reader(io.StringIO(to_csv([{"writer": text}]), newline=""))
    return read


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t1", "\r=1", " \u00a0=1", "＝1", "'t Hooft"]
)
def test_text_that_would_be_a_formula_is_marked_as_text(text):
    assert cell(text) == "'" + text


@given(st.text(st.sampled_from("a=-'\",;\r\n\t ë李")))
def test_a_program_gets_any_text_back(text):
    assert cell(text).removeprefix("'") == text


def test_numbers_stay_numbers_and_rows_may_differ():
    rows = [{"id": "a;b", "score": -0.5, "trusted": True}, {"id": 7, "score": None, "tags": ["x"]}]
    assert to_csv(rows).splitlines() == [
        '"id","score","trusted","tags"',
        '"a;b",-0.5,"true",""',
        '7,"","","[""x""]"',
    ]
    assert to_csv([], ["id", "seq"]) == '"id","seq"\r\n'
