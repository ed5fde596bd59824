import pytest

from penward.models import SignatureError
from penward.models.formats import parse_signature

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


SAVED_AS = {
    "a count one too few": "2" + SVC[1:],
    "a count one too many": "4" + SVC[1:],
    "commas, trailing": SVC.replace(" ", ", ").replace("\n", ",,\n"),
    "semicolons": SVC.replace(" ", ";").replace("\n", ";\r"),
    "quotes": '"' + SVC.strip().replace(" ", '" "').replace("\n", '"\n"') + '"',
    "counts with decimals": SVC.replace(" ", ".0 "),
    "millimetres and seconds": "3\n1.000001 2 0.0 0 90 45 1.0\n2 3 0.01 3 90 45 0\n4 5 0.11 2 90 45 1\n",
    "more bits of pressure": SVC.replace("1023", "8191"),
}
SAVED_AS["decimal commas"] = SAVED_AS["millimetres and seconds"].replace(".", ",").replace(" ", "\t")


@pytest.mark.parametrize("form", SAVED_AS)
def test_svc_reads_the_same_from_other_writers(form):
    signature, expected = (parse_signature(text.encode()) for text in (SAVED_AS[form], SVC))
    for name, values in expected.to_json().items():
        assert signature.to_json()[name] == pytest.approx(values, abs=1e-5)


@pytest.mark.parametrize(
    ("buttons", "pressures"),
    [("110011", None), ("001100011", None), ("11011", "99099"), ("1100011", "9922299")],
)
def test_rows_in_the_air_are_not_ink(buttons, pressures):
    rows = [f"{at} {at} {10 * at} {button}" for at, button in enumerate(buttons)]
    if pressures:
        rows = [f"{row} 0 0 {pressure}" for row, pressure in zip(rows, pressures, strict=True)]
    signature = parse_signature("\n".join([str(len(rows)), *rows]).encode())
    assert signature.contact.tolist() == [button == "1" for button in buttons]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5" + SVC[1:], "announces 5 points but 3 follow"),
        (SVC[:-10], "line 4 does not have SVC's 4 or 7 values"),
        (SVC.replace("300", "x"), "line 3: y is 'x'"),
        ("2\n1 2 0 500\n3 4 10 600\n", "fourth column is not SVC's button"),
    ],
)
def test_doubtful_svc_is_refused_with_the_cause(text, message):
    with pytest.raises(SignatureError, match=message):
        parse_signature(text.encode())
